"""Reference captions: DOCCI, COCO captions, image paragraphs, `{image: [captions]}`, or any file of captions."""

from collections import defaultdict
from functools import partial
from pathlib import Path

from focus_pl.errors import require
from focus_pl.files.data_file import DataFile
from focus_pl.files.record import Record
from focus_pl.formats import coco
from focus_pl.formats.captions import caption_entries, image_of
from focus_pl.formats.detect import Format, described, detect

References = dict[str, tuple[str, ...]]

# Formats with one record a reference: the fields that hold the image and the text.
_FIELDS: dict[Format | None, tuple[str, str]] = {
    Format.DOCCI: ("image_file", "description"),
    Format.PARAGRAPHS: ("image_id", "paragraph"),
    Format.IMAGE_IN_WORDS: ("image", "DOCCI"),
}
FORMATS = (*filter(None, _FIELDS), Format.COCO_CAPTIONS, Format.REFERENCES)


def read_references(path: Path, split: str | None = None) -> References:
    """`split` selects among records that name theirs, as DOCCI's do. A file with no splits is read whole."""
    references = DataFile(path).read(partial(references_of, split=split))
    require(references, f"{path} holds no reference captions" + (f" of the split {split!r}" if split else ""))
    return references


def references_of(file: DataFile, split: str | None = None) -> References:
    kind = detect(file)
    require(kind in (*FORMATS, Format.CAPTIONS), f"{file.path} holds no reference captions: {described(file)}")
    names = coco.file_names(file) if kind is Format.COCO_CAPTIONS else {}
    image_field, text_field = _FIELDS.get(kind, (None, "caption"))
    found: References = defaultdict(tuple)

    def add(record: Record) -> None:
        if split and record.has("split") and record.name("split").lower() != split.lower():
            return
        image = record.image(image_field) if image_field else image_of(record)
        if texts := record.texts(text_field):
            found[names.get(image, image)] += texts
        else:
            file.note("left out blank references", record.where)

    if kind is Format.COCO_CAPTIONS:
        coco.annotations(file, add)
    else:
        file.each(add, None if image_field else caption_entries(file))
    return dict(found)
