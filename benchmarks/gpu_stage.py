"""Runs one stage of gpu_check.py. A stage yields its results as it gets them, and raises if it fails."""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from xml.etree import ElementTree

from gpu_check import ROOT, Json

from focus_pl.errors import require

STAGES = {
    "parity": "gpu_model:parity",
    "samplers": "gpu_model:samplers",
    "sandbox": "gpu_sandbox:sandbox",
    "step": "gpu_stage:step",
    "step_lora": "gpu_stage:step_lora",
    "memory": "gpu_model:memory",
    "tests": "gpu_stage:tests",
    "commands": "gpu_commands:commands",
}


def step(folder: Path, toy: bool, lora: bool = False) -> Iterator[Json]:
    from grpo_step import ROWS, compare

    work = replace(ROWS["toy" if toy else "gpu"], lora=lora, steps=1 if toy else 2)
    yield from compare(work, folder, alone=False, compile=False)


step_lora = partial(step, lora=True)


def tests(folder: Path, toy: bool) -> Iterator[Json]:
    marked = [path for path in sorted(ROOT.glob("tests/**/test_*.py")) if "pytest.mark.gpu" in path.read_text()]
    options = ["-m", "gpu", "-p", "no:cacheprovider", f"--junitxml={folder / 'tests.xml'}"]
    code = subprocess.run([sys.executable, "-m", "pytest", *options, *map(str, marked)], check=False).returncode
    [suite] = ElementTree.parse(folder / "tests.xml").getroot()
    counts = {name: int(suite.attrib[name]) for name in ("tests", "skipped", "failures", "errors")}
    yield counts
    require(not code and (toy or not counts["skipped"]), f"pytest counted {counts}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stage", choices=STAGES)
    parser.add_argument("folder", type=Path, help="A scratch folder. Stages share the model that is written there.")
    parser.add_argument("--toy", action="store_true", help="Use a tiny model.")
    options = parser.parse_args()
    results = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # standard output is for the results
    for result in resolve_name(STAGES[options.stage])(options.folder, options.toy):
        print(json.dumps(result), file=results, flush=True)


if __name__ == "__main__":
    main()
