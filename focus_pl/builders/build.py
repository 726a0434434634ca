"""What every builder shares: progress, resuming, and the sheet in which a person rejects rows."""

import json
import logging
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from tqdm import tqdm

from focus_pl.errors import UserError, require
from focus_pl.files.data_file import DataFile
from focus_pl.files.journal import append_journal, resume_journal
from focus_pl.files.record import Record
from focus_pl.files.sheets import as_csv
from focus_pl.files.text import write_text
from focus_pl.utils.seeds import digest

log = logging.getLogger(__name__)

VERSION = 1  # of the journal and of the built files
_KEEP = ("", "no", "n", "false", "0", "keep", "ok")


class TaskError(UserError):
    """One task failed, and the others continue."""


@dataclass(frozen=True)
class Label:
    """One row of the sheet."""

    image: str
    subject: str  # the focus or the object that it is about
    text: str
    made_by: str
    details: dict[str, Any] = field(default_factory=dict)

    @property
    def id(self) -> str:
        """It begins with a letter, so that no spreadsheet takes it for a number."""
        return "r" + digest([self.image, self.subject, self.text])


Tasks = Mapping[str, Callable[[], Sequence[Label]]]


class Build:
    """Beside its output, a build keeps `<name>.journal.jsonl` and `<name>.sheet.csv`."""

    def __init__(self, output: Path, setup: Mapping[str, Any]) -> None:
        self.output, self.sheet = output, output.with_suffix(".sheet.csv")
        self.failures: dict[str, TaskError] = {}
        self._journal = output.with_suffix(".journal.jsonl")
        header = {"version": VERSION, "setup": json.loads(json.dumps(setup, default=str))}
        first, *lines = resume_journal(self._journal, VERSION, "`build`") or [{}]
        self._written = {line["wrote"] for line in lines if "wrote" in line}
        self._require_own_output()
        if not first:
            append_journal(self._journal, [header])
        elif first != header and not lines:  # nothing was made under those settings
            write_text(self._journal, json.dumps(header) + "\n")
        else:
            changed = [name for name, value in header["setup"].items() if first["setup"].get(name) != value]
            require(not changed, f"{output} was begun with another {', '.join(changed)}; choose another --output")
        self.done = {line["task"]: [Label(**label) for label in line["labels"]] for line in lines if "task" in line}
        self._marks = self._read_marks()

    def run(self, tasks: Tasks, workers: int = 1, abort: Callable[[], None] = lambda: None) -> list[Label]:
        """Do the tasks that are not done, and return the labels that nobody has rejected."""
        waiting = {name: task for name, task in tasks.items() if name not in self.done}
        pool = ThreadPoolExecutor(workers)
        try:
            futures = {pool.submit(task): name for name, task in waiting.items()}
            done = len(tasks) - len(waiting)
            for future in tqdm(as_completed(futures), "Building", len(tasks), leave=False, initial=done, unit="task"):
                try:
                    self._keep(futures[future], future.result())
                except TaskError as error:
                    self.failures[futures[future]] = error
        finally:
            abort()
            pool.shutdown(cancel_futures=True)
        self._marks = self._read_marks()  # a person may have edited the sheet meanwhile
        rows = [
            (self._marks.get(label.id, ""), label.id, label.image, label.subject, label.text, label.made_by)
            for name in dict.fromkeys([*tasks, *self.done])
            for label in self.done.get(name, ())
            if name in tasks or label.id in self._marks
        ]
        write_text(self.sheet, as_csv([("reject", "id", "image", "subject", "text", "made_by"), *rows]))
        labels = [label for name in tasks for label in self.done.get(name, ())]
        kept = [label for label in labels if self._marks.get(label.id, "").lower() in _KEEP]
        log.info("%d labels, of which %d are rejected in %s", len(labels), len(labels) - len(kept), self.sheet)
        return kept

    def write(self, text: str) -> None:
        self._require_own_output()
        append_journal(self._journal, [{"version": VERSION, "wrote": digest(text)}])
        write_text(self.output, text)

    def _require_own_output(self) -> None:
        require(
            not self.output.exists() or digest(self.output.read_bytes().decode(errors="replace")) in self._written,
            f"{self.output} is not as a build wrote it, and would be replaced; move it, or choose another --output",
        )

    def _keep(self, task: str, labels: Sequence[Label]) -> None:
        self.done[task] = list(labels)
        append_journal(self._journal, [{"version": VERSION, "task": task, "labels": [*map(asdict, labels)]}])

    def _read_marks(self) -> dict[str, str]:
        if not self.sheet.exists():
            return {}
        known = {label.id for labels in self.done.values() for label in labels}

        def mark(record: Record) -> tuple[str, str]:
            if (name := record.name("id").lower()) not in known:
                raise record.error(f"no label has the id {name!r}")
            return name, record.optional_text("reject") or ""

        file = DataFile(self.sheet)
        rows = list(file.records(("reject", "id")))
        return {name: text for name, text in (file.each(mark, rows) if rows else ()) if text}
