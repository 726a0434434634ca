"""The curves of a training, and the training that a test's checkpoint came from."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from focus_pl.artifacts.checkpoint import SavedPolicy, load_file, weights_fingerprint
from focus_pl.artifacts.checkpoint_folder import FOLDER
from focus_pl.artifacts.results import ROLLOUTS, SETUP, SUMMARY, Results, Summary
from focus_pl.data.data_file import numbered
from focus_pl.data.record import Record
from focus_pl.errors import UserError
from focus_pl.utils.json_text import json_records

LOSS = "train/loss"

Curve = dict[int, float]  # by step


class Curves(NamedTuple):
    rewards: dict[str, Curve]  # of GRPO: the mean, by focus
    loss: Curve  # of SFT
    scores: dict[str, Curve]  # of SCoPE as validation, by focus and overall


def is_training(folder: Path) -> bool:
    is_test = (folder / SUMMARY).exists() or (folder / SETUP).exists()
    return not is_test and any(any(folder.glob(name)) for name in (ROLLOUTS, FOLDER, "events.out.tfevents.*"))


def read_curves(folder: Path) -> Curves:
    if (folder / ROLLOUTS).exists():
        return Curves(_rewards(folder / ROLLOUTS), {}, _scores(folder))
    return Curves({}, _loss(folder), _scores(folder))


def read_rollouts(path: Path) -> Iterator[Record]:
    whole_lines = path.read_bytes().rpartition(b"\n")[0].decode(errors="replace")  # a live run is writing the last
    for place, content in numbered("record", json_records(whole_lines, path) if whole_lines else ()):
        yield Record(content, f"{path}, {place}")


def find_checkpoint(summary: Summary, folder: Path) -> Path | None:
    """The file with the tested weights. Its path may be relative to wherever `test` ran, and may hold others by now."""
    given = Path(summary["model"]).expanduser()
    places = [Path(summary.get("checkpoint", given)), *(start / given for start in folder.resolve().parents), given]
    for path in dict.fromkeys(places):
        with suppress(UserError):
            saved = SavedPolicy.read(load_file(path, verify=False), path)
            if weights_fingerprint(saved.weights.values(), saved.fingerprint).startswith(summary["setup"]["model"]):
                return path
    return None


def _rewards(path: Path) -> dict[str, Curve]:
    rewards: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for record in read_rollouts(path):
        if record.text("split") == "train" and record.get("reward") is not None:
            rewards[record.text("focus")][int(record.number("step"))].append(record.number("reward"))
    return {focus: {step: fmean(values) for step, values in steps.items()} for focus, steps in rewards.items()}


def _scores(folder: Path) -> dict[str, Curve]:
    steps = {path.parent.name.removeprefix("step-"): path.parent for path in folder.glob(f"scope/step-*/{SUMMARY}")}
    tests = {int(step): test for step, test in steps.items() if step.isdecimal()}  # not those that a resume set aside
    scores: dict[str, Curve] = defaultdict(dict)
    for step in sorted(tests):
        for focus, row in Results(tests[step]).summary()["scores"].items():
            if row["score"] is not None:
                scores[focus][step] = row["score"]
    return scores


def _loss(folder: Path) -> Curve:
    board = EventAccumulator(str(folder), size_guidance={"scalars": 0}).Reload()
    return {event.step: event.value for event in board.Scalars(LOSS)} if LOSS in board.Tags()["scalars"] else {}
