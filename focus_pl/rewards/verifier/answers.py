"""A verifier's answers, each asked for once."""

import json
import threading
from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from pathlib import Path

from cachetools import LRUCache

from focus_pl.data.images import content_digest
from focus_pl.judges.asking import Tally, ask_probabilities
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
        if len(found) < len(wanted):
            raise NoAnswerError
        return found

    def _stored_or_asked(self, image: Path, content: str, claims: Sequence[str], tally: Tally) -> dict[str, float]:
        ask = partial(ask_probabilities, partial(self._verifier.verify, image), tally=tally)
        if not (identity := self._verifier.identity):
            return ask(claims)
        keys = {claim: identity + content + digest(claim) for claim in claims}
        with self._store as stored:
            found = {claim: json.loads(value) for claim, key in keys.items() if (value := stored.get(key))}
            for claim, answer in ask([claim for claim in claims if claim not in found]).items():
                found[claim], stored[keys[claim]] = answer, json.dumps(answer).encode()
        return found

    @cached_property
    def _store(self) -> DiskCache:
        return DiskCache(f"verifier-{CACHE_VERSION}", CACHE_BYTES)
