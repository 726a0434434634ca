"""What a focus by content selects: FoCUS's equation 7, with any part of the scene graph as the target."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

from focus_pl.errors import require
from focus_pl.focus import Focus
from focus_pl.language.attributes import as_attribute_kind, attribute_kind, normal_attribute
from focus_pl.language.grammar import is_plural
from focus_pl.language.lexicon import GENERIC_PARTS
from focus_pl.language.nouns import is_body_part, is_kind, is_part, is_same, normal_name
from focus_pl.language.pipelines import DEFAULT_PIPELINE, load_pipeline
from focus_pl.language.propositions import Proposition, parse_propositions
from focus_pl.scene import Scene, SceneObject


@dataclass(frozen=True)
class Words:
    """A request's words: names or kinds of object, and kinds of attribute."""

    objects: tuple[str, ...]
    attributes: tuple[str, ...]

    @classmethod
    def of(cls, words: Iterable[str]) -> "Words":
        kinds = {name: as_attribute_kind(name) for word in words for name in _names(word)}
        return cls(tuple(normal_name(word) for word in kinds if not kinds[word]), tuple(filter(None, kinds.values())))

    def names(self, name: str) -> bool:
        return any(is_same(name, word) or is_kind(name, word) for word in self.objects)


@dataclass(frozen=True)
class Selection:
    only: Words
    without: Words

    def has_object(self, name: str) -> bool:
        """A part goes with its whole. Only a body part is left out with it, since a window is not a car's alone."""
        if self.without.names(name) or (is_body_part(name) and is_part(name, self.without.objects)):
            return False
        only = self.only.objects
        return not only or self.only.names(name) or name in GENERIC_PARTS or is_part(name, only)

    def has_attribute(self, attribute: str) -> bool:
        kind = attribute_kind(attribute)
        return kind not in self.without.attributes and (not self.only.attributes or kind in self.only.attributes)

    def has(self, proposition: Proposition) -> bool:
        if not self.has_object(proposition.subject):
            return False
        if proposition.kind == "relation":
            return not self.only.attributes and self.has_object(proposition.target)
        return proposition.kind == "object" or self.has_attribute(proposition.value)

    def is_leak(self, proposition: Proposition) -> bool:
        """Whether it names the very thing that is to be left out."""
        if proposition.kind == "attribute":
            return attribute_kind(proposition.value) in self.without.attributes
        return proposition.kind == "object" and self.without.names(proposition.subject)

    def objects(self, scene: Scene) -> list[SceneObject]:
        """The annotated objects that it selects. Under `only`, a part alone does not count."""
        own = [item for item in scene.objects if self.has_object(normal_name(item.category))]
        if self.only.objects and not any(self.only.names(normal_name(item.category)) for item in own):
            return []
        return [item for item in own if not self.only.attributes or any(map(self.has_attribute, _attributes(item)))]


def _names(text: str) -> list[str]:
    """A plural ends a name, so "people animals" is two. "Sports car" is one."""
    parts = text.split()
    ends = [
        n for n in range(1, len(parts)) if is_plural(parts[n - 1]) and parts[n] != "of" and " " not in normal_name(text)
    ]
    return [" ".join(parts[start:end]) for start, end in pairwise([0, *ends, len(parts)])]


@functools.lru_cache(1 << 12)
def _selection(only: tuple[str, ...], without: tuple[str, ...]) -> Selection:
    return Selection(Words.of(only), Words.of(without))


def selection_of(focus: Focus) -> Selection:
    return _selection(focus.only, focus.without)


def things_asked_for(focus: Focus) -> list[str]:
    """The words under `only` that name objects, as the user gave them."""
    return [word for word in focus.only if not as_attribute_kind(word)]


def suits(focus: Focus, scene: Scene) -> bool:
    """Whether the scene has something for the focus to describe."""
    return focus.suits(scene) and (not focus.is_by_content or bool(selection_of(focus).objects(scene)))


def holds(scene: Scene, word: str) -> bool:
    """Whether a word of a request selects anything in the scene."""
    own, items = Words.of([word]), (*scene.objects, *scene.others)
    if own.attributes:
        return any(attribute_kind(attribute) in own.attributes for item in items for attribute in _attributes(item))
    return any(own.names(normal_name(item.category)) for item in items)


def require_selects(focuses: Iterable[Focus], scenes: Iterable[Scene], where: object) -> None:
    listed = list(scenes)
    for focus in focuses:
        for word in (*focus.only, *focus.without):
            require(any(holds(s, word) for s in listed), f"focus {focus.name!r}: {word!r} selects nothing in {where}")


def split_facts(focus: Focus, facts: Iterable[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The Include and Avoid lists of a focus by content, from all the facts of an image.

    Both are empty if the image has nothing to leave out.
    """
    selection, texts = selection_of(focus), list(dict.fromkeys(facts))
    include, avoid = [], []
    for text, said in zip(texts, _parsed(tuple(texts)), strict=True):
        has_object = not selection.only.objects or any(selection.only.names(each.subject) for each in said)
        has_attribute = not selection.only.attributes or any(each.kind == "attribute" for each in said)
        if not all(map(selection.has, said)):
            avoid.append(text)
        elif said and has_object and has_attribute:
            include.append(text)
    holds_it = any(selection.is_leak(each) for said in _parsed(tuple(texts)) for each in said)
    return (tuple(include), tuple(avoid)) if holds_it or not focus.without else ((), ())


@functools.lru_cache(4096)
def _parsed(texts: tuple[str, ...]) -> list[list[Proposition]]:
    return parse_propositions(load_pipeline(DEFAULT_PIPELINE), texts)


def _attributes(item: SceneObject) -> list[str]:
    text = " ".join([*item.attributes, item.description or ""])
    return [normal_attribute(word.strip(".,;")) for word in text.split()]
