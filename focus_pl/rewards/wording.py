"""Faults in how a caption is written, which its propositions do not show."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

LONGEST = 12  # words with no comma or full stop; a chain of claims is seldom true to its end
_REPEATED = re.compile(r"\b(\w+)(?=[ ,]+(?:and )?(\1)\b)", re.IGNORECASE)


class Fault(NamedTuple):
    """Some characters of a caption, and what they add to a cost."""

    cost: str
    start: int
    end: int
    amount: float = 1.0


def sentences(text: str) -> list[tuple[int, int]]:
    """Each runs from the full stop before it up to its own. The last is what follows them all, and is often empty."""
    stops = (stop.start() for stop in re.finditer(r"[.!?](?=\s|$)", text))
    return list(pairwise([0, *stops, len(text)]))


def repeated_words(text: str) -> Iterator[Fault]:
    """The reader takes "green green green" for one attribute."""
    return (Fault("repetition", *again.span(2)) for again in _REPEATED.finditer(text))


def without_repeats(text: str, start: int, end: int) -> tuple[int, int]:
    """Moves a span off the repeats of its last word. Else each would share in what the first earns."""
    for again in reversed(list(_REPEATED.finditer(text))):
        if again.end(2) == end:
            start, end = min(start, again.start()), again.end()
    return start, end


def run_ons(text: str) -> Iterator[Fault]:
    """A comma starts the count again, or a faithful list would lose to a caption of one object."""
    for start, end in sentences(text):
        if more := sum(max(len(part.split()) - LONGEST, 0) for part in text[start:end].lstrip(".!?").split(",")):
            yield Fault("run_on", start, end, more)


def is_unfinished(text: str) -> bool:
    return any(
        not line.rstrip("\"')*\u201d\u2019 ").endswith((".", "!", "?", ":"))
        for line in text.splitlines()
        if line.strip()
    )
