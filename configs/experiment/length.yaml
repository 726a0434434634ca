# `make experiment`: on top of grpo.yaml. Without it, the `grounded` preset invents less by saying less.
extra_rewards:
  word_count:
    reward: {class_path: focus_pl.rewards.LengthReward, init_args: {min_words: 32, max_words: 42}}
    weight: 0.4
