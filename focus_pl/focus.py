"""Focuses: a control prompt p and its reward weights w(p), FoCUS equations 6 and 7."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from focus_pl.errors import UserError, require, require_known
from focus_pl.scene import REGIONS, Scene

COMPONENTS = ("object", "attribute", "relation", *REGIONS)

FocusTable = dict[str, dict[str, Any]]
"""Focuses as YAML and checkpoints hold them: {name: {"prompt": text, "weights": {component: w}}}."""


@dataclass(frozen=True)
class Focus:
    name: str
    prompt: str
    weights: Mapping[str, float]

    def suits(self, scene: Scene) -> bool:
        """Whether the scene has an object in every region that this focus asks for."""
        return all(scene.within(region) for region in REGIONS if self.weights.get(region, 0) > 0)


GENERAL = Focus(
    "general",
    "Describe this image in detail: its objects, how they look, and how they relate to each other.",
    {"object": 0.25, "attribute": 0.35, "relation": 0.40},
)
BUILT_IN = {
    focus.name: focus
    for focus in (
        GENERAL,
        Focus(
            "attribute",
            "Describe how the objects in this image look: their colors, materials, shapes and textures.",
            {"object": 0.1, "attribute": 0.9, "relation": -1.0},
        ),
        Focus(
            "relation",
            "Describe where the objects in this image are in relation to each other, and how they interact.",
            {"object": 0.1, "attribute": -1.0, "relation": 0.9},
        ),
        Focus(
            "foreground",
            "Describe the main subjects in the foreground of this image.",
            {"foreground": 1.0, "background": -1.0},
        ),
        Focus(
            "background",
            "Describe the background and the setting of this image.",
            {"foreground": -1.0, "background": 1.0},
        ),
    )
}


def resolve_focuses(*tables: FocusTable | None) -> dict[str, Focus]:
    """The built-in focuses, with each table's additions and changes applied in order."""
    focuses = dict(BUILT_IN)
    for table in tables:
        for name, entry in (table or {}).items():
            focuses[name] = _build(name, entry, focuses.get(name))
    return focuses


def find_focus(name: str, focuses: Mapping[str, Focus], where: str = "") -> Focus:
    """A focus by its name, or by that name in lower case."""
    found = focuses.get(name) or focuses.get(name.lower())
    if found is None:
        raise UserError(f"{where}unknown focus {name!r}; choose from {', '.join(focuses)}")
    return found


def as_table(focuses: Mapping[str, Focus]) -> FocusTable:
    return {name: {"prompt": focus.prompt, "weights": dict(focus.weights)} for name, focus in focuses.items()}


def _build(name: str, entry: Mapping[str, Any], earlier: Focus | None) -> Focus:
    for key in entry:
        require_known(f"key of focus {name!r}:", key, ("prompt", "weights"))
    prompt = entry.get("prompt", earlier and earlier.prompt)
    weights = entry.get("weights", earlier and earlier.weights)
    require(isinstance(prompt, str) and prompt.strip(), f"focus {name!r} needs a prompt")
    require(isinstance(weights, Mapping), f"focus {name!r} needs weights, such as {{attribute: 1.0}}")
    for component, weight in weights.items():
        require_known(f"component in the weights of focus {name!r}:", component, COMPONENTS)
        require(
            type(weight) in (int, float) and math.isfinite(weight),
            f"focus {name!r}: the weight of {component} must be a number, not {weight!r}",
        )
    require(any(weights.values()), f"focus {name!r} needs a weight other than 0")
    return Focus(name, prompt.strip(), {component: float(weight) for component, weight in weights.items()})
