"""Times a GRPO step of this project and of TRL's GRPOTrainer, on the same work, with the rewards left out."""

import argparse
import importlib
import json
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from statistics import fmean, median
from typing import Any

import torch
from floor import machine_rates, step_floors
from processes import in_new_process, peak_resident_gigabytes
from step_work import GROUP_SIZE, QWEN, SMOLVLM, TOY, Work, hardware, spread
from transformers import AutoConfig

from focus_pl.reports.display import number, table

ROWS = {
    "cpu": Work(SMOLVLM, lora=True, bf16=False, prompts=1, tokens=64, side=512),
    "gpu": Work(QWEN, lora=False, bf16=True, prompts=8, tokens=128, side=448, warmup=2),
    "gpu_lora": Work(QWEN, lora=True, bf16=True, prompts=8, tokens=128, side=448, warmup=2),
    "toy": Work(TOY, lora=False, bf16=True, prompts=2, tokens=8, side=56),
}
PHASES = ("images", "sampling", "reference", "policy", "optimizer")

Result = dict[str, Any]


def ladder(side: str, work: Work, compile: bool) -> list[dict[str, Any]]:
    """A side's settings, the fastest first. The first that fits in memory is reported."""
    saving = {"activation_checkpointing": True}
    if side == "trl":
        counts = [count for count in range(min(work.prompts, 8), 0, -1) if work.prompts % count == 0]
        sizes: list[dict[str, Any]] = [{"micro_batch_size": count * GROUP_SIZE} for count in counts]
        return [*sizes, sizes[-1] | saving]
    if torch.cuda.is_available():
        fastest = {"compile": True}
        return [fastest, fastest | saving, fastest | saving | {"cuda_graphs": False}]
    return [{"compile": compile}]


def run_side(side: str, work: Work, folder: Path, settings: dict[str, Any]) -> Result:
    os.dup2(2, 1)  # standard output is for the results
    steps, weights = importlib.import_module(f"step_{side}").train(work, folder, settings)
    timed = steps[work.warmup :]
    means = {name: fmean(step[name] for step in timed) for name in timed[0]}
    peak = torch.cuda.max_memory_allocated() / 1e9 if torch.cuda.is_available() else peak_resident_gigabytes()
    each = [step["seconds"] for step in timed]
    return means | {"each_step": each, "peak_gb": peak, "trainable_weights": weights, "settings": settings}


def measure(side: str, work: Work, folder: Path, compile: bool) -> Result:
    *faster, last = ladder(side, work, compile)
    too_large: list[dict[str, Any]] = []
    for settings in faster:
        try:
            return in_new_process(run_side, side, work, folder, settings) | {"out_of_memory_with": too_large}
        except torch.OutOfMemoryError:  # any other fault would be hidden behind a slower figure
            print(f"{side} ran out of memory with {settings}", file=sys.stderr)
            too_large.append(settings)
    return in_new_process(run_side, side, work, folder, last) | {"out_of_memory_with": too_large}


def pooled(runs: Sequence[Result]) -> Result:
    """Medians over the runs, and the spread of all their steps."""
    medians = {name: median(run[name] for run in runs) for name, value in runs[0].items() if isinstance(value, float)}
    each = [seconds for run in runs for seconds in run["each_step"]]
    return runs[0] | medians | {"each_step": each, "seconds": median(each), "spread": spread(each)}


def compare(work: Work, folder: Path, alone: bool, compile: bool, runs: int = 1) -> Iterator[Result]:
    """The sides take turns. It yields all that is known after each turn."""
    in_new_process(work.prepare, folder)
    result: Result = {"work": str(work), "hardware": in_new_process(hardware)}
    ours, theirs = list[Result](), list[Result]()
    for _ in range(runs):
        ours.append(measure("ours", work, folder, compile))
        result["focus_pl"] = pooled(ours)
        if work.model == SMOLVLM and "floor" not in result:
            rates = in_new_process(machine_rates, torch.bfloat16 if work.bf16 else torch.float32)
            floors = step_floors(AutoConfig.from_pretrained(SMOLVLM), work, ours[0]["prompt_tokens"], rates)
            result |= {"rates": rates._asdict(), "floor": floors | {"seconds": sum(floors.values())}}
        yield dict(result)
        if alone:
            continue
        theirs.append(measure("trl", work, folder, compile))
        for name in ("trainable_weights", "prompt_tokens", *(() if work.uneven else ("tokens",))):
            if round(own := ours[-1][name]) != round(other := theirs[-1][name]):
                sys.exit(f"error: the sides did different work: {name} is {own} here, and {other} in TRL")
        result["trl"] = pooled(theirs) | {"version": version("trl")}
        result["speedup"] = result["trl"]["seconds"] / result["focus_pl"]["seconds"]
        yield dict(result)


def last_of(results: Iterator[Result]) -> Result:
    """Each is shown at once, so that a run that is stopped has lost only the side that it was on."""
    for result in results:
        print(f"So far: {shown(result)}", file=sys.stderr, flush=True)
    return result


def shown(result: Result) -> str:
    names = (*PHASES, "seconds", "peak_gb", "tokens")
    sides = [side for side in ("focus_pl", "trl") if side in result]
    shown = [*sides, *(["floor"] if "floor" in result else [])]
    rows = [["", *names], *([side, *(number(result[side].get(name)) for name in names)] for side in shown)]
    lines = [f"{result['work']}; on {result['hardware']}", table(rows)]
    lines += [f"{side} took {result[side]['spread']} with {result[side]['settings']}" for side in sides]
    return "\n".join(lines + ([f"speedup {result['speedup']:.2f}"] if "speedup" in result else []))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--row", choices=ROWS, help="By default gpu and gpu_lora where there is a GPU, or else cpu.")
    parser.add_argument("--prompts", type=int, help="Prompts a step.")
    parser.add_argument("--tokens", type=int, help="Tokens a sample.")
    parser.add_argument("--steps", type=int, help="Steps that are timed, after the warm-up.")
    parser.add_argument("--runs", type=int, default=3, help="Runs of each side, in turn.")
    parser.add_argument("--uneven", action="store_true", help="Let samples end at any length.")
    parser.add_argument("--compile", action="store_true", help="Compile on a CPU too.")
    parser.add_argument("--alone", action="store_true", help="Leave TRL out.")
    parser.add_argument("--json", action="store_true", help="Print one JSON object; a second row is under `lora`.")
    options = parser.parse_args()
    changes = {name: count for name in ("prompts", "tokens", "steps") if (count := getattr(options, name)) is not None}
    if min([*changes.values(), options.runs]) < 1:
        parser.error("--prompts, --tokens, --steps and --runs must be at least 1")
    rows = [options.row] if options.row else ["gpu", "gpu_lora"] if torch.cuda.is_available() else ["cpu"]
    changes["uneven"] = options.uneven
    works = [replace(ROWS[row], **changes) for row in rows]
    with tempfile.TemporaryDirectory() as folder:
        first, *more = [
            last_of(compare(work, Path(folder), options.alone, options.compile, options.runs)) for work in works
        ]
    as_json = first | ({"lora": more[0]} if more else {})
    print(json.dumps(as_json) if options.json else "\n\n".join(map(shown, [first, *more])))


if __name__ == "__main__":
    main()
