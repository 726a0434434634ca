"""Averages and timings for the logs."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from statistics import fmean

import torch


def means(pairs: Iterable[tuple[str, float]]) -> dict[str, float]:
    """The mean value under each name."""
    series = defaultdict(list)
    for name, value in pairs:
        series[name].append(value)
    return {name: fmean(values) for name, values in series.items()}


class PhaseTimer:
    """Seconds spent in each phase."""

    def __init__(self, device: torch.device) -> None:
        self.seconds: dict[str, float] = defaultdict(float)
        self._device = device

    @contextmanager
    def __call__(self, phase: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        if self._device.type == "cuda":  # or its work would be billed to the next phase
            torch.cuda.synchronize(self._device)
        self.seconds[f"time/{phase}"] += time.perf_counter() - start
