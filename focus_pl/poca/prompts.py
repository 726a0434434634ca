"""What PoCa's language models are asked. The wording is this project's own.

A caption is quoted as a JSON string, so that it cannot pose as part of the request.
"""

import json
from contextlib import suppress

from focus_pl.chat import Conversation
from focus_pl.poca.patches import Patch

PREFIX = "Merged caption:"
SEVERAL_PEOPLE = "Several people each wrote a caption of this image:"


def merge(patch: Patch, request: str) -> Conversation:
    """Equation 7. The merger gets the captioner's request too, which keeps its focus and its length."""
    return Conversation(
        "These captions describe one image: first the whole, then its parts, each seen alone.\n\n"
        f"{_listing(patch)}\n\n"
        "Merge them into one caption of the whole image. Trust the whole's caption for the main subjects and the "
        "layout, and add the details that the parts give. Say each thing once, drop what conflicts, add nothing of "
        f"your own, and do not speak of parts or captions. The caption must answer this request: {_quoted(request)}",
        prefix=PREFIX,
    )


def naive_merge(patch: Patch, request: str) -> Conversation:
    return Conversation(f"{_listing(patch)}\n\nMake one caption out of these.", prefix=PREFIX)


def concatenation(patch: Patch, with_global: bool) -> str:
    return "\n".join(f"{name}: {text}" for name, text in _captions(patch)[0 if with_global else 1 :])


def visual_question(question: str, caption: str | None) -> Conversation:
    """With no caption, the model guesses. Asked for "one or two words", a small model answers "two"."""
    given = "You cannot see the image, so guess." if caption is None else f"Caption of an image: {_quoted(caption)}"
    return Conversation(f"{given}\nAnswer the question about the image as briefly as you can.\nQuestion: {question}")


def unquoted(answer: str) -> str:
    """A merger may quote its caption as those that it was given are quoted."""
    text = answer.strip()
    with suppress(ValueError):
        text = json.loads(text, strict=False) if text.startswith('"') else text
    return text.encode(errors="replace").decode().strip()


def _captions(patch: Patch) -> list[tuple[str, str]]:
    return [("Whole", patch.own), *((child.position.capitalize(), child.caption) for child in patch.children)]


def _listing(patch: Patch) -> str:
    return "\n".join(f"{name}: {_quoted(text)}" for name, text in _captions(patch))


def _quoted(text: str) -> str:
    return json.dumps(" ".join(text.split()), ensure_ascii=False)
