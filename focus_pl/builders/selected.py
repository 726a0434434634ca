"""Captions and facts for a focus by content, from a scene graph, with no model."""

import random
from collections.abc import Iterator, Sequence

from focus_pl.builders.wording import is_phrase
from focus_pl.focus import Focus
from focus_pl.language.attributes import attribute_kind, normal_attribute
from focus_pl.language.grammar import be, complement, listed, noun_phrase, sentence
from focus_pl.language.nouns import normal_name
from focus_pl.language.pipelines import DEFAULT_PIPELINE, load_pipeline
from focus_pl.language.propositions import parse_propositions
from focus_pl.language.selection import Selection, selection_of
from focus_pl.scene import Scene, SceneObject

ENOUGH_WORDS = 24  # no sentence is begun after these
MAX_ATTRIBUTES = 3


def selected_caption(scene: Scene, focus: Focus, draw: random.Random) -> str:
    """Each selected object's description and one of its relations, where they keep to the selection."""
    selection = selection_of(focus)
    said: list[str] = []
    for item in selection.objects(scene):
        if len(" ".join(said).split()) >= ENOUGH_WORDS:
            break
        description = item.description or ""
        is_usable = not is_phrase(description) and _within(selection, [description])
        said += [description] if is_usable else _worded(item, selection)
        relations = _within(selection, item.relations)
        said += [draw.choice(relations)] if relations and draw.random() < 0.6 else []
    return " ".join(dict.fromkeys(map(sentence, said)))


def _within(selection: Selection, texts: Sequence[str]) -> list[str]:
    parsed = zip(texts, parse_propositions(load_pipeline(DEFAULT_PIPELINE), texts), strict=True)
    return [text for text, propositions in parsed if propositions and all(map(selection.has, propositions))]


def _worded(item: SceneObject, selection: Selection) -> Iterator[str]:
    by_kind: dict[str | None, str] = {}
    for attribute in item.attributes:  # one of each kind, since more read as a list
        kind = attribute_kind(value := normal_attribute(attribute.rpartition(" ")[2]))
        if kind != "number" and selection.has_attribute(value):
            by_kind.setdefault(kind, attribute)
    name, attributes = item.category, list(by_kind.values())[:MAX_ATTRIBUTES]
    if attributes:
        yield f"The {name} {be(name)} {listed([*map(complement, attributes)])}"
    elif not selection.only.attributes and selection.has_object(normal_name(name)):
        yield f"There {be(name)} {noun_phrase(name)}"
