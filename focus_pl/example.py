"""A training example: the prompt that one group of captions is sampled for."""

from dataclasses import dataclass
from pathlib import Path

from focus_pl.focus import Focus
from focus_pl.scene import Scene


@dataclass(frozen=True)
class Example:
    """One prompt: an image x, a focus p and the scene graph z*."""

    scene: Scene
    path: Path
    focus: Focus
    seed: int = 0  # of its samples
