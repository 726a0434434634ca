"""A cascade: the embedded judge settles what it is sure of, and a costlier judge gets the rest."""

import threading
from collections.abc import Callable, Sequence
from typing import TypeVar

from focus_pl.errors import require
from focus_pl.judges.base import MAX_GRADE, Claim, Failure, Grade, Judge, Question, Verdict
from focus_pl.judges.entailment import DEFAULT_NLI
from focus_pl.judges.nli import NLIJudge

Q = TypeVar("Q")
A = TypeVar("A")

DEFAULT_CONFIDENCE = 0.99
CLEAR_SCORES = (0, 1, MAX_GRADE)  # partial credit is a matter of judgement, and is left to the LLM


class Screen:
    """The embedded judge's answer where it is the same under a high threshold and a low one, and otherwise None."""

    def __init__(self, confidence: float, model: str = DEFAULT_NLI, device: str = "cpu") -> None:
        require(0.5 < confidence < 1, f"the cascade's confidence must lie between 0.5 and 1, not {confidence}")
        # They share one cross-encoder and its cache, so the second runs no model.
        self._strict, self._lenient = (NLIJudge(model, each, device=device) for each in (confidence, 1 - confidence))
        self._lock = threading.Lock()
        self.name = self._strict.name

    def load(self) -> None:
        self._strict.load()

    def grade(self, questions: Sequence[Question]) -> list[Grade | None]:
        with self._lock:
            pairs = zip(self._strict.grade(questions), self._lenient.grade(questions), strict=True)
        return [one if one.score == other.score and one.score in CLEAR_SCORES else None for one, other in pairs]

    def verify(self, claims: Sequence[Claim]) -> list[Verdict | None]:
        with self._lock:
            pairs = zip(self._strict.verify(claims), self._lenient.verify(claims), strict=True)
        return [one if one is other else None for one, other in pairs]


class CascadeJudge(Judge):
    """Asks a costly judge only what the embedded NLI judge is unsure of.

    Args:
        fallback: The judge that gets the rest, usually an LLMJudge.
        confidence: A fact is settled if its probability of entailment is above this, or below 1 minus this.
        model: The NLI cross-encoder: a Hugging Face id or a folder.
        device: Where the cross-encoder runs, such as cpu or cuda:0.
    """

    def __init__(
        self, fallback: Judge, *, confidence: float = DEFAULT_CONFIDENCE, model: str = DEFAULT_NLI, device: str = "cpu"
    ) -> None:
        self._screen, self._fallback = Screen(confidence, model, device), fallback
        self.concurrent = fallback.concurrent

    @property
    def name(self) -> str:
        return f"{self._screen.name}, and then {self._fallback.name}"

    def load(self) -> None:
        self._fallback.load()
        self._screen.load()

    def abort(self) -> None:
        self._fallback.abort()

    def grade(self, questions: Sequence[Question]) -> list[Grade | Failure | None]:
        return _completed(questions, self._screen.grade(questions), self._fallback.grade)

    def verify(self, claims: Sequence[Claim]) -> list[Verdict | Failure | None]:
        return _completed(claims, self._screen.verify(claims), self._fallback.verify)


def _completed(
    asked: Sequence[Q], settled: Sequence[A | None], ask: Callable[[list[Q]], Sequence[A | Failure | None]]
) -> list[A | Failure | None]:
    rest = [question for question, answer in zip(asked, settled, strict=True) if answer is None]
    answers = dict(zip(rest, ask(rest) if rest else (), strict=True))
    return [answers[question] if answer is None else answer for question, answer in zip(asked, settled, strict=True)]
