"""Randomness as a pure function of names and numbers, so that a resumed run needs no saved state."""

import hashlib
import json
from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")


def derive_seed(*parts: int | str) -> int:
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:8]) >> 1


def digest(content: object) -> str:
    """Of anything that JSON can hold. Stored files keep these, so it must never change."""
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16]


def shuffled(items: Iterable[T], *parts: int | str, name: Callable[[T], str] = str) -> list[T]:
    """An order that depends on the items' names alone, and not on the order in which they came."""
    return sorted(items, key=lambda item: derive_seed(*parts, name(item)))


def derangement(names: Iterable[str], *seed: int | str) -> dict[str, str]:
    """A seeded permutation with no fixed point. One name alone has none."""
    order = shuffled(names, *seed)
    return dict(zip(order, order[1:] + order[:1], strict=True)) if len(order) > 1 else {}
