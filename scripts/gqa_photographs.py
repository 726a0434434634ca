"""Fetches the photographs of data/gqa-labels, by id, and their scene graphs, out of GQA's two archives.

Only the wanted members are read, and not the whole 20 GB. Run it again, and it goes on where it stopped.
"""

import argparse
import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import fsspec
from tqdm import tqdm

LABELS = Path(__file__).resolve().parent.parent / "data" / "gqa-labels"
GQA = "https://downloads.cs.stanford.edu/nlp/data/gqa"


@contextmanager
def archive(location: str) -> Iterator[zipfile.ZipFile]:
    with fsspec.open(location).open() as file, zipfile.ZipFile(file) as opened:
        yield opened


def write(path: Path, content: bytes) -> None:
    (staged := path.with_suffix(".part")).write_bytes(content)
    staged.replace(path)


def fetch(source: str, ids: set[str], output: Path) -> None:
    (output / "images").mkdir(parents=True, exist_ok=True)
    if missing := sorted(image for image in ids if not (output / "images" / f"{image}.jpg").exists()):
        with archive(f"{source}/images.zip") as images:
            for image in tqdm(missing, unit="photograph"):
                write(output / "images" / f"{image}.jpg", images.read(f"images/{image}.jpg"))
    if not (output / "sceneGraphs.json").exists():
        with archive(f"{source}/sceneGraphs.zip") as graphs:
            files = (json.loads(graphs.read(name)) for name in graphs.namelist() if name.endswith("sceneGraphs.json"))
            own = {image: graph for file in files for image, graph in file.items() if image in ids}
        write(output / "sceneGraphs.json", json.dumps(own).encode())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("output", type=Path, help="Gets images/ and sceneGraphs.json.")
    parser.add_argument("--source", default=GQA, help="The address or folder of images.zip and sceneGraphs.zip.")
    options = parser.parse_args()
    ids = {json.loads(line)["image"] for path in LABELS.glob("*.jsonl") for line in path.read_bytes().splitlines()}
    try:
        fetch(options.source.rstrip("/"), ids, options.output.expanduser())
    except (OSError, KeyError, zipfile.BadZipFile) as error:
        parser.exit(2, f"error: cannot fetch from {options.source}: {type(error).__name__}: {error}\n")


if __name__ == "__main__":
    main()
