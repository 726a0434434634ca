"""Scores captions in the background, while the model works."""

import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain
from statistics import stdev

from lightning import Callback, LightningModule, Trainer

from focus_pl.errors import Stopped, require
from focus_pl.example import Example
from focus_pl.focus import Focus
from focus_pl.judges.asking import Tally
from focus_pl.rewards.base import Reward, Score
from focus_pl.rewards.failures import FAILURE_WINDOW, Failures, require_few_failures
from focus_pl.rewards.sum import STATISTICS, ExtraReward, RewardSum, SumScore
from focus_pl.utils.distributed import gather, sync_errors
from focus_pl.utils.stats import means

MAX_GROUPS = 256  # groups that a concurrent reward scores at once


@dataclass(frozen=True)
class _Job:
    values: list[tuple[str, float]]
    failures: Failures
    start: float
    end: float


class RewardScorer(Callback):
    """Owns the workers that compute rewards, keeps their statistics, and stops a run whose reward is failing.

    Args:
        reward: The reward to compute. None leaves the extra rewards alone.
        max_failure_rate: Stop when more than this share of the last ten steps' questions got no verdict, or of
            their captions no reward.
        extra_rewards: Added to the reward: {name: {function: f, weight: w}}, or a Reward under the key `reward`.
    """

    def __init__(
        self,
        reward: Reward | None,
        max_failure_rate: float = 0.1,
        extra_rewards: Mapping[str, ExtraReward] | None = None,
    ) -> None:
        require(0 <= max_failure_rate <= 1, f"max_failure_rate must be from 0 to 1, not {max_failure_rate}")
        self.reward = reward
        self._sum = RewardSum(reward, extra_rewards)
        self._max_failure_rate = max_failure_rate
        self._workers: ThreadPoolExecutor | None = None
        self._done: list[_Job] = []
        self._recent: deque[list[Failures]] = deque(maxlen=FAILURE_WINDOW)

    def submit(self, example: Example, captions: Sequence[str]) -> Future[Sequence[Score]]:
        """Start scoring one group."""
        if self._workers is None:
            # With a thread for each group, all of a step's questions are in flight together.
            self._workers = ThreadPoolExecutor(MAX_GROUPS if self._sum.concurrent else 1, thread_name_prefix="reward")
        return self._workers.submit(self._score, example, captions)

    def check_failures(self) -> None:
        """Raise if the reward fails too often. Call it once the step's futures are done, before the update."""
        groups = [*chain(*self._recent), *gather(job.failures for job in self._done)]
        with sync_errors():
            require_few_failures(groups, self._sum, self._max_failure_rate)

    def take_statistics(self) -> dict[str, float]:
        """The values to log, of all ranks' groups since the last call."""
        jobs, self._done = gather(self._done), []
        self._recent.append([job.failures for job in jobs])
        tally = Tally.sum(job.failures.tally for job in jobs)
        return means(pair for job in jobs for pair in job.values) | {
            "judge/calls": float(tally.calls),
            "judge/failures": float(tally.failures),
            "time/scoring": _busy_seconds(jobs),
        }

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        data = trainer.datamodule  # type: ignore[attr-defined]
        has_scenes = getattr(data, "has_scenes", True)
        with sync_errors():
            for name, reward in self._sum.rewards.items():
                require(
                    has_scenes or not reward.needs_scene,
                    f"the reward {self._sum.title(name)} needs scene graphs: set data.scenes, or use VerifierReward",
                )
            self._sum.load()
            self._sum.set_scenes(getattr(data, "train_scenes", ()))
            self._sum.set_images(getattr(data, "train_images", ()))

    def teardown(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        self._shut_down(wait=True)

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        self._sum.abort()
        # A stalled judge must not hold up the checkpoint of a run that was told to stop.
        self._shut_down(wait=not isinstance(exception, Stopped | KeyboardInterrupt))

    def _score(self, example: Example, captions: Sequence[str]) -> Sequence[Score]:
        start, tally = time.time(), Tally()
        scores = self._sum.score_group(example, captions, tally)
        self._done.append(_Job(list(_values(example.focus, scores)), Failures.of(scores, tally), start, time.time()))
        return scores

    def _shut_down(self, wait: bool) -> None:
        if self._workers is not None:
            self._workers.shutdown(wait, cancel_futures=True)
        self._workers, self._done = None, []


def _values(focus: Focus, scores: Sequence[SumScore]) -> Iterator[tuple[str, float]]:
    own = f"focus_{focus.name}/"
    rewards = [score.reward for score in scores if score.reward is not None]
    for prefix in ("", own):
        yield from ((f"{prefix}reward", reward) for reward in rewards)
        if len(rewards) > 1:
            yield f"{prefix}reward_std", stdev(rewards)
    for score in scores:
        yield "judge/dropped_samples", float(score.reward is None)
        if score.reward is not None:
            for name, value in (score.components | score.diagnostics()).items():
                # A reward's own `length` must not be averaged into the captions' length.
                yield own + (f"reward_{name}" if name in STATISTICS else name), value
                if name in score.parts:
                    yield f"rewards/{name}", value


def _busy_seconds(jobs: Sequence[_Job]) -> float:
    """The time in which any job was running. Jobs overlap, so their lengths cannot be added."""
    seconds, reached = 0.0, 0.0
    for job in sorted(jobs, key=lambda job: job.start):
        seconds += max(job.end - max(job.start, reached), 0.0)
        reached = max(reached, job.end)
    return seconds
