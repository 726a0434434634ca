"""CUDA graphs for decoding, where launching a token's kernels takes longer than running them."""

import os
from collections.abc import Callable

import torch

from focus_pl.engines.batch import DecodeBatch

Step = Callable[[], None]


def use_graphs(device: torch.device) -> bool:
    """Off unless asked for, since they have not run on a GPU."""
    return device.type == "cuda" and os.environ.get("FOCUS_PL_CUDA_GRAPHS") == "1"


def bucket(running: int, rows: int) -> int:
    """The rows to compute: a power of two, and no fewer than 8, below which a token gets no faster."""
    return min(max(1 << (running - 1).bit_length(), 8), rows)


class Graphs:
    """Advances a batch by one graph for each bucket. Rows only ever fall, so the latest graph is all that is kept."""

    def __init__(self, batch: DecodeBatch) -> None:
        self._batch, self._rows = batch, 0
        self._replay: Step | None = None

    def advance(self, running: int) -> None:
        rows = bucket(running, self._batch.rows)

        def step() -> None:
            self._batch.advance(rows, self._batch.cache.width)

        if rows != self._rows:
            self._rows, self._replay = rows, None
            step()  # a shape's first run loads and compiles its kernels, which a capture cannot
        elif self._replay is None:
            self._replay = capture_and_run(step)
        else:
            self._replay()


def capture_and_run(step: Step) -> Step:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):  # a judge's thread may use the GPU meanwhile
        step()
    graph.replay()
    return graph.replay
