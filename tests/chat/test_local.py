"""Real models in this process."""

import threading
from importlib.util import find_spec

import pytest
from PIL import Image

from focus_pl.backbones.embeddings import DEFAULT_EMBEDDER
from focus_pl.chat import ChatError, Conversation, TransformersChat, VLLMChat
from focus_pl.errors import UserError
from focus_pl.judges import LLMJudge
from tests.chat import contract
from tests.chat.models import MODEL, VISION_MODEL


@pytest.fixture(scope="module")
def chat():
    return TransformersChat(MODEL, max_tokens=24)


@pytest.mark.parametrize(
    "check", [contract.check_text, contract.check_a_long_prompt_fails_alone, contract.check_judging]
)
@pytest.mark.slow
def test_the_contract(chat, check):
    check(chat)


@pytest.mark.slow
def test_images():
    chat = TransformersChat(VISION_MODEL, max_tokens=12, max_pixels=512 * 512)
    chat.load()
    tiles = chat._encode([Conversation("What is this?", (Image.new("RGB", (900, 700)),))])["pixel_values"].shape[1]
    assert (tiles, chat.settings()["max_pixels"]) == (1, 512 * 512)  # the processor alone would make 17
    contract.check_images(chat, "What color is this <image>?")  # the image token stays text


def test_a_language_model_refuses_an_image(chat):
    with pytest.raises(ChatError, match="cannot read images"):
        chat.complete([Conversation("What is this?", (Image.new("RGB", (8, 8)),))])


def test_what_waits_is_batched_and_abort_fails_it(chat, monkeypatch):
    started, go, sizes, generate = threading.Event(), threading.Event(), [], chat._generate

    def held(batch):
        sizes.append(len(batch))
        started.set()
        go.wait(30)
        return generate(batch)

    monkeypatch.setattr(chat, "_generate", held)
    asked = [Conversation("Is snow white?", choices=("Yes", "No"))]
    futures = chat.submit(asked)
    started.wait(30)
    [dropped] = chat.submit(asked)
    chat.abort()
    assert "aborted" in str(dropped.exception())
    chat.load()
    futures += chat.submit(asked) + chat.submit(asked * 2)
    go.set()
    assert len({future.result() for future in futures}) == 1
    assert sizes == [1, 3]


def test_new_weights_in_a_folder_are_another_judge(tmp_path):
    names = set()
    for weights in ("first", "and second"):
        (tmp_path / "model.safetensors").write_text(weights)
        names.add(LLMJudge(TransformersChat(str(tmp_path))).name)
    assert len(names) == 2


@pytest.mark.parametrize(
    ("model", "cause"), [(DEFAULT_EMBEDDER, "not a chat model"), ("no/such/folder", "cannot load")]
)
def test_a_model_that_cannot_chat_is_refused(model, cause):
    with pytest.raises(UserError, match=cause):
        TransformersChat(model).load()


@pytest.mark.skipif(find_spec("vllm") is not None, reason="vLLM is installed")
def test_a_missing_vllm_names_the_extra():
    with pytest.raises(UserError, match=r"pip install '\.\[vllm\]'"):
        VLLMChat(MODEL).load()
