"""The objective of a good caption, PoCa section 2. Each term is an estimate."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torchmetrics import Metric

from focus_pl.backbones.log_likelihood import DEFAULT_LANGUAGE_MODEL, load_language_model
from focus_pl.errors import require
from focus_pl.judges import Verdict

TERMS = ("objective", "sufficiency", "redundancy", "disfluency")


def caption_objective(sufficiency: float, redundancy: float, disfluency: float, beta: float, gamma: float) -> float:
    """Equation 5 as its text means it. As printed, its signs would reward length and unnatural language."""
    return sufficiency - beta * redundancy - gamma * disfluency


class FactShares(NamedTuple):
    """Shares of the facts' importance A, which sum to 1."""

    sufficiency: float  # equation 2
    under_coverage: float  # Z < 0: the caption misses the fact
    hallucination: float  # Z > 0: the caption says something else in its place


def fact_shares(verdicts: Sequence[Verdict], importance: Sequence[float] = ()) -> FactShares:
    weighted = list(zip(verdicts, importance or [1.0] * len(verdicts), strict=True))
    total = sum(weight for _, weight in weighted)
    kinds = Verdict.STATED, Verdict.ABSENT, Verdict.CONTRADICTED
    return FactShares(*(sum(weight for verdict, weight in weighted if verdict == kind) / total for kind in kinds))


@dataclass
class Objective:
    """Sufficiency, minus penalties for a caption's length and for unnatural language.

    Args:
        beta: Weight of the length penalty, per kilobit of code length.
        gamma: Weight of the bits-per-byte penalty.
        language_model: Gives the code lengths: a Hugging Face id or a folder.
    """

    beta: float = 0.1
    gamma: float = 0.1
    language_model: str = DEFAULT_LANGUAGE_MODEL

    def __post_init__(self) -> None:
        require(all(0 <= weight < math.inf for weight in (self.beta, self.gamma)), "beta and gamma must be 0 or more")

    def load(self) -> None:
        load_language_model(self.language_model)

    def measure(self, caption: str, sufficiency: float) -> dict[str, float]:
        require(0 <= sufficiency <= 1, f"sufficiency is a share, from 0 to 1, not {sufficiency}")
        language_model = load_language_model(self.language_model)
        terms = sufficiency, language_model.redundancy(caption), language_model.disfluency(caption)
        return dict(zip(TERMS, (caption_objective(*terms, self.beta, self.gamma), *terms), strict=True))


class CaptionObjective(Metric):
    """The means of the objective and of its three terms."""

    higher_is_better = True
    is_differentiable = False
    full_state_update = False
    sums: torch.Tensor
    count: torch.Tensor

    def __init__(
        self, beta: float = 0.1, gamma: float = 0.1, language_model: str = DEFAULT_LANGUAGE_MODEL, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self._objective = Objective(beta, gamma, language_model)
        self.add_state("sums", torch.zeros(len(TERMS), dtype=torch.float64), dist_reduce_fx="sum")
        self.add_state("count", torch.tensor(0), dist_reduce_fx="sum")

    def update(self, caption: str, sufficiency: float) -> None:
        """Add one caption, with its VQA accuracy or its fact coverage, from 0 to 1."""
        self.sums += self.sums.new_tensor(list(self._objective.measure(caption, sufficiency).values()))
        self.count += 1

    def compute(self) -> dict[str, torch.Tensor]:
        return dict(zip(TERMS, self.sums / self.count, strict=True))
