"""The table of `make sandbox`: `python -m benchmarks.sandbox.table OUTPUT...`, with one folder for each seed."""

import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import fmean

from focus_pl.artifacts.results import SUMMARY, JsonDict, Results
from focus_pl.builders.sandbox import true_facts
from focus_pl.data.scenes import read_scenes
from focus_pl.judges.exact import read_facts
from focus_pl.reports.display import markdown_table, table

Row = dict[str, float | None]
TITLES = {
    "start": "None",
    "paper": "Signed weights",
    "upweighted": "Upweighted",
    "fixed": "Fixed weights",
    "grounded": "The grounded reward",
    "verifier": "The verifier's reward",
    **{f"noise-{noise}": f"The same, with {noise:.0%} of answers wrong" for noise in (0.1, 0.2, 0.3)},
    "trl": "Signed weights, by TRL",
    "shuffled": "Control: shuffled rewards",
    "blank": "Control: blank images",
    "blank-tested-blank": "The same, tested on blank images",
}


def claims(records: Sequence[JsonDict], scenes: Path) -> Row:
    """Counted from the scene, with no judge. A sentence that cannot be read is one false claim."""
    truths = {scene.image: true_facts(scene) for scene in read_scenes(scenes)}
    is_false = [fact not in truths[record["image"]] for record in records for fact in read_facts(record["caption"])]
    return {"Claims": len(is_false) / len(records), "False, %": 100 * fmean(is_false) if is_false else None}


def row(test: Path, scenes: Path) -> Row:
    summary = Results(test).summary()
    parts = {name.capitalize(): value for name, value in summary["scores"]["overall"].items()}
    above_chance = {"Above chance": summary["controls"]["scores"]["overall"]["grounded"]}
    return {"SCoPE": parts.pop("Score")} | parts | above_chance | claims(Results(test).records(), scenes)


def rows(outputs: Iterable[Path]) -> dict[str, list[Row]]:
    """Each method's row for each seed, in the order in which they were tested."""
    found = defaultdict(list)
    for output in outputs:
        for path in sorted(output.glob(f"*/{SUMMARY}"), key=lambda path: path.stat().st_mtime):
            found[path.parent.name].append(row(path.parent, output / "data/test/scenes.json"))
    return found


def as_text(found: Mapping[str, Sequence[Row]]) -> str:
    columns = list(next(iter(found.values()))[0])
    lines = [["", *columns]]
    for name, seeds in found.items():
        lines += [[name, *("-" if own[key] is None else f"{own[key]:.1f}" for key in columns)] for own in seeds]
    return table(lines)


def as_markdown(results: JsonDict) -> str:
    """The table of docs/results.md. SCoPE and false claims are given for each seed, and the rest as means."""
    lines = [["Training", "SCoPE", "Under NLI", "Coverage", "Adherence", "`grounded`", "False claims, %"]]
    for name, title in TITLES.items():
        seeds, nli = results["test"][name][: 1 if name == "start" else None], results["test_under_nli"].get(name)
        score, false = (", ".join(f"{own[key]:.1f}" for own in seeds) for key in ("SCoPE", "False, %"))
        means = (f"{fmean(own[key] for own in seeds):z.1f}" for key in ("Coverage", "Adherence", "Above chance"))
        lines.append([title, score, f"{nli['SCoPE']:.1f}" if nli else "", *means, false])
    return markdown_table(lines)


if __name__ == "__main__":
    print(as_text(rows(map(Path, sys.argv[1:]))))
