"""Memoization for functions that are only fast on a batch."""

from collections.abc import Callable, Hashable, MutableMapping, Sequence
from typing import TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


def cached_batch(known: MutableMapping[K, V], keys: Sequence[K], compute: Callable[[list[K]], Sequence[V]]) -> list[V]:
    """The value of each key. One call computes the distinct ones that are not known yet."""
    values = {key: known[key] for key in keys if key in known}
    if missing := [key for key in dict.fromkeys(keys) if key not in values]:
        fresh = dict(zip(missing, compute(missing), strict=True))
        known.update(fresh)
        values.update(fresh)
    return [values[key] for key in keys]
