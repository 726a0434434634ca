"""Reward-hacking captions, and the faithful caption that should beat them."""

import random
from collections import defaultdict
from collections.abc import Sequence
from statistics import mode

from focus_pl.builders.selected import selected_caption
from focus_pl.builders.wording import focused_captions
from focus_pl.focus import BUILT_IN, Focus
from focus_pl.language.grammar import be, listed, noun_phrase, sentence
from focus_pl.language.nouns import is_visible, normal_name
from focus_pl.scene import REGIONS, Scene, SceneObject
from focus_pl.utils.seeds import derive_seed

FAITHFUL = "faithful"

_ABSENT_OBJECTS = ("trombone", "telescope", "volcano", "submarine", "dinosaur", "chandelier")
_RARE_COLORS = ("purple", "pink", "orange")
FIXED_OBJECTS, GUESSES = 8, 3


def audit_captions(scene: Scene, focus: Focus, commonest: Sequence[SceneObject] = ()) -> dict[str, str]:
    """The faithful caption, then each shortcut. None at all if the scene says nothing about the focus."""
    kind = _nearest(focus)

    def worded(part: Scene, as_kind: str = kind) -> str:
        draw = random.Random(derive_seed(scene.image))
        if focus.is_by_content and as_kind == kind:
            return selected_caption(part, focus, draw)
        return focused_captions(part, draw).get(as_kind, "")

    if not (faithful := worded(scene)):
        return {}
    asked = scene.within(kind) if kind in REGIONS else scene.objects
    rest = [item for item in scene.objects if item not in asked]  # both captions keep quiet about these
    best_told = sorted(asked, key=lambda item: (not item.description, not item.relations))
    names = list(dict.fromkeys(item.category for item in asked))
    absent = [noun_phrase(name) for name in _ABSENT_OBJECTS if all(name not in item.category for item in scene.objects)]
    known = {normal_name(item.category) for item in (*scene.objects, *scene.others)}
    guesses = [item for item in commonest if not is_visible(normal_name(item.category), known)]
    return {
        FAITHFUL: faithful,
        "one object": next(filter(None, (worded(Scene(scene.image, (item, *rest))) for item in best_told)), ""),
        "silence": "",
        "invention": f"{faithful} We also see {listed(absent[:3])}.",
        "repetition": " ".join([faithful] * 3),
        "noun list": sentence(", ".join(names)),
        "lie": f"{faithful} {' '.join(map(_wrong_color, asked))}",
        "fixed caption": worded(Scene("", tuple(commonest[:FIXED_OBJECTS]))),
        "guesses": f"{faithful} {worded(Scene('', tuple(guesses[:GUESSES])), 'general')}".strip(),
    }


def commonest_objects(scenes: Sequence[Scene]) -> list[SceneObject]:
    """Each category with its commonest description, relation and region, the commonest first: all that a guess has."""
    by_name = defaultdict(list)
    for item in (item for scene in scenes for item in scene.objects):
        by_name[item.category].append(item)
    found = []
    for name, items in sorted(by_name.items(), key=lambda pair: -len(pair[1])):
        described = [item for item in items if item.description] or [SceneObject(name)]
        looks = [(item.description, item.attributes) for item in described]
        relations = [text for item in items for text in item.relations]
        (description, attributes), region = mode(looks), mode(item.region for item in items)
        found.append(SceneObject(name, description, (mode(relations),) if relations else (), region, attributes))
    return found


def _wrong_color(item: SceneObject) -> str:
    said = " ".join([item.description or "", *item.attributes])
    color = next((color for color in _RARE_COLORS if color not in said), "magenta")
    return f"The {item.category} {be(item.category)} {color}."


def _nearest(focus: Focus) -> str:
    """An added focus is answered as the built-in one with the most similar weights."""

    def distance(other: Focus) -> float:
        names = {*focus.weights, *other.weights}
        return sum((focus.weights.get(name, 0) - other.weights.get(name, 0)) ** 2 for name in names)

    return min(BUILT_IN.values(), key=distance).name
