"""The tables of docs/performance.md, from the files in benchmarks/results."""

import json
from pathlib import Path
from typing import Any

from focus_pl.reports.display import markdown_table


def tables() -> list[str]:
    step, captioning = map(_read, ("grpo_step", "captioning"))
    sides = {"focus_pl": step["focus_pl"], "TRL": step["trl"], "Floor": step["floor"]}
    phases = {"images": "Images", "sampling": "Sampling", "reference": "Reference", "policy": "Training"}
    focuses = {"one focus": "Images a minute, one focus", "five focuses": "Five focuses"}
    return [
        _table(sides, phases | {"seconds": "Step", "peak_gb": "Peak GB"}),
        _table(captioning["images_a_minute"], focuses | {"peak_gb": "Peak GB"}),
    ]


def _read(name: str) -> Any:
    return json.loads((Path(__file__).parent / f"results/{name}.json").read_bytes())


def _table(rows: dict[str, dict[str, float]], titles: dict[str, str]) -> str:
    lines = ([name, *(f"{row[key]:.1f}" if key in row else "" for key in titles)] for name, row in rows.items())
    return markdown_table([["", *titles.values()], *lines])


if __name__ == "__main__":
    print(*tables(), sep="\n", end="")
