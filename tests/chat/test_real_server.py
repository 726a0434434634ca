"""A real model on llama.cpp's server. It is too small to judge well, and shows that the protocol is right."""

import json

import pytest

from benchmarks.llama_server import serving
from focus_pl.chat import ServerChat
from focus_pl.judges import LLMJudge, Question
from tests.chat import contract, llama
from tests.chat.models import MODEL
from tests.helpers import curve, read_lines

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("llama")
    with serving(llama.command(folder), folder / "log") as url:
        yield url


@pytest.mark.parametrize("check", [contract.check_text, contract.check_a_long_prompt_fails_alone])
def test_the_contract(url, check):
    check(ServerChat(MODEL, url, max_tokens=24))


def test_reasoning_ends_in_a_grade(url):
    chat = ServerChat(MODEL, url, max_tokens=200, extra_body={"stop": ["."]})  # or this model never stops
    [grade] = LLMJudge(chat).grade([Question("attribute", "dog", "a red dog", ("A dog runs.",))])
    assert grade.score in range(6)
    assert grade.reason


def test_fit_and_test(cli, config, facts_file, url, tmp_path):
    chat = {"class_path": "focus_pl.chat.ServerChat", "init_args": {"model": MODEL, "base_url": url}}
    judge = {"class_path": "focus_pl.judges.LLMJudge", "init_args": {"chat": chat, "reasoning": False}}
    printed = cli("fit", config | {"reward": {"init_args": {"judge": judge}}}, "--run_dir=fit")
    assert "test questions wrongly" in printed.err
    assert sum(curve(tmp_path / "fit", "judge/calls")) > 0
    assert all(row["reward"] is not None for row in read_lines(tmp_path / "fit/rollouts.jsonl"))

    settings = {"model": {"init_args": {"judge": judge, "max_new_tokens": 6}}}
    cli("test", settings, "--data.facts", facts_file, "--ckpt_path=fit/checkpoints/last.ckpt", "--run_dir=test")
    summary = json.loads((tmp_path / "test/summary.json").read_text())
    assert summary["judge"].startswith(MODEL)
    assert (summary["captions"], summary["left_out"]["failed_verdict"]) == (4, 0)
    assert summary["empty_captions"] < 4
