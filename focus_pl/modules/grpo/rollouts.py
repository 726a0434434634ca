"""Rollouts: the group of completions sampled for one prompt, with their rewards and advantages."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from focus_pl.artifacts.results import JsonDict
from focus_pl.backbones.policy import Completed, Policy
from focus_pl.engines import Completion
from focus_pl.errors import require
from focus_pl.example import Example
from focus_pl.modules.grpo.objective import Advantage, has_zero_variance
from focus_pl.modules.grpo.spans import span_advantages, token_offsets
from focus_pl.rewards.base import Score


@dataclass
class Group:
    example: Example
    prompt: Any  # in the policy's own form
    completions: list[Completion]
    scores: Future[Sequence[Score]]

    def rewards(self) -> list[float | None]:
        """Waits for the scorer. None marks a sample whose verdict failed."""
        return [score.reward for score in self.scores.result()]

    def advantages(self, advantage: Advantage) -> list[float | None]:
        """A failed sample has none, and takes no part in the group's mean and deviation."""
        judged = self._judged()
        found = torch.as_tensor(advantage(judged)) if len(judged) else judged
        require(
            found.shape == judged.shape and found.isfinite().all(),
            f"model.advantage must give a finite value for each reward, not {found.tolist()} for {judged.tolist()}",
        )
        advantages = iter(found.tolist())
        return [None if reward is None else next(advantages) for reward in self.rewards()]

    def token_advantages(
        self, policy: Policy[Any], advantage: Advantage, span_weight: float, center: bool
    ) -> list[Tensor]:
        """One tensor [tokens] per sample: its own advantage, plus its spans'. A failed sample's are 0."""
        samples = zip(self.completions, self.advantages(advantage), strict=True)
        plain = [torch.full([len(completion.ids)], float(own or 0)) for completion, own in samples]
        if not span_weight:
            return plain
        spans = [() if score.reward is None else score.spans() for score in self.scores.result()]
        terms = span_advantages(spans, [token_offsets(policy, own.ids) for own in self.completions], center)
        return [own + span_weight * torch.tensor(term) for own, term in zip(plain, terms, strict=True)]

    def has_zero_variance(self) -> bool:
        return has_zero_variance(self._judged())

    def records(self, advantage: Advantage) -> list[JsonDict]:
        """The samples as `rollouts.jsonl` keeps them."""
        samples = zip(self.completions, self.scores.result(), self.advantages(advantage), strict=True)
        return [
            {
                "image": self.example.scene.image,
                "focus": self.example.focus.name,
                "prompt": self.example.focus.prompt,
                "caption": completion.text,
                "tokens": len(completion.ids),
                "cut_off": completion.cut_off,
                "entropy": completion.entropy,
                "reward": score.reward,
                "advantage": own,
                "components": score.components,
                "details": score.details(),
            }
            for completion, score, own in samples
        ]

    def _judged(self) -> Tensor:
        return torch.tensor([reward for reward in self.rewards() if reward is not None], dtype=torch.float64)


@dataclass
class MicroBatch:
    """Some of a group's samples, which train as one packed sequence. Its tensors are [tokens]."""

    group: Group
    samples: slice
    reference_log_probs: Tensor | None = None
    old_log_probs: Tensor | None = None

    @property
    def completions(self) -> list[Completion]:
        return self.group.completions[self.samples]

    @property
    def lengths(self) -> list[int]:
        return [len(completion.ids) for completion in self.completions]

    @property
    def sequence(self) -> Completed[Any]:
        return self.group.prompt, [completion.ids for completion in self.completions]


def caption_values(records: Sequence[JsonDict]) -> Iterator[tuple[str, float]]:
    """Statistics that reveal reward hacking, over all captions and for each focus."""
    for record in records:
        values = {"length": record["tokens"], "empty": not record["caption"], "cut_off": record["cut_off"]}
        for name, value in (values | {"entropy": record["entropy"]}).items():
            yield f"captions/{name}", float(value)
            yield f"focus_{record['focus']}/{name}", float(value)
