"""The end of `make demo`: the two tests' results side by side."""

import sys
from pathlib import Path

from focus_pl.artifacts.results import Results
from focus_pl.reports.display import number, paragraph, table


def report(run: Path) -> str:
    tests = Results(run / "before"), Results(run / "after")
    before, after = (test.summary() for test in tests)
    lines = ["Captions before and after training, on photographs that training never saw"]
    for old, new in zip(*(test.records() for test in tests), strict=True):
        lines += ["", f"{old['image']}, {old['focus']}"]
        lines += [paragraph(label, _short(r["caption"])) for label, r in (("before: ", old), ("after:  ", new))]

    rows = [["", *map(str.capitalize, before["scores"]["overall"])]]
    for category, row in before["scores"].items():
        changes = (f"{number(old)} -> {number(after['scores'][category][name]):>6}" for name, old in row.items())
        rows.append([category, *changes])
    lines += ["", "SCoPE, before -> after", f"Judge: {after['judge']}", "", table(rows), ""]
    lines += ["A set this small shows the machinery and is no result."]
    lines += [f"Whole captions, and the verdict on each fact: {run}/*/records.jsonl"]
    lines += [f"Curves: {Path(sys.executable).with_name('tensorboard')} --logdir {run}"]
    return "\n".join(lines)


def _short(caption: str, words: int = 50) -> str:
    parts = caption.split()
    rest = f" [and {len(parts) - words} more words]" if len(parts) > words else ""
    return " ".join(parts[:words]) + rest or "(empty)"


if __name__ == "__main__":
    print(report(Path(sys.argv[1])))
