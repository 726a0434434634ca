"""What `make demo` shows: `python -m focus_pl.reports.demo_report RUN NAME...` puts tests side by side."""

import sys
from collections.abc import Sequence
from pathlib import Path

from focus_pl.artifacts.results import JsonDict, Results
from focus_pl.reports.display import number, paragraph, table

CONTROLS = ("grounded", "aim", "loops")


def report(run: Path, names: Sequence[str] = ("before", "after")) -> str:
    """`names` are test folders in `run`."""
    tests, width = [Results(run / name) for name in names], max(map(len, names)) + 2
    lines = [f"Captions of photographs that no training saw: {', '.join(names)}"]
    for records in zip(*(test.records() for test in tests), strict=True):
        lines += ["", f"{records[0]['image']}, {records[0]['focus']}"]
        lines += [paragraph(f"{name}:".ljust(width), _shown(own)) for name, own in zip(names, records, strict=True)]

    rows = [["", "SCoPE", *CONTROLS, "words", "cut off"]]
    for name, summary in zip(names, (test.summary() for test in tests), strict=True):
        controls = summary["controls"]["scores"]["overall"]
        values = summary["scores"]["overall"]["score"], *(controls[each] for each in CONTROLS), summary["mean_words"]
        rows.append([name, *map(number, values), str(summary["cut_off_captions"])])
    lines += ["", f"Judge: {summary['judge']}", table(rows), ""]
    lines += ["A set this small is no result: docs/results.md has one."]
    lines += [f"The verdict on each fact: {run}/*/records.jsonl"]
    return "\n".join(lines)


def _shown(record: JsonDict) -> str:
    return (record["caption"] or "(empty)") + (" [cut off]" if record["cut_off"] else "")


if __name__ == "__main__":
    print(report(Path(sys.argv[1]), sys.argv[2:] or ("before", "after")))
