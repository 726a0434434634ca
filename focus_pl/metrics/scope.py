"""SCoPE, FoCUS section 4.2."""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any, NamedTuple

import torch
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from focus_pl.errors import require, require_known
from focus_pl.judges.base import Verdict

CATEGORIES = ("attribute", "relation", "foreground", "background")
MEASURES = ("coverage", "adherence", "faithfulness", "score")
OVERALL = "overall"


class Counts(NamedTuple):
    """The verdicts on one caption, counted."""

    include: int
    matched: int
    contradicted: int
    avoid: int
    violated: int

    @classmethod
    def of(cls, include: Sequence[Verdict], avoid: Sequence[Verdict]) -> "Counts":
        stated, contradicted = Verdict.STATED, Verdict.CONTRADICTED
        return cls(len(include), include.count(stated), include.count(contradicted), len(avoid), avoid.count(stated))


def coverage(counts: Counts) -> float:
    """Equation 9."""
    return counts.matched / counts.include


def adherence(counts: Counts) -> float:
    """Equation 10; 1 when there is nothing to avoid."""
    return 1 - counts.violated / counts.avoid if counts.avoid else 1.0


def faithfulness(counts: Counts) -> float | None:
    """Equation 11; undefined when the caption touches no Include fact."""
    touched = counts.matched + counts.contradicted
    return counts.matched / touched if touched else None


def harmonic_score(parts: Sequence[float | None]) -> float:
    """Equation 12; 0 when any part is 0 or undefined."""
    inverses = [1 / part for part in parts if part]
    return len(parts) / sum(inverses) if len(inverses) == len(parts) else 0.0


def measures(counts: Counts) -> dict[str, float | None]:
    """One caption's four measures, from 0 to 100."""
    parts = [coverage(counts), adherence(counts), faithfulness(counts)]
    values = [*parts, harmonic_score(parts)]
    return {name: None if value is None else 100 * value for name, value in zip(MEASURES, values, strict=True)}


def mean_measures(rows: Iterable[dict[str, float | None]]) -> dict[str, float | None]:
    """Scores are averaged, not counts pooled. An undefined value stays out of its mean."""
    listed = list(rows)
    defined = {name: [value for row in listed if (value := row[name]) is not None] for name in MEASURES}
    return {name: fmean(values) if values else None for name, values in defined.items()}


class SCoPE(Metric):
    """Coverage, Adherence, Faithfulness and Score, from 0 to 100, for each category and overall.

    `compute` gives keys such as "attribute/coverage" and "overall/score"; an undefined value is NaN.
    Overall is the mean of the categories, and is undefined while one of them has no caption.
    """

    higher_is_better = True
    is_differentiable = False
    full_state_update = False
    rows: list[torch.Tensor]  # [1, 6] per caption: its category's index, then its Counts

    def __init__(self, categories: Sequence[str] = CATEGORIES, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        require(OVERALL not in categories, f"a category cannot be named {OVERALL!r}")
        self.categories = tuple(categories)
        self.add_state("rows", default=[], dist_reduce_fx="cat")

    def update(self, category: str, include: Sequence[Verdict], avoid: Sequence[Verdict]) -> None:
        """Add one caption, by the verdicts on its Include and Avoid lists."""
        require_known("category", category, self.categories)
        require(include, "Coverage is undefined for an empty Include list")
        counts = Counts.of([*map(Verdict, include)], [*map(Verdict, avoid)])
        self.rows.append(torch.tensor([[self.categories.index(category), *counts]], device=self.device))

    def compute(self) -> dict[str, torch.Tensor]:
        rows = dim_zero_cat(self.rows).tolist() if len(self.rows) else []
        table = {
            category: mean_measures(measures(Counts(*counts)) for own, *counts in rows if own == index)
            for index, category in enumerate(self.categories)
        }
        is_complete = all(row["score"] is not None for row in table.values())
        table[OVERALL] = mean_measures(table.values() if is_complete else [])
        return {
            f"{category}/{name}": torch.tensor(float("nan") if value is None else value, dtype=torch.float64)
            for category, row in table.items()
            for name, value in row.items()
        }
