"""Groups an hour of GRPO with the embedded judge, here and in another checkout, on the same photographs.

Both sides start with empty caches. A second run of this side shows a further experiment on the same photographs,
which finds their features on disk. Its samples are new, so that the judge's cache does not flatter it.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from step_work import hardware
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from focus_pl.data.data_file import DataFile
from focus_pl.utils.folders import cache_folder

ROOT = Path(__file__).resolve().parent.parent
GROUPS = 8  # a step
PHASES = ("images", "sampling", "policy", "waiting_for_rewards", "scoring", "step")
# Only settings that every release has.
SETTINGS = {
    "model.source": "HuggingFaceTB/SmolVLM-256M-Instruct",
    "model.lora": "{rank: 16}",
    "model.learning_rate": 3e-4,
    "model.warmup": 0,
    "model.beta": 0,
    "model.group_size": 8,
    "model.temperature": 0.7,
    "model.max_new_tokens": 56,
    "data.held_out": 0,
    "data.mix": "{attribute: 1, relation: 1, foreground: 1, background: 1}",
    "data.prompts_per_step": GROUPS,
    "reward.judge": "{class_path: focus_pl.judges.NLIJudge, init_args: {sentences_per_fact: 2}}",
}


class Run(NamedTuple):
    seconds: dict[str, float]  # a step's, by phase
    samples: list[tuple[str, float]]  # the first step's captions and rewards
    gradient_norm: float  # the first step's


def fit(checkout: Path, folder: Path, name: str, options: list[str]) -> Run:
    settings = [f"--{key}={value}" for key, value in SETTINGS.items()]
    command = [sys.executable, str(checkout / "main.py"), "fit", *settings, *options, f"--run_dir={folder / name}"]
    subprocess.run(command, check=True, stdout=sys.stderr, env=os.environ | {"FOCUS_PL_CACHE": str(folder / "cache")})
    curves = EventAccumulator(str(folder / name)).Reload()
    rollouts = [json.loads(line) for line in (folder / name / "rollouts.jsonl").read_text().splitlines()]
    return Run(
        {phase: fmean(point.value for point in curves.Scalars(f"time/{phase}")) for phase in PHASES},
        [(own["caption"], own["reward"]) for own in rollouts if own["step"] == rollouts[0]["step"]],
        curves.Scalars("train/grad_norm")[0].value,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, required=True, help="A checkout of the commit to compare with.")
    parser.add_argument("--scenes", type=Path, required=True, help="Scene graphs in GQA's format.")
    parser.add_argument("--images", type=Path, required=True, help="The folder of their photographs.")
    parser.add_argument("--steps", type=int, default=2, help="Steps of each run. Each photograph is used once.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, graphs = Path(name), list(DataFile(options.scenes).members())[: GROUPS * options.steps]
        (folder / "scenes.json").write_text(json.dumps(dict(graphs)))
        (folder / "cache").mkdir()
        (folder / "cache/spacy").symlink_to(cache_folder() / "spacy")  # a download, and no result
        given = [f"--data.scenes={folder / 'scenes.json'}", f"--data.images={options.images}"]
        given += [f"--trainer.max_steps={options.steps}"]
        old, new = fit(options.against, folder, "old", given), fit(ROOT, folder, "new", given)
        again = fit(ROOT, folder, "again", [*given, "--seed_everything=1"])

    runs = {"other": old, "this": new, "this, features on disk": again}
    pairs = [(first, second) for first, second in zip(old.samples, new.samples, strict=True) if first[0] == second[0]]
    first_step = {
        "same_captions": f"{len(pairs)} of {len(old.samples)}",
        "largest_gap_in_their_rewards": max((abs(first[1] - second[1]) for first, second in pairs), default=None),
        "gradient_norms": [old.gradient_norm, new.gradient_norm],
    }
    rates = {name: round(3600 * GROUPS / run.seconds["step"]) for name, run in runs.items()}
    seconds = {name: {phase: round(own, 1) for phase, own in run.seconds.items()} for name, run in runs.items()}
    found = {"hardware": hardware(), "groups_an_hour": rates, "seconds_a_step": seconds, "first_step": first_step}
    print(json.dumps(found, indent=1))


if __name__ == "__main__":
    main()
