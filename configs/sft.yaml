# Stage 1 of FoCUS, on 8 GPUs. The paper gives no SFT settings, so these are usual ones.
seed_everything: 0
run_dir: runs/sft
model:
  class_path: focus_pl.modules.SFT
  init_args:
    source: Qwen/Qwen2.5-VL-3B-Instruct
    max_pixels: 200704
    learning_rate: 1.0e-5
    warmup: 0.03
    activation_checkpointing: true
data:
  class_path: focus_pl.datamodules.COCOSFTDataModule
  init_args:
    captions: data/sft/captions.jsonl
    images: data/coco/train2017
    keep_out_if_present: data/scope/scope.json
    images_per_step: 8
checkpoint:
  every_n_steps: 100
trainer:
  devices: 8
  precision: bf16-mixed
  max_epochs: 1
