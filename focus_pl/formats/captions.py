"""Captions: `{image: caption}`, COCO results, JSON or CSV records, or chat conversations."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from focus_pl.errors import require
from focus_pl.files.data_file import DataFile, Entries
from focus_pl.files.record import Record
from focus_pl.formats.detect import Format, described, detect
from focus_pl.formats.labels import focus_captions


@dataclass(frozen=True)
class Caption:
    image: str
    text: str
    focus: str | None = None
    prompt: str | None = None  # where the file gives it
    tokens: int | None = None
    cut_off: bool = False


def read_captions(path: Path) -> list[Caption]:
    captions = DataFile(path).read(captions_of)
    require(captions, f"{path} holds no conversation about one image")
    return captions


def captions_of(file: DataFile) -> list[Caption]:
    kind = detect(file)
    if kind is Format.CONVERSATIONS:
        return file.each(partial(_first_exchange, file))
    if kind is Format.LABELS:
        return [caption for own in file.each(_labelled) for caption in own]
    require(kind in (Format.CAPTIONS, None), f"{file.path} is no file of captions: {described(file)}")
    return file.each(_caption, caption_entries(file))


def caption_entries(file: DataFile) -> Entries:
    """Records with an image and a caption, which `{image: caption}` is turned into."""
    if file.opening == "{" and not any(map(file.first.has, ("image", "image_id", "caption"))):
        return ((repr(image), {"image": image, "caption": caption}) for image, caption in file.members())
    return file.records()


def image_of(record: Record) -> str:
    return record.image(record.first_of("image", "image_id"))


def _caption(record: Record) -> Caption:
    tokens = record.get("tokens")
    return Caption(
        image_of(record),
        record.text("caption"),
        record.optional_text("focus"),
        record.optional_text("prompt"),
        tokens if type(tokens) is int else None,
        record.get("cut_off") is True,
    )


def _labelled(record: Record) -> list[Caption]:
    return [Caption(image_of(record), text, focus) for focus, text in focus_captions(record).items()]


def _first_exchange(file: DataFile, record: Record) -> Caption | None:
    """LLaVA's `conversations`, or `messages`. Later turns lean on earlier ones, so they are no captions."""
    images = record.optional_texts(record.first_of("image", "images"))
    if len(set(images)) != 1:
        file.note("left out conversations with no image, or with several", record.where)
        return None
    turns = record.records(record.first_of("conversations", "messages"), "turn")
    spoken = [(t.name(t.first_of("from", "role")).lower(), t.text(t.first_of("value", "content"))) for t in turns]
    spoken = [(role, text) for role, text in spoken if role != "system"]
    if [role in ("human", "user") for role, _ in spoken[:2]] != [True, False]:
        raise record.error("a conversation must begin with the user's turn and an answer")
    if len(spoken) > 2:
        file.note("took only the first exchange of longer conversations", record.where)
    prompt = spoken[0][1].replace("<image>", "").strip()
    return Caption(images[0].replace("\\", "/"), spoken[1][1], prompt=prompt or None)
