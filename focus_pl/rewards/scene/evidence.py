"""All that a scene's annotations say, and how far it supports a caption's proposition."""

import functools
from collections import defaultdict
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from focus_pl.language.attributes import attribute_kind, normal_attribute
from focus_pl.language.nouns import is_same, is_visible, normal_name, referents
from focus_pl.language.pipelines import load_pipeline
from focus_pl.language.predicates import CONVERSES, IMPLIED
from focus_pl.language.propositions import Proposition, parse_propositions
from focus_pl.scene import REGIONS, Region, Scene


class Support(StrEnum):
    ANNOTATED = "annotated"  # the scene graph or a true caption says it
    TRUE = "true"  # it follows from them, or is a detail that they only list
    PLAUSIBLE = "plausible"  # a part of something that is there
    UNSUPPORTED = "unsupported"
    CONTRADICTED = "contradicted"
    INVENTED = "invented"


class Finding(NamedTuple):
    support: Support
    fact: tuple[str, ...]  # in the annotations' words, so that synonyms earn it once


class Evidence:
    def __init__(self, scene: Scene, spacy_model: str) -> None:
        self.annotated: list[Proposition] = []
        self._objects: dict[str, Support] = {}
        self._values: dict[tuple[str, str], dict[str, Support]] = defaultdict(dict)  # by subject and target
        self._regions: dict[str, Region | None] = {}
        self._referents: dict[str, list[str]] = {}
        for item in (*scene.others, *scene.objects):
            self._objects[name := normal_name(item.category)] = Support.TRUE
            words = (word for attribute in item.attributes for word in attribute.replace("-", " ").split())
            self._values[name, ""] |= dict.fromkeys(map(normal_attribute, words), Support.TRUE)
        statements = [text for item in scene.objects for text in (item.description, *item.relations) if text]
        parsed = parse_propositions(load_pipeline(spacy_model), [*statements, *(text for _, text in scene.captions)])
        self._add(Proposition("object", normal_name(item.category)) for item in scene.objects)
        self._add(proposition for own in parsed for proposition in own)
        for (focus, _), own in zip(scene.captions, parsed[len(statements) :], strict=True):
            for name in {proposition.subject for proposition in own} if focus in REGIONS else ():
                self._regions[name] = None if name in self._regions else focus  # type: ignore[assignment]
        self._regions |= {normal_name(item.category): item.region for item in reversed(scene.objects) if item.region}

    def check(self, said: Proposition) -> Finding:
        if said.kind == "object":
            return self._check_object(said.subject)
        targets = self._meant(said.target) if said.target else [""]
        known = {(s, t): self._values.get((s, t), {}) for s in self._meant(said.subject) for t in targets}
        for support in (Support.ANNOTATED, Support.TRUE):
            for (subject, target), values in known.items():
                if values.get(said.value) is support:
                    return Finding(support, _fact(subject, said.value, target))
        is_wrong = any(_conflict(said.value, value) for values in known.values() for value in values)
        return Finding(Support.CONTRADICTED if is_wrong else Support.UNSUPPORTED, said.content)

    def region(self, name: str) -> Region | None:
        """None if the annotations do not say, or put what the name may mean on both sides."""
        if name in self._regions:
            return self._regions[name]
        regions = {self._regions.get(other) for other in self._meant(name)} - {None}
        return regions.pop() if len(regions) == 1 else None

    def _add(self, propositions: Iterable[Proposition]) -> None:
        for said in propositions:
            self.annotated.append(said)
            if said.kind == "object":
                self._objects[said.subject] = Support.ANNOTATED
                continue
            if said.kind == "relation":
                for predicate in IMPLIED.get(said.value, ()):
                    self._values[said.subject, said.target].setdefault(predicate, Support.TRUE)
                if said.value in CONVERSES:
                    self._values[said.target, said.subject].setdefault(CONVERSES[said.value], Support.TRUE)
            self._values[said.subject, said.target][said.value] = Support.ANNOTATED

    def _meant(self, name: str) -> list[str]:
        if name not in self._referents:
            self._referents[name] = referents(name, self._objects)
        return self._referents[name]

    def _check_object(self, name: str) -> Finding:
        meant = self._meant(name)
        if same := [other for other in meant if self._objects[other] is Support.ANNOTATED and is_same(name, other)]:
            return Finding(Support.ANNOTATED, (min(same),))
        if meant:
            return Finding(Support.TRUE, (name if name in meant else meant[0],))
        return Finding(Support.PLAUSIBLE if is_visible(name, self._objects) else Support.INVENTED, (name,))


evidence_of = functools.lru_cache(4096)(Evidence)


def _fact(subject: str, value: str, target: str) -> tuple[str, ...]:
    """A relation is one fact in both directions, and under any predicate."""
    return (*sorted((subject, target)), "related") if target else (subject, value)


def _conflict(said: str, known: str) -> bool:
    if CONVERSES.get(said) == known != "near":
        return True
    return attribute_kind(said) in ("color", "number") and attribute_kind(said) == attribute_kind(known)
