"""JSON, one record at a time, so that a large file never exists whole as Python objects."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from focus_pl.errors import UserError, first_line

_SPACE = re.compile(r"\s*")


def json_records(text: str, path: Path) -> Iterator[Any]:
    """The items of an array, or the values of JSON Lines. A lone object is one record."""
    scanner = _Scanner(text, path)
    with scanner.explained():
        while scanner.peek():
            if scanner.peek() == "[":
                yield from (scanner.value() for _ in scanner.between("[", "]"))
            else:
                yield scanner.value()


def json_members(text: str, path: Path) -> Iterator[tuple[str, Any]]:
    """The keys and values of an object, or of one object after another."""
    scanner = _Scanner(text, path)
    with scanner.explained():
        while scanner.peek():
            for _ in scanner.between("{", "}"):
                if scanner.peek() != '"':
                    raise scanner.expected("a key in double quotes")
                key = scanner.value()
                scanner.take(":")
                yield key, scanner.value()


class _Scanner:
    def __init__(self, text: str, path: Path) -> None:
        self._text, self._path, self._position = text, path, 0
        self._decoder = json.JSONDecoder(object_pairs_hook=self._unique)

    def peek(self) -> str:
        space = _SPACE.match(self._text, self._position)
        self._position = space.end() if space else self._position
        return self._text[self._position : self._position + 1]

    def take(self, mark: str) -> None:
        if self.peek() != mark:
            raise self.expected(repr(mark))
        self._position += 1

    def value(self) -> Any:
        self.peek()
        value, self._position = self._decoder.raw_decode(self._text, self._position)
        return value

    def between(self, opening: str, closing: str) -> Iterator[None]:
        """Stops before each item, for the caller to read it."""
        self.take(opening)
        if self.peek() != closing:
            yield
            while self.peek() != closing:
                self.take(",")
                yield
        self.take(closing)

    def expected(self, what: str) -> json.JSONDecodeError:
        return json.JSONDecodeError(f"Expecting {what}", self._text, self._position)

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except json.JSONDecodeError as error:
            where = f"line {error.lineno}, column {error.colno}"
            raise UserError(f"{self._path} is not valid JSON: {error.msg} ({where})") from error
        except RecursionError as error:
            raise UserError(f"{self._path} is nested beyond the limit of about 1,000 levels") from error
        except ValueError as error:
            raise UserError(f"{self._path} is not usable JSON: {first_line(error)}") from error

    def _unique(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found = dict(pairs)
        if len(found) < len(pairs):
            [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
            raise UserError(f"{self._path}: the key {key!r} stands twice in one object")
        return found
