"""Words that a caption may not hold: the user's own, and all of a kind that a request leaves out."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from focus_pl.captioner.length import sentence_ends
from focus_pl.language import lexicon, wordnet
from focus_pl.language.attributes import is_attribute, kind_of_word
from focus_pl.language.grammar import noun_forms
from focus_pl.language.nouns import is_object, is_part, normal_name
from focus_pl.language.pipelines import DEFAULT_PIPELINE, load_pipeline
from focus_pl.language.propositions import Proposition, parse_propositions
from focus_pl.language.selection import Selection, Words

_WORD = re.compile(r"[^\W\d_]+")
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u9fff]")  # Thai, Lao, Japanese and Chinese have no spaces
_PERSONAL = ("he", "she", "him", "his", "her", "hers", "himself", "herself", "someone", "somebody")


@dataclass(frozen=True)
class Bans:
    words: tuple[str, ...] = ()  # or phrases, in lower case
    without: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.words or self.without)

    def has(self, word: str) -> bool:
        """Whether a word is banned wherever it stands. "Guard" is not: only its sentence tells if it is a person."""
        word = word.lower()
        kinds, name = self._selection.without, normal_name(word)
        if any(word in noun_forms(own) for own in (*self.words, *self.without, *kinds.objects)):
            return True
        if kind_of_word(word) in kinds.attributes or (word in _PERSONAL and kinds.names("person")):
            return True
        return _is_plainly_noun(word, name) and kinds.names(name)

    def places(self, text: str) -> list[int]:
        """Where each banned word starts. Of a phrase it is the last word, since the others are common."""
        found = {word.start() for word in _WORD.finditer(text) if self.has(word[0])} | set(self._phrases(text))
        if self.without:
            [said] = parse_propositions(load_pipeline(DEFAULT_PIPELINE), [text])
            found |= {each.start for each in said if self._selection.is_leak(each) or self._is_their_part(each, said)}
        return sorted(found)

    def cleared(self, text: str) -> str:
        """Without the sentences that hold any."""
        while places := self.places(text):
            ends = [0, *sentence_ends(text), len(text)]
            start, end = max(end for end in ends if end <= places[0]), min(end for end in ends if end > places[0])
            text = (text[:start] + text[end:]).strip()
        return text

    @cached_property
    def _selection(self) -> Selection:
        return Selection(Words.of(()), Words.of(self.without))

    def _is_their_part(self, own: Proposition, said: Sequence[Proposition]) -> bool:
        """Such as the hair of people who are left out, unless the text names something else that could have it."""
        if own.kind != "object" or self._selection.has_object(own.subject):
            return False
        others = [each.subject for each in said if self._selection.has_object(each.subject)]
        is_owned = any((each.value, each.target) == ("have", own.subject) and each.subject in others for each in said)
        return not is_owned and not is_part(own.subject, others)

    def _phrases(self, text: str) -> Iterator[int]:
        for phrase in self.words:
            *first, last = phrase.replace("\u2019", "'").split()
            ending = "|".join(map(re.escape, noun_forms(last)))
            pattern = "".join(rf"{re.escape(word)}[\s*_-]+" for word in first) + f"({ending})"
            bounded = pattern if _UNSPACED.search(phrase) else rf"(?<![^\W_]){pattern}(?![^\W_])"
            yield from (match.start(1) for match in re.finditer(bounded, text.replace("\u2019", "'"), re.IGNORECASE))


def _is_plainly_noun(word: str, name: str) -> bool:
    """To WordNet, "a" is a vitamin, "wears" is clothing, and "pair" and "longer" are people."""
    may_be_verb = wordnet.is_mostly_verb(name) or (word != name and any(map(wordnet.verb_uses, (name, word[:-1]))))
    may_be_adjective = is_attribute(word) or is_attribute(word.removesuffix("er")) or wordnet.is_adjective(word)
    is_amount = not lexicon.AMOUNTS.isdisjoint((word, word[:-1]))
    return len(word) > 2 and is_object(name) and not (may_be_verb or may_be_adjective or is_amount)
