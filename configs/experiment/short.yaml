# `make experiment`: on top of grpo.yaml, short runs from the first SFT stage. They compare rewards at one budget.
seed_everything: 1
model:
  init_args:
    learning_rate: 2.5e-4
data:
  init_args:
    mix: {attribute: 1, relation: 1, foreground: 1, background: 1}
reward:
  init_args:
    judge:
      class_path: focus_pl.judges.NLIJudge
      init_args:
        sentences_per_fact: 1
        min_similarity: 0.5
trainer:
  max_steps: 16
