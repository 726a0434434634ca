"""Draft scene graphs for photographs that have none. Small questions serve models that cannot write JSON."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from focus_pl.builders import prompts
from focus_pl.builders.build import VERSION, Label, TaskError
from focus_pl.builders.image_chat import ImageChat
from focus_pl.builders.regions import ask_regions
from focus_pl.chat import Chat
from focus_pl.files.journal import as_json_array

_OPENING = re.compile(
    r"^.*?\b(?:objects?|items?|things?|setting|image|picture|photo|there|here)\b"
    r".*(?::|\b(?:is|are|includes?|shows|contains)\b)"
)
_ENDING = re.compile(r"\(.*?\)|(?::|\b(?:is|are|can)\b).*")
_ARTICLE = re.compile(r"^(?:an?|the|some|several|two|three|\d+)\s+")


def by_model(chat: Chat, image: str, path: Path, max_objects: int) -> list[Label]:
    image_chat = ImageChat(chat, path)
    [answer] = image_chat.ask([prompts.OBJECTS])
    names = object_names(answer)[:max_objects]
    if not names:
        raise TaskError(f"the model's answer is no list of objects: {answer!r:.80}")
    answers = image_chat.ask([ask(name) for name in names for ask in (prompts.appearance, prompts.relation)])
    firsts = iter(re.split(r"(?<=[.!?])\s|\n", answer)[0] for answer in answers)
    labels = []
    for name, (region, decided_by) in ask_regions(image_chat, names).items():
        fields = {"short_description": next(firsts), "relation": next(firsts), "tags": region}
        fields = {field: text for field, text in fields.items() if text}
        details = {"category": name, **fields, "made_by": image_chat.made_by, "tags_made_by": decided_by}
        labels.append(Label(image, name, " | ".join(fields.values()), image_chat.made_by, details))
    return labels


def object_names(answer: str) -> list[str]:
    """The items of a list, in lines or with commas, less any words that lead up to it or comment on it."""
    lines = (_ENDING.sub("", _OPENING.sub("", line)) for line in re.split(r"\n|\.\s", answer.lower()))
    items = (item.strip() for line in lines for item in re.split(r"[,;.]|\band\b", line))
    names = (_ARTICLE.sub("", item) for item in items)
    return list(dict.fromkeys(name for name in names if re.fullmatch(r"[^\W\d][\w'-]*(?: [\w'-]+){0,2}", name)))


def as_file(labels: Sequence[Label]) -> str:
    objects = defaultdict(list)
    for label in labels:
        objects[label.image].append(label.details)
    return as_json_array({"version": VERSION, "image": image, "info": info} for image, info in objects.items())
