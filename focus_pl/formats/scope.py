"""SCoPE's Include and Avoid lists: one record an image and focus."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from focus_pl.errors import require, require_known
from focus_pl.files.data_file import DataFile
from focus_pl.files.images import find_images, images_by_name
from focus_pl.files.overlap import ImageHashes, image_hashes, known_image_hashes
from focus_pl.files.record import Record
from focus_pl.formats.detect import Format, detect
from focus_pl.formats.labels import by_focus, focus_captions
from focus_pl.scene import FactLists

FIELDS = ("image", "focus", "include", "avoid", "source", "importance", "objects")
COMPLEMENT = {
    "attribute": "relation",
    "relation": "attribute",
    "foreground": "background",
    "background": "foreground",
}


def read_fact_lists(path: Path, fields: Mapping[str, str] | None = None) -> list[FactLists]:
    """`fields` maps any of FIELDS to the name that the file uses for it."""
    return DataFile(path).read(partial(fact_lists_of, fields=fields))


def read_test_images(path: Path) -> ImageHashes:
    """The images for training to keep out: those of a folder, or those that a SCoPE file names."""
    if (folder := path.expanduser()).is_dir():
        return image_hashes(images_by_name(folder))
    file = DataFile(path)
    require(file.first.has("image"), f"{path} has no field 'image'; give keep_out the folder of its images instead")
    names = dict.fromkeys(file.each(lambda record: record.image("image")))
    return known_image_hashes(names, find_images(names, path, None))


def fact_lists_of(file: DataFile, fields: Mapping[str, str] | None = None) -> list[FactLists]:
    """A record with no Avoid field takes the Include list of the complementary focus (section 4.1)."""
    given = dict(fields or {})
    for field in given:
        require_known("SCoPE field", field, FIELDS)
    require(file.is_json, f"{file.path} holds no SCoPE lists: it is not JSON")
    if detect(file) is Format.LABELS:
        return _labelled_lists(file)
    names = {field: field for field in FIELDS} | given
    found: dict[tuple[str, str], FactLists] = {}
    lacking: dict[tuple[str, str], Record] = {}

    def add(record: Record) -> None:
        image, focus = record.image(names["image"]), record.name(names["focus"])
        key = image, focus.lower() if focus.lower() in COMPLEMENT else focus
        if key in found:
            raise record.error(f"a second record for {image} under the focus {focus!r}")
        for name in given.values():
            record.value(name)  # no field that the user has named is optional
        include, avoid = record.texts(names["include"]), record.optional_texts(names["avoid"])
        importance = _importance(record, names["importance"], len(include))
        source, visible = record.optional_text(names["source"]), _visible(record, names["objects"])
        found[key] = FactLists(*key, include, avoid, source, importance, visible, _reference(record))
        if not record.has(names["avoid"]):
            lacking[key] = record

    file.each(add)
    for (image, focus), record in lacking.items():
        if complement := found.get((image, COMPLEMENT.get(focus, ""))):
            found[image, focus] = replace(found[image, focus], avoid=complement.include)
        else:
            file.fault(record.error(f"no field 'avoid', and no record of the opposite focus; found {record.names()}"))
    return list(found.values())


def _labelled_lists(file: DataFile) -> list[FactLists]:
    seen = set()

    def read(record: Record) -> list[FactLists]:
        image, visible = record.image("image"), record.optional_texts("objects")
        if image in seen:
            raise record.error(f"a second record for {image}")
        seen.add(image)
        facts = {focus: own.texts("facts") for focus, own in by_focus(record, "facts")}
        captions = focus_captions(record) if record.get("captions") else {}
        source = record.optional_text("source")
        return [
            FactLists(
                image, focus, own, facts.get(COMPLEMENT.get(focus, ""), ()), source, (), visible, captions.get(focus)
            )
            for focus, own in facts.items()
        ]

    return [lists for own in file.each(read) for lists in own]


def _visible(record: Record, name: str) -> tuple[str, ...]:
    """Another layout's field of this name, which is no list of names, is left alone."""
    value = record.get(name)
    return record.texts(name) if isinstance(value, list) and all(isinstance(item, str) for item in value) else ()


def _reference(record: Record) -> str | None:
    return record.optional_text("caption") if isinstance(record.get("caption"), str) else None


def _importance(record: Record, name: str, facts: int) -> tuple[float, ...]:
    weights = tuple(record.numbers(name, facts)) if record.get(name) else ()
    if weights and not (min(weights) >= 0 and 0 < max(weights) <= 1):
        raise record.error(f"{name!r} must hold numbers from 0 to 1, and one above 0")
    return weights
