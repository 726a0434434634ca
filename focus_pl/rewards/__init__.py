"""Rewards for GRPO, and the callback that runs them beside a Lightning Trainer."""

import importlib
from typing import TYPE_CHECKING, Any

from focus_pl.example import Example
from focus_pl.judges.asking import Tally
from focus_pl.rewards.base import Reward, Score
from focus_pl.rewards.clip import CLIPReward
from focus_pl.rewards.scene.grounded import GroundedReward
from focus_pl.rewards.scene.reward import SceneReward
from focus_pl.rewards.trl import reward_function
from focus_pl.rewards.verifier.reward import VerifierReward

if TYPE_CHECKING:
    from focus_pl.rewards.scorer import RewardScorer

__all__ = [
    "CLIPReward",
    "Example",
    "GroundedReward",
    "Reward",
    "RewardScorer",
    "SceneReward",
    "Score",
    "Tally",
    "VerifierReward",
    "reward_function",
]


def __getattr__(name: str) -> Any:
    if name == "RewardScorer":  # it brings Lightning, which `score` and other trainers do not need
        return importlib.import_module("focus_pl.rewards.scorer").RewardScorer
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
