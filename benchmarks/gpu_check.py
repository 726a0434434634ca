"""Checks the project on one GPU, with no network and no weights, and writes one result file.

Each stage is a process of its own, and is ended when the time limit is reached.
"""

import argparse
import json
import os
import platform
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.metadata import distributions
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

VERSION = 1  # of the result file
ROOT = Path(__file__).parents[1]
STAGES = ("commands", "tests", "step", "step_lora")
LIBRARIES = ("torch", "transformers", "lightning", "peft", "trl")
TAIL = 3000  # characters kept of a failed stage's messages

Json = dict[str, Any]


def stages(folder: Path, toy: bool) -> dict[str, tuple[list[Any], Callable[[str], Any]]]:
    """Each stage's arguments to Python, and the reader of its standard output."""
    tests = [path for path in sorted(ROOT.glob("tests/**/test_*.py")) if "@pytest.mark.gpu" in path.read_text()]
    report, step = folder / "tests.xml", ["benchmarks/grpo_step.py", "--json", f"--steps={1 if toy else 2}"]
    listed: dict[str, tuple[list[Any], Callable[[str], Any]]] = {
        "commands": (["benchmarks/gpu_commands.py", folder, *["--toy"] * toy], _json_lines),
        "tests": (
            ["-m", "pytest", "-m", "gpu", "-p", "no:cacheprovider", f"--junitxml={report}", *tests],
            lambda _: _test_counts(report),
        ),
        "step": ([*step, "--row=toy" if toy else "--row=gpu"], json.loads),
    }
    return listed | ({} if toy else {"step_lora": ([*step, "--row=gpu_lora"], json.loads)})


def run_stage(arguments: Sequence[Any], read: Callable[[str], Any], seconds: float, folder: Path) -> Json:
    if seconds <= 0:
        return {"status": "out of time", "seconds": 0}
    paths = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    own = {"HF_HUB_OFFLINE": "1", "PYTHONPATH": paths, "TMPDIR": str(folder), "FOCUS_PL_CACHE": str(folder / "cache")}
    start, pipe = time.monotonic(), subprocess.PIPE
    command, environment = [sys.executable, *map(str, arguments)], os.environ | own
    with subprocess.Popen(
        command, cwd=ROOT, env=environment, stdout=pipe, stderr=pipe, text=True, start_new_session=True
    ) as process:
        try:
            process.communicate(timeout=seconds)
            status = "failed" if process.returncode else "passed"
        except subprocess.TimeoutExpired:
            status = "out of time"
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # the stage, and any process that it started
        output, messages = process.communicate()
    result: Json = {"status": status, "seconds": round(time.monotonic() - start, 1)}
    with suppress(ValueError, OSError):  # a failed stage may have no results
        result["results"] = read(output)
    return result | ({} if status == "passed" else {"messages": (messages[-TAIL:] + output[-TAIL:]).splitlines()})


def _json_lines(output: str) -> Json:
    return {name: value for line in output.splitlines() for name, value in json.loads(line).items()}


def _test_counts(report: Path) -> Json:
    [suite] = ElementTree.parse(report).getroot()
    return {name: int(suite.attrib[name]) for name in ("tests", "skipped", "failures", "errors")}


def main(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("runs/gpu-check.json"), help="The result file.")
    parser.add_argument("--minutes", type=float, default=7.8, help="The time limit of all stages together.")
    parser.add_argument("--only", nargs="+", choices=STAGES, default=STAGES, help="The stages to run.")
    parser.add_argument("--toy", action="store_true", help="Rehearse with a tiny model, which needs no GPU.")
    options = parser.parse_args(argv)
    deadline = time.monotonic() + 60 * options.minutes
    has_gpu = [sys.executable, "-c", "import torch; raise SystemExit(not torch.cuda.is_available())"]
    if not options.toy and subprocess.run(has_gpu, check=False).returncode:
        parser.exit(2, "error: torch finds no CUDA GPU. --toy rehearses the check without one.\n")

    installed = {each.name.lower(): each.version for each in reversed(list(distributions()))}
    versions = {"python": platform.python_version()} | {name: installed.get(name) for name in LIBRARIES}
    results: Json = {}
    options.output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        for name, (arguments, read) in stages(Path(folder), options.toy).items():
            if name in options.only:
                results[name] = run_stage(arguments, read, deadline - time.monotonic(), Path(folder))
                content = {"version": VERSION, "toy": options.toy, "versions": versions, "stages": results}
                options.output.write_text(json.dumps(content, indent=2))
                print(f"{name:<11}{results[name]['status']:<13}{results[name]['seconds']:>6.0f} s", flush=True)
    print(f"Results: {options.output}")
    if any(result["status"] != "passed" for result in results.values()):
        sys.exit(1)


if __name__ == "__main__":
    main(sys.argv[1:])
