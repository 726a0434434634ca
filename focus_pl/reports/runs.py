"""The runs that a report compares."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from os.path import commonpath
from pathlib import Path
from statistics import fmean

from focus_pl.artifacts.checkpoint_folder import FOLDER
from focus_pl.artifacts.results import JsonDict, Results, Summary
from focus_pl.errors import require
from focus_pl.metrics.bootstrap import Scores, Weights
from focus_pl.metrics.scope import OVERALL
from focus_pl.reports.trainings import Curves, find_checkpoint, is_training, read_curves

log = logging.getLogger(__name__)


@dataclass
class Run:
    """A finished test. Runs of one name are seeds of one method."""

    name: str
    folder: Path
    summary: Summary
    records: list[JsonDict]
    title: str = ""  # of its scale

    @property
    def measures(self) -> list[str]:
        """Those that get intervals and paired differences. METEOR of a set is no mean of its captions'."""
        overall = self.summary["scores"][OVERALL]
        return [name for name in ("score", "exact", "nli", "cider", "clip_score", "chair_s") if name in overall]

    @property
    def focuses(self) -> list[str]:
        return [name for name in self.summary["scores"] if name != OVERALL]

    @property
    def headline(self) -> str:
        """The measure that orders its captions."""
        return next(iter([*self.measures, *self.summary["scores"][OVERALL]]), "")

    @cached_property
    def scores(self) -> Scores:
        return self.each(self.headline)

    def each(self, measure: str, field: str = "scores") -> Scores:
        scored = (record for record in self.records if measure in (record.get(field) or ()))
        return {(record["image"], record["focus"]): record[field][measure] for record in scored}

    @cached_property
    def weights(self) -> Weights:
        return {record["image"]: record.get("weight", 1) for record in self.records}

    @property
    def scale(self) -> str:
        """Equal for runs whose scores can be compared: one benchmark, data set and judge."""
        setup = self.summary["setup"]
        return repr((setup["benchmark"], setup["data"], setup["scoring"]))


def read_runs(arguments: Sequence[str]) -> tuple[list[Run], dict[str, Curves]]:
    """Each is FOLDER or NAME=FOLDER, of a test or a training. A test of a checkpoint brings that training."""
    runs, trainings = [], {}
    for name, folder in _named_folders(arguments):
        if is_training(folder):
            trainings[folder.resolve()] = name
        else:
            runs.append(Run(name, folder, Results(folder).summary(), Results(folder).records()))
    for run in (run for run in runs if run.summary["model"].endswith(".ckpt")):
        if not (checkpoint := find_checkpoint(run.summary, run.folder)):
            message = "%s has moved or changed since the test %s. To see its curves, add its training's folder."
            log.info(message, run.summary["model"], run.folder)
        elif checkpoint.parent.name == FOLDER:
            trainings.setdefault(checkpoint.parent.parent.resolve(), run.name)
    return runs, {label: read_curves(folder) for folder, label in _labels(trainings).items()}


def _named_folders(arguments: Sequence[str]) -> list[tuple[str, Path]]:
    """A folder that is given twice counts once, however its path is spelt."""
    found: dict[tuple[str, Path], tuple[str, Path]] = {}
    for argument in arguments:
        name, _, place = ("", "", argument) if Path(argument).exists() else argument.rpartition("=")
        folder = Path(place).expanduser()
        require(folder.is_dir(), f"there is no folder {folder}")
        found.setdefault((name, folder.resolve()), (name or place.rstrip("/"), folder))
    return list(found.values())


def _labels(names: Mapping[Path, str]) -> dict[Path, str]:
    """Seeds share a name, so each gets the part of its path that the others lack."""
    labels = {}
    for folder, name in names.items():
        seeds = [other for other in names if names[other] == name]
        labels[folder] = name if len(seeds) == 1 else f"{name} ({folder.relative_to(commonpath(seeds))})"
    return labels


def by_scale(runs: Sequence[Run]) -> list[list[Run]]:
    """The runs that can be compared. Each gets its group's title, which no other group has."""
    groups = defaultdict(list)
    for run in runs:
        groups[run.scale].append(run)
    titles = [_title(first.summary) for first, *_ in groups.values()]
    for number, (group, title) in enumerate(zip(groups.values(), titles, strict=True), 1):
        for run in group:
            run.title = title if titles.count(title) == 1 else f"{title} (setup {number})"
    return list(groups.values())


def by_name(runs: Sequence[Run]) -> dict[str, list[Run]]:
    return {name: [run for run in runs if run.name == name] for name in dict.fromkeys(run.name for run in runs)}


def mean_scores(seeds: Sequence[Run], measure: str, field: str = "scores") -> Scores:
    """Over the seeds, for each item that all of them have."""
    each = [seed.each(measure, field) for seed in seeds]
    return {key: fmean(scores[key] for scores in each) for key in each[0] if all(key in scores for scores in each)}


def _title(summary: Summary) -> str:
    judge = f", judged by {summary['judge']}" if "judge" in summary else ""
    preset = summary["setup"]["scoring"].get("preset")
    return f"{summary['benchmark']}{f' ({preset})' if preset else ''} on {summary['data']}{judge}"
