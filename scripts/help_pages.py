"""Writes each command's `--help` into the package, from where it is shown without loading the command."""

import importlib
import io
import os
import sys
from contextlib import redirect_stdout, suppress
from pathlib import Path
from unittest.mock import patch

from focus_pl.cli import COMMANDS
from focus_pl.commands.build import KINDS
from focus_pl.commands.quick import PAGES

NAMES = [*COMMANDS, *(f"build-{kind}" for kind in KINDS)]


def parsers_help(name: str) -> str:
    command, *kind = name.split("-")
    run = importlib.import_module(f"focus_pl.commands.{command}").run
    with (
        patch.dict(os.environ, COLUMNS="120", NO_COLOR="1"),
        patch.object(sys, "argv", ["main.py"]),
        redirect_stdout(io.StringIO()) as text,
        suppress(SystemExit),
    ):
        run([*kind, "--help"])
    return text.getvalue()


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else PAGES
    for page in NAMES:
        (folder / f"{page}.txt").write_text(parsers_help(page))
