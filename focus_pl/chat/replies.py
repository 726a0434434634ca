"""Generated text and servers' completions as replies, with the thinking set apart."""

import json
import re
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from focus_pl.chat.base import ChatError, Conversation, Json, Reply

_FINISHED = ("stop", "eos", "eos_token")

T = TypeVar("T")


def as_reply(generated: str, finished: bool, thinking: str = "") -> Reply:
    """Some templates open the tag themselves, so the closing one may stand alone.

    Thoughts count against the token limit, so the words that follow them in a cut-off reply are a stub, and no answer.
    """
    closed, _, rest = re.sub(r"<(/?)thought>", r"<\1think>", generated).rpartition("</think>")
    text, _, unclosed = rest.partition("<think>")
    thinking = (thinking + closed.replace("<think>", "") + unclosed).strip()
    return Reply("" if thinking and not finished else text.strip(), thinking, finished)


def opening_tag(prompt: str) -> str:
    """The tag that a chat template has opened the answer with, if any. Without it, cut-off thoughts pass for text."""
    return "<think>" if prompt.rstrip().endswith("<think>") else ""


def answered(reply: Reply) -> Reply:
    """Raises ChatError if the model never got to its answer."""
    if reply.text or (reply.finished and not reply.thinking):
        return reply
    raise _no_answer(reply)


def answer_or_error(future: Future[Reply]) -> Reply | ChatError:
    try:
        return answered(future.result())
    except ChatError as error:
        return error


def policy_reply(generated: str, cut_off: bool, prompt: str) -> Reply | ChatError:
    """What a policy generated after the rendered `prompt`. Only thoughts with no answer are an error."""
    reply = as_reply(opening_tag(prompt) + generated, not cut_off)
    return _no_answer(reply) if reply.thinking and not reply.text else reply


def read_completion(conversation: Conversation, completion: Json) -> Reply:
    choice = completion["choices"][0]
    finished = choice.get("finish_reason") in _FINISHED
    message = (choice.get("message") or {}) if choice.get("finish_reason") else choice["message"]
    if message.get("refusal"):
        raise ChatError(f"the model refused: {message['refusal']!r:.200}")
    content = message.get("content")
    thinking = message.get("reasoning") or message.get("reasoning_content") or _text(content, "thinking")
    reply = as_reply(_text(content, "text"), finished, thinking)
    is_stub = not finished and _hidden_tokens(completion.get("usage") or {}) > 0
    text = "" if is_stub else reply.text.removeprefix(conversation.prefix.strip()).strip()  # some servers repeat it
    if conversation.choices:
        with suppress(ValueError, TypeError, KeyError):  # a server that ignores the format answers in plain text
            text = str(json.loads(text)["answer"])
    return replace(reply, text=text)


def _no_answer(reply: Reply) -> ChatError:
    if reply.finished:
        return ChatError("the reply ended before its first word, while the model was thinking")
    cause = "the reply ended before its first word, as when thinking uses up the tokens"
    return ChatError(f"{cause}; raise the chat's max_tokens, or a local model's max_new_tokens")


def _text(content: str | list[Json] | None, kind: str) -> str:
    """Content is text, or a list of typed chunks. A chunk of thinking holds such content in turn."""
    if isinstance(content, list):
        return "".join(_text(chunk[kind], "text") for chunk in content if chunk["type"] == kind)
    return (content or "") if kind == "text" else ""


def _hidden_tokens(usage: Json) -> int:
    """Thoughts that are not shown. OpenAI counts them, and Gemini has them only in its total."""
    counted = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens")
    total, prompt, shown = (usage.get(f"{name}_tokens") or 0 for name in ("total", "prompt", "completion"))
    return counted or (total - prompt - shown if prompt else 0)


def raised(found: T | ChatError) -> T:
    if isinstance(found, ChatError):
        raise found
    return found
