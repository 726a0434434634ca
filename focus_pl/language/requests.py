"""A family of requests, drawn for each scene from what it holds, so that a model learns to obey any."""

import random
from collections.abc import Collection, Iterable
from typing import Literal

from focus_pl.focus import Focus, content_focus
from focus_pl.language.nouns import is_same, normal_name
from focus_pl.language.selection import Words, holds, suits
from focus_pl.scene import Scene

Mode = Literal["only", "without"]
MODES: tuple[Mode, ...] = ("only", "without")

OBJECT_KINDS = ["people", "clothing", "clothes", "animals", "vehicles", "food", "furniture", "plants", "buildings"]
OBJECT_KINDS += ["fruit", "vegetables", "tableware", "appliances", "toys"]
ATTRIBUTE_KINDS = ("colors", "materials")
SHARES = (5, 4, 1)  # of kinds of object, names, and kinds of attribute
LEADING = 4  # a model names a scene's first objects anyway, so only leaving those out teaches it anything


def draw_request(scene: Scene | None, mode: Mode, draw: random.Random, held_out: Collection[str] = ()) -> Focus | None:
    """None if the scene allows no request. No request is for a `held_out` word, or for a synonym of one.

    With no scene, it is for any kind, which the image may lack.
    """
    names = _first_names(scene, LEADING if mode == "without" else None) if scene else []
    groups = [_requests(scene, mode, words, held_out) for words in (OBJECT_KINDS, names, ATTRIBUTE_KINDS)]
    shares = [share * bool(group) for share, group in zip(SHARES, groups, strict=True)]
    return draw.choice(draw.choices(groups, shares)[0]) if any(shares) else None


def without_first(scene: Scene, count: int, held_out: Collection[str] = ()) -> list[Focus]:
    """Requests to leave out each of the scene's first objects, by its kind and by its name."""
    names = _first_names(scene, count)
    kinds = (next((kind for kind in OBJECT_KINDS if Words.of([kind]).names(normal_name(n))), None) for n in names)
    return _requests(scene, "without", dict.fromkeys([*filter(None, kinds), *names]), held_out)


def _first_names(scene: Scene, count: int | None) -> list[str]:
    return [name for name in dict.fromkeys(item.category for item in scene.objects[:count]) if normal_name(name)]


def _requests(scene: Scene | None, mode: Mode, words: Iterable[str], held_out: Collection[str]) -> list[Focus]:
    unseen = Words.of(held_out)

    def allowed(word: str) -> bool:
        own = Words.of([word])
        is_held_out = any(is_same(name, other) for name in own.objects for other in unseen.objects)
        return not is_held_out and set(own.attributes).isdisjoint(unseen.attributes)

    focuses = {word: content_focus(**{mode: [word]}) for word in filter(allowed, words)}
    return [focus for word, focus in focuses.items() if not scene or (holds(scene, word) and suits(focus, scene))]
