"""Does a run with no labels only please its verifier? Its opinion of the rollouts, beside judged sentences.

`python benchmarks/unlabelled.py RUN` writes the figures and the plot. The judged captions are those of sentences.py.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from matplotlib.figure import Figure
from sentences import RESULTS, ROOT, read, verdicts

from focus_pl.reports.trainings import read_rollouts

GROUPS, WINDOW = 8, 8  # in a step; steps in a point
JUDGED = {0: "medium", 28: "unlabelled-0-halfway", 56: "unlabelled-0"}  # by step


def opinions(run: Path) -> dict[int, dict[str, float]]:
    windows = defaultdict(list)
    for record in read_rollouts(run / "rollouts.jsonl"):
        claims = {claim: support for claim, support, _ in record.get("details")["propositions"]}
        windows[int(record.number("step")) // WINDOW].append(list(claims.values()))
    kinds = {"true": ("verified", "likely"), "false": ("invented", "contradicted")}
    return {
        GROUPS * (WINDOW * window + WINDOW // 2): {
            name: round(fmean(sum(map(own.count, supports)) for own in captions), 2) for name, supports in kinds.items()
        }
        for window, captions in windows.items()
    }


def judged(run: str) -> dict[str, float]:
    known, lines = verdicts(RESULTS / "validation"), read(RESULTS / "validation" / f"{run}.jsonl")
    found = [known[line["image"], own["text"]] for line in lines for own in line["sentences"]]
    return {"true": round(found.count(True) / len(lines), 2), "false": round(found.count(False) / len(lines), 2)}


def main() -> None:
    panels = {
        "Claims a caption, by the verifier, in training": opinions(Path(sys.argv[1])),
        "Sentences a caption, judged on validation": {GROUPS * step: judged(run) for step, run in JUDGED.items()},
    }
    (ROOT / "benchmarks/results/unlabelled_curve.json").write_text(json.dumps(panels, indent=1) + "\n")
    figure = Figure((9, 3), layout="constrained")
    for axes, (title, points) in zip(figure.subplots(1, 2, sharex=True), panels.items(), strict=True):
        for name, color in (("true", "C0"), ("false", "C3")):
            axes.plot(list(points), [own[name] for own in points.values()], "o-", color=color, label=name)
        axes.set(xlabel="groups of 8 captions", ylim=(0, None))
        axes.set_title(title, size="medium")
        axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(ROOT / "docs/unlabelled.png", dpi=100)


if __name__ == "__main__":
    main()
