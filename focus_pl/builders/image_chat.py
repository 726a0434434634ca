"""A vision model that is asked about one image."""

import re
from collections.abc import Sequence
from pathlib import Path

from focus_pl.builders.build import TaskError
from focus_pl.chat import Chat, ChatError, Conversation, Reply
from focus_pl.chat.images import load_resized
from focus_pl.chat.replies import answered
from focus_pl.errors import UserError
from focus_pl.language.sentences import plain_lines


class ImageChat:
    def __init__(self, chat: Chat, path: Path) -> None:
        self.made_by = f"model: {chat.model}"
        self._chat = chat
        try:
            self._images = (load_resized(path),)
        except UserError as error:
            raise TaskError(str(error)) from error

    def ask(self, texts: Sequence[str], show_image: bool = True) -> list[str]:
        """Each answer, without a truncated last sentence."""
        images = self._images if show_image else ()
        return [_complete_sentences(reply) for reply in self._complete([Conversation(text, images) for text in texts])]

    def choose(self, texts: Sequence[str], choices: tuple[str, ...]) -> list[str]:
        replies = self._complete([Conversation(text, self._images, choices=choices) for text in texts])
        answers = [reply.text.lower().strip(" .*") for reply in replies]
        if wrong := [answer for answer in answers if answer not in choices]:
            raise TaskError(f"the model answered {wrong[0]!r:.80}, and not {' or '.join(choices)}")
        return answers

    def _complete(self, conversations: Sequence[Conversation]) -> list[Reply]:
        try:
            return [answered(reply) for reply in self._chat.complete(conversations)]
        except ChatError as error:
            raise TaskError(str(error)) from error


def _complete_sentences(reply: Reply) -> str:
    text = "\n".join(plain_lines(reply.text))
    if reply.finished:
        return text
    ends = [found.end() for found in re.finditer(r"[.!?](?=\s)|\n", text)]
    if not ends:
        raise TaskError("the answer was cut off in its first sentence; raise the chat's max_tokens")
    return text[: ends[-1]].strip()
