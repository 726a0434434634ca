"""GRPO. One step: `module` samples `rollouts`, and `update` takes the gradient of the `objective`."""

from focus_pl.modules.grpo.module import GRPO

__all__ = ["GRPO"]
