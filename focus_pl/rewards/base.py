"""The interface of a reward."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from focus_pl.example import Example
from focus_pl.judges.asking import Tally
from focus_pl.scene import Scene


@dataclass(frozen=True)
class Score:
    reward: float | None  # None if a verdict that it needs has failed
    components: dict[str, float]  # those that are known

    def diagnostics(self) -> dict[str, float]:
        """Values to log that are not part of the reward."""
        return {}

    def spans(self) -> Sequence[tuple[int, int, float]]:
        """The parts of `reward` that belong to particular words: (start, end, reward) over the caption's characters."""
        return ()

    def details(self) -> dict[str, Any]:
        """What a rollout records of how the reward came about, as JSON."""
        return {}


class Reward(ABC):
    concurrent = False  # whether several threads may score at once
    needs_scene = False  # whether it reads the scene graph, and so cannot train from a bare folder of images

    @property
    @abstractmethod
    def judge_name(self) -> str:
        """The name of the model that scores the captions."""

    @abstractmethod
    def load(self) -> None:
        """Fetch and load every model now, and not at the first caption."""

    def set_scenes(self, scenes: Sequence[Scene]) -> None:  # noqa: B027 (most rewards look at one scene alone)
        """Receive all training scenes, before the first caption."""

    def set_images(self, paths: Sequence[Path]) -> None:  # noqa: B027
        """Receive all training images, before the first caption."""

    def abort(self) -> None:  # noqa: B027 (a reward may have nothing to cancel)
        """Cancel what other threads are waiting on, since the run is ending."""

    @abstractmethod
    def score_group(self, example: Example, captions: Sequence[str], tally: Tally) -> Sequence[Score]:
        """Score the captions sampled for one prompt, and count any judge's calls in `tally`."""
