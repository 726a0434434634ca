"""The experiment's results as Markdown: its tables, paired differences, and unpicked examples."""

from collections.abc import Collection, Sequence
from statistics import fmean

from focus_pl.artifacts.results import JsonDict
from focus_pl.metrics.bootstrap import Interval, interval
from focus_pl.metrics.controls import CONTROLS, control, difference
from focus_pl.metrics.scope import OVERALL
from focus_pl.reports.comparison import Cell, Table
from focus_pl.reports.runs import Run, read_runs
from focus_pl.reports.tables import markdown
from focus_pl.utils.seeds import shuffled

EXAMPLES = 2  # images
PAIRS = [("grounded", old) for old in ("zero-shot", "sft", "sft-more", "sft-without")]
PAIRS += [("grounded-seed1", old) for old in ("sft", "sft-without")]
PAIRS += [("grounded-short", old) for old in ("sft", "fixed", "paper")]


def results(natural: Sequence[str], graphs: Sequence[str], requests: Sequence[str], held_out: Collection[str]) -> str:
    """Each run is NAME=FOLDER."""
    runs, on_graphs, on_requests = ({run.name: run for run in read_runs(own)[0]} for own in (natural, graphs, requests))
    paired = {
        f"{new} - {old}": {
            name: _cell(*difference(runs[new].records, runs[old].records, name)) for name in CONTROLS[1:]
        }
        for new, old in PAIRS
        if new in runs and old in runs
    }
    tables = [
        Table("Natural facts", {name: _scores(run, CONTROLS) | _lengths(run.records) for name, run in runs.items()}),
        Table("Paired differences", paired),
        Table("Graph facts", {name: _scores(run, CONTROLS[:3]) for name, run in on_graphs.items()}),
        Table("Requests", _requests(on_requests.values(), held_out)),
    ]
    return markdown([table for table in tables if table.rows]) + _examples(list(runs.values()))


def _cell(value: float | None, bounds: Interval | None = None) -> Cell:
    return Cell(value, None, bounds, 1)


def _scores(run: Run, names: Sequence[str]) -> dict[str, Cell]:
    scope = _cell(run.summary["scores"][OVERALL]["score"], interval(run.scores))
    return {"SCoPE": scope} | {name: _cell(*control(run.records, name)) for name in names}


def _lengths(records: Sequence[JsonDict]) -> dict[str, Cell]:
    return {
        "cut off": _cell(100 * fmean(record["cut_off"] for record in records)),
        "words": _cell(fmean(len(record["caption"].split()) for record in records)),
    }


def _requests(runs: Collection[Run], held_out: Collection[str]) -> dict[str, dict[str, Cell]]:
    rows = {}
    for mode, is_held_out, run in ((m, h, run) for m in ("without", "only") for h in (False, True) for run in runs):
        asked = ((record, *record["focus"].split(" ", 1)) for record in run.records)
        if own := [record for record, first, word in asked if first == mode and (word in held_out) == is_held_out]:
            controls = {name: _cell(*control(own, name)) for name in ("leaks", "selected", "grounded", "invented")}
            title = f"{mode}, {'held out' if is_held_out else 'seen'} ({len(own)}): {run.name}"
            rows[title] = controls | _lengths(own)
    return rows


def _examples(runs: Sequence[Run]) -> str:
    lines = ["", "## Examples, drawn by seed", "", "```text"]
    for image in shuffled({record["image"] for record in runs[0].records}, "examples")[:EXAMPLES]:
        for focus in (record["focus"] for record in runs[0].records if record["image"] == image):
            own = ((run, r) for run in runs for r in run.records if (r["image"], r["focus"]) == (image, focus))
            lines += [f"{image}, {focus}", *(f"  {run.name}: {' '.join(r['caption'].split())}" for run, r in own)]
    return "\n".join([*lines, "```", ""])
