"""The curves of a training, and the training that a test's checkpoint came from."""

from collections import defaultdict
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from focus_pl.artifacts.checkpoint import read_checkpoint
from focus_pl.artifacts.results import ROLLOUTS, SETUP, SUMMARY, Summary
from focus_pl.errors import UserError
from focus_pl.files.data_file import numbered
from focus_pl.files.json_text import json_records
from focus_pl.files.record import Record

LOSS = "train/loss"
MAX_CURVES = 15  # above this, the requests of one kind share a curve

Curve = dict[int, float]  # by step


class Curves(NamedTuple):
    rewards: dict[str, Curve]  # of GRPO: the mean, by focus
    loss: Curve  # of SFT


def is_training(folder: Path) -> bool:
    is_test = (folder / SUMMARY).exists() or (folder / SETUP).exists()
    return not is_test and any(any(folder.glob(name)) for name in (ROLLOUTS, "checkpoints", "events.out.tfevents.*"))


def read_curves(folder: Path) -> Curves:
    return Curves(_rewards(folder / ROLLOUTS), {}) if (folder / ROLLOUTS).exists() else Curves({}, _loss(folder))


def find_checkpoint(summary: Summary, folder: Path) -> Path | None:
    """The file with the tested weights. Its path may be relative to wherever `test` ran, and may hold others by now."""
    from focus_pl.backbones.loading import saved_fingerprint  # transformers is slow to import

    places = (start / Path(summary["model"]).expanduser() for start in (*folder.resolve().parents, Path.cwd()))
    for path in dict.fromkeys(places):
        try:
            if path.is_file() and saved_fingerprint(read_checkpoint(path)).startswith(summary["setup"]["model"]):
                return path
        except UserError:
            continue
    return None


def _rewards(path: Path) -> dict[str, Curve]:
    whole_lines = path.read_bytes().rpartition(b"\n")[0].decode(errors="replace")  # a live run is writing the last
    samples = []
    for place, content in numbered("record", json_records(whole_lines, path) if whole_lines else ()):
        record = Record(content, f"{path}, {place}")
        if record.text("split") == "train" and record.get("reward") is not None:
            samples.append((record.text("focus"), int(record.number("step")), record.number("reward")))
    are_many = len({focus for focus, *_ in samples}) > MAX_CURVES
    rewards: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for focus, step, reward in samples:
        kind = focus.partition(" ")[0]
        rewards[f"{kind} ..." if are_many and kind in ("only", "without") else focus][step].append(reward)
    return {focus: {step: fmean(values) for step, values in steps.items()} for focus, steps in rewards.items()}


def _loss(folder: Path) -> Curve:
    board = EventAccumulator(str(folder), size_guidance={"scalars": 0}).Reload()
    return {event.step: event.value for event in board.Scalars(LOSS)} if LOSS in board.Tags()["scalars"] else {}
