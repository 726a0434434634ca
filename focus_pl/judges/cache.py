"""The LLM judge's answers, in a SQLite file that ranks and runs share."""

import sqlite3
import threading
import weakref
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from focus_pl.artifacts.versions import require_readable
from focus_pl.errors import UserError, first_line, require

VERSION = 1
APPLICATION_ID = int.from_bytes(b"FoCU")
BUSY_TIMEOUT = 60.0  # seconds to wait for another process's write


class Answer(NamedTuple):
    choice: str
    reason: str


class AnswerCache:
    """Opens its file at the first use. With no path, it lasts as long as the process."""

    def __init__(self, path: Path | None, choices: Collection[str] | None = None) -> None:
        """A stored answer that is none of the `choices` is damaged, and counts as missing."""
        self.path, self._choices = path, choices
        self._database: sqlite3.Connection | None = None
        self._lock = threading.Lock()

    def find(self, keys: Iterable[str]) -> dict[str, Answer]:
        with self._transaction("DEFERRED") as database:
            return {key: answer for key in keys if (answer := self._select(database, key))}

    def keep(self, answers: Mapping[str, Answer]) -> dict[str, Answer]:
        """Store answers in one commit, and return the stored ones. The first write wins, so that processes agree."""
        with self._transaction("IMMEDIATE") as database:
            stored = {key: self._select(database, key) for key in answers}
            rows = ((key, *answer) for key, answer in answers.items() if not stored[key])
            database.executemany("INSERT OR REPLACE INTO answers VALUES (?, ?, ?)", rows)
        return {key: stored[key] or answer for key, answer in answers.items()}

    def namespace(self, settings: str, answerer: str | None) -> str:
        """The start of the keys for what answers under these settings. None is whatever did so last.

        The first has the settings alone, so that an older cache's keys still match.
        """
        with self._transaction("IMMEDIATE") as database:
            query = "SELECT answerer, namespace FROM answerers WHERE settings = ? ORDER BY rowid"
            known = dict(database.execute(query, [settings]).fetchall())
            if answerer is None:
                return [settings, *known.values()][-1]
            own = known.get(answerer, f"{settings} {answerer}" if known else settings)
            database.execute("DELETE FROM answerers WHERE settings = ? AND answerer = ?", [settings, answerer])
            database.execute("INSERT INTO answerers VALUES (?, ?, ?)", [settings, answerer, own])
        return own

    def _select(self, database: sqlite3.Connection, key: str) -> Answer | None:
        row = database.execute("SELECT choice, reason FROM answers WHERE key = ?", [key]).fetchone()
        return Answer(*row) if row and (self._choices is None or row[0] in self._choices) else None

    @contextmanager
    def _transaction(self, mode: str) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock:
                self._database = self._database or self._open()
                with self._database as database:
                    database.execute(f"BEGIN {mode}")
                    yield database
        except (sqlite3.Error, OSError) as error:
            is_damaged = getattr(error, "sqlite_errorcode", None) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
            remedy = ". Move or delete that file: the judge is then asked its questions again" if is_damaged else ""
            raise UserError(f"cannot use the judge's cache {self.path}: {first_line(error)}{remedy}") from error

    def _open(self) -> sqlite3.Connection:
        if self.path:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        database = sqlite3.connect(self.path or ":memory:", BUSY_TIMEOUT, isolation_level=None, check_same_thread=False)
        database.text_factory = lambda text: text.decode(errors="replace")
        weakref.finalize(self, database.close)
        # The rollback journal and not WAL, which breaks on the network disks that clusters keep homes on.
        # It needs no flush to survive a killed process.
        database.execute("PRAGMA synchronous = OFF")
        with database:
            database.execute("BEGIN IMMEDIATE")
            if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
                database.execute("CREATE TABLE answers (key TEXT PRIMARY KEY, choice TEXT NOT NULL, reason TEXT)")
                database.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                database.execute(f"PRAGMA user_version = {VERSION}")
            [(application, version)] = database.execute("SELECT * FROM pragma_application_id, pragma_user_version")
        require(application == APPLICATION_ID, f"{self.path} is a database, and not a judge's cache")
        require_readable(self.path, version, VERSION)
        database.execute("CREATE TABLE IF NOT EXISTS answerers (settings TEXT, answerer TEXT, namespace TEXT)")
        return database
