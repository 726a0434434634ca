"""Checks the claims of a caption's drafts against the image."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from focus_pl.captioner.bans import Bans
from focus_pl.captioner.caption import Caption, Sentence
from focus_pl.captioner.choice import Candidate, choose, sentences
from focus_pl.captioner.length import whole_sentences
from focus_pl.chat import Chat
from focus_pl.chat.images import resume_settings
from focus_pl.errors import require
from focus_pl.focus import Focus
from focus_pl.judges.verifiers import HOLDS, PRESENT, SURE
from focus_pl.language.grammar import be, existence
from focus_pl.language.nouns import is_part
from focus_pl.language.pipelines import DEFAULT_PIPELINE, load_pipeline
from focus_pl.language.selection import selection_of, things_asked_for
from focus_pl.language.statements import Statement, read_statements

Verify = Callable[[Sequence[str]], Sequence[float]]
"""For each sentence, the probability that it is true of one image."""

_OTHER = re.compile(r"other|smaller|larger|second")


@dataclass
class Verification:
    """Write several drafts, ask whether each claim is true of the image, and keep what holds.

    Args:
        drafts: The first is greedy, and the others are sampled. A chat writes only one.
        threshold: A clause is kept if it is at least this likely to be true.
        min_words: A shorter caption also takes its likeliest clauses below the threshold.
        verifier: A vision model to ask. Null is the captioner itself.
    """

    drafts: int = 4
    threshold: float = SURE
    min_words: int = 25
    verifier: Chat | None = None

    def __post_init__(self) -> None:
        require(self.drafts >= 1, f"drafts must be at least 1, not {self.drafts}")
        require(0 <= self.threshold <= 1, f"the threshold is a probability, from 0 to 1, not {self.threshold}")
        require(self.min_words >= 0, f"min_words must be 0 or more, not {self.min_words}")

    def settings(self) -> dict[str, Any]:
        """Those that determine its captions, as JSON."""
        return asdict(replace(self, verifier=None)) | {"verifier": self.verifier and resume_settings(self.verifier)}

    def choose(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        return choose(candidates, self.threshold, self.min_words)


def absence(focus: Focus, verify: Verify) -> Caption | None:
    """The answer to a request for things of which the image has none."""
    words = things_asked_for(focus)
    found = verify([existence(word) for word in words]) if words else [1.0]
    if max(found) >= PRESENT:
        return None
    text = denial(focus)
    return Caption(text, sentences=(Sentence(text, math.prod(1 - each for each in found)),))


def denial(focus: Focus) -> str:
    words = things_asked_for(focus)
    return f"There {be(words[0])} no {' and no '.join(words)}." if words else ""


def check(drafts: Sequence[Caption], focus: Focus, bans: Bans, verify: Verify) -> list[Candidate]:
    """The drafts' clauses, each cut down to what holds. The claims are asked first, and then what is left."""
    texts = [draft.text if draft.finished else whole_sentences(draft.text, is_finished=False) for draft in drafts]
    read = enumerate(read_statements(load_pipeline(DEFAULT_PIPELINE), texts))
    placed = {(n, place): own for n, draft in read for place, own in enumerate(draft) if _answers(own, focus, bans)}
    known = _asked((claim for own in placed.values() for claim in own.claims.values()), verify)
    cut = {
        key: own.without([s for s, claim in own.claims.items() if known[claim] < HOLDS]) for key, own in placed.items()
    }
    known |= _asked((own.sentence for own in cut.values() if own and own.sentence not in known), verify)
    kept = {key: cut[key] or own for key, own in placed.items()}  # a false one is still the last resort
    return [Candidate(own, confidence(own, known), *key) for key, own in kept.items()]


def confidence(statement: Statement, known: Mapping[str, float]) -> float:
    """The answer for the clause as a whole. It was not asked if a claim failed that cannot be taken out."""
    if statement.sentence in known:
        return known[statement.sentence]
    return min(known[claim] for claim in statement.claims.values()) ** 2


def caption_of(chosen: Sequence[Candidate]) -> Caption:
    found = sentences(chosen)
    return Caption(" ".join(each.text for each in found), sentences=found)


def _answers(statement: Statement, focus: Focus, bans: Bans) -> bool:
    """Whether it says something that was asked for. That a thing is absent is for `absence` to say."""
    said, only = statement.propositions, selection_of(focus).only
    if not said or any(each.is_denied for each in said) or (bans and bans.places(statement.text)):
        return False
    names = [each.subject for each in said if each.kind == "object"]
    if len(names) > 1 and len(set(names)) == 1 and not _OTHER.search(statement.text):  # "A dog is behind the dog"
        return False
    return not only.objects or any(only.names(each.subject) or is_part(each.subject, only.objects) for each in said)


def _asked(claims: Iterable[str], verify: Verify) -> dict[str, float]:
    distinct = list(dict.fromkeys(claims))
    return dict(zip(distinct, verify(distinct) if distinct else (), strict=True))
