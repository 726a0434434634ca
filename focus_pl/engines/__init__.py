"""Sampling captions from a policy. No engine reads a model's own generation defaults."""

import threading
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import torch

from focus_pl.backbones.fast import FastPolicy
from focus_pl.backbones.fused import is_fusable
from focus_pl.backbones.policy import Policy
from focus_pl.engines import cpu, generic
from focus_pl.engines.native import NativeSampler
from focus_pl.engines.sampling import Completion, OnGroup, Sampling, greedy
from focus_pl.errors import require

__all__ = ["Completion", "Sampler", "Sampling", "greedy", "sample"]


class Sampler:
    """Samples from a policy's weights as they are at each call. Keep it, and a GPU's graphs serve the next call."""

    def __init__(self, policy: Policy, int8: bool = False, bf16: bool = False) -> None:
        require(not int8 or cpu.has_int8(policy.device), "int8_sampler needs training on an x86 CPU")
        require(
            not (int8 or bf16) or (isinstance(policy, FastPolicy) and is_fusable(policy)),
            f"{'int8' if int8 else 'bf16'}_sampler needs a model's fast path",
        )
        self.policy = policy
        self._native = NativeSampler(policy, int8, bf16) if isinstance(policy, FastPolicy) else None
        self._lock = threading.Lock()

    def __call__(
        self,
        prompts: Sequence[Any],
        settings: Sampling,
        seeds: Sequence[int] | None = None,
        on_group: OnGroup = lambda *_: None,
    ) -> list[list[Completion]]:
        """A group of completions for each prompt. A group depends on its own seed, and not on the batch."""
        policy, seeds = self.policy, range(len(prompts)) if seeds is None else seeds
        groups: list[list[Completion]] = [[] for _ in prompts]

        def keep(index: int, group: list[Completion]) -> None:
            groups[index] = group
            on_group(index, group)

        # A graph is captured on the current GPU.
        with self._lock, torch.cuda.device(policy.device) if policy.device.type == "cuda" else nullcontext():
            was_training = policy.training
            policy.eval()  # or activation checkpointing would switch transformers' cache off
            try:
                if self._native:
                    self._native(prompts, settings, seeds, keep)
                else:
                    for index, (prompt, seed) in enumerate(zip(prompts, seeds, strict=True)):
                        keep(index, generic.sample(policy, prompt, settings, seed))
            finally:
                policy.train(was_training)
        return groups

    def release(self) -> None:
        """Free what is kept between calls. Call it before the policy's weights move."""
        if self._native:
            self._native.release()


def sample(
    policy: Policy, prompts: Sequence[Any], settings: Sampling, seeds: Sequence[int] | None = None
) -> list[list[Completion]]:
    """One call of a new Sampler."""
    return Sampler(policy)(prompts, settings, seeds)
