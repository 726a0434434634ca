"""What can be answered before torch and Lightning are imported, which takes ten seconds.

The pages in `help/` are the commands' own `--help`, written by `make help-pages`. A test keeps them current.
"""

import re
import sys
from collections.abc import Sequence
from itertools import pairwise, takewhile
from pathlib import Path

from focus_pl.errors import require
from focus_pl.files.text import read_yaml
from focus_pl.utils.folders import find_config

PAGES = Path(__file__).with_name("help")
_DATA = re.compile(r"--((data|model)\.(init_args\.)?)?(scenes|captions|facts|references|questions)")


def page_of(words: Sequence[str]) -> Path:
    """That of a command line's command, or of its kind, as for `build sft`."""
    of_kind = PAGES / f"{'-'.join(words[:2])}.txt"
    return of_kind if of_kind in PAGES.iterdir() else PAGES / f"{words[0]}.txt"


def answer_early(words: Sequence[str]) -> None:
    """Print the help, or refuse a wrong option or a missing file. What passes here is parsed in full afterwards."""
    page = page_of(words)
    text, arguments = page.read_text(), words[len(page.stem.split("-")) :]
    if arguments[:1] in (["-h"], ["--help"]):
        print(text.replace("main.py", Path(sys.argv[0]).name), end="")
        sys.exit(0)
    if page.stem in ("build", "doctor"):  # a wrong kind is the message to give, and doctor has a table for its own
        return
    options = _options(arguments)
    known = set(re.findall(r"--\w+", text))
    for flag, _ in options:
        # Options within a class depend on the class, and a unique prefix stands for its option.
        is_known = flag == "-c" or any(name.startswith(re.split(r"[.+]", flag)[0]) for name in known)
        require(is_known, f"unrecognized arguments: {flag}")
    for flag, value in options:
        if flag in ("-c", "--config") and value and "--config" in known and not Path(value).exists():
            read_yaml(find_config(Path(value), quiet=True))
    for flag, value in dict(options).items():
        is_there = ":" in value or Path(value).expanduser().exists()
        if flag == "--ckpt_path" and value.endswith(".ckpt"):
            require(is_there, f"there is no checkpoint file at {value}")
        elif _DATA.fullmatch(flag) and value.endswith((".json", ".jsonl", ".csv", ".tsv")):
            require(is_there, f"cannot read {value}: No such file or directory")


def _options(arguments: Sequence[str]) -> list[tuple[str, str]]:
    """Each flag, with the word that is its value if it takes one."""
    pairs = pairwise([*takewhile("--".__ne__, arguments), ""])
    parts = (tuple(word.split("=", 1)) if "=" in word else (word, after) for word, after in pairs)
    return [(flag, value) for flag, value in parts if re.fullmatch(r"-c|--\w[\w.+-]*", flag)]
