"""From the checked clauses of several drafts to one caption: the likely ones, with nothing said twice."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from focus_pl.captioner.caption import Sentence
from focus_pl.judges.verifiers import HOLDS
from focus_pl.language.attributes import conflicts, follows
from focus_pl.language.grammar import sentence
from focus_pl.language.nouns import is_kind, is_same
from focus_pl.language.propositions import Proposition
from focus_pl.language.statements import Statement


@dataclass(frozen=True)
class Candidate:
    statement: Statement
    confidence: float
    draft: int
    place: int  # among its draft's clauses

    def comes_after(self, other: "Candidate") -> bool:
        return (self.draft, self.place) == (other.draft, other.place + 1)


def choose(
    candidates: Sequence[Candidate], threshold: float, min_words: int, chosen: Sequence[Candidate] = ()
) -> list[Candidate]:
    """The likeliest opening, which names the main subject. Then those that reach the threshold, the most telling
    first. Then the likeliest others, up to `min_words`.
    """
    openings = [each for each in candidates if each.place == 0 and each.confidence >= min(HOLDS, threshold)]
    chosen = list(chosen) or sorted(openings, key=lambda each: -each.confidence)[:1]
    waiting = [each for each in candidates if each not in chosen]
    while open_ := [each for each in waiting if _fits(each, chosen)]:
        if sure := [each for each in open_ if each.confidence >= threshold]:
            best = max(sure, key=lambda each: each.confidence * len(_news(each, chosen)))
        else:
            best = max(open_, key=lambda each: each.confidence)
            if chosen and (best.confidence < HOLDS or _words(chosen) >= min_words):
                break
        chosen.append(best)
        waiting.remove(best)
    return chosen


def sentences(chosen: Sequence[Candidate]) -> tuple[Sentence, ...]:
    """Draft by draft, from that of the first choice. Clauses that shared a sentence there still do."""
    runs: list[list[Candidate]] = []
    for each in sorted(chosen, key=lambda each: (each.draft != chosen[0].draft, each.draft, each.place)):
        is_joined = runs and each.statement.joint and each.comes_after(runs[-1][-1])
        runs.append([*runs.pop(), each] if is_joined else [each])
    return tuple(map(_sentence, runs))


def _sentence(run: Sequence[Candidate]) -> Sentence:
    first, *others = (each.statement for each in run)
    joints = [each.joint for each in others]
    if joints[-1:] == [", "]:  # the list has lost its end
        joints[-1] = ", and "
    text = first.text + "".join(joint + each.text for joint, each in zip(joints, others, strict=True))
    return Sentence(sentence(text), math.prod(each.confidence for each in run))


def _words(chosen: Sequence[Candidate]) -> int:
    return sum(len(each.statement.text.split()) for each in chosen)


def _fits(candidate: Candidate, chosen: Sequence[Candidate]) -> bool:
    own, said = candidate.statement, [each for other in chosen for each in other.statement.propositions]
    if own.refers_back and not any(map(candidate.comes_after, chosen)):
        return False
    others = [other.statement for other in chosen if other.draft != candidate.draft]
    if any(_conflict(one, two) for one in own.propositions for other in others for two in other.propositions):
        return False
    if any(_are_rivals(own, other) for other in others):
        return False
    news = _news(candidate, chosen)
    repeats = [each for each in own.propositions if each.kind != "object" and each not in news]
    return not said or len(news) > len(repeats)


def _are_rivals(one: Statement, other: Statement) -> bool:
    """Two drafts that both place a subject, or both give its looks, mostly say one thing in other words."""
    is_placed = [any(said.kind == "relation" for said in each.propositions) for each in (one, other)]
    return is_placed[0] == is_placed[1] and _may_be(one.propositions[0].subject, other.propositions[0].subject)


def _news(candidate: Candidate, chosen: Sequence[Candidate]) -> list[Proposition]:
    said = [each for other in chosen for each in other.statement.propositions]
    return [own for own in candidate.statement.propositions if not any(_repeats(own, each) for each in said)]


def _repeats(own: Proposition, said: Proposition) -> bool:
    """A second relation between two things seldom adds to the first."""
    if own.kind != said.kind:
        return False
    if own.kind == "relation":
        ends = ((said.subject, said.target), (said.target, said.subject))
        return any(_may_be(own.subject, one) and _may_be(own.target, other) for one, other in ends)
    return _may_be(own.subject, said.subject) and (own.value == said.value or follows(own.value, said.value))


def _conflict(own: Proposition, said: Proposition) -> bool:
    is_alike = own.kind == said.kind == "attribute" and _may_be(own.subject, said.subject)
    return (
        is_alike and own.value != said.value and not follows(own.value, said.value) and conflicts(own.value, said.value)
    )


def _may_be(name: str, other: str) -> bool:
    return is_same(name, other) or is_kind(name, other) or is_kind(other, name)
