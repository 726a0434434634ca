# A few minutes of GRPO on two CPU cores, on the demo's photographs. It shows the machinery and is no result.
seed_everything: 0
model:
  class_path: focus_pl.modules.GRPO
  init_args:
    source: HuggingFaceTB/SmolVLM-256M-Instruct
    lora:
      rank: 16
    learning_rate: 4.0e-4
    group_size: 8
    max_new_tokens: 48
data:
  class_path: focus_pl.datamodules.CompreCapDataModule
  init_args:
    held_out: 0.2
    prompts_per_step: 2
trainer:
  max_steps: 12
  num_sanity_val_steps: -1  # validate before the first update too
  val_check_interval: 6
  check_val_every_n_epoch: null
