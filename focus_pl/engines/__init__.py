"""Sampling captions from a policy. No engine reads a model's own generation defaults."""

import threading
from collections.abc import Collection, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, ClassVar
from weakref import WeakValueDictionary

import torch
from torch import Tensor

from focus_pl.backbones.fast import FastPolicy
from focus_pl.backbones.packing import Prefix
from focus_pl.backbones.policy import Policy
from focus_pl.engines import generic
from focus_pl.engines.native import NativeSampler
from focus_pl.engines.sampling import Completion, Draw, OnGroup, Sampling, greedy

__all__ = ["Completion", "Sampler", "Sampling", "greedy"]


class Sampler:
    """Samples from a policy's weights as they are at each call. Keep it, and a GPU's graphs serve the next call.

    A policy has one sampler: `Sampler(policy)` is the same object for as long as anything holds it. The fused decoder
    turns the policy's weights into views of its own, so a second would leave the first with weights that never train.
    """

    _live: ClassVar["WeakValueDictionary[Policy, Sampler]"] = WeakValueDictionary()
    policy: Policy
    _native: NativeSampler | None
    _lock: threading.Lock

    def __new__(cls, policy: Policy) -> "Sampler":
        new = super().__new__(cls)
        new.policy, new._lock = policy, threading.Lock()
        new._native = NativeSampler(policy) if isinstance(policy, FastPolicy) else None
        return cls._live.setdefault(policy, new)

    def __call__(
        self,
        prompts: Sequence[Any],
        settings: Sampling,
        seeds: Sequence[int] | None = None,
        on_group: OnGroup = lambda *_: None,
        bans: Sequence[Collection[int]] | None = None,
    ) -> list[list[Completion]]:
        """A group of completions for each prompt. A group depends on its own seed, and not on the batch.

        `bans` has the tokens that each prompt's completions may not hold.
        """
        policy, seeds = self.policy, range(len(prompts)) if seeds is None else seeds
        draws = [Draw(*own) for own in zip(seeds, bans or [()] * len(seeds), strict=True)]
        settings = replace(settings, has_bans=any(draw.bans for draw in draws))
        groups: list[list[Completion]] = [[] for _ in prompts]

        def keep(index: int, group: list[Completion]) -> None:
            groups[index] = group
            on_group(index, group)

        # A graph is captured on the current GPU.
        with self._lock, torch.cuda.device(policy.device) if policy.device.type == "cuda" else nullcontext():
            was_training = policy.training
            policy.eval()  # or activation checkpointing would switch transformers' cache off
            try:
                if self._native and prompts:
                    self._native(prompts, settings, draws, keep)
                else:
                    for index, (prompt, draw) in enumerate(zip(prompts, draws, strict=True)):
                        keep(index, generic.sample(policy, prompt, settings, draw))
            finally:
                policy.train(was_training)
        return groups

    def answer_log_probs(self, image: Any, texts: Sequence[str], answers: Sequence[str], prefix: Prefix) -> Tensor:
        """The policy's own, but on a CPU from the packed weights that decoding uses."""
        if not (self._native and isinstance(self.policy, FastPolicy) and self.policy.device.type == "cpu"):
            return self.policy.answer_log_probs(image, texts, answers, prefix)
        encoded = self.policy.encoded(image)
        with self._lock:
            return self.policy.answer_log_probs(encoded, texts, answers, prefix, self._native.decoder(encoded))

    def release(self) -> None:
        """Free what is kept between calls. Call it before the policy's weights move."""
        if self._native:
            self._native.release()
