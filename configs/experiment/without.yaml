# `make experiment`: the third SFT stage, on all photographs, with many `without` requests. The script fills in the paths.
seed_everything: 0
model:
  class_path: focus_pl.modules.SFT
  init_args:
    lora:
      rank: 4
    learning_rate: 4.0e-4
    warmup: 0.03
data:
  class_path: focus_pl.datamodules.COCOSFTDataModule
  init_args:
    images_per_step: 1
trainer:
  max_epochs: 1
