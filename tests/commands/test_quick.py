import subprocess
import sys

import pytest

from focus_pl.commands.quick import PAGES, answer_early
from tests.helpers import ROOT


def test_the_pages_are_the_parsers_own_help(tmp_path):
    # In a process of its own, since the help lists all loaded subclasses.
    subprocess.run([sys.executable, ROOT / "scripts/help_pages.py", tmp_path], check=True)
    stored, current = ({page.name: page.read_text().split() for page in own.glob("*.txt")} for own in (PAGES, tmp_path))
    assert stored == current, "run `make help-pages`"


@pytest.mark.parametrize(
    ("line", "code", "shown"),
    [
        ("--help", 0, "explain the reward"),
        ("fit --help", 0, "--trainer.max_steps"),
        ("build scope -h", 0, "--restarts"),
        ("caption a.jpg --fokus=relation", 2, "unrecognized arguments: --fokus"),
        ("fit -c absent.yaml", 2, "cannot read absent.yaml"),
        ("test --ckpt_path absent.ckpt", 2, "no checkpoint file at absent.ckpt"),
        ("fit -c configs/demo.yaml --data.scenes=absent.json", 2, "cannot read absent.json"),
    ],
)
def test_help_and_plain_mistakes_load_no_heavy_library(line, code, shown):
    program = "import sys, atexit; atexit.register(lambda: print('torch' in sys.modules)); import main; main.main()"
    result = subprocess.run([sys.executable, "-c", program, *line.split()], cwd=ROOT, capture_output=True, text=True)
    assert (result.returncode, result.stdout.endswith("False\n")) == (code, True)
    assert shown in result.stdout + result.stderr


@pytest.mark.parametrize(
    "words",
    [
        ["fit", "--run_d", "x", "--trainer.callbacks+=EarlyStopping", "--model.init_args.beta", "0"],
        ["fit", "--data.scenes=absent.json", "--data.scenes", str(ROOT / "focus_pl/demo/scenes.json")],
        ["caption", "--prefix=--x", "--prompt", "--no such flag", "--", "--odd.jpg"],
    ],
)
def test_what_the_parser_takes_is_let_through(words):
    assert answer_early(words) is None
