"""The sentences of a caption that the judge sees for each attribute and relation."""

import functools
import re
from collections.abc import Iterable, Mapping
from typing import Literal

from focus_pl.grammar import noun_forms
from focus_pl.rewards.match import Match
from focus_pl.rewards.parse import ParsedCaption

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
