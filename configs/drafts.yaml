# SFT on the default captioner's own verified captions, which needs no labels:
#   python main.py caption photos --focus all --output drafts.jsonl
#   python main.py fit -c configs/drafts.yaml --data.captions drafts.jsonl --data.images photos
seed_everything: 0
model:
  class_path: focus_pl.modules.SFT
  init_args:
    source: focus-medium
    lora:
      rank: 6
    learning_rate: 4.0e-4
    warmup: 0.05
data:
  class_path: focus_pl.datamodules.COCOSFTDataModule
  init_args:
    images_per_step: 1
trainer:
  max_epochs: 1
