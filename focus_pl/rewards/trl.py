"""A Reward as the function that TRL's GRPOTrainer takes. Nothing here needs TRL."""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from typing import Any

from focus_pl.data.data_sets import open_source
from focus_pl.data.graphs import Cleaning
from focus_pl.data.images import ImageIndex, find_images
from focus_pl.data.scenes import read_scenes
from focus_pl.errors import UserError
from focus_pl.example import Example
from focus_pl.focus import GENERAL, FocusTable, find_focus, resolve_focuses
from focus_pl.judges.asking import Tally
from focus_pl.rewards.base import Reward
from focus_pl.rewards.failures import FAILURE_WINDOW, Failures, require_few_failures
from focus_pl.rewards.sum import RewardSum

MAX_GROUPS = 64  # that a concurrent reward scores at once


def reward_function(
    reward: Reward,
    scenes: Path | str,
    images: Path | None = None,
    *,
    focuses: FocusTable | None = None,
    cleaning: Cleaning | None = None,
    max_failure_rate: float = 0.1,
) -> Callable[..., list[float | None]]:
    """A function of `completions` and of two dataset columns, `scene` (an image's name or id) and optionally `focus`.

    Args:
        reward: The reward to compute.
        scenes: The file of scene graphs.
        images: The folder of the images, for a reward that looks at them. None looks beside the file.
        focuses: Added or changed focuses.
        cleaning: What is kept of the scene graphs of GQA, Visual Genome and COCO.
        max_failure_rate: Raise when more than this share of the last ten calls' questions or captions failed.
    """
    source = open_source(Path(scenes), "train").with_every_split()
    known = {scene.image: scene for scene in read_scenes(source, cleaning)}
    index, paths, table = ImageIndex(known), find_images(known, source, images), resolve_focuses(focuses)
    checked, recent = RewardSum(reward), deque[list[Failures]](maxlen=FAILURE_WINDOW)
    checked.load()
    checked.set_scenes(list(known.values()))
    checked.set_images(list(paths.values()))

    def example(image: str, focus: str) -> Example:
        if (name := index.find(source.ids.get(image, image))) is None:
            raise UserError(f"{scenes} has no scene for the image {image!r}")
        return Example(known[name], paths.get(name, Path(name)), find_focus(focus, table))

    def score(
        completions: Sequence[Any], scene: Sequence[object], focus: Sequence[str] | None = None, **_: Any
    ) -> list[float | None]:
        groups = defaultdict(list)
        for row, key in enumerate(zip(map(str, scene), focus or [GENERAL.name] * len(scene), strict=True)):
            groups[key].append(row)

        def score_group(key: tuple[str, str]) -> Failures:
            tally = Tally()
            scores = checked.score_group(example(*key), [_text(completions[row]) for row in groups[key]], tally)
            rewards.update((row, own.reward) for row, own in zip(groups[key], scores, strict=True))
            return Failures.of(scores, tally)

        rewards: dict[int, float | None] = {}
        with ThreadPoolExecutor(MAX_GROUPS if checked.concurrent else 1) as workers:
            recent.append(list(workers.map(score_group, groups)))
        require_few_failures(list(chain(*recent)), checked, max_failure_rate)
        return [rewards[row] for row in range(len(completions))]

    score.__name__ = type(reward).__name__  # TRL names the reward's curve after it
    return score


def _text(completion: Any) -> str:
    """A completion is a text or a list of messages, whose content is a text or a list of typed parts."""
    content = completion if isinstance(completion, str) else completion[-1]["content"]
    return (content if isinstance(content, str) else "".join(part.get("text", "") for part in content)).strip()
