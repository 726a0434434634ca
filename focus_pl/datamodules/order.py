"""Which example comes n-th. It is a pure function of the seed and n."""

import functools
import os
from collections.abc import Mapping

from focus_pl.utils.seeds import shuffled


def run_seed() -> int:
    """The seed that `seed_everything` was given."""
    return int(os.environ.get("PL_GLOBAL_SEED", 0))


def nth_focus(n: int, mix: Mapping[str, int], seed: int) -> tuple[str, int]:
    """The n-th prompt's focus, and how often it has come before.

    Focuses are dealt from a deck that holds each as often as `mix` says, shuffled anew when it runs out.
    """
    slots = [(focus, copy) for focus, count in mix.items() for copy in range(count)]
    block, place = divmod(n, len(slots))
    order = [focus for focus, _ in shuffled(slots, seed, "deck", block)]
    return order[place], block * mix[order[place]] + order[:place].count(order[place])


def nth_index(n: int, size: int, seed: int, stream: str) -> int:
    """The n-th draw from range(size): each comes once, in a new order, before any comes again."""
    turn, place = divmod(n, size)
    return _permutation(size, seed, stream, turn)[place]


@functools.lru_cache(maxsize=64)
def _permutation(size: int, seed: int, stream: str, turn: int) -> list[int]:
    return shuffled(range(size), seed, stream, turn)
