"""A caption as clauses that can each be kept, dropped or cut down to what holds."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING

from focus_pl.language import lexicon
from focus_pl.language.attributes import attribute_kind
from focus_pl.language.grammar import be, complement, existence, indefinite, listed, plural, relation_sentence, sentence
from focus_pl.language.nouns import is_body_part
from focus_pl.language.phrases import THINGS, Phrase, read_phrases
from focus_pl.language.propositions import Proposition, read_propositions, token_sentences
from focus_pl.language.sentences import MAX_LINE, plain_lines
from focus_pl.language.words import Role

if TYPE_CHECKING:
    from spacy.language import Language

Span = tuple[int, int]

_QUOTED = re.compile(r'(["\u201c])([^"\u201d\n]{1,200}?)([.!?]*)(["\u201d])')
_SURE_JOINT = re.compile(r"(?:,? (?:while|whereas|but)|, and|;(?: and)?) ")
_LIKELY_JOINT = re.compile(r"(?:,| and) (?=(?:the|an?|its|his|her|their) )")
_SHADING = re.compile(rf"(?:\b(?:{'|'.join(lexicon.INTENSITIES | lexicon.ATTRIBUTE_KINDS['color'])}|very|\w+ly)[ -])*$")
_REFERRING = re.compile(r"\b(?:he|she|it|they|him|them|his|her|its|their|another|others?|both|one|each|also|nearby)\b")


@dataclass(frozen=True)
class Statement:
    """One main clause. The offsets of its propositions are in its own text."""

    text: str
    joint: str  # such as ", and ", which joins it to the clause before. Empty if it opens a sentence.
    propositions: tuple[Proposition, ...]
    adjectives: tuple[Span, ...] = ()  # each row of them that stands before a noun
    refers_back: bool = False  # so it makes no sense without the clause before

    @property
    def sentence(self) -> str:
        return sentence(self.text)

    @property
    def claims(self) -> dict[Proposition, str]:
        """Its objects and attributes, each as a sentence. A relation is left to the clause as a whole."""
        asserted = (said for said in self.propositions if said.kind != "relation" and not said.is_denied)
        return {said: claim(said) for said in asserted if said.kind != "object" or not _needs_adjective(said.subject)}

    def without(self, doubted: Collection[Proposition]) -> Statement | None:
        """With these taken out. None if that leaves no sentence, as it does for any object."""
        if any(said.kind != "attribute" for said in doubted):
            return None
        spans = [span for span in self.adjectives if any(_within(said, span) for said in doubted)]
        kept = [said for said in self.propositions if not any(_within(said, span) for span in spans)]
        text = self.text
        rest = [said for said in kept if said in doubted]
        if rest and not (text := self._with_complements([said for said in kept if said not in rest], rest)):
            return None
        for start, end in sorted(spans, reverse=True):
            text = _joined(text[:start], text[end:])
        return replace(self, text=text, propositions=tuple(said for said in kept if said not in rest), adjectives=())

    def _with_complements(self, kept: Sequence[Proposition], doubted: Sequence[Proposition]) -> str:
        """As "the bus is red" is left of "the bus is red and white"."""
        verb = re.search(r" (?:is|are) ", self.text)
        if not verb or any(said.start < verb.end() for said in doubted):
            return ""
        after = [said for said in kept if said.start >= verb.end()]
        if not after or any(said.kind != "attribute" for said in after):
            return ""
        return self.text[: verb.end()] + listed([*dict.fromkeys(complement(said.value) for said in after)])


def claim(said: Proposition) -> str:
    """A proposition as a sentence."""
    name = said.subject
    if said.kind == "relation":
        return relation_sentence(name, said.value, said.target, is_verb=said.value.split()[0] not in lexicon.PLACINGS)
    if said.kind == "object":
        return existence(name)
    if attribute_kind(said.value) == "number":
        return f"There is one {name}." if said.value == "one" else f"There are {said.value} {plural(name)}."
    return f"The {name} {be(name)} {complement(said.value)}."


def read_statements(nlp: Language, texts: Sequence[str]) -> list[list[Statement]]:
    """Each text's clauses, in order."""
    plain = (_QUOTED.sub(_unbroken, "\n".join(plain_lines(text))[:MAX_LINE]) for text in texts)
    found = []
    for document in nlp.pipe(plain, disable=["parser"]):
        said, own = read_propositions(document), list[Statement]()
        for tokens in filter(None, token_sentences(document)):
            start, end = tokens[0].idx, tokens[-1].idx + len(tokens[-1])
            phrases = read_phrases(tokens)
            joints = [(start, start), *_joints(document.text, phrases), (end, end)]
            for (joint, first), (last, _) in pairwise(joints):
                own.append(_statement(document.text, joint, (first, last), phrases, said, not own))
        found.append([each for each in own if not each.text.endswith(":")])
    return found


def _unbroken(quoted: re.Match[str]) -> str:
    """A quotation with no sentence's end inside it: "Stop! Go." becomes "Stop, Go"."""
    opening, words, end, closing = quoted.groups()
    return opening + re.sub(r"[.!?]+ ", ", ", words) + closing + ("." if end else "")


def _joints(text: str, phrases: Sequence[Phrase]) -> Iterator[Span]:
    """Between two finite verbs, the words before the second one's subject."""
    verbs = [index for index, phrase in enumerate(phrases) if phrase.role is Role.VERB]
    for first, second in pairwise(verbs):
        between, start, end = phrases[first + 1 : second], phrases[first].head.end, phrases[second].head.start
        if not between or between[-1].role is Role.AND or any(each.role is Role.RELATIVE for each in between):
            continue
        sure, likely = (list(joint.finditer(text, start, end)) for joint in (_SURE_JOINT, _LIKELY_JOINT))
        joint = sure[-1] if sure else likely[0] if len(likely) == 1 else None
        if joint and any(each.role in THINGS and each.head.start >= joint.end() for each in between):
            yield joint.span()


def _statement(
    text: str, joint: int, span: Span, phrases: Sequence[Phrase], said: Sequence[Proposition], is_first: bool
) -> Statement:
    start, end = span
    own = [each._replace(start=each.start - start, end=each.end - start) for each in said if _within(each, span)]
    rows = (_adjectives(text, phrase) for phrase in phrases if start <= phrase.head.start < end)
    adjectives = tuple((max(row[0] - start, 0), row[1] - start) for row in rows if row)
    words = text[start:end]
    return Statement(words, text[joint:start], tuple(own), adjectives, not is_first and _refers_back(words, own))


def _adjectives(text: str, phrase: Phrase) -> Span | None:
    """From the first adjective before the noun to the word after the last, if the noun can do without them."""
    words = phrase.attributes
    if phrase.role is not Role.NOUN or not words or any(word.text == "one" for word in words):
        return None
    if _needs_adjective(phrase.name) or phrase.name in lexicon.UNIQUE:
        return None
    start, end = min(word.start for word in words), text.find(" ", max(word.end for word in words)) + 1
    if not 0 < end <= phrase.head.start or " of " in text[start : phrase.head.start]:
        return None
    shading = _SHADING.search(text[max(start - 40, 0) : start].lower())
    return start - len(shading[0] if shading else ""), end


def _needs_adjective(name: str) -> bool:
    """ "Has a head" and "in light" say nothing."""
    return is_body_part(name) or name in lexicon.GENERIC_PARTS or name in ("light", "background", "")


def _refers_back(text: str, said: Sequence[Proposition]) -> bool:
    """A pronoun after the clause's own subject is taken to be that subject's, unless it ends a phrase of place."""
    first_object = min((each.end for each in said if each.kind == "object"), default=len(text))
    return any(
        word.start() < first_object or word[0] in ("him", "them", "it", "also", "another", "other", "nearby")
        for word in _REFERRING.finditer(text.lower())
    )


def _within(said: Proposition, span: Span) -> bool:
    return span[0] <= said.start < span[1]


def _joined(before: str, after: str) -> str:
    """With "a" or "an" to suit the word that now follows."""
    if article := re.search(r"\b([Aa])n? $", before):
        return before[: article.start()] + article[1] + indefinite(after)[1:] + " " + after
    return before + after
