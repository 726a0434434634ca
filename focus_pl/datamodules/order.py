"""The order of training examples, as a pure function of the seed and the example's index n."""

import functools
import os
from collections.abc import Mapping

from focus_pl.utils.seeds import shuffled


def run_seed() -> int:
    """The seed that `seed_everything` was given."""
    return int(os.environ.get("PL_GLOBAL_SEED", 0))


def nth_focus(n: int, mix: Mapping[str, int], seed: int) -> tuple[str, int]:
    """The n-th prompt's focus, and how often it has come before.

    Stratified sampling: each block of prompts holds every focus as often as `mix` says, in shuffled order.
    """
    slots = [(focus, copy) for focus, count in mix.items() for copy in range(count)]
    block, place = divmod(n, len(slots))
    order = [focus for focus, _ in shuffled(slots, seed, "deck", block)]
    return order[place], block * mix[order[place]] + order[:place].count(order[place])


def nth_index(n: int, size: int, seed: int, stream: str) -> int:
    """The n-th draw from range(size), without replacement, reshuffled every epoch."""
    epoch, place = divmod(n, size)
    return _permutation(size, seed, stream, epoch)[place]


@functools.lru_cache(maxsize=64)
def _permutation(size: int, seed: int, stream: str, epoch: int) -> list[int]:
    return shuffled(range(size), seed, stream, epoch)
