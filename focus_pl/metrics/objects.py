"""The objects that a caption names, and which of them are not in the image: CHAIR-i, over an open vocabulary."""

from collections.abc import Collection, Iterable

from focus_pl.language.nouns import is_visible, normal_name
from focus_pl.language.propositions import Proposition


def named_objects(propositions: Iterable[Proposition]) -> list[str]:
    """Each object once, so that a caption that loops counts no more than one that does not."""
    return list(dict.fromkeys(said.subject for said in propositions if said.kind == "object"))


def invented_objects(named: Iterable[str], visible: Collection[str]) -> list[str]:
    known = set(map(normal_name, visible))
    return [name for name in named if not is_visible(name, known)]
