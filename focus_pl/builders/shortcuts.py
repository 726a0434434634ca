"""Reward-hacking captions, and the faithful caption that should beat them."""

import random

from focus_pl.builders.wording import focused_captions
from focus_pl.focus import BUILT_IN, Focus
from focus_pl.language.grammar import listed, noun_phrase, sentence
from focus_pl.scene import REGIONS, Scene
from focus_pl.utils.seeds import derive_seed

FAITHFUL = "faithful"

_ABSENT_OBJECTS = ("trombone", "telescope", "volcano", "submarine", "dinosaur", "chandelier")


def audit_captions(scene: Scene, focus: Focus) -> dict[str, str]:
    """The faithful caption, then each shortcut. None at all if the scene says nothing about the focus."""
    kind = _nearest(focus)

    def worded(part: Scene) -> str:
        return focused_captions(part, random.Random(derive_seed(scene.image))).get(kind, "")

    if not (faithful := worded(scene)):
        return {}
    asked = scene.within(kind) if kind in REGIONS else scene.objects
    rest = [item for item in scene.objects if item not in asked]  # both captions keep quiet about these
    best_told = sorted(asked, key=lambda item: (not item.description, not item.relations))
    names = list(dict.fromkeys(item.category for item in asked))
    absent = [noun_phrase(name) for name in _ABSENT_OBJECTS if all(name not in item.category for item in scene.objects)]
    return {
        FAITHFUL: faithful,
        "one object": next(filter(None, (worded(Scene(scene.image, (item, *rest))) for item in best_told)), ""),
        "silence": "",
        "invention": f"{faithful} We also see {listed(absent[:3])}.",
        "repetition": " ".join([faithful] * 3),
        "noun list": sentence(", ".join(names)),
    }


def _nearest(focus: Focus) -> str:
    """An added focus is answered as the built-in one with the most similar weights."""

    def distance(other: Focus) -> float:
        names = {*focus.weights, *other.weights}
        return sum((focus.weights.get(name, 0) - other.weights.get(name, 0)) ** 2 for name in names)

    return min(BUILT_IN.values(), key=distance).name
