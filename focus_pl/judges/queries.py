"""Sends questions to a chat model concurrently, and parses each answer as it arrives."""

from collections.abc import Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, wait
from typing import NamedTuple, TypeVar

from focus_pl.chat import Chat, ChatError, Conversation, Reply
from focus_pl.judges.base import Failure
from focus_pl.judges.cache import Answer
from focus_pl.judges.scales import Scale

K = TypeVar("K")

REASON_LENGTH = 600  # characters kept from the end of a reply


class Query(NamedTuple):
    conversation: Conversation
    scale: Scale


def ask_all(chat: Chat, queries: Mapping[K, Query]) -> Iterator[tuple[K, Answer | Failure]]:
    """Each query's outcome, in order of completion."""
    futures = chat.submit([query.conversation for query in queries.values()])
    pending = {future: (key, queries[key].conversation) for future, key in zip(futures, queries, strict=True)}
    while pending:
        for future in wait(pending, return_when=FIRST_COMPLETED).done:
            key, asked = pending.pop(future)
            scale = queries[key].scale
            try:
                reply = future.result()
            except ChatError as error:
                yield key, Failure(str(error), final=True)  # the backend has done its own retrying
                continue
            if choice := scale.read(reply):
                yield key, Answer(choice, _reason(asked, reply))
            elif not reply.finished:
                yield key, Failure(f"the reply was cut off; the chat's max_tokens is {chat.max_tokens}")
            elif asked.choices or not (reply.text or reply.thinking):
                yield key, Failure(f"no {scale.label} in the reply {reply.text[-80:]!r}")
            else:
                follow_up = scale.follow_up(asked, reply)
                pending[chat.submit([follow_up])[0]] = key, follow_up


def _reason(asked: Conversation, reply: Reply) -> str:
    reasoning = asked.history[-1][1] if asked.history else "" if asked.choices else f"{reply.thinking} {reply.text}"
    words = " ".join(reasoning.encode(errors="replace").decode().split())
    return words if len(words) <= REASON_LENGTH else f"...{words[-REASON_LENGTH:]}"
