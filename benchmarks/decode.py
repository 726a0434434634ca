"""Milliseconds to decode one token, half way through a caption, beside the floor, in alternating runs.

On a CPU it is SmolVLM-256M in fp32, with and without a group's shared prompt. On a GPU it is Qwen2.5-VL-3B's shape
in bf16, with and without CUDA graphs.
"""

import json
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from floor import machine_rates, token_floor
from step_work import GROUP_SIZE, QWEN, SMOLVLM, TEMPERATURE, Work, hardware, spread

from focus_pl.backbones.loading import load_policy
from focus_pl.engines import Sampling, cpu
from focus_pl.engines.batch import DecodeBatch
from focus_pl.engines.fused import FusedDecoder
from focus_pl.engines.graphs import capture
from focus_pl.engines.sampling import Draw
from focus_pl.focus import GENERAL
from focus_pl.utils.allocator import keep_freed_memory

ROWS, RUNS, TOKENS, DRAWN = (8, 32, 128), 5, 3, 32
ON_GPU = torch.cuda.is_available()


def timer(policy: Any, decoder: FusedDecoder, prompt: Any, rows: int, is_fast: bool) -> Callable[[], float]:
    groups, settings = rows // GROUP_SIZE, Sampling(2 * DRAWN, GROUP_SIZE, TEMPERATURE)
    batch = DecodeBatch(policy, decoder, settings, groups, len(prompt), shares=is_fast and not ON_GPU)
    batch.start([prompt] * groups, list(map(Draw, range(groups))))
    for drawn in range(1, DRAWN):
        batch.advance(rows, len(prompt) + drawn)
    step: Callable[[], None] = partial(batch.advance, rows, len(prompt) + DRAWN)
    step = capture(step) if is_fast and ON_GPU else step

    def milliseconds() -> float:
        with batch.undone():
            batch.running_groups()  # which waits for the device
            start = time.perf_counter()
            for _ in range(TOKENS):
                with batch.undone():
                    step()
            batch.running_groups()
            return 1000 * (time.perf_counter() - start) / TOKENS

    return milliseconds


@torch.no_grad()
def main() -> None:
    keep_freed_memory()
    work = Work(QWEN, False, True, 1, 0, 448) if ON_GPU else Work(SMOLVLM, False, False, 1, 0, 512)
    dtype, fast = (torch.bfloat16, "graphs") if ON_GPU else (torch.float32, "shared prompt")
    with tempfile.TemporaryDirectory() as name:
        work.prepare(folder := Path(name))
        policy: Any = load_policy(work.source(folder), work.side**2, dtype).policy.to("cuda" if ON_GPU else "cpu")
        prompt = policy.prompt(work.images(folder)[0], GENERAL.prompt)
    decoder, rates, found = FusedDecoder(policy, dtype, None if ON_GPU else cpu.packed), machine_rates(dtype), {}
    for rows in ROWS:
        timers = {side: timer(policy, decoder, prompt, rows, side == fast) for side in ("plain", fast)}
        _, *runs = [{side: own() for side, own in timers.items()} for _ in range(1 + RUNS)]  # after a warm-up
        found[rows] = {side: spread([run[side] for run in runs]) for side in timers}
        found[rows]["floor"] = spread([1000 * token_floor(policy.model.config, rows, rates)])
    print(json.dumps({"model": work.model, "hardware": hardware(), "milliseconds": found}, indent=1))


if __name__ == "__main__":
    main()
