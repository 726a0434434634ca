"""A real vLLM, as a server and in this process. Opt in with FOCUS_PL_TEST_VLLM=1, where vLLM is installed.

Run it with `pytest --noconftest`. It has passed on a CPU build of vLLM 0.16.0, with transformers 4.57. That build's
server crashes on a batch that mixes constrained and free requests, unless two lines of its
v1/structured_output/utils.py that assume a GPU are changed.
"""

import json
import os
import sys
from pathlib import Path

import pytest

from benchmarks.llama_server import serving
from focus_pl.chat import ServerChat, VLLMChat
from focus_pl.judges import LLMJudge, Question
from tests.chat import contract
from tests.chat.models import MODEL, VISION_MODEL

pytestmark = pytest.mark.skipif(not os.environ.get("FOCUS_PL_TEST_VLLM"), reason="set FOCUS_PL_TEST_VLLM=1 to run vLLM")

ENGINE = {"dtype": "float32", "max_model_len": 2048, "gpu_memory_utilization": 0.2, "enforce_eager": True}
ONE_TILE = {"size": {"longest_edge": 512}}


def serve(model, folder, *more):
    flags = ["--dtype=float32", "--max-model-len=2048", "--gpu-memory-utilization=0.2", "--enforce-eager", *more]
    return serving([Path(sys.executable).with_name("vllm"), "serve", model, *flags], folder / "log")


@pytest.fixture(autouse=True)
def no_usage_statistics(monkeypatch):
    monkeypatch.setenv("VLLM_NO_USAGE_STATS", "1")


def check_language_model(chat):
    contract.check_text(chat)
    contract.check_a_long_prompt_fails_alone(chat)
    contract.check_judging(chat)


def test_the_server(tmp_path):
    with serve(MODEL, tmp_path) as url:
        check_language_model(ServerChat(MODEL, url, max_tokens=24))
        chat = ServerChat(MODEL, url, max_tokens=200, extra_body={"stop": ["."]})  # or this model never stops
        [grade] = LLMJudge(chat, cache=False).grade([Question("attribute", "dog", "a red dog", ("A dog runs.",))])
        assert grade.reason


def test_the_server_with_images(tmp_path):
    with serve(VISION_MODEL, tmp_path, "--mm-processor-kwargs", json.dumps(ONE_TILE)) as url:
        contract.check_images(ServerChat(VISION_MODEL, url, max_tokens=12))


def test_in_process():
    check_language_model(VLLMChat(MODEL, max_tokens=24, engine_args=ENGINE))


def test_in_process_with_images():
    engine = ENGINE | {"mm_processor_kwargs": ONE_TILE}
    contract.check_images(VLLMChat(VISION_MODEL, max_tokens=12, engine_args=engine), "What color is this <image>?")
