"""A verifier that knows the drawn scenes, and errs as often as it is told to."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from random import Random

from focus_pl.builders.sandbox import true_facts
from focus_pl.data.scenes import read_scenes
from focus_pl.judges import Verifier
from focus_pl.judges.exact import read_facts
from focus_pl.language.grammar import existence
from focus_pl.rewards.verifier.evidence import placement
from focus_pl.scene import Scene
from focus_pl.utils.seeds import derive_seed


class SandboxVerifier(Verifier):
    """Like a frozen model, it gives a claim about an image the same wrong answer each time.

    Args:
        noise: The share of its answers that are the opposite of the truth.
    """

    def __init__(self, noise: float = 0.0) -> None:
        self._noise = noise

    @property
    def name(self) -> str:
        return f"the sandbox's verifier, with noise {self._noise:g}"

    def verify(self, image: Path, claims: Sequence[str]) -> list[float]:
        scene = _scenes(image.parents[1] / "scenes.json")[image.name]
        is_wrong = (Random(derive_seed(image.name, claim)).random() < self._noise for claim in claims)
        return [float(is_true(claim, scene) != wrong) for claim, wrong in zip(claims, is_wrong, strict=True)]


def is_true(claim: str, scene: Scene) -> bool:
    regions = {item.category: item.region for item in scene.objects}
    if any(claim in (existence(name), placement(name, region)) for name, region in regions.items() if region):
        return True
    return set(read_facts(claim)) <= true_facts(scene)


@cache
def _scenes(path: Path) -> dict[str, Scene]:
    return {scene.image: scene for scene in read_scenes(path)}
