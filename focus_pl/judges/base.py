"""What a judge is asked, and what it answers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

MAX_GRADE = 5


@dataclass(frozen=True)
class Question:
    """How well does the `evidence`, taken from a caption, convey the annotated `statement`?"""

    kind: Literal["attribute", "relation"]
    category: str  # of the object that the statement is about
    statement: str
    evidence: tuple[str, ...]
    reasoning: bool = True  # for judges that can reason before they answer


@dataclass(frozen=True)
class Grade:
    """A whole number from 0 to 5.

    Attributes: 0 unrelated or contradicted, 1 the object alone, 3 some key attributes, 5 all of them.
    Relations: 0 missing or wrong, 3 vague or partial, 5 exact, direction included.
    """

    score: int
    reason: str = ""


@dataclass(frozen=True)
class Claim:
    """Does the `caption` state the `fact`?"""

    caption: str
    fact: str


class Verdict(StrEnum):
    STATED = "stated"
    CONTRADICTED = "contradicted"  # the caption gives the same property another value
    ABSENT = "absent"


@dataclass(frozen=True)
class Failure:
    """A missing answer. It is never treated as 0."""

    cause: str
    final: bool = False  # do not retry


class Judge(ABC):
    """Answers in order. None is a Failure with no cause given."""

    concurrent = False  # whether several threads may ask at once

    @property
    @abstractmethod
    def name(self) -> str:
        """Names the judge in results, since scores under different judges cannot be compared."""

    def load(self) -> None:  # noqa: B027 (a judge may have nothing to load)
        """Get ready, so that a judge that cannot work stops a run before it starts."""

    def abort(self) -> None:  # noqa: B027
        """Cancel the questions that other threads are waiting on, since the run is ending."""

    @abstractmethod
    def grade(self, questions: Sequence[Question]) -> Sequence[Grade | Failure | None]: ...

    @abstractmethod
    def verify(self, claims: Sequence[Claim]) -> Sequence[Verdict | Failure | None]: ...
