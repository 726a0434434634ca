"""Fetches the photographs that data/ names, by id: GQA's with their scene graphs, OSIE's, and COCO's with their labels.

Of an archive, only the wanted members are read. Run it again, and it goes on where it stopped.
"""

import argparse
import json
import zipfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import fsspec
from tqdm import tqdm

DATA = Path(__file__).resolve().parent.parent / "data"
OSIE_COMMIT = "63223a0dba3b521861cb7f356ad13400ef4b3d03"
SOURCES = {
    "gqa": "https://downloads.cs.stanford.edu/nlp/data/gqa",
    "osie": f"https://raw.githubusercontent.com/NUS-VIP/predicting-human-gaze-beyond-pixels/{OSIE_COMMIT}",
    "coco": "http://images.cocodataset.org",
}


def labelled(folder: Path) -> set[str]:
    return {json.loads(line)["image"] for path in folder.glob("*.jsonl") for line in path.read_bytes().splitlines()}


def read(location: str) -> bytes:
    with fsspec.open(location) as file:
        return bytes(file.read())


@contextmanager
def archive(location: str) -> Iterator[zipfile.ZipFile]:
    with fsspec.open(location) as file, zipfile.ZipFile(file) as opened:
        yield opened


def write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    (staged := path.with_suffix(".part")).write_bytes(content)
    staged.replace(path)


def save_images(ids: Collection[str], output: Path, content: Callable[[str], bytes], folder: str = "images") -> None:
    for image in tqdm(sorted(ids), output.name, unit="photograph"):
        if not (path := output / folder / f"{image}.jpg").exists():
            write(path, content(image))


def gqa(source: str, data: Path, output: Path) -> None:
    ids = labelled(data / "gqa-labels")
    with archive(f"{source}/images.zip") as images:
        save_images(ids, output, lambda image: images.read(f"images/{image}.jpg"))
    if not (output / "sceneGraphs.json").exists():
        with archive(f"{source}/sceneGraphs.zip") as graphs:
            files = (json.loads(graphs.read(name)) for name in graphs.namelist() if name.endswith("sceneGraphs.json"))
            own = {image: graph for file in files for image, graph in file.items() if image in ids}
        write(output / "sceneGraphs.json", json.dumps(own).encode())


def osie(source: str, data: Path, output: Path) -> None:
    def content(image: str) -> bytes:
        return read(f"{source}/data/stimuli/{image}.jpg")

    ids, others = labelled(data / "osie-labels"), json.loads((data / "osie-labels/unlabelled.json").read_bytes())
    save_images(ids, output, content)
    save_images(others, output, content, "unlabelled")


def coco(source: str, data: Path, output: Path) -> None:
    by_split = json.loads((data / "coco-sample" / "ids.json").read_bytes())
    splits = {f"{image:012}": split for split, ids in by_split.items() for image in ids}
    save_images(splits, output, lambda image: read(f"{source}/{splits[image]}/{image}.jpg"))
    for kind in ("captions", "instances"):
        if (path := output / f"{kind}.json").exists():
            continue
        sample: dict[str, list[object]] = {"images": [], "annotations": []}
        with archive(f"{source}/annotations/annotations_trainval2017.zip") as annotations:
            for split, ids in by_split.items():
                whole = json.loads(annotations.read(f"annotations/{kind}_{split}.json"))
                sample["images"] += [image | {"split": split} for image in whole["images"] if image["id"] in ids]
                sample["annotations"] += [each for each in whole["annotations"] if each["image_id"] in ids]
                sample["categories"] = whole.get("categories", [])
        write(path, json.dumps(sample).encode())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("output", type=Path, help="Gets a folder for each set.")
    parser.add_argument("--sets", nargs="+", choices=SOURCES, default=list(SOURCES), help="The sets to fetch.")
    parser.add_argument("--labels", type=Path, default=DATA, help="A folder like this one.")
    for name, source in SOURCES.items():
        parser.add_argument(f"--{name}", default=source, help="Its address, or a folder with the same layout.")
    options = parser.parse_args()
    for name in options.sets:
        fetch, source = {"gqa": gqa, "osie": osie, "coco": coco}[name], getattr(options, name).rstrip("/")
        try:
            fetch(source, options.labels.expanduser(), options.output.expanduser() / name)
        except (OSError, KeyError, zipfile.BadZipFile) as error:
            parser.exit(2, f"error: cannot fetch from {source}: {type(error).__name__}: {error}\n")


if __name__ == "__main__":
    main()
