# `make experiment`: GRPO with the paper's reward, for 1,000 groups. The script fills in the paths.
model:
  class_path: focus_pl.modules.GRPO
  init_args:
    lora:
      rank: 8
      targets: ["layers.1[5-9].*", "layers.2?.*"]  # the upper half, which halves the backward pass
    learning_rate: 3.0e-4
    warmup: 0.02
    schedule: constant  # so that each checkpoint is a shorter run
    beta: 0.0  # saves the reference pass
    group_size: 8
    temperature: 0.7  # at 0.9 this model's samples are far worse than its greedy captions
    max_new_tokens: 64
data:
  class_path: focus_pl.datamodules.CompreCapDataModule
  init_args:
    held_out: 0.0
    prompts_per_step: 8
reward:
  class_path: focus_pl.rewards.SceneReward
  init_args:
    preset: paper
    judge:
      class_path: focus_pl.judges.NLIJudge
      init_args:
        sentences_per_fact: 1  # these two make the judge several times faster
        min_similarity: 0.5
checkpoint:
  every_n_steps: 5
  keep_last: 25  # all, for the curve
trainer:
  max_steps: 125
