"""Sampling captions from a policy. No engine reads a model's own generation defaults."""

from collections.abc import Sequence
from typing import Any

from focus_pl.backbones.fast import FastPolicy
from focus_pl.backbones.policy import Policy
from focus_pl.engines import generic, native
from focus_pl.engines.sampling import Completion, Sampling, greedy

__all__ = ["Completion", "Sampling", "greedy", "sample"]


def sample(
    policy: Policy, prompts: Sequence[Any], settings: Sampling, seeds: Sequence[int] | None = None
) -> list[list[Completion]]:
    """A group of completions for each prompt. A group depends on its own seed, and not on the batch."""
    seeds = range(len(prompts)) if seeds is None else seeds
    was_training = policy.training
    policy.eval()  # or activation checkpointing would switch transformers' cache off
    try:
        if isinstance(policy, FastPolicy):
            return native.sample(policy, prompts, settings, seeds)
        return [generic.sample(policy, prompt, settings, seed) for prompt, seed in zip(prompts, seeds, strict=True)]
    finally:
        policy.train(was_training)
