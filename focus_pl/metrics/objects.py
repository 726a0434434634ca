"""The objects that a caption names, and which of them are not in the image: CHAIR-i, over an open vocabulary."""

from collections.abc import Collection, Iterable, Sequence

from focus_pl.language.nouns import is_visible, normal_name
from focus_pl.language.pipelines import DEFAULT_PIPELINE, load_pipeline
from focus_pl.language.propositions import parse_propositions


def named_objects(captions: Sequence[str]) -> list[list[str]]:
    """Each object once, so that a caption that loops counts no more than one that does not."""
    parsed = parse_propositions(load_pipeline(DEFAULT_PIPELINE), captions)
    return [list(dict.fromkeys(said.subject for said in own if said.kind == "object")) for own in parsed]


def invented_objects(named: Iterable[str], visible: Collection[str]) -> list[str]:
    known = set(map(normal_name, visible))
    return [name for name in named if not is_visible(name, known)]
