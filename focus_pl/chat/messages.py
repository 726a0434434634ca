"""Conversations as chat messages."""

import base64
import io
from collections.abc import Callable
from typing import Any

from PIL import Image

from focus_pl.chat.base import Conversation

Message = dict[str, Any]


def image_url(image: Image.Image) -> Message:
    file = io.BytesIO()
    image.convert("RGB").save(file, "PNG", compress_level=1)
    return {
        "type": "image_url",
        "image_url": {"url": f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"},
    }


def as_messages(conversation: Conversation, image_part: Callable[[Image.Image], Message] = image_url) -> list[Message]:
    """OpenAI's layout. A prefix becomes an unfinished last turn of the assistant's."""
    content: str | list[Message] = conversation.text
    if conversation.images:
        content = [*map(image_part, conversation.images), {"type": "text", "text": conversation.text}]
    turns: list[tuple[str, Any]] = []
    for asked, answer in conversation.history:
        turns += [("user", asked), ("assistant", answer)]
    turns.append(("user", content))
    if conversation.prefix:
        turns.append(("assistant", conversation.prefix))
    return [{"role": role, "content": content} for role, content in turns]


def continuing(conversation: Conversation) -> dict[str, bool]:
    """Chat template options that leave the last turn open, if it is a prefix."""
    return {"continue_final_message": bool(conversation.prefix), "add_generation_prompt": not conversation.prefix}
