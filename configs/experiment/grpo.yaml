# `make experiment`: GRPO from the SFT model. The script fills in the paths, and each run's reward.
seed_everything: 0
model:
  class_path: focus_pl.modules.GRPO
  init_args:
    lora:
      rank: 16
    learning_rate: 3.0e-4
    warmup: 0.0
    beta: 0.0  # saves the reference pass
    group_size: 8
    temperature: 0.7  # nearer to the greedy decoding of the test
    max_new_tokens: 56
data:
  class_path: focus_pl.datamodules.CompreCapDataModule
  init_args:
    held_out: 0.0
    mix: {attribute: 1, relation: 1, foreground: 1, background: 1}
    prompts_per_step: 4
reward:
  init_args:
    judge:
      class_path: focus_pl.judges.NLIJudge
      init_args:
        sentences_per_fact: 2
checkpoint:
  every_n_steps: 1
trainer:
  max_steps: 80
