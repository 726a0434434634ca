"""The runs that a report compares."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import fmean

from focus_pl.artifacts.results import ROLLOUTS, SUMMARY, JsonDict, Results, Summary
from focus_pl.errors import require
from focus_pl.files.data_file import DataFile
from focus_pl.files.record import Record
from focus_pl.metrics.bootstrap import Scores, Weights
from focus_pl.metrics.scope import OVERALL

Curves = dict[str, dict[int, float]]  # the mean reward, by focus and step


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
        return [name for name in ("score", "exact", "nli", "cider", "clip_score") if name in overall]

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
    for argument in dict.fromkeys(arguments):
        name, _, place = ("", "", argument) if Path(argument).exists() else argument.rpartition("=")
        folder = Path(place).expanduser()
        require(folder.is_dir(), f"there is no folder {folder}")
        name = name or argument.rstrip("/")
        if (folder / ROLLOUTS).exists() and not (folder / SUMMARY).exists():
            trainings[folder.resolve()] = name
            continue
        runs.append(Run(name, folder, Results(folder).summary(), Results(folder).records()))
        model = Path(runs[-1].summary["model"])
        if model.suffix == ".ckpt" and (model.parent.parent / ROLLOUTS).exists():
            trainings.setdefault(model.parent.parent.resolve(), name)
    names = list(trainings.values())
    labels = {
        folder: name if names.count(name) == 1 else f"{name} ({folder.name})" for folder, name in trainings.items()
    }
    return runs, {label: _curves(folder / ROLLOUTS) for folder, label in labels.items()}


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


def _curves(path: Path) -> Curves:
    rewards: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))

    def add(record: Record) -> None:
        if record.text("split") == "train" and record.get("reward") is not None:
            rewards[record.text("focus")][int(record.number("step"))].append(record.number("reward"))

    DataFile(path).each(add)
    return {focus: {step: fmean(values) for step, values in steps.items()} for focus, steps in rewards.items()}
