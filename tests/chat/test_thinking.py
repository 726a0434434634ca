"""A local model's thoughts are no part of its caption."""

import shutil
from pathlib import Path

import pytest

from focus_pl.backbones.policy import Policy
from focus_pl.captioner import Captioner
from focus_pl.chat import ChatError, TransformersChat
from focus_pl.chat.replies import policy_reply
from tests.helpers import results

THOUGHT = "<think>Maybe a dog? No.</think>\nA stove."


@pytest.mark.parametrize(
    ("generated", "cut_off", "prompt", "caption"),
    [
        (THOUGHT, False, "", "A stove."),
        ("Hm.</think>A stove.", False, "Assistant: <think>\n", "A stove."),
        ("<thought>Hm.</thought>A stove.", False, "", "A stove."),
        ("<think>\n\n</think>A long", True, "", "A long"),
        ("", True, "", ""),
        ("<think>Hm", False, "", None),
        ("<think>Hm.</think>A", True, "", None),
        ("Hm", True, "Assistant: <think>\n", None),
    ],
)
def test_what_is_left(generated, cut_off, prompt, caption):
    found = policy_reply(generated, cut_off, prompt)
    assert (None if isinstance(found, ChatError) else found.text) == caption


def test_caption_and_test_drop_the_thoughts(cli, talker, benchmark, images, tmp_path, monkeypatch):
    monkeypatch.setattr(Policy, "text", lambda *_: THOUGHT)
    monkeypatch.setattr("focus_pl.backbones.policy._eos_ids", lambda _, tokenizer: frozenset(range(len(tokenizer))))
    assert Captioner(talker).caption(images[0]) == "A stove."
    cli("test", benchmark, "--model.source", talker, "--run_dir=run")
    assert {record["caption"] for record in results(tmp_path / "run")[1]} == {"A stove."}


@pytest.mark.parametrize("as_chat", [False, True])
def test_thoughts_that_the_template_opened_are_no_caption(talker, images, tmp_path, as_chat):
    folder = Path(shutil.copytree(talker, tmp_path / "thinker"))
    template = folder / "chat_template.jinja"
    template.write_text(template.read_text().replace("'Assistant:'", "'Assistant: <think>'"))
    source = TransformersChat(str(folder), max_tokens=3) if as_chat else folder
    with pytest.raises(ChatError, match="thinking"):
        Captioner(source, max_new_tokens=3).caption(images[0])
