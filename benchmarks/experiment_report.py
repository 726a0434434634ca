"""The experiment's results as Markdown: scores, paired differences, the captions' faults, and unpicked examples."""

import re
from collections.abc import Sequence
from itertools import combinations
from statistics import fmean

from focus_pl.metrics.bootstrap import differences, interval, overall
from focus_pl.metrics.scope import OVERALL
from focus_pl.reports.comparison import Cell, Table
from focus_pl.reports.runs import Run, read_runs
from focus_pl.reports.tables import markdown
from focus_pl.utils.seeds import shuffled

EXAMPLES = 2  # images


def repeats_a_sentence(caption: str) -> bool:
    sentences = [words for part in re.split(r"[.!?\n]", caption.lower()) if (words := tuple(part.split()))]
    return len(set(sentences)) < len(sentences)


def results(tested: Sequence[str]) -> str:
    """Each is NAME=FOLDER."""
    runs = {run.name: run for run in read_runs(tested)[0]}
    scores = Table("SCoPE", {name: _scores(run) for name, run in runs.items()})
    faults = Table("Parts of Overall, and the captions", {name: _faults(run) for name, run in runs.items()})
    paired = Table("Paired differences in Overall", {})
    for old, new in combinations(runs, 2):
        change = differences(runs[new].scores, runs[old].scores)
        paired.rows[f"{new} - {old}"] = {"points": Cell(overall(change), None, interval(change), 1)}
    return markdown([table for table in (scores, paired, faults) if table.rows]) + _examples(list(runs.values()))


def _scores(run: Run) -> dict[str, Cell]:
    row = {category: Cell(own["score"], digits=1) for category, own in run.summary["scores"].items()}
    return row | {OVERALL: row[OVERALL]._replace(interval=interval(run.scores))}


def _faults(run: Run) -> dict[str, Cell]:
    parts = {name: value for name, value in run.summary["scores"][OVERALL].items() if name != "score"}
    values = parts | {
        "words": run.summary["mean_words"],
        "% with a repeated sentence": 100 * fmean(repeats_a_sentence(record["caption"]) for record in run.records),
        "% empty": 100 * fmean(not record["caption"] for record in run.records),
        "% cut off": 100 * fmean(record["cut_off"] for record in run.records),
    }
    return {name: Cell(value, digits=1) for name, value in values.items()}


def _examples(runs: Sequence[Run]) -> str:
    lines = ["", "## Examples, drawn by seed", "", "```text"]
    for image in shuffled({record["image"] for record in runs[0].records}, "examples")[:EXAMPLES]:
        for focus in (record["focus"] for record in runs[0].records if record["image"] == image):
            own = ((run, r) for run in runs for r in run.records if (r["image"], r["focus"]) == (image, focus))
            lines += [f"{image}, {focus}", *(f"  {run.name}: {' '.join(r['caption'].split())}" for run, r in own)]
    return "\n".join([*lines, "```", ""])
