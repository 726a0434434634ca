"""Each proposition of a caption earns or costs on its own, so that guesses and lies cost.

GroundedReward has its evidence from annotations, and VerifierReward from a model that looks at the image.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from statistics import fmean
from typing import Any, NamedTuple, Protocol

from focus_pl.focus import GENERAL, Focus
from focus_pl.language.attributes import attribute_kind
from focus_pl.language.lexicon import ACTIONS
from focus_pl.language.nouns import is_same
from focus_pl.language.propositions import Proposition
from focus_pl.language.selection import selection_of
from focus_pl.rewards.base import Score
from focus_pl.rewards.wording import Fault, is_unfinished, repeated_words, run_ons, sentences, without_repeats
from focus_pl.scene import Region


class Support(StrEnum):
    ANNOTATED = "annotated"  # the scene graph or a true caption says it
    VERIFIED = "verified"  # a verifier is sure of it
    LIKELY = "likely"  # a verifier leans to it, or is sure of something that is easy to say
    TRUE = "true"  # it follows from the annotations, or is a detail that they only list
    PLAUSIBLE = "plausible"  # it may well be true, and tells little: a part of something that is there, or a denial
    UNSUPPORTED = "unsupported"
    CONTRADICTED = "contradicted"
    INVENTED = "invented"


class Finding(NamedTuple):
    support: Support
    fact: tuple[str, ...]  # in the evidence's own words, so that synonyms earn it once
    overlaps: tuple[tuple[str, ...], ...] = ()  # other facts, none of which earns beside this one

    @property
    def covered(self) -> set[tuple[str, ...]]:
        return {self.fact, *self.overlaps}


class Evidence(Protocol):
    """What is known of one image."""

    facts: list[Proposition]  # all that there is to say
    is_lacking: bool  # the image is known to have none of what the focus asks for

    def check(self, said: Proposition) -> Finding: ...

    def knows(self, name: str) -> bool:
        """If not, it supports nothing that is said of that object."""

    def region(self, name: str) -> Region | None: ...


FACT = 0.1  # the reward of one true proposition that holds of no other image
CREDITS = {Support.ANNOTATED: 1.0, Support.VERIFIED: 1.0, Support.LIKELY: 0.4, Support.TRUE: 0.4}
COSTS = {
    "chance": FACT,
    "invention": 0.12,
    "contradiction": 0.04,
    "unsupported": 0.01,
    "off_focus": 0.06,
    "repetition": 0.07,
    "too_short": 0.9,
    "unfinished": 0.1,
}
KINDS = ("object", "attribute", "relation")
_FALSE = {Support.INVENTED: "invention", Support.CONTRADICTED: "contradiction", Support.UNSUPPORTED: "unsupported"}

ENOUGH = 12  # true attributes and relations, unless the scene has fewer in focus; some 40 words' worth
OBJECT_SHARE = 1 / 3  # of one of those, for naming an object
MAINLY = 0.5  # the relevance from which they count, so that a list of names is no caption of relations


class Entry(NamedTuple):
    """One proposition, and what it adds to each component."""

    proposition: Proposition
    support: Support
    terms: dict[str, float]


@dataclass(frozen=True)
class ClaimScore(Score):
    weights: Mapping[str, float]
    text: str
    entries: Sequence[Entry]
    faults: Sequence[Fault]

    def value(self, entry: Entry) -> float:
        return sum(self.weights[name] * term for name, term in entry.terms.items())

    def spans(self) -> list[tuple[int, int, float]]:
        return self._claim_spans() + self._fault_spans(self.faults)

    def diagnostics(self) -> dict[str, float]:
        return {"propositions": len(self.entries)}

    def details(self) -> dict[str, Any]:
        return {"propositions": [[str(entry.proposition), entry.support.value] for entry in self.entries]}

    def _claim_spans(self) -> list[tuple[int, int, float]]:
        valued = ((entry.proposition, self.value(entry)) for entry in self.entries)
        return [(*without_repeats(self.text, said.start, said.end), value) for said, value in valued if value]

    def _fault_spans(self, faults: Iterable[Fault]) -> list[tuple[int, int, float]]:
        return [(start, end, self.weights[cost] * amount) for cost, start, end, amount in faults if self.weights[cost]]


def weights_of(costs: Mapping[str, float], penalty: float) -> dict[str, float]:
    weights = dict.fromkeys(KINDS, FACT) | {name: -weight for name, weight in costs.items()}
    return weights | {"off_focus": weights["off_focus"] * penalty}


def score_claims(
    texts: Sequence[str],
    parsed: Sequence[Sequence[Proposition]],
    focus: Focus,
    evidence: Evidence,
    others: Sequence[Evidence],
    weights: Mapping[str, float],
    voiding: Collection[str] = ("invention", "contradiction", "repetition"),
) -> list[ClaimScore]:
    """`others` are other images', on which chance is measured. A sentence with one of `voiding` tells nothing."""
    facts = {evidence.check(said).fact: said for said in evidence.facts}
    enough = min(ENOUGH, _amount(facts.values(), focus, evidence) or 1)
    is_signed, is_lacking = bool(weights["off_focus"]), evidence.is_lacking
    voiding, scores = [*voiding, *(["off_focus"] if is_signed else [])], []
    for text, said in zip(texts, parsed, strict=True):
        entries = list(_entries(said, focus, evidence, others, is_signed))
        components = {name: sum(entry.terms.get(name, 0.0) for entry in entries) for name in weights}
        told = _denies(said, focus) if is_lacking else _amount(_useful(entries, voiding), focus, evidence) / enough
        components |= {"too_short": max(1.0 - told, 0.0), "unfinished": float(is_unfinished(text))}
        found = *repeated_words(text), *run_ons(text), *_filler(text, entries, is_lacking)
        for fault in (faults := [fault for fault in found if fault.cost in weights]):
            components[fault.cost] += fault.amount
        reward = sum(weight * components[name] for name, weight in weights.items())
        scores.append(ClaimScore(reward, components, weights, text, entries, faults))
    return scores


def relevance(said: Proposition, focus: Focus, evidence: Evidence) -> float:
    """From 1, for what the focus asks for most, to -1, for what it asks to leave out."""
    if focus.is_by_content and not selection_of(focus).has(said):
        return -1.0
    weights, general = focus.weights, GENERAL.weights
    regions = [weights.get(evidence.region(name) or "", 0.0) for name in (said.subject, said.target) if name]
    by_region = min(regions) or fmean(regions)
    weight = weights.get(said.kind, 0.0) + by_region * general[said.kind] / max(general.values())
    weight /= max(*weights.values(), 0) or 1
    if weight < 0 <= by_region and _is_either_kind(said):
        return 0.5 if said.value in ACTIONS.values() else 0.0
    return -1.0 if by_region < 0 and weight < 0 else min(max(weight, -1.0), 1.0)


def chance(said: Proposition, others: Sequence[Evidence]) -> float:
    """The credit that the proposition would get on another scene: what a blind guess is worth."""
    supports = (other.check(said).support for other in others if other.knows(said.subject))
    return sum(CREDITS.get(support, 0.0) for support in supports) / max(len(others), 1)


def _amount(propositions: Iterable[Proposition], focus: Focus, evidence: Evidence) -> float:
    """How much they tell of what the focus mainly asks for. It counts no words, so padding adds nothing."""
    wanted = (said for said in propositions if relevance(said, focus, evidence) >= MAINLY)
    shares = ((OBJECT_SHARE if said.kind == "object" else 1, evidence.check(said).support) for said in wanted)
    return sum(share * CREDITS[support] if support is Support.LIKELY else share for share, support in shares)


def _useful(entries: Sequence[Entry], voiding: Collection[str]) -> list[Proposition]:
    """Those that earn more than by chance, in sentences that are charged none of `voiding`."""
    faulty = {entry.proposition.sentence for entry in entries if not entry.terms.keys().isdisjoint(voiding)}
    earning = (said for said, _, terms in entries if terms.get(said.kind, 0) > terms.get("chance", 0))
    return [said for said in earning if said.sentence not in faulty]


def _denies(propositions: Iterable[Proposition], focus: Focus) -> bool:
    denied = [said.subject for said in propositions if said.is_denied]
    return all(any(is_same(name, word) for name in denied) for word in selection_of(focus).only.objects)


def _filler(text: str, entries: Sequence[Entry], is_lacking: bool) -> Iterator[Fault]:
    """Whole sentences that earn nothing, such as "The scene is bright". False ones count, or a lie would be cheaper."""
    telling = [said for said, _, terms in entries if terms.get(said.kind, 0)]
    if is_lacking:
        telling += {said.subject: said for said, *_ in entries if said.is_denied}.values()
    for start, end in sentences(text)[:-1]:
        if not any(start <= said.start < end for said in telling):
            yield Fault("filler", start, end)


def _is_either_kind(said: Proposition) -> bool:
    """A part, an action or a count belongs in a caption of looks, and in one of positions too."""
    return said.value == "have" or said.value in ACTIONS.values() or attribute_kind(said.value) == "number"


def _is_charged(said: Proposition, support: Support) -> bool:
    return support in _FALSE and not (support is Support.UNSUPPORTED and said.value in ACTIONS.values())


def _idle_sentences(claims: Iterable[tuple[Proposition, Finding, float]], focus: Focus, is_signed: bool) -> set[int]:
    """Those that say nothing both true and wanted of their objects, and something else. Naming them must not pay."""
    idle, earning = set(), set()
    for said, (support, *_), weight in claims:
        is_unwanted = weight < 0 or (weight == 0 and focus.weights.get(said.kind, 0) < 0)
        if (is_unwanted and is_signed) or (said.value and _is_charged(said, support)):
            idle.add(said.sentence)
        elif weight > 0 and said.value and support in CREDITS:
            earning.add(said.sentence)
    return idle - earning


def _entries(
    propositions: Sequence[Proposition], focus: Focus, evidence: Evidence, others: Sequence[Evidence], is_signed: bool
) -> Iterator[Entry]:
    findings = [evidence.check(said) for said in propositions]
    weights = [0.0 if said.is_denied else relevance(said, focus, evidence) for said in propositions]
    is_new = [all(own.covered.isdisjoint(f.covered) for f in findings[:n]) for n, own in enumerate(findings)]
    # An object may be named again, once for each new thing that its sentence says of it.
    mentions = Counter(
        (said.sentence, name)
        for said, new in zip(propositions, is_new, strict=True)
        if new and said.kind != "object"
        for name in (said.subject, said.target)
    )
    idle = _idle_sentences(zip(propositions, findings, weights, strict=True), focus, is_signed)
    named = set()
    for said, (support, *_), new, weight in zip(propositions, findings, is_new, weights, strict=True):
        terms = {"off_focus": -weight} if weight < 0 else {}
        if _is_charged(said, support):
            terms[_FALSE[support]] = 1.0
        if new and weight > 0:
            credit = 0.0 if said.sentence in idle else CREDITS.get(support, 0.0)
            terms |= {said.kind: weight * credit, "chance": weight * chance(said, others)}
        elif not new and said.content in named:
            mentions[said.sentence, said.subject] -= said.kind == "object"
            if said.kind != "object" or mentions[said.sentence, said.subject] < 0:
                terms["repetition"] = 1.0
        if not said.is_denied:
            named.add(said.content)
        yield Entry(said, support, terms)
