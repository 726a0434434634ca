"""A reward that holds captions to a range of lengths."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from focus_pl.errors import require
from focus_pl.example import Example
from focus_pl.judges.asking import Tally
from focus_pl.rewards.base import Reward, Score

_OPENING = re.compile(r"(?<=[.!?])\s+(\S+)")  # the first word of a later sentence


@dataclass(frozen=True)
class LengthScore(Score):
    blamed: Sequence[tuple[int, int, float]]

    def spans(self) -> Sequence[tuple[int, int, float]]:
        return self.blamed


class LengthReward(Reward):
    """Charges for stopping too soon, and for going on too long. It counts any word, true or not.

    Args:
        min_words: A caption with fewer costs the share that it lacks. The answer to an `only` request may be shorter.
        max_words: A sentence that begins after more costs the share by which they exceed it.
    """

    judge_name = "a count of words"

    def __init__(self, min_words: int, max_words: int) -> None:
        require(1 <= min_words <= max_words, f"min_words must be from 1 to max_words ({max_words}), not {min_words}")
        self._least, self._most = min_words, max_words

    def load(self) -> None:
        pass

    def score_group(self, example: Example, captions: Sequence[str], tally: Tally) -> list[LengthScore]:
        return [self._score(text, may_be_short=bool(example.focus.only)) for text in captions]

    def _score(self, text: str, may_be_short: bool) -> LengthScore:
        """Each cost goes to the token that chose it: the end token, or the word that opened one more sentence."""
        openings = (found.span(1) for found in _OPENING.finditer(text))
        spans = [(start, end, 1 - len(text[:start].split()) / self._most) for start, end in openings]
        if not may_be_short:
            spans.append((len(text), len(text) + 1, len(text.split()) / self._least - 1))
        costs = [span for span in spans if span[2] < 0]
        return LengthScore(sum(cost for _, _, cost in costs), {}, costs)
