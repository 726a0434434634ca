"""Tells a busy server from a failing one: while it answers other requests, a request waits its turn."""

import asyncio
import math
import re
import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import openai

T = TypeVar("T")

BUSY = (429, 503)


class Retries:
    """On top of the openai client's own, which cover error statuses and lost connections."""

    def __init__(self, retries: int) -> None:
        self._retries = retries
        self._answered_at = -math.inf

    async def run(self, request: Callable[[], Awaitable[T]], timeout: float) -> T:
        stalls = 0
        while True:
            start = time.monotonic()
            try:
                result = await self._unless_silent(request(), timeout)
            except TimeoutError:
                stalls += 1
                if stalls > self._retries:
                    raise
            except openai.APIStatusError as error:
                if error.status_code not in BUSY or self._answered_at < start:
                    raise
            else:
                self._answered_at = time.monotonic()
                return result

    async def _unless_silent(self, request: Awaitable[T], timeout: float) -> T:
        """Raises TimeoutError once the server has answered nothing for `timeout` seconds."""
        task, start = asyncio.ensure_future(request), time.monotonic()
        try:
            while not task.done():
                left = max(start, self._answered_at) + timeout - time.monotonic()
                if left <= 0:
                    raise TimeoutError
                await asyncio.wait([task], timeout=left)
            return task.result()
        finally:
            task.cancel()


async def copy_retry_delay(response: Any) -> None:
    """A response hook. Gemini gives its delay in the body, and the client reads only Retry-After."""
    if response.status_code in BUSY and "retry-after" not in response.headers:
        delay = re.search(rb'"retryDelay":\s*"(\d+(?:\.\d+)?)s"', await response.aread())
        if delay:
            response.headers["retry-after"] = delay[1].decode()
