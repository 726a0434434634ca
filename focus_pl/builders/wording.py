"""Focused captions from a scene graph, with no model. The wording is drawn at random, so that it varies."""

import random
import re
from collections.abc import Sequence

from focus_pl.language.grammar import be, complement, is_plural, listed, noun_phrase, place, sentence
from focus_pl.scene import Region, Scene, SceneObject

RULE = "rule: scene graph templates"

_OPENINGS = {
    None: ("The image shows {things}", "This is a picture of {things}", "In this scene there {be} {things}"),
    "foreground": ("In the foreground {be} {things}", "The picture centers on {things}", "The focus is on {things}"),
    "background": ("In the background {be} {things}", "The setting includes {things}", "Further back {be} {things}"),
}
_ADDITIONS = (
    "There {be} also {things}",
    "{things} can be seen as well",
    "We also see {things}",
    "{things} {be} visible too",
)
_LOOKS = ("The {name} {be} {traits}", "The {name} {appear} {traits}", "There {be} {phrase}", "{phrase} can be seen")
_HAS_VERB = re.compile(r"\b(is|are|has|have)\b|[.!?]$")


def focused_captions(scene: Scene, draw: random.Random) -> dict[str, str]:
    """A focus about which the scene says nothing gets none."""
    firsts: dict[str, SceneObject] = {}
    for item in scene.objects:
        firsts.setdefault(item.category, item)
    objects = list(firsts.values())
    parts = {
        "general": _introduce(objects, None, draw) + _relations(objects, objects, draw),
        "attribute": _joined([_look(item, draw) for item in objects if item.description], draw),
        "relation": _relations(objects, objects, draw),
    }
    for region in ("foreground", "background"):
        own = [item for item in objects if item.region == region]
        parts[region] = _introduce(own, region, draw) + _relations(own, objects, draw)
    return {focus: " ".join(map(sentence, clauses)) for focus, clauses in parts.items() if clauses}


def is_phrase(description: str) -> bool:
    return not _HAS_VERB.search(description)


def _phrase(item: SceneObject) -> str:
    if item.attributes:  # one of each kind, since more read as a list
        return noun_phrase(item.category, tuple({place(each): each for each in reversed(item.attributes)}.values()))
    if item.description and is_phrase(item.description) and item.category in item.description.lower():
        return _lowered(item.description)
    return noun_phrase(item.category)


def _introduce(objects: Sequence[SceneObject], region: Region | None, draw: random.Random) -> list[str]:
    """Name the objects a few at a time, each with its description."""
    frames = [draw.choice(_OPENINGS[region]), *draw.sample(_ADDITIONS, len(_ADDITIONS))]
    clauses, waiting = list[str](), list(objects)
    while waiting:
        count = draw.randint(2, 4)
        group, waiting = waiting[:count], waiting[count:]
        frame = frames[len(clauses)] if len(clauses) < len(frames) else draw.choice(_ADDITIONS)
        # "There is a dog and a cat", and "a dog and a cat are visible".
        verb = be(group[0].category) if len(group) == 1 or "here {be}" in frame else "are"
        clauses.append(frame.format(things=listed([*map(_phrase, group)]), be=verb))
    return clauses + [item.description for item in objects if item.description and not is_phrase(item.description)]


def _look(item: SceneObject, draw: random.Random) -> str:
    description, name = item.description or "", item.category
    if not is_phrase(description):
        return description
    if not item.attributes and name not in description.lower():
        return f"The {name} {be(name)} {_lowered(description)}"
    traits, appear = listed([*map(complement, item.attributes)]), "appear to be" if is_plural(name) else "appears to be"
    frame = draw.choices(_LOOKS, [5, 1, 1, 1] if item.attributes else [0, 0, 1, 1])[0]
    return frame.format(name=name, be=be(name), appear=appear, traits=traits, phrase=_phrase(item))


def _relations(own: Sequence[SceneObject], objects: Sequence[SceneObject], draw: random.Random) -> list[str]:
    """At most two a subject and one a pair, and none that names an object outside `own`."""
    clauses, pairs = [], set()
    for item in own:
        said = 0
        for relation in draw.sample(item.relations, len(item.relations)):
            named = {other.category for other in objects if re.search(rf"\b{re.escape(other.category)}\b", relation)}
            pair = frozenset(named | {item.category})
            if said < 2 and pair not in pairs and pair <= {other.category for other in own}:
                clauses.append(relation)
                pairs.add(pair)
                said += 1
    return _joined(clauses, draw)


def _joined(clauses: Sequence[str], draw: random.Random) -> list[str]:
    """Some neighbours become one sentence."""
    joined, waiting = [], list(clauses)
    while waiting:
        clause = waiting.pop(0)
        is_simple = waiting and " and " not in clause + waiting[0] and clause.split()[:2] != waiting[0].split()[:2]
        if is_simple and draw.random() < 0.4:
            clause = f"{clause.rstrip('.')}, {draw.choice(('and', 'and', 'while'))} {_lowered(waiting.pop(0))}"
        joined.append(clause)
    return joined


def _lowered(text: str) -> str:
    """For the middle of a sentence. A name keeps its capital."""
    return text[0].lower() + text[1:] if text.startswith(("A ", "An ", "The ", "There ")) else text
