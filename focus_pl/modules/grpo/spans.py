"""Per-span advantages: the part of a reward that belongs to some words goes to those words' tokens."""

import math
from collections.abc import Sequence
from itertools import accumulate
from os.path import commonprefix
from statistics import fmean, pstdev
from typing import Any

from focus_pl.backbones.policy import Policy
from focus_pl.modules.grpo.objective import STD_EPSILON

Span = tuple[int, int, float]  # start and end in the caption's characters, and a reward
Offsets = Sequence[tuple[int, int]]  # each token's start and end in the caption's characters


def token_offsets(policy: Policy[Any], ids: Sequence[int]) -> Offsets:
    """Where each token lies in `policy.text(ids)`. The byte tokens of one character all cover it.

    Prefixes are decoded, because encoding the caption again need not give the sampled ids.
    """
    words = [token for token in ids if token not in policy.eos_ids]
    counts = accumulate((token not in policy.eos_ids for token in ids), initial=0)
    prefixes = [policy.tokenizer.decode(words[:count], skip_special_tokens=True) for count in counts]
    whole = prefixes[-1]
    shared = (len(commonprefix([prefix, whole])) for prefix in prefixes)  # noqa: RUF071 (texts, not paths)
    complete = list(accumulate(shared, max))
    # A prefix that ends inside a character reaches into it.
    ends = [length + (not whole.startswith(prefix)) for length, prefix in zip(complete, prefixes, strict=True)]
    stripped, size = len(whole) - len(whole.lstrip()), len(whole.strip())
    starts, ends = ([min(max(index - stripped, 0), size) for index in side] for side in (complete[:-1], ends[1:]))
    return list(zip(starts, ends, strict=True))


def span_advantages(
    spans: Sequence[Sequence[Span]], offsets: Sequence[Offsets], center: bool = True
) -> list[list[float]]:
    """For each token of a group, the standardized rewards of the spans that it overlaps.

    Without a negative mean taken off, a model whose claims cost more than they earn would learn to make none.
    With a positive one taken off, as `center` does, a good claim below the mean loses to silence.
    """
    rewards = [reward for own in spans for _, _, reward in own] or [0.0]
    mean, scale = min(fmean(rewards), math.inf if center else 0.0), pstdev(rewards) + STD_EPSILON
    return [
        [sum(r - mean for left, right, r in own if max(start, left) < min(end, right)) / scale for start, end in at]
        for own, at in zip(spans, offsets, strict=True)
    ]
