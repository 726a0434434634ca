# GRPO from a folder of photographs, with no labels: python main.py fit -c configs/unlabelled.yaml --data.images photos/
# A frozen verifier checks each claim of a caption against its image.
seed_everything: 0
model:
  class_path: focus_pl.modules.GRPO
  init_args:
    source: focus-medium
    lora:
      rank: 4
      targets: ["layers.2?.*", "layers.3?.*"]  # the top 12 of 32, which shortens the backward pass
    learning_rate: 2.0e-4
    warmup: 0.07
    beta: 0.0  # saves the reference pass
    loss: dapo
    span_weight: 2.5  # each claim's reward goes to the words that led to it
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
  every_n_steps: 5
trainer:
  max_steps: 125
