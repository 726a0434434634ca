"""The settings that several rewards share."""

import math
from collections.abc import Collection, Mapping
from typing import Literal

from focus_pl.errors import require, require_known

Weighting = Literal["signed", "fixed", "upweighted"]


def checked_penalty(penalty: float, weighting: Weighting) -> float:
    """The factor on every negative weight."""
    require(0 <= penalty < math.inf, f"penalty must be 0 or more, not {penalty}")
    return 0.0 if weighting == "upweighted" else penalty


def checked_costs(costs: Mapping[str, float] | None, known: Collection[str]) -> dict[str, float]:
    for name, weight in (costs or {}).items():
        require_known("cost", name, known)
        require(0 <= weight < math.inf, f"the cost of {name} must be 0 or more, not {weight}")
    return dict(costs or {})
