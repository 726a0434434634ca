"""A verifier's answers, each asked for once."""

import json
import threading
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

from cachetools import LRUCache

from focus_pl.chat import ChatError
from focus_pl.data.images import content_digest
from focus_pl.errors import UserError, first_line
from focus_pl.judges.asking import ATTEMPTS, Tally
from focus_pl.judges.verifiers import Verifier
from focus_pl.utils.disk_cache import DiskCache
from focus_pl.utils.seeds import digest

CACHE_VERSION, CACHE_BYTES = 1, 1 << 28


class NoAnswerError(Exception):
    """The verifier failed every attempt. The tally has the cause."""


class Answers:
    """By an image's content, in memory and on disk. A failure is never kept."""

    def __init__(self, verifier: Verifier) -> None:
        self._verifier, self._lock = verifier, threading.Lock()
        self._known: LRUCache[tuple[str, str], float] = LRUCache(200_000)

    def __call__(self, image: Path, claims: Iterable[str], tally: Tally) -> dict[str, float]:
        content, wanted = content_digest(image), list(dict.fromkeys(claims))
        with self._lock:
            found = {claim: self._known[content, claim] for claim in wanted if (content, claim) in self._known}
        if missing := [claim for claim in wanted if claim not in found]:
            found |= self._stored_or_asked(image, content, missing, tally)
        with self._lock:
            self._known.update(((content, claim), answer) for claim, answer in found.items())
        return found

    def _stored_or_asked(self, image: Path, content: str, claims: Sequence[str], tally: Tally) -> dict[str, float]:
        if not (identity := self._verifier.identity):
            return self._asked(image, claims, tally)
        keys = {claim: identity + content + digest(claim) for claim in claims}
        with self._store as stored:
            found = {claim: json.loads(value) for claim, key in keys.items() if (value := stored.get(key))}
            for claim, answer in self._asked(image, [claim for claim in claims if claim not in found], tally).items():
                found[claim], stored[keys[claim]] = answer, json.dumps(answer).encode()
        return found

    @cached_property
    def _store(self) -> DiskCache:
        return DiskCache(f"verifier-{CACHE_VERSION}", CACHE_BYTES)

    def _asked(self, image: Path, claims: Sequence[str], tally: Tally) -> dict[str, float]:
        for _ in range(ATTEMPTS):
            try:
                given = self._verifier.verify(image, claims) if claims else ()
                answers = dict(zip(claims, map(_probability, given), strict=True))
            except Exception as error:  # a verifier may be anyone's code, and one bad image must not end a long run
                if isinstance(error, UserError) and not isinstance(error, ChatError):
                    raise
                cause = f"{type(error).__name__}: {first_line(error)}"
            else:
                tally.add(Tally(calls=len(claims)))
                return answers
        tally.add(Tally(len(claims), len(claims), cause))
        raise NoAnswerError


def _probability(answer: float) -> float:
    if not 0 <= float(answer) <= 1:
        raise ValueError(f"the answer {answer!r:.80} is no probability")
    return float(answer)
