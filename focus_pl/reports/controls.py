"""SCoPE's controls in a report, and whether each run beats the fixed caption."""

from collections.abc import Sequence
from typing import Any

from focus_pl.artifacts.results import JsonDict
from focus_pl.metrics.bootstrap import differences, interval, overall
from focus_pl.metrics.controls import control, difference
from focus_pl.metrics.scope import OVERALL
from focus_pl.reports.comparison import Cell, Rows, Table, over_seeds
from focus_pl.reports.runs import Run, by_name, mean_scores

BEATS = "beats the fixed caption"
_MEANINGS = {
    "chance": "Coverage against another image's facts",
    "grounded": "Coverage less chance, which is what looking at the image earned",
    "aim": "50 for a caption that ignores the focus",
    "invented": "the share of the named objects that are not in the image",
    "loops": "the share of the captions that repeat themselves",
    "selected": "the share of the named objects that the request asks for",
    "leaks": "the share of the captions that name what the request leaves out",
}


def controls(runs: Sequence[Run]) -> Table | None:
    """Of runs on one scale. A run that was tested without them gets empty cells."""
    measured = [run.summary["controls"]["scores"][OVERALL] for run in runs if "controls" in run.summary]
    if not (names := list(dict.fromkeys(name for row in measured for name in row))):
        return None

    def rows(focus: str) -> Rows:
        return {run: {name: _cell(seeds, focus, name) for name in names} for run, seeds in by_name(runs).items()}

    notes = [" ".join(f"{name}: {_MEANINGS[name]}." for name in names if name in _MEANINGS)]
    older = (run.folder for run in runs if "controls" not in run.summary)
    notes += [f"{folder} has no controls; repeat its test to add them." for folder in older]
    return Table(f"{runs[0].title}: controls", rows(OVERALL), notes, {focus: rows(focus) for focus in runs[0].focuses})


def against_fixed(runs: Sequence[Run]) -> Table | None:
    """A run beats the fixed caption if the paired intervals of its gains in score and in grounded are above 0."""
    fixed = next((run for run in runs if run.summary.get("baseline") == "fixed"), None)
    methods = {name: seeds for name, seeds in by_name(runs).items() if seeds[0].summary.get("baseline") != "fixed"}
    if not fixed or not methods:
        return None
    note = "A run beats the fixed caption, which never saw the image, if both paired 95% intervals are above 0."
    table = Table(f"{fixed.title}: against the fixed caption", {}, [note])
    for name, seeds in methods.items():
        paired = differences(mean_scores(seeds, "score"), fixed.scores)
        grounded, bounds = difference(_pooled(seeds), fixed.records, "grounded")
        score = Cell(overall(paired), None, interval(paired)) if paired else Cell()
        gains = {f"score - {fixed.name}": score, f"grounded - {fixed.name}": Cell(grounded, None, bounds)}
        table.rows[name] = gains | {BEATS: Cell(absent=_verdict(list(gains.values())))}
    return table


def mark_unbeaten(main: Table, against: Table) -> None:
    """So that nobody reads a score without seeing that guessing does as well."""
    for name, row in against.rows.items():
        main.rows[name][BEATS] = row[BEATS]
        if row[BEATS].absent == "no":
            main.marked.add(name)
            main.notes.insert(len(main.marked) - 1, f"{name} does not beat the fixed caption.")
    against.marked = main.marked


def _verdict(gains: Sequence[Cell]) -> str:
    if any(gain.interval and gain.interval[0] <= 0 for gain in gains):
        return "no"
    return "yes" if all(gain.interval for gain in gains) else "not known"


def _cell(seeds: Sequence[Run], focus: str, name: str) -> Cell:
    stored: list[Any] = [seed.summary.get("controls", {"scores": {}}) for seed in seeds]
    cell = over_seeds([own["scores"].get(focus, {}).get(name) for own in stored], 1)
    if cell.value is None:
        return cell
    if len(seeds) == 1:
        bounds = stored[0]["intervals"][focus][name]
        return cell._replace(interval=bounds and tuple(bounds))
    return cell._replace(interval=control([r for r in _pooled(seeds) if focus in (r["focus"], OVERALL)], name)[1])


def _pooled(seeds: Sequence[Run]) -> list[JsonDict]:
    """The bootstrap draws whole images, so each comes with all its seeds."""
    return [record for seed in seeds for record in seed.records]
