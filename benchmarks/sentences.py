"""How many of a captioner's sentences are wholly true? Judging them takes someone who looks at the photographs.

`write` captions each photograph of a split with one model, taking the focuses in turn. `sheet` lists each photograph's
sentences without their runs. Set each `true` there to true, false, or null if it cannot be told. `table` counts them.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import cycle, pairwise
from pathlib import Path
from statistics import fmean

import numpy as np

from focus_pl.artifacts.results import JsonDict
from focus_pl.captioner import Caption, Captioner
from focus_pl.captioner.length import sentence_ends, whole_sentences
from focus_pl.data.data_file import DataFile
from focus_pl.focus import BUILT_IN
from focus_pl.metrics.bootstrap import ratio_estimate
from focus_pl.reports.display import markdown_table
from focus_pl.utils.journal import as_json_lines
from focus_pl.utils.text import write_text

ROOT = Path(__file__).resolve().parent.parent
RESULTS = ROOT / "benchmarks/results/sentences"
SPLITS = {"validation": "gqa", "test": "osie"}
PUBLISHED = {  # by folder, the runs that were judged together
    "test": ["focus-small", "base-500m", "base-500m-verified", "focus-medium", "focus-medium-verified"],
    "unlabelled": ["focus-medium", "unlabelled-0", "unlabelled-1", "drafts-0", "drafts-1"],
}
BINS = (0, 0.6, 0.7, 0.8, 0.9, 1.001)

Verdicts = Mapping[tuple[str, str], bool | None]


def read(path: Path) -> list[JsonDict]:
    return [dict(record) for _, record in DataFile(path).records()]


def write(captioner: Captioner, split: str, data: Path, output: Path) -> None:
    images, labels = data / SPLITS[split] / "images", ROOT / f"data/{SPLITS[split]}-labels/{split}.jsonl"
    asked = list(zip((each["image"] for each in read(labels)), cycle(BUILT_IN)))
    captions = captioner.describe((images / f"{image}.jpg", captioner.focus(focus)) for image, focus in asked)
    lines = []
    for (image, focus), caption in zip(asked, captions, strict=True):
        if not isinstance(caption, Caption):
            raise caption
        text = whole_sentences(caption.text, caption.finished)
        plain = [{"text": " ".join(text[start:end].split())} for start, end in pairwise([0, *sentence_ends(text)])]
        lines.append({"image": image, "focus": focus, "sentences": caption.doubt().get("sentences", plain)})
    write_text(output, as_json_lines(lines))


def sheet(folder: Path) -> None:
    """Verdicts that it has already are kept."""
    known = verdicts(folder)
    captions = (line for path in folder.glob("*.jsonl") if path.stem != "verdicts" for line in read(path))
    pairs = sorted({(line["image"], own["text"]) for line in captions for own in line["sentences"]})
    lines = ({"image": image, "text": text, "true": known.get((image, text), "?")} for image, text in pairs)
    write_text(folder / "verdicts.jsonl", as_json_lines(lines))


def verdicts(folder: Path) -> Verdicts:
    lines = read(path) if (path := folder / "verdicts.jsonl").exists() else []
    return {(line["image"], line["text"]): line["true"] for line in lines if line["true"] != "?"}


def table(folder: Path, runs: Sequence[str]) -> str:
    """A sentence that cannot be told counts neither way."""
    known, rows = verdicts(folder), []
    for run in runs:
        lines = read(folder / f"{run}.jsonl")
        judged = [[known[line["image"], own["text"]] for own in line["sentences"]] for line in lines]
        true = _share(judged, lambda own: (own.count(True), own.count(True) + own.count(False)))
        counts = fmean(own.count(True) for own in judged), fmean(map(_words, lines))
        rows.append([f"`{run}`", true, _share(judged, lambda own: (False in own, 1)), *(f"{n:.1f}" for n in counts)])
    head = ["", "Sentences wholly true, %", "Captions with a false one, %", "True sentences a caption", "Words"]
    return markdown_table([head, *rows])


def calibration(folder: Path, run: str) -> str:
    known, bins = verdicts(folder), defaultdict(list)
    for line in read(folder / f"{run}.jsonl"):
        for own in line["sentences"]:
            if (verdict := known[line["image"], own["text"]]) is not None:
                bins[int(np.digitize(own["confidence"], BINS))].append((own["confidence"], verdict))
    means = ((len(own), *np.mean(own, axis=0)) for _, own in sorted(bins.items()))
    rows = [[f"{100 * confidence:.0f}", f"{100 * true:.0f}", str(count)] for count, confidence, true in means]
    return markdown_table([["Mean confidence, %", "True, %", "Sentences"], *rows])


def _share(judged: Sequence[list[bool | None]], parts: Callable[[list[bool | None]], tuple[int, int]]) -> str:
    value, bounds = ratio_estimate([np.array(list(map(parts, judged)), dtype=float)], [100])
    return f"{value:.0f} [{bounds[0]:.0f}, {bounds[1]:.0f}]" if bounds else ""


def _words(line: JsonDict) -> int:
    return sum(len(own["text"].split()) for own in line["sentences"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=["write", "sheet", "table"])
    about = "Of the judged captions. The published ones are of the test split, so try new models on validation."
    parser.add_argument("--folder", choices=["validation", *PUBLISHED], default="validation", help=about)
    parser.add_argument("--runs", nargs="+", help="One name to write, or those of the table. Null is the published.")
    parser.add_argument("--model", help="To write with. Null is the run's name, less -verified, which turns that on.")
    parser.add_argument("--data", type=Path, default=Path("photographs"), help="From scripts/photographs.py.")
    parser.add_argument("--dtype")
    options = parser.parse_args()
    folder, split = RESULTS / options.folder, "test" if options.folder in PUBLISHED else "validation"
    if not (runs := options.runs or PUBLISHED.get(options.folder, [])) and options.step != "sheet":
        parser.error("name the runs, with --runs")
    if options.step == "write":
        [run] = runs
        source, verify = options.model or run.removesuffix("-verified"), run.endswith("-verified")
        captioner = Captioner(source, verify=verify, max_new_tokens=96, dtype=options.dtype)
        write(captioner, split, options.data, folder / f"{run}.jsonl")
    elif options.step == "sheet":
        sheet(folder)
    else:
        calibrated = [calibration(folder, run) for run in runs if run.endswith("-verified")]
        print(table(folder, runs), *calibrated, sep="\n", end="")


if __name__ == "__main__":
    main()
