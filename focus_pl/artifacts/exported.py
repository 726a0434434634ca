"""`focus_pl.json`: what an exported folder holds beyond transformers' and peft's own files."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from focus_pl.errors import require
from focus_pl.files.data_file import DataFile
from focus_pl.files.overlap import ImageHashes
from focus_pl.focus import FocusTable

NAME = "focus_pl.json"
VERSION = 2  # since which the hash of a plain picture holds a thumbnail


@dataclass(frozen=True)
class Exported:
    max_pixels: int | None = None
    focuses: FocusTable = field(default_factory=dict)
    trained_on: ImageHashes = ()
    trained_focuses: list[str] | None = None  # in all stages; an older file does not say

    def write(self, folder: Path) -> None:
        (folder / NAME).write_text(json.dumps({"version": VERSION, **asdict(self)}, indent=2) + "\n")

    @classmethod
    def read(cls, path: Path) -> "Exported":
        record = DataFile(path).first
        version = record.value("version")
        require(
            version in range(1, VERSION + 1),
            f"{path} has format version {version}, and this release reads up to {VERSION}",
        )
        max_pixels, focuses, trained_on = map(record.value, ("max_pixels", "focuses", "trained_on"))
        return cls(max_pixels, focuses, trained_on, record.get("trained_focuses"))
