"""Base class of the benchmarks that use a judge."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, TypeVar

from focus_pl.artifacts.results import JsonDict, ScoreTable, Summary
from focus_pl.errors import require
from focus_pl.judges import Judge, NLIJudge
from focus_pl.judges.asking import Tally
from focus_pl.modules.evaluation.base import Evaluation
from focus_pl.modules.evaluation.summary import with_intervals
from focus_pl.utils.distributed import gather, sync_errors

T = TypeVar("T")


class JudgedEvaluation(Evaluation[T]):
    """A caption with a failed verdict is counted and left out.

    Args:
        judge: Judges the captions. Null is the embedded NLIJudge.
        max_failure_rate: Stop when more than this share of the questions got no verdict.
    """

    def __init__(self, *args: Any, judge: Judge | None = None, max_failure_rate: float = 0.1, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        require(0 <= max_failure_rate <= 1, f"max_failure_rate must be from 0 to 1, not {max_failure_rate}")
        self.judge, self._max_failure_rate = judge or NLIJudge(), max_failure_rate

    @abstractmethod
    def table(self, records: Sequence[JsonDict]) -> ScoreTable:
        """The measures of each category, and overall."""

    def prepare(self) -> JsonDict:
        self.judge.load()
        return {"judge": self.judge.name}

    def check(self, tally: Tally) -> None:
        total = Tally.sum(gather([tally]))
        with sync_errors():
            total.require_rate(self._max_failure_rate, self.judge.name)

    def summarize(self, records: Sequence[JsonDict]) -> Summary:
        return {"judge": self.judge.name, **with_intervals(records, self.table)}
