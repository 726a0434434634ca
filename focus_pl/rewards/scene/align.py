"""Aligns a caption with a scene or one region: the matched objects, and the judge's questions and evidence."""

import functools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from focus_pl.judges.base import Grade, Question
from focus_pl.language.grammar import noun_forms
from focus_pl.rewards.scene.components import graded_score, object_score, region_score
from focus_pl.rewards.scene.match import Match
from focus_pl.rewards.scene.parse import ParsedCaption
from focus_pl.rewards.scene.presets import Switches
from focus_pl.scene import Scene, SceneObject

Grades = Mapping[Question, Grade]
RelationEvidence = Literal["any", "all"]


def evidence(
    caption: ParsedCaption, matches: Mapping[str, Match], categories: Iterable[str], rule: RelationEvidence = "any"
) -> tuple[str, ...]:
    """The sentences that mention any of the categories, or all of them, in caption order."""
    mentions = [caption.nouns[matches[name].noun] if name in matches else frozenset() for name in categories]
    chosen = frozenset.union(*mentions) if rule == "any" else frozenset.intersection(*mentions)
    return tuple(caption.sentences[index] for index in sorted(chosen))


@functools.lru_cache(maxsize=50_000)
def named_categories(relation: str, categories: frozenset[str]) -> frozenset[str]:
    """The categories that a free-text relation names as whole words, in the singular or the plural.

    Longer names go first, so that "coffee table" does not also name "coffee".
    """
    found = set()
    rest = " ".join(relation.lower().split())
    for category in sorted(categories, key=lambda name: (-len(name), name)):
        forms = "|".join(map(re.escape, noun_forms(category)))
        rest, count = re.subn(rf"(?<!\w)(?:{forms})(?!\w)", "|", rest)
        if count:
            found.add(category)
    return frozenset(found)


@dataclass(frozen=True)
class Alignment:
    """The terms of equations 1 to 3. A question with no evidence scores 0 without being asked."""

    matches: Mapping[str, Match]
    objects: float
    attributes: list[Question]
    relations: list[Question]

    def region(self, grades: Grades, switches: Switches) -> float | None:
        attributes, relations = judged(self.attributes, grades), judged(self.relations, grades)
        if attributes is None or relations is None:
            return None
        rescale = not self.relations and switches.region_without_relation == "rescale"
        return region_score(self.objects, attributes, None if rescale else relations)


def judged(questions: Sequence[Question], grades: Grades) -> float | None:
    """The questions' score, or None if a grade is missing."""
    if any(question.evidence and question not in grades for question in questions):
        return None
    return graded_score([grades[question].score if question.evidence else 0 for question in questions])


def align(
    caption: ParsedCaption,
    scene: Scene,
    objects: Sequence[SceneObject],
    matches: Mapping[str, Match],
    switches: Switches,
    rule: RelationEvidence,
) -> Alignment:
    categories = frozenset(item.category for item in scene.objects)
    credits, attributes, relations = [], [], []
    for item in objects:
        name, match = item.category, matches.get(item.category)
        credits.append(_credit(match, switches))
        if item.description and (match or switches.attribute_mean == "described"):
            sentences = evidence(caption, matches, [name])
            attributes.append(Question("attribute", name, item.description, sentences, switches.reasoning))
        for relation in item.relations:
            sentences = evidence(caption, matches, {name} | named_categories(relation, categories), rule)
            relations.append(Question("relation", name, relation, sentences, switches.reasoning))
    return Alignment(matches, switches.object_scale * object_score(credits), attributes, relations)


def _credit(match: Match | None, switches: Switches) -> float:
    if match is None:
        return 0.0
    return 1.0 if switches.object_score == "share" else min(max(match.similarity, 0.0), 1.0)
