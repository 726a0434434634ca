"""Tells a file's format by its content."""

from enum import StrEnum

from focus_pl.files.data_file import DataFile
from focus_pl.files.record import Record


class Format(StrEnum):
    COMPRECAP = "comprecap"
    GQA = "gqa"
    VISUAL_GENOME = "visual-genome"
    COCO_INSTANCES = "coco-instances"
    SCOPE = "scope"
    LABELS = "labels"
    CAPTIONS = "captions"
    CONVERSATIONS = "conversations"
    COCO_CAPTIONS = "coco-captions"
    DOCCI = "docci"
    IMAGE_IN_WORDS = "imageinwords"
    PARAGRAPHS = "image-paragraphs"
    REFERENCES = "references"
    VQA_QUESTIONS = "vqa-questions"
    VQA_ANNOTATIONS = "vqa-annotations"
    GQA_QUESTIONS = "gqa-questions"
    IMAGE_DATA = "visual-genome-image-data"


# The fields that mark a record, tried in this order.
_RECORDS = {
    ("image", "info"): Format.COMPRECAP,
    ("image_id", "objects"): Format.VISUAL_GENOME,
    ("image_id", "relationships"): Format.VISUAL_GENOME,
    ("image_id", "attributes"): Format.VISUAL_GENOME,
    ("include",): Format.SCOPE,
    ("conversations",): Format.CONVERSATIONS,
    ("messages",): Format.CONVERSATIONS,
    ("image_file", "description"): Format.DOCCI,
    ("image", "DOCCI"): Format.IMAGE_IN_WORDS,
    ("image_id", "paragraph"): Format.PARAGRAPHS,
    ("caption",): Format.CAPTIONS,
    ("image_id", "width", "height"): Format.IMAGE_DATA,
    ("questions",): Format.VQA_QUESTIONS,
}
_ANNOTATIONS = {"caption": Format.COCO_CAPTIONS, "bbox": Format.COCO_INSTANCES, "answers": Format.VQA_ANNOTATIONS}
_MEMBERS = {"objects": Format.GQA, "imageId": Format.GQA_QUESTIONS}


def detect(file: DataFile) -> Format | None:
    if not file.is_json:
        return Format.CAPTIONS
    # The first member alone, since GQA's one object is hundreds of megabytes.
    _, value = next(file.members(), ("", None)) if file.opening == "{" else ("", None)
    if isinstance(value, dict) and (found := _marked(Record(value, str(file.path)), _MEMBERS)):
        return found
    first = file.first
    if first.has("image") and any(isinstance(first.get(name), dict) for name in ("captions", "facts")):
        return Format.LABELS
    if found := next((kind for fields, kind in _RECORDS.items() if all(map(first.has, fields))), None):
        return found
    if first.has("annotations"):
        return next((_marked(record, _ANNOTATIONS) for record in _head(first, "annotations")), None)
    if file.opening == "{" and not first.has("image") and not first.has("image_id"):  # keyed by image
        return Format.CAPTIONS if isinstance(value, str) else Format.REFERENCES if _is_texts(value) else None
    return None


def described(file: DataFile) -> str:
    """For an error that says what was found."""
    if not file.is_json:
        return f"it is not JSON, and begins {file.text[:20]!r}"
    found = detect(file)
    return f"it is in the format {found}" if found else f"its first record has the fields {file.first.names()}"


def _marked(record: Record, marks: dict[str, Format]) -> Format | None:
    return next((kind for field, kind in marks.items() if record.has(field)), None)


def _is_texts(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _head(record: Record, name: str) -> list[Record]:
    return [Record(item, f"{record.where}, {name}") for item in record.items(name)[:1]]
