"""How well does a model tell true claims from false ones, and kinds that are there from those that are not?"""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from scipy.stats import mannwhitneyu

from focus_pl.data.data_file import DataFile
from focus_pl.judges.verifiers import PRESENT, ModelVerifier
from focus_pl.language.grammar import existence

KINDS = {"people": "person", "animals": "animal", "vehicles": "vehicle"}  # COCO labels these in full

Labelled = tuple[str, str, str, bool]  # an image's file, a kind of claim, the claim, and whether it is true


def area_under_curve(true: Sequence[float], false: Sequence[float]) -> float:
    return mannwhitneyu(true, false).statistic / (len(true) * len(false))


def labelled_claims(path: Path) -> Iterator[Labelled]:
    for _, record in DataFile(path).records():
        if record["true"] is not None:
            yield f"{record['image']}.jpg", record["kind"], record["text"], record["true"]


def coco_kinds(path: Path) -> Iterator[Labelled]:
    coco = json.loads(path.read_bytes())
    kinds = {category["id"]: category["supercategory"] for category in coco["categories"]}
    present = {(each["image_id"], kinds[each["category_id"]]) for each in coco["annotations"]}
    for image in coco["images"]:
        for word, kind in KINDS.items():
            yield image["file_name"], "kinds", existence(word), (image["id"], kind) in present


def scores(verifier: ModelVerifier, claims: Sequence[Labelled], images: Path) -> dict[tuple[str, bool], list[float]]:
    found = defaultdict(list)
    for image in dict.fromkeys(claim[0] for claim in claims):
        own = [claim for claim in claims if claim[0] == image]
        answers = verifier.verify(images / image, [text for _, _, text, _ in own])
        for (_, kind, _, is_true), answer in zip(own, answers, strict=True):
            found[kind, is_true].append(answer)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="The folder that scripts/photographs.py wrote.")
    parser.add_argument("--claims", type=Path, help="JSON Lines of image, kind, text and true, about GQA's images.")
    parser.add_argument("--kinds", action="store_true", help="Ask for people, animals and vehicles on COCO.")
    parser.add_argument("--model", default="focus-medium")
    parser.add_argument("--dtype")
    options = parser.parse_args()
    verifier, figures = ModelVerifier(options.model, dtype=options.dtype), {}
    if options.claims:
        found = scores(verifier, list(labelled_claims(options.claims)), options.data / "gqa/images")
        figures["area under the ROC curve"] = {k: area_under_curve(found[k, True], found[k, False]) for k, _ in found}
    if options.kinds:
        found = scores(verifier, list(coco_kinds(options.data / "coco/instances.json")), options.data / "coco/images")
        for name, own in (("absent", found["kinds", False]), ("present", found["kinds", True])):
            figures[f"kinds that are {name}"] = {"asked": len(own), "said none": sum(each < PRESENT for each in own)}
    print(json.dumps({"model": options.model, **figures}, indent=1))


if __name__ == "__main__":
    main()
