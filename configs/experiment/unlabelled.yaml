# `make experiment`: on top of configs/unlabelled.yaml, 1,000 groups.
checkpoint:
  every_n_steps: 5
  keep_last: 25  # all, for the curve
trainer:
  max_steps: 125
