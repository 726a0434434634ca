"""Calls a judge: deduplicates questions, retries failures, and validates answers."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, SupportsFloat, TypeVar

from focus_pl.errors import UserError, first_line, require
from focus_pl.judges.base import MAX_GRADE, Claim, Failure, Grade, Judge, Question, Verdict

Q = TypeVar("Q", bound=Hashable)

ATTEMPTS = 3


@dataclass
class Tally:
    """Distinct questions put to a judge, and those that failed every attempt."""

    calls: int = 0
    failures: int = 0
    cause: str = ""  # of the latest failure

    @classmethod
    def sum(cls, tallies: Iterable["Tally"]) -> "Tally":
        total = cls()
        for tally in tallies:
            total.add(tally)
        return total

    def add(self, other: "Tally") -> None:
        self.calls += other.calls
        self.failures += other.failures
        self.cause = other.cause if other.failures else self.cause

    def require_rate(self, limit: float, judge: str) -> None:
        require(
            self.failures <= limit * self.calls,
            f"the judge {judge} failed on {self.failures} of {self.calls} questions, "
            f"above the max_failure_rate of {limit:.0%}. Last cause: {self.cause}",
        )


def ask_grades(judge: Judge, questions: Iterable[Question], tally: Tally) -> dict[Question, Grade]:
    """Grades by question. A question that failed has no entry."""
    return _ask(judge.grade, questions, _is_grade, tally)


def ask_verdicts(judge: Judge, claims: Iterable[Claim], tally: Tally) -> dict[Claim, Verdict]:
    answers = _ask(judge.verify, claims, lambda answer: answer in list(Verdict), tally)
    return {claim: Verdict(answer) for claim, answer in answers.items()}


def ask_probabilities(
    verify: Callable[[list[str]], Sequence[Any]], claims: Iterable[str], tally: Tally
) -> dict[str, float]:
    answers = _ask(verify, claims, lambda answer: isinstance(answer, SupportsFloat) and 0 <= float(answer) <= 1, tally)
    return {claim: float(answer) for claim, answer in answers.items()}


def _is_grade(answer: object) -> bool:
    return isinstance(answer, Grade) and answer.score in range(MAX_GRADE + 1)


def _ask(
    method: Callable[[list[Q]], Sequence[Any]], questions: Iterable[Q], valid: Callable[[Any], bool], tally: Tally
) -> dict[Q, Any]:
    waiting = list(dict.fromkeys(questions))
    own = Tally(calls=len(waiting))
    answers = {}
    for _ in range(ATTEMPTS):
        if not waiting:
            break
        try:
            replies = list(method(waiting))
            if len(replies) != len(waiting):
                raise ValueError(f"{len(replies)} answers to {len(waiting)} questions")
        except UserError:
            raise
        except Exception as error:  # a judge may be anyone's code, and one bad batch must not end a long run
            own.cause = f"{type(error).__name__}: {first_line(error)}"
            continue
        asked, waiting = waiting, []
        for question, reply in zip(asked, replies, strict=True):
            if valid(reply):
                answers[question] = reply
                continue
            failure = _as_failure(reply)
            own.cause = failure.cause
            if not failure.final:
                waiting.append(question)
    own.failures = own.calls - len(answers)
    tally.add(own)
    return answers


def _as_failure(reply: object) -> Failure:
    if isinstance(reply, Failure):
        return reply
    return Failure("no answer" if reply is None else f"the invalid answer {reply!r:.80}")
