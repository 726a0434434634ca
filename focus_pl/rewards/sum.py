"""A run's reward: the main one plus weighted extra ones, each checked so that a fault names its source."""

import json
import math
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock
from typing import Any, SupportsFloat, TypedDict

from focus_pl.errors import UserError, first_line, require, require_known
from focus_pl.example import Example
from focus_pl.focus import COMPONENTS
from focus_pl.judges.asking import Tally
from focus_pl.rewards.base import Reward, Score
from focus_pl.rewards.function import FunctionReward
from focus_pl.scene import Scene

MAIN = "main_reward"
STATISTICS = ("reward", "reward_std", "length", "empty", "cut_off", "entropy")  # the curves that every focus has


class ExtraReward(TypedDict, total=False):
    """A `function` or a `reward`, and its `weight`, which is 1 by default."""

    function: Callable[..., Any]
    reward: Reward
    weight: float


@dataclass(frozen=True)
class SumScore(Score):
    """It holds plain Python values, whatever the rewards returned."""

    parts: dict[str, float | None] = field(default_factory=dict)  # each reward's own value, before its weight
    logged: dict[str, float] = field(default_factory=dict)
    weighted_spans: Sequence[tuple[int, int, float]] = ()
    recorded: dict[str, Any] = field(default_factory=dict)

    def diagnostics(self) -> dict[str, float]:
        return self.logged

    def spans(self) -> Sequence[tuple[int, int, float]]:
        return self.weighted_spans

    def details(self) -> dict[str, Any]:
        return self.recorded


class RewardSum(Reward):
    """A caption has no reward if any part gives it none."""

    def __init__(self, main: Reward | None, extras: Mapping[str, ExtraReward] | None = None) -> None:
        require(main or extras, "reward is null, and there are no extra_rewards")
        self.rewards, self.weights = ({MAIN: main}, {MAIN: 1.0}) if main else ({}, {})
        for name, entry in (extras or {}).items():
            require(name not in (MAIN, *STATISTICS, *COMPONENTS), _clash(name))
            self.rewards[name], self.weights[name] = _read_entry(name, entry)
        # One concurrent part brings many threads, which the others must see one at a time.
        self._locks = {name: Lock() for name in self.rewards}

    @property
    def concurrent(self) -> bool:  # type: ignore[override]
        return any(reward.concurrent for reward in self.rewards.values())

    @property
    def judge_name(self) -> str:
        return " and ".join(own.judge_name for own in self.rewards.values() if not isinstance(own, FunctionReward))

    def title(self, name: str) -> str:
        """A part's name in a message."""
        return type(self.rewards[name]).__name__ if name == MAIN else name

    def load(self) -> None:
        for reward in self.rewards.values():
            reward.load()

    def set_scenes(self, scenes: Sequence[Scene]) -> None:
        for reward in self.rewards.values():
            reward.set_scenes(scenes)

    def set_images(self, paths: Sequence[Path]) -> None:
        for reward in self.rewards.values():
            reward.set_images(paths)

    def abort(self) -> None:
        for reward in self.rewards.values():
            reward.abort()

    def score_group(
        self, example: Example, captions: Sequence[str], tally: Tally, main: Sequence[Score] | None = None
    ) -> list[SumScore]:
        """`main` is the main reward's scores, if the caller has them already."""
        parts = {}
        for name, reward in self.rewards.items():
            lock = nullcontext() if reward.concurrent else self._locks[name]
            with lock, _blamed(f"the reward {self.title(name)} failed on {example.scene.image}"):
                scores = main if main and name == MAIN else list(reward.score_group(example, captions, tally))
                if len(scores) != len(captions):
                    raise _BadValueError(f"it gave {len(scores)} scores for {len(captions)} captions")
                parts[name] = [_plain(score) for score in scores]
        return [self._add(dict(zip(parts, scores, strict=True))) for scores in zip(*parts.values(), strict=True)]

    def _add(self, scores: Mapping[str, SumScore]) -> SumScore:
        parts = {name: score.reward for name, score in scores.items()}
        known = {name: value for name, value in parts.items() if value is not None}
        components: dict[str, float] = {}
        logged: dict[str, float] = {}
        details: dict[str, Any] = {}
        spans = []
        for name, score in scores.items():
            prefix = "" if name == MAIN else f"{name}/"
            components |= {prefix + key: value for key, value in score.components.items()}
            logged |= {prefix + key: value for key, value in score.logged.items()}
            details |= {prefix + key: value for key, value in score.recorded.items()}
            spans += [(start, end, self.weights[name] * value) for start, end, value in score.weighted_spans]
        if list(parts) != [MAIN]:
            for name in parts:
                require(name not in components and name not in logged, _clash(name))
            components |= known
        total = sum(self.weights[name] * value for name, value in known.items()) if known == parts else None
        return SumScore(total, components, parts, logged, spans, details)


def _clash(name: str) -> str:
    return f"extra_rewards: the name {name!r} is taken by another curve; choose another"


def _read_entry(name: str, entry: ExtraReward) -> tuple[Reward, float]:
    for key in entry:
        require_known(f"key of the extra reward {name!r}:", key, ExtraReward.__annotations__)
    require(("function" in entry) != ("reward" in entry), f"extra reward {name!r} needs either a function or a reward")
    weight = float(entry.get("weight", 1.0))
    require(math.isfinite(weight), f"the weight of the extra reward {name!r} must be finite, not {weight}")
    return entry["reward"] if "reward" in entry else FunctionReward(name, entry["function"]), weight


class _BadValueError(Exception):
    pass


@contextmanager
def _blamed(failure: str) -> Iterator[None]:
    """A reward may be anyone's code. As a UserError, its fault ends the run with a checkpoint."""
    try:
        yield
    except UserError:
        raise
    except _BadValueError as error:
        raise UserError(f"{failure}: {error}") from error
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = next((frame for frame in frames if Path(frame.filename).parent != Path(__file__).parent), frames[-1])
        cause = f"{type(error).__name__}: {first_line(error)} ({own.filename}, line {own.lineno})"
        raise UserError(f"{failure}: {cause}") from error


def _plain(score: Score) -> SumScore:
    if not isinstance(score, Score):
        raise _BadValueError(f"it gave {score!r:.60} in place of a Score")
    try:
        details = json.loads(json.dumps(score.details(), allow_nan=False, default=lambda array: array.tolist()))
    except (ValueError, TypeError, AttributeError) as error:
        raise _BadValueError(f"its details are not JSON: {first_line(error)}") from error
    return SumScore(
        None if score.reward is None else _number("its value", score.reward),
        {name: _number(f"its component {name}", value) for name, value in score.components.items()},
        logged={name: float(value) for name, value in score.diagnostics().items()},
        weighted_spans=[(int(start), int(end), _number("a span's value", v)) for start, end, v in score.spans()],
        recorded=details,
    )


def _number(what: str, value: object) -> float:
    if not isinstance(value, SupportsFloat) or getattr(value, "ndim", 0) > 0 or not math.isfinite(value):
        raise _BadValueError(f"{what} is {value!r:.60}, and must be a finite number")
    return float(value)
