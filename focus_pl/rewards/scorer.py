"""Scores captions in the background, while the model works."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from lightning import Callback, LightningModule, Trainer

from focus_pl.errors import require
from focus_pl.example import Example
from focus_pl.focus import Focus
from focus_pl.judges.asking import Tally
from focus_pl.rewards.base import Reward, Score
from focus_pl.utils.distributed import gather, sync_errors
from focus_pl.utils.stats import means

FAILURE_WINDOW = 10  # steps over which the failure rate is taken
MAX_GROUPS = 256  # groups that a concurrent reward scores at once


@dataclass(frozen=True)
class _Job:
    values: list[tuple[str, float]]
    tally: Tally
    start: float
    end: float


class RewardScorer(Callback):
    """Owns the workers that compute rewards, logs their parts, and stops a run whose judge is failing.

    Args:
        reward: The reward to compute.
        max_failure_rate: Stop when more than this share of the last ten steps' questions got no verdict.
    """

    def __init__(self, reward: Reward, max_failure_rate: float = 0.1) -> None:
        require(0 <= max_failure_rate <= 1, f"max_failure_rate must be from 0 to 1, not {max_failure_rate}")
        self.reward = reward
        self._max_failure_rate = max_failure_rate
        self._workers: ThreadPoolExecutor | None = None
        self._done: list[_Job] = []
        self._recent: deque[Tally] = deque(maxlen=FAILURE_WINDOW)

    def submit(self, example: Example, captions: Sequence[str]) -> Future[Sequence[Score]]:
        """Start scoring one group."""
        if self._workers is None:
            # With a thread for each group, all of a step's questions are in flight together.
            self._workers = ThreadPoolExecutor(MAX_GROUPS if self.reward.concurrent else 1, thread_name_prefix="reward")
        return self._workers.submit(self._score, example, captions)

    def check_failures(self) -> None:
        """Raise if the judge fails too often. Call it once the step's futures are done, before the update."""
        total = Tally.sum([*self._recent, *gather(job.tally for job in self._done)])
        with sync_errors():
            total.require_rate(self._max_failure_rate, self.reward.judge_name)

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        with sync_errors():
            self.reward.load()

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, *_: Any) -> None:
        pl_module.log_dict(self._drain(""), batch_size=1)

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.check_failures()
        pl_module.log_dict(self._drain("val/"), batch_size=1)

    def teardown(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        self._shut_down()

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        self.reward.abort()
        self._shut_down()

    def _score(self, example: Example, captions: Sequence[str]) -> Sequence[Score]:
        start, tally = time.time(), Tally()
        scores = self.reward.score_group(example, captions, tally)
        self._done.append(_Job(list(_values(example.focus, scores)), tally, start, time.time()))
        return scores

    def _drain(self, prefix: str) -> dict[str, float]:
        jobs, self._done = gather(self._done), []
        tally = Tally.sum(job.tally for job in jobs)
        self._recent.append(tally)
        return {prefix + name: value for name, value in _summary(jobs, tally).items()}

    def _shut_down(self) -> None:
        if self._workers is not None:
            self._workers.shutdown(cancel_futures=True)
        self._workers, self._done = None, []


def _values(focus: Focus, scores: Sequence[Score]) -> Iterator[tuple[str, float]]:
    for score in scores:
        yield "judge/dropped_samples", float(score.reward is None)
        if score.reward is not None:
            yield "reward", score.reward
            for name, value in {"reward": score.reward, **score.components, **score.diagnostics()}.items():
                yield f"focus_{focus.name}/{name}", value


def _summary(jobs: Sequence[_Job], tally: Tally) -> dict[str, float]:
    return means(pair for job in jobs for pair in job.values) | {
        "judge/calls": float(tally.calls),
        "judge/failures": float(tally.failures),
        "time/scoring": _busy_seconds(jobs),
    }


def _busy_seconds(jobs: Sequence[_Job]) -> float:
    """The time in which any job was running. Jobs overlap, so their lengths cannot be added."""
    seconds, reached = 0.0, 0.0
    for job in sorted(jobs, key=lambda job: job.start):
        seconds += max(job.end - max(job.start, reached), 0.0)
        reached = max(reached, job.end)
    return seconds
