"""The embedded judge: natural language inference, with no server."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
from cachetools import LRUCache

from focus_pl.backbones.embeddings import DEFAULT_EMBEDDER, load_embedder
from focus_pl.errors import require
from focus_pl.judges.base import MAX_GRADE, Claim, Grade, Judge, Question, Verdict
from focus_pl.judges.entailment import DEFAULT_NLI, load_cross_encoder
from focus_pl.language.claims import split_claims
from focus_pl.language.pipelines import DEFAULT_PIPELINE, load_pipeline
from focus_pl.language.sentences import passages, split_sentences
from focus_pl.language.topics import could_conflict, is_denied, is_named, names_in, things_in
from focus_pl.utils.memo import cached_batch

if TYPE_CHECKING:
    from spacy.tokens import Span

VAGUE = 0.5  # entailment from which a relation earns partial credit
CONTRADICTED = 0.5
SAME_THING = 0.6  # the cosine from which two words name one thing, as "kitten" and "cat" do

_PARSED: LRUCache[str, list[Span]] = LRUCache(5000)


class Finding(NamedTuple):
    verdict: Verdict
    entailment: float


class NLIJudge(Judge):
    """Judges with an NLI cross-encoder in this process.

    Raw NLI gives no partial credit, so a description is split into single claims. It also calls
    unrelated sentences contradictory, so a contradiction counts only from a sentence that gives the
    same property of the same thing another value. And it accepts a fact that merely sounds likely, so a
    fact is stated only if the caption names all its objects.

    Args:
        model: An NLI cross-encoder: a Hugging Face id or a folder.
        threshold: The probability of entailment from which a fact counts as stated.
        sentences_per_fact: Each fact is tested against this many sentences, the nearest in meaning.
        device: Where the cross-encoder runs, such as cpu or cuda:0.
        min_similarity: A sentence whose cosine with a fact is below this cannot state it, and is not tested. Null
            tests all; 0.5 is several times faster, and misses many stated facts, so publish no figure with it.
        dtype: That of the cross-encoder. bfloat16 is faster on a GPU, and on a CPU that computes in it.
    """

    def __init__(
        self,
        model: str = DEFAULT_NLI,
        threshold: float = 0.9,
        sentences_per_fact: int = 3,
        device: str = "cpu",
        min_similarity: float | None = None,
        dtype: Literal["float32", "bfloat16"] = "float32",
    ) -> None:
        require(0 < threshold < 1, f"the judge's threshold must lie between 0 and 1, not {threshold}")
        require(sentences_per_fact >= 1, "the judge's sentences_per_fact must be at least 1")
        require(-1 <= (min_similarity or 0) <= 1, f"min_similarity is a cosine, from -1 to 1, not {min_similarity}")
        self._model, self._device, self._dtype, self._min_similarity = model, device, dtype, min_similarity
        self._threshold, self._sentences_per_fact = threshold, sentences_per_fact

    @property
    def name(self) -> str:
        near = "" if self._min_similarity is None else f", from a cosine of {self._min_similarity:g}"
        near += "" if self._dtype == "float32" else f", in {self._dtype}"
        rules = f"{self._sentences_per_fact} sentences a fact, objects named{near}"
        return f"{self._model} (NLI at {self._threshold:g}, {rules})"

    def load(self) -> None:
        load_cross_encoder(self._model, self._device, self._dtype)
        load_embedder(DEFAULT_EMBEDDER)
        load_pipeline(DEFAULT_PIPELINE)

    def verify(self, claims: Sequence[Claim]) -> list[Verdict]:
        findings = self._examine(claims)
        return [findings[claim].verdict for claim in claims]

    def grade(self, questions: Sequence[Question]) -> list[Grade]:
        statements = _parse(question.statement for question in questions if question.kind == "attribute")
        asked = []
        for question in questions:
            facts = [question.statement]
            if question.kind == "attribute":
                sentences = statements[question.statement]
                facts = [fact for sentence in sentences for fact in split_claims(sentence, question.category)]
            asked.append([Claim("\n".join(question.evidence), fact) for fact in facts])
        findings = self._examine([claim for claims in asked for claim in claims])
        evidence = _parse("\n".join(question.evidence) for question in questions if question.kind == "attribute")

        def grade(question: Question, claims: list[Claim]) -> Grade:
            if question.kind == "relation":
                return relation_grade(findings[claims[0]])
            if is_denied(question.category, evidence["\n".join(question.evidence)]):
                return Grade(0, "the object is denied")
            return attribute_grade({claim.fact: findings[claim].verdict for claim in claims})

        return list(map(grade, questions, asked))

    def _examine(self, claims: Sequence[Claim]) -> dict[Claim, Finding]:
        parsed = _parse(text for claim in claims for text in (claim.caption, claim.fact))
        readings = {claim.caption: passages(parsed[claim.caption]) for claim in claims}
        named = _named(claims, parsed)
        premises = self._nearest([claim for claim in claims if all(named[claim][:1])], readings)

        def may_conflict(claim: Claim, premise: str) -> bool:
            return any(could_conflict(readings[claim.caption][premise], fact) for fact in parsed[claim.fact])

        for claim in (claim for claim in premises if not all(named[claim])):  # it can only be contradicted
            premises[claim] = [premise for premise in premises[claim] if may_conflict(claim, premise)]
        encoder = load_cross_encoder(self._model, self._device, self._dtype)
        tested = [claim for claim in premises if premises[claim] and all(named[claim])]
        for claim, answer in zip(tested, encoder.infer([(premises[c][0], c.fact) for c in tested]), strict=True):
            if answer.entailment >= self._threshold:  # the nearest sentence states it, so the others need no test
                del premises[claim][1:]
        pairs = [(premise, claim.fact) for claim in premises for premise in premises[claim]]
        inferred = dict(zip(pairs, encoder.infer(pairs), strict=True))

        def examine(claim: Claim) -> Finding:
            answers = {premise: inferred[premise, claim.fact] for premise in premises[claim]}
            entailment = max((answer.entailment for answer in answers.values() if all(named[claim])), default=0.0)
            if entailment >= self._threshold:
                return Finding(Verdict.STATED, entailment)
            conflicts = any(
                answer.contradiction >= CONTRADICTED and may_conflict(claim, premise)
                for premise, answer in answers.items()
            )
            return Finding(Verdict.CONTRADICTED if conflicts else Verdict.ABSENT, entailment)

        return {claim: examine(claim) if claim in premises else Finding(Verdict.ABSENT, 0.0) for claim in claims}

    def _nearest(self, claims: Sequence[Claim], readings: dict[str, dict[str, Span]]) -> dict[Claim, list[str]]:
        embedder, count = load_embedder(DEFAULT_EMBEDDER), self._sentences_per_fact
        nearest = {claim: list(readings[claim.caption]) for claim in claims}
        least = -math.inf if self._min_similarity is None else self._min_similarity
        long = [claim for claim, texts in nearest.items() if len(texts) > 1 or (texts and least > -1)]
        embedder.embed([text for claim in long for text in (claim.fact, *nearest[claim])])  # in one batch
        for claim in long:
            cosines = embedder.cosines([claim.fact], nearest[claim])[0]
            best = np.argsort(-cosines, kind="stable")[:count]
            nearest[claim] = [nearest[claim][index] for index in best if cosines[index] >= least]
        return nearest


def attribute_grade(verdicts: dict[str, Verdict]) -> Grade:
    """1 for the object alone, rising to 5 with the share of claims stated; 0 if more are contradicted."""
    found = list(verdicts.values())
    stated = found.count(Verdict.STATED)
    reason = "; ".join(f"{fact.rstrip('.')}: {verdict}" for fact, verdict in verdicts.items())
    if found.count(Verdict.CONTRADICTED) > stated:
        return Grade(0, reason)
    if not stated:
        return Grade(1, reason or "the description only names the object")
    if stated == len(found):
        return Grade(MAX_GRADE, reason)
    return Grade(min(max(1 + round(4 * stated / len(found)), 2), 4), reason)


def relation_grade(finding: Finding) -> Grade:
    is_vague = finding.verdict is Verdict.ABSENT and finding.entailment >= VAGUE
    score = MAX_GRADE if finding.verdict is Verdict.STATED else 3 if is_vague else 0
    return Grade(score, f"{'vague' if is_vague else finding.verdict}, entailment {finding.entailment:.2f}")


def _named(claims: Sequence[Claim], parsed: dict[str, list[Span]]) -> dict[Claim, list[bool]]:
    """For each object of a fact, its subject first, whether the caption names it."""
    names = {text: sorted(names_in(parsed[text])) for text in dict.fromkeys(claim.caption for claim in claims)}
    things = {claim.fact: [thing for fact in parsed[claim.fact] for thing in things_in(fact)] for claim in claims}
    embedder = load_embedder(DEFAULT_EMBEDDER)
    embedder.embed([word for own in (*names.values(), *things.values()) for word in own])  # in one batch

    def is_among(thing: str, words: list[str]) -> bool:
        return is_named(thing, words) or bool((embedder.cosines([thing], words) >= SAME_THING).any())

    return {claim: [is_among(thing, names[claim.caption]) for thing in things[claim.fact]] for claim in claims}


def _parse(texts: Iterable[str]) -> dict[str, list[Span]]:
    """Line by line, since the evidence for many questions has the same sentences, and facts come again."""
    lines = {text: text.splitlines() for text in texts}
    parse = partial(split_sentences, load_pipeline(DEFAULT_PIPELINE))
    parsed = iter(cached_batch(_PARSED, [line for own in lines.values() for line in own], parse))
    return {text: [sentence for _ in own for sentence in next(parsed)] for text, own in lines.items()}
