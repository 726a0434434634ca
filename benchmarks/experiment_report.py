"""The experiment's figures as JSON, and that JSON as the tables and the plot of docs/results.md."""

import json
import sys
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from string import digits

import numpy as np
from matplotlib.figure import Figure

from focus_pl.artifacts.results import CAPTIONS, JsonDict, Results
from focus_pl.captioner.length import shorten
from focus_pl.focus import BUILT_IN, find_focus
from focus_pl.language.pipelines import DEFAULT_PIPELINE, load_pipeline
from focus_pl.language.propositions import parse_propositions
from focus_pl.language.selection import selection_of
from focus_pl.metrics.bootstrap import Interval, ratio_estimate
from focus_pl.metrics.chair import mentions
from focus_pl.metrics.controls import control, difference
from focus_pl.metrics.objects import named_objects
from focus_pl.reports.display import markdown_table
from focus_pl.utils.journal import as_json_lines

OPENING = 25  # words, at which all runs are compared, since a longer caption has more room to invent
SHORT = 40  # words, within which the whole sentences are scored again; about the most that an SFT model writes
PLOTTED = ("SCoPE", "`grounded`", "`aim`")

Records = Sequence[JsonDict]
Estimate = tuple[float | None, Interval | None]
Measure = Callable[..., Estimate]  # of one run's records, or of two for their paired difference
Rows = dict[str, dict[str, list[float]]]  # by measure and column: the value, and the ends of its interval


def figures(folders: Mapping[str, Path], split: str, coco: Path) -> JsonDict:
    def read(name: str) -> dict[str, Records]:
        """Nothing, unless every run had that test."""
        tested = {run: folder / name for run, folder in folders.items()}
        has_all = all((folder / "finished").exists() for folder in tested.values())
        return {run: Results(folder).records() for run, folder in tested.items() if has_all}

    title, short = split.capitalize(), read(f"{split}-{SHORT}-words")
    groups = {title: _rows(read(split), _on_facts(with_parts=bool(short)))}
    if short:
        groups[f"{title}, within {SHORT} words"] = _rows(short, _on_facts(with_parts=True))

    if on_coco := read("coco"):
        images = json.loads((coco / "instances.json").read_bytes())["images"]
        unseen = {image["file_name"] for image in images if image["split"] == "val2017"}
        on_unseen = _where(on_coco, lambda record: record["image"] in unseen)
        groups["COCO"] = _rows(on_coco, _chair() | _LENGTH)
        groups["COCO, val2017 alone"] = _rows(on_unseen, _chair() | _LENGTH)
        groups[f"COCO, first {OPENING} words"] = _rows(on_coco, _chair(OPENING))

    asked = {run: folder / f"{split}-requests" for run, folder in folders.items()}
    if requests := {run: _requests(folder) for run, folder in asked.items() if (folder / "finished").exists()}:
        groups["Requests"] = {}
        for kind in dict.fromkeys(record["kind"] for records in requests.values() for record in records):
            groups["Requests"] |= _rows(requests, {kind: _ratio(partial(_request_ratio, kind))})
    judge = Results(next(iter(folders.values())) / split).summary()["judge"]
    return {"judge": judge, "figures": groups}


def shortened(folder: Path) -> str:
    """A test's captions, as a file for another."""
    return as_json_lines(
        {"image": own["image"], "focus": own["focus"], "caption": shorten(own["caption"], SHORT, not own["cut_off"])[0]}
        for own in Results(folder).resume(CAPTIONS)
    )


def table(found: JsonDict) -> str:
    columns = list(dict.fromkeys(c for rows in found["figures"].values() for row in rows.values() for c in row))
    lines = [["", *(column.replace(" - ", " less ") for column in columns)]]
    for group, rows in found["figures"].items():
        lines.append([f"**{group}**", *[""] * len(columns)])
        lines += ([name, *(_cell(row.get(c, []), " - " in c) for c in columns)] for name, row in rows.items())
    return markdown_table(lines)


def curves(folders: Mapping[str, Mapping[int, Path]]) -> JsonDict:
    """From each run's tests, by samples, to each plotted measure there: its value, and the ends of its interval."""
    tests = {run: {at: Results(folder).records() for at, folder in own.items()} for run, own in folders.items()}
    return {
        name: {run: {at: _numbers(*measure(records)) for at, records in own.items()} for run, own in tests.items()}
        for name, measure in _on_facts().items()
        if name in PLOTTED
    }


def plot(found: JsonDict, path: Path) -> None:
    figure = Figure((9, 3.1), layout="constrained")
    for axes, (name, runs) in zip(figure.subplots(1, len(found)), found.items(), strict=True):
        for run, points in runs.items():
            whole = [(int(at), *numbers) for at, numbers in points.items() if len(numbers) == 3]
            samples, values, lows, highs = np.reshape(whole, (-1, 4)).T
            axes.plot(samples, values, "o-", label=run)
            axes.fill_between(samples, lows, highs, alpha=0.15)
        axes.set(xlabel="sampled captions", title=name.strip("`"))
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(handles=axes.lines, loc="outside lower center", ncols=len(axes.lines), frameon=False)
    figure.savefig(path, dpi=100)


def _on_facts(with_parts: bool = False) -> dict[str, Measure]:
    def score(name: str) -> Measure:
        return _ratio(lambda record: (record["scores"][name], 1), 1)

    parts = {name.capitalize(): score(name) for name in ("coverage", "adherence") if with_parts}
    controls = {f"`{name}`": partial(_control, name) for name in ("grounded", "aim", "invented", "loops")}
    return {"SCoPE": score("score")} | parts | controls | _LENGTH


def _numbers(value: float | None, bounds: Interval | None) -> list[float]:
    return [round(number, 3) for number in (value, *(bounds or ())) if number is not None]


def _cell(numbers: Sequence[float], is_difference: bool) -> str:
    """The intervals of the runs' own values are in the JSON alone: those of the differences matter more."""
    if is_difference and len(numbers) == 3:
        return f"{numbers[0]:+z.1f} [{numbers[1]:z.1f}, {numbers[2]:z.1f}]"
    return f"{numbers[0]:z.1f}" if numbers else ""


def _compared(runs: Sequence[str]) -> list[tuple[str, str]]:
    """The last run and its other seeds, each with the first of the rest and with the last, in its own seed if any."""
    name = runs[-1].rstrip(digits)
    seeds = [run for run in runs[1:] if run.rstrip(digits) == name]
    others, pairs = [run for run in runs if run not in seeds], []
    for run in seeds:
        same_seed = others[-1].rstrip(digits) + run.removeprefix(name)
        pairs += [(run, others[0]), (run, same_seed if same_seed in others else others[-1])]
    return pairs


def _rows(runs: Mapping[str, Records], measures: Mapping[str, Measure]) -> Rows:
    columns = {run: [run] for run in runs} | {f"{new} - {old}": [new, old] for new, old in _compared(list(runs))}
    return {
        name: {column: _numbers(*measure(*(runs[run] for run in own))) for column, own in columns.items()}
        for name, measure in measures.items()
    }


def _where(runs: Mapping[str, Records], wanted: Callable[[JsonDict], bool]) -> dict[str, Records]:
    return {run: list(filter(wanted, records)) for run, records in runs.items()}


def _control(name: str, *runs: Records) -> Estimate:
    return control(runs[0], name) if len(runs) == 1 else difference(runs[0], runs[1], name)


def _ratio(parts: Callable[[JsonDict], tuple[float, float]], scale: float = 100) -> Measure:
    """`parts` gives one caption's numerator and denominator."""

    def by_image(records: Records) -> np.ndarray:
        sums: dict[str, np.ndarray] = defaultdict(partial(np.zeros, 2))
        for record in records:
            sums[record["image"]] += parts(record)
        return np.array([sums[image] for image in sorted(sums)]).reshape(-1, 2)

    return lambda *runs: ratio_estimate(list(map(by_image, runs)), [scale, -scale][: len(runs)])


_LENGTH = {"Words": _ratio(lambda record: (len(record["caption"].split()), 1), 1)}


def _chair(words: int | None = None) -> dict[str, Measure]:
    def parts(name: str, record: JsonDict) -> tuple[int, int]:
        return mentions(" ".join(record["caption"].split()[:words]), record["chair"]["present"], []).ratios()[name]

    names = {"CHAIR-i": "chair_i", "CHAIR-s": "chair_s", "Recall": "recall"}
    return {title: _ratio(partial(parts, name)) for title, name in names.items()}


def _requests(folder: Path) -> Records:
    """Each caption with its kind of request, and its part of `leaks` or of `selected`."""
    records = Results(folder).resume(CAPTIONS)
    parsed = parse_propositions(load_pipeline(DEFAULT_PIPELINE), [record["caption"] for record in records])
    for record, said in zip(records, parsed, strict=True):
        focus = find_focus(record["focus"], BUILT_IN)
        selection, objects = selection_of(focus), named_objects(said)
        if focus.without:
            record |= {"kind": "`leaks`", "parts": (any(map(selection.is_leak, said)), 1)}
        else:
            record |= {"kind": "`selected`", "parts": (sum(map(selection.has_object, objects)), len(objects))}
    return sorted(records, key=lambda record: record["kind"])


def _request_ratio(kind: str, record: JsonDict) -> tuple[float, float]:
    return record["parts"] if record["kind"] == kind else (0, 0)


if __name__ == "__main__":
    print(table(json.loads(Path(sys.argv[1]).read_bytes())), end="")
