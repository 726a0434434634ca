# At most 256 image tokens.
model:
  init_args:
    source: Qwen/Qwen3-VL-2B-Instruct
    max_pixels: 262144
