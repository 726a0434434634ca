"""Does a run with no labels only please its verifier? Its opinion of the rollouts, beside measures that it never saw.

`python benchmarks/unlabelled.py OUTPUT` writes the figures and the plot, from the folder of `make experiment` and the
judged captions of sentences.py.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from experiment import TABLES
from matplotlib.figure import Figure
from sentences import RESULTS, ROOT, read, verdicts

from focus_pl.reports.trainings import read_rollouts

GROUPS, WINDOW, STEPS = 8, 25, 125  # in a step; steps in a point, and in a run
START, *RUNS = TABLES["unlabelled"][1]

Points = dict[int, dict[str, float]]  # by the groups trained on


def opinions(run: Path) -> Points:
    windows = defaultdict(list)
    for record in read_rollouts(run / "rollouts.jsonl"):
        claims = {claim: support for claim, support, _ in record.get("details")["propositions"]}
        windows[record.number("step") // WINDOW].append(list(claims.values()))
    kinds = {"true": ("verified", "likely"), "false": ("invented", "contradicted")}
    return {
        round(GROUPS * WINDOW * (window + 0.5)): {
            name: round(fmean(sum(map(own.count, supports)) for own in captions), 2) for name, supports in kinds.items()
        }
        for window, captions in windows.items()
    }


def judged(run: str) -> dict[str, float]:
    known, lines = verdicts(RESULTS / "unlabelled"), read(RESULTS / "unlabelled" / f"{run}.jsonl")
    found = [known[line["image"], own["text"]] for line in lines for own in line["sentences"]]
    return {"true": round(found.count(True) / len(lines), 2), "false": round(found.count(False) / len(lines), 2)}


def panels(output: Path) -> dict[str, dict[str, Points]]:
    figures = json.loads((output / "unlabelled.json").read_bytes())["figures"]
    rows = {"grounded": figures["Test"]["`grounded`"], "CHAIR-i": figures["COCO"]["CHAIR-i"]}
    tested = {run: {0: START, GROUPS * STEPS: run} for run in RUNS}
    return {
        "Claims a caption, by the verifier": {run: opinions(output / run / "train") for run in RUNS},
        "Sentences a caption, judged": {run: {at: judged(name) for at, name in tested[run].items()} for run in RUNS},
        "Stated facts and invented objects, %": {
            run: {at: {title: row[name][0] for title, row in rows.items()} for at, name in tested[run].items()}
            for run in RUNS
        },
    }


def main() -> None:
    found = panels(Path(sys.argv[1]))
    (ROOT / "benchmarks/results/unlabelled_curve.json").write_text(json.dumps(found, indent=1) + "\n")
    figure = Figure((10, 3), layout="constrained")
    for axes, (title, runs) in zip(figure.subplots(1, len(found), sharex=True), found.items(), strict=True):
        for points in runs.values():
            names = list(points[min(points)])
            lines = [
                axes.plot(list(points), [own[name] for own in points.values()], "o-", color=color, markersize=3)[0]
                for name, color in zip(names, ("C0", "C3"), strict=True)
            ]
        axes.legend(lines, names, frameon=False)
        axes.set(xlabel="groups of 8 captions", ylim=(0, None))
        axes.set_title(title, size="medium")
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(ROOT / "docs/unlabelled.png", dpi=100)


if __name__ == "__main__":
    main()
