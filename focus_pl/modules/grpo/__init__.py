"""GRPO. One step: `module` samples `rollouts`, and `update` takes the gradient of the `objective`."""

from focus_pl.modules.grpo.module import GRPO
from focus_pl.modules.grpo.objective import (
    Tokens,
    caption_mean,
    centered,
    cispo,
    constant_length,
    gspo,
    ppo,
    standardized,
    token_mean,
)

__all__ = [
    "GRPO",
    "Tokens",
    "caption_mean",
    "centered",
    "cispo",
    "constant_length",
    "gspo",
    "ppo",
    "standardized",
    "token_mean",
]
