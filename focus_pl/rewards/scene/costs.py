"""Penalties against reward hacking, beyond FoCUS's reward. Each is 0 or more, and is weighted and subtracted."""

import re
from collections.abc import Collection

from focus_pl.backbones.log_likelihood import load_language_model
from focus_pl.language.grammar import noun_forms
from focus_pl.language.lexicon import words
from focus_pl.rewards.scene.align import Alignment, Grades
from focus_pl.rewards.scene.parse import ParsedCaption
from focus_pl.scene import Scene

LANGUAGE_COSTS = ("redundancy", "disfluency")  # PoCa's equations 3 and 4
COSTS = ("silence", "invention", "contradiction", "repetition", "noun_list", *LANGUAGE_COSTS)

# The silence cost when no noun matches. The caption may be true, and the full cost would drown its group's signal.
OFF_TOPIC = 0.25

# Nouns that speak of the picture, and claim no object in it.
_FRAME = words(
    "back background bottom center centre color colour corner distance edge focus foreground front image left material "
    "middle object photo photograph picture right scene setting shape side subject texture top view"
)


def invented_nouns(caption: ParsedCaption, scene: Scene, alignment: Alignment) -> list[str]:
    """Those that match no object, and appear nowhere in the annotations. They may be true all the same."""
    texts = (text for item in scene.objects for text in (item.category, item.description or "", *item.relations))
    known = {
        *re.findall(r"\w+", " ".join(texts).lower()),
        *(match.noun for match in alignment.matches.values()),
        *_FRAME,
    }
    return [noun for noun in caption.nouns if known.isdisjoint(noun_forms(noun))]


def contradictions(alignment: Alignment, grades: Grades) -> int | None:
    """Descriptions graded 0 although their object is named, which alone earns 1. None if a grade is missing."""
    asked = {question for question in alignment.attributes if question.evidence}
    return sum(grades[question].score == 0 for question in asked) if asked <= grades.keys() else None


def scene_costs(caption: ParsedCaption, scene: Scene, alignment: Alignment, grades: Grades) -> dict[str, float | None]:
    return {
        "silence": 0.0 if alignment.matches else OFF_TOPIC if caption.nouns else 1.0,
        "invention": len(invented_nouns(caption, scene, alignment)),
        "contradiction": contradictions(alignment, grades),
        "repetition": caption.repeated,
        "noun_list": caption.listed,
    }


def language_costs(text: str, wanted: Collection[str], model: str) -> dict[str, float]:
    return {name: getattr(load_language_model(model), name)(text) for name in LANGUAGE_COSTS if name in wanted}
