# Over paper.yaml: the reward of configs/unlabelled.yaml. The scene graphs serve only to answer its questions.
model:
  init_args:
    span_weight: 2.5
    center_spans: false
    beta: 0.0
    loss: dapo
    learning_rate: 4.0e-4
reward:
  class_path: focus_pl.rewards.VerifierReward
  init_args:
    costs: {off_focus: 0.18, contradiction: 0.2}  # as in grounded.yaml
    verifier:
      class_path: benchmarks.sandbox.verifier.SandboxVerifier
trainer:
  max_steps: 60
