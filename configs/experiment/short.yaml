# `make experiment`: on top of grpo.yaml, the short runs that compare rewards at one budget, under a second seed.
seed_everything: 1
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
  max_steps: 20
