"""Stops a run whose reward fails too often."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from focus_pl.errors import require
from focus_pl.judges.asking import Tally
from focus_pl.rewards.sum import RewardSum, SumScore

FAILURE_WINDOW = 10  # steps over which the failure rate is taken
FEW_SAMPLES = 8  # up to so many lost samples are no trend, unless they are all that there are


@dataclass(frozen=True)
class Failures:
    """What went wrong in scoring one group."""

    tally: Tally
    missing: list[list[str]]  # for each sample, the parts of the reward that gave it no value

    @classmethod
    def of(cls, scores: Sequence[SumScore], tally: Tally) -> "Failures":
        return cls(tally, [[name for name, value in score.parts.items() if value is None] for score in scores])


def require_few_failures(groups: Sequence[Failures], reward: RewardSum, limit: float) -> None:
    """Samples count as well as questions, because one failed question of twenty costs a whole sample."""
    tally = Tally.sum(group.tally for group in groups)
    tally.require_rate(limit, reward.judge_name)
    samples = [missing for group in groups for missing in group.missing]
    lost = sum(map(bool, samples))
    culprits = Counter(name for missing in samples for name in missing)
    require(
        lost <= limit * len(samples) or (lost <= FEW_SAMPLES and lost < len(samples)),
        f"the reward {' and '.join(reward.title(name) for name, _ in culprits.most_common())} gave no value for "
        f"{lost} of {len(samples)} captions, above the max_failure_rate of {limit:.0%}"
        + (f". Last cause: {tally.cause}" if tally.cause else ""),
    )
