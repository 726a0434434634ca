# `make demo`: SFT on captions worded from the demo's five scene graphs. The Makefile fills in the path.
seed_everything: 0
model:
  class_path: focus_pl.modules.SFT
  init_args:
    source: HuggingFaceTB/SmolVLM-256M-Instruct
    lora:
      rank: 8
    learning_rate: 1.0e-3
data:
  class_path: focus_pl.datamodules.COCOSFTDataModule
  init_args:
    images_per_step: 1
trainer:
  max_epochs: 6  # with fewer, more captions of new photographs loop
