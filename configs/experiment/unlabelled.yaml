# `make experiment`: on top of configs/unlabelled.yaml, 1,000 groups.
model:
  init_args:
    lora:
      rank: 4
      targets: ["layers.2?.*", "layers.3?.*"]  # the top 12 of 32, which shortens the backward pass
    learning_rate: 2.0e-4
checkpoint:
  every_n_steps: 5
  keep_last: 25  # all, for the curve
trainer:
  max_steps: 125
