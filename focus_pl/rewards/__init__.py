"""Rewards for GRPO. `focus_pl.rewards.scorer` runs one beside a Lightning Trainer."""

from focus_pl.rewards.clip import CLIPReward
from focus_pl.rewards.scene.reward import SceneReward

__all__ = ["CLIPReward", "SceneReward"]
