"""FoCUS equations 1 to 5. Every score is in [0, 1]."""

from collections.abc import Mapping, Sequence

from focus_pl.focus import GENERAL
from focus_pl.judges.base import MAX_GRADE


def object_score(credits: Sequence[float]) -> float:
    """Equation 1. Each annotated object has a credit: 0 if unmatched, otherwise 1 or its similarity."""
    return sum(credits) / len(credits) if credits else 0.0


def graded_score(grades: Sequence[int]) -> float:
    """Equations 2 and 3, scaled: the mean grade of the attributes or of the relations, and 0 with none."""
    return sum(grades) / len(grades) / MAX_GRADE if grades else 0.0


def region_score(objects: float, attributes: float, relations: float | None) -> float:
    """Equation 4. With `relations` None, the other two weights are rescaled to sum to 1."""
    w = GENERAL.weights
    score = w["object"] * objects + w["attribute"] * attributes
    return score / (w["object"] + w["attribute"]) if relations is None else score + w["relation"] * relations


def weighted_reward(weights: Mapping[str, float], components: Mapping[str, float]) -> float | None:
    """Equation 5; with a focus's weights, equations 6 and 7. None if a weighted component is unknown."""
    used = {name: weight for name, weight in weights.items() if weight}
    if not used.keys() <= components.keys():
        return None
    return sum(weight * components[name] for name, weight in used.items())
