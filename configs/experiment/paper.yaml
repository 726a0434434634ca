# `make experiment`: GRPO with the paper's reward, for 1,000 groups. The script fills in the paths.
model:
  class_path: focus_pl.modules.GRPO
  init_args:
    lora:
      rank: 8
    learning_rate: 2.0e-4
    warmup: 0.02
    schedule: constant  # so that each checkpoint is a shorter run
    beta: 0.0  # saves the reference pass
    group_size: 8
    max_new_tokens: 64  # below the test's 96, so that captions learn to end in time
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
        dtype: bfloat16
        sentences_per_fact: 1  # these two make the judge several times faster
        min_similarity: 0.5
checkpoint:
  every_n_steps: 5
  keep_last: 25  # all, for the curve
trainer:
  max_steps: 125
