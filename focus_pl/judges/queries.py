"""The LLM judge's answer formats. Questions are sent concurrently, and each answer is parsed as it arrives."""

import re
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from focus_pl.chat import Chat, ChatError, Conversation, Reply
from focus_pl.errors import UserError
from focus_pl.judges.base import MAX_GRADE, Failure, Verdict
from focus_pl.judges.cache import Answer

K = TypeVar("K")

REASON_LENGTH = 600  # characters kept from the end of a reply
BATCH_SECONDS = 10.0  # a batch is one commit to the cache, and commits are slow on a network disk


@dataclass(frozen=True)
class Scale:
    label: str
    choices: tuple[str, ...]

    def reasoned(self, prompt: str) -> Conversation:
        """With no constraint, since a grammar that starts at the first token would suppress the reasoning."""
        return Conversation(
            f"{prompt}\n\nReason step by step, briefly. Then end with a line of its own that reads "
            f'"{self.label.title()}: X", where X is {self._listed}.'
        )

    def direct(self, prompt: str) -> Conversation:
        return Conversation(f"{prompt}\n\nAnswer with the {self.label} alone: {self._listed}.", choices=self.choices)

    def follow_up(self, asked: Conversation, reply: Reply) -> Conversation:
        """For a model that has reasoned to the end, and left out the last line."""
        return Conversation(
            f"Now give your final {self.label} alone: {self._listed}.",
            history=((asked.text, reply.text or reply.thinking),),
            choices=self.choices,
        )

    def read(self, reply: Reply) -> str | None:
        """The choice that a finished reply ends on. Digits and verdicts within its reasoning do not count."""
        lines = [line.strip() for line in re.sub(r"[*_`#]", "", reply.text.lower()).splitlines() if line.strip()]
        if not reply.finished or not lines:
            return None
        label = rf"(?:.*[.!?]\s+)?(?:final )?(?:{self.label}|answer)\s*:\s*"
        optional = "?" if len(lines) == 1 else ""  # a bare choice counts only as the whole reply
        found = re.fullmatch(rf"(?:{label}){optional}(\w+)(?:\s*/\s*{MAX_GRADE})?\.?", lines[-1])
        return found[1] if found and found[1] in self.choices else None

    @property
    def _listed(self) -> str:
        return f"{', '.join(self.choices[:-1])} or {self.choices[-1]}"


SCORES = Scale("score", tuple(str(score) for score in range(MAX_GRADE + 1)))
VERDICTS = Scale("verdict", tuple(verdict.value for verdict in Verdict))


class Query(NamedTuple):
    conversation: Conversation
    scale: Scale


def ask_all(chat: Chat, queries: Mapping[K, Query]) -> Iterator[dict[K, Answer | Failure]]:
    """The outcomes in batches: every BATCH_SECONDS, at the end, and before an error is raised."""
    batch: dict[K, Answer | Failure] = {}
    futures = chat.submit([query.conversation for query in queries.values()])
    pending = {future: (key, queries[key].conversation) for future, key in zip(futures, queries, strict=True)}
    due = time.monotonic() + BATCH_SECONDS
    try:
        while pending:
            done = wait(pending, due - time.monotonic(), FIRST_COMPLETED).done
            for future in sorted(done, key=lambda future: future.exception() is not None):  # answers before errors
                key, asked = pending.pop(future)
                outcome = _outcome(future, asked, queries[key].scale, chat.max_tokens)
                if isinstance(outcome, Conversation):
                    pending[chat.submit([outcome])[0]] = key, outcome
                else:
                    batch[key] = outcome
            if not pending or time.monotonic() >= due:
                yield batch
                batch, due = {}, time.monotonic() + BATCH_SECONDS
    except (UserError, KeyboardInterrupt):
        yield batch
        raise


def _outcome(
    future: Future[Reply], asked: Conversation, scale: Scale, max_tokens: int
) -> Answer | Failure | Conversation:
    """A conversation is the follow-up to send."""
    try:
        reply = future.result()
    except ChatError as error:
        return Failure(str(error), final=True)  # the backend has done its own retrying
    if choice := scale.read(reply):
        return Answer(choice, _reason(asked, reply))
    if not reply.finished:
        return Failure(f"the reply was cut off; the chat's max_tokens is {max_tokens}")
    if asked.choices or not (reply.text or reply.thinking):
        return Failure(f"no {scale.label} in the reply {reply.text[-80:]!r}")
    return scale.follow_up(asked, reply)


def _reason(asked: Conversation, reply: Reply) -> str:
    reasoning = asked.history[-1][1] if asked.history else "" if asked.choices else f"{reply.thinking} {reply.text}"
    words = " ".join(reasoning.encode(errors="replace").decode().split())
    return words if len(words) <= REASON_LENGTH else f"...{words[-REASON_LENGTH:]}"
