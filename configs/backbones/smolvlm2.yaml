# One tile of 512 x 512.
model:
  init_args:
    source: HuggingFaceTB/SmolVLM2-500M-Video-Instruct
    max_pixels: 262144
