# GRPO from a folder of photographs, with no labels: python main.py fit -c configs/unlabelled.yaml --data.images photos/
# A frozen verifier checks each claim of a caption against its image.
seed_everything: 0
model:
  class_path: focus_pl.modules.GRPO
  init_args:
    source: focus-medium
    lora:
      rank: 2
    learning_rate: 1.2e-4
    warmup: 0.03
    schedule: constant
    beta: 0.0  # saves the reference pass
    loss: dapo
    span_weight: 2.5  # each claim's reward goes to its own words
    center_spans: false
    group_size: 8
    temperature: 0.7
    max_new_tokens: 64
data:
  class_path: focus_pl.datamodules.CompreCapDataModule
  init_args:
    held_out: 0.0
    skip_bad_images: true
    mix: {general: 2, attribute: 2, relation: 2, foreground: 1, background: 1}
    prompts_per_step: 8
reward:
  class_path: focus_pl.rewards.VerifierReward
  init_args:
    verifier:
      class_path: focus_pl.judges.ModelVerifier
checkpoint:
  every_n_steps: 4
trainer:
  max_steps: 56
