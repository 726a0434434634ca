"""A data file being read: its records, errors and warnings."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from focus_pl.errors import UserError, require, short_list
from focus_pl.files.json_text import json_members, json_records
from focus_pl.files.record import Record
from focus_pl.files.sheets import parse_csv
from focus_pl.files.text import read_text

log = logging.getLogger(__name__)

T = TypeVar("T")
Entries = Iterable[tuple[str, Any]]  # each record's place in the file, and its content


class DataFile:
    """The first faulty record is an error. With `keep_going`, each is listed in `errors` and left out."""

    def __init__(self, path: Path, keep_going: bool = False) -> None:
        self.path, self.text = path, read_text(path)
        self.errors: list[str] = []
        self._keep_going = keep_going
        self._notes: dict[str, list[str]] = defaultdict(list)

    @cached_property
    def opening(self) -> str:
        return next(character for character in self.text if not character.isspace())

    @property
    def is_json(self) -> bool:
        return self.opening in "[{"

    @cached_property
    def first(self) -> Record:
        """The first record, which for a lone object is all of it."""
        for place, content in self.records():
            return Record(content, f"{self.path}, {place}")
        raise UserError(f"{self.path} holds no records")

    def records(self, columns: tuple[str, ...] = ("image", "caption")) -> Entries:
        """Of a JSON array, of JSON Lines, or of CSV with at least these columns."""
        rows = json_records(self.text, self.path) if self.is_json else parse_csv(self.text, self.path, columns)
        return numbered("record", rows)

    def members(self) -> Iterator[tuple[str, Any]]:
        return json_members(self.text, self.path)

    def each(
        self, read: Callable[[Record], T | None], entries: Entries | None = None, of: Path | None = None
    ) -> list[T]:
        """Map `read` over the records, dropping None. `of` names a companion file that the entries come from."""
        found, count = [], 0
        for place, content in self.records() if entries is None else entries:
            count += 1
            try:
                if (result := read(Record(content, f"{of or self.path}, {place}"))) is not None:
                    found.append(result)
            except UserError as error:
                self.fault(error)
        require(count, f"{of or self.path} holds no records")
        return found

    def fault(self, error: UserError) -> None:
        if not self._keep_going:
            raise error
        self.errors.append(str(error))

    def note(self, what: str, where: str) -> None:
        """Record a warning about something that a reader skipped."""
        self._notes[what].append(where.removeprefix(f"{self.path}, "))

    def warnings(self) -> list[str]:
        return [f"{self.path}: {what} ({len(places)}): {short_list(places)}" for what, places in self._notes.items()]

    def read(self, reader: Callable[["DataFile"], T]) -> T:
        found = reader(self)
        for warning in self.warnings():
            log.warning("%s", warning)
        return found


def numbered(noun: str, rows: Iterable[Any]) -> Entries:
    return ((f"{noun} {number}", row) for number, row in enumerate(rows, 1))
