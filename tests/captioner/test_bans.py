import json
import re

import pytest

from focus_pl.backbones.loading import load_policy
from focus_pl.captioner import Captioner
from focus_pl.captioner.bans import Bans
from focus_pl.engines import Sampler, Sampling
from tests.judges.mock import says
from tests.tiny import MAX_PIXELS


@pytest.mark.parametrize(
    ("bans", "text", "left"),
    [
        (Bans(without=("people",)), "A baby sleeps. A bed is white. Two skiers rest.", "A bed is white."),
        (Bans(without=("people",)), "Her hat is red. A black fan stands on a desk.", "A black fan stands on a desk."),
        (Bans(without=("people",)), "A guard waits. A mango lies on a plate.", "A mango lies on a plate."),
        (Bans(without=("people",)), "The hair is long. A bed is white.", "A bed is white."),
        (Bans(without=("people",)), "A giraffe eats. The neck is long.", "A giraffe eats. The neck is long."),
        (Bans(without=("people",)), "The table has four legs.", "The table has four legs."),
        (Bans(without=("food",)), "A pair of cups shines. A pizza waits.", "A pair of cups shines."),
        (Bans(without=("people", "clothing")), "A dog watches a pair of cats.", "A dog watches a pair of cats."),
        (Bans(without=("animals",)), "Puppies play.\nA ball is red.", "A ball is red."),
        (Bans(without=("colors",)), "The sky is azure. A tall tree grows.", "A tall tree grows."),
        (Bans(("car",)), "A carpet is red. Two CARS wait.", "A carpet is red."),
        (Bans(("the image",)), "The  image shows a dog. An image hangs on the wall.", "An image hangs on the wall."),
        (
            Bans(("teddy bear",)),
            "A teddy-bear sits. A teddy **bear** lies. A _teddy bear_ waits. A bear eats.",
            "A bear eats.",
        ),
        (Bans(("it's",)), "It\u2019s a dog. A cat sits.", "A cat sits."),
        (Bans(("狗",)), "一只狗在草地上。", ""),
        (Bans(("c++",)), "A book on C++ lies here. A cat sits.", "A cat sits."),
    ],
)
def test_sentences_with_a_banned_word_are_found_and_no_others(bans, text, left):
    assert bans.cleared(text) == left


@pytest.mark.parametrize("family", ["smolvlm", "llava"])
def test_a_ban_holds_for_its_own_prompt_alone(tiny_model, family, images):
    policy = load_policy(tiny_model(family), MAX_PIXELS).policy
    sampler, prompts = Sampler(policy), [policy.prompt(images[0], "Describe")] * 2
    [[free], _] = sampler(prompts, Sampling(8))
    [[banned], [other]] = sampler(prompts, Sampling(8), bans=[set(free.ids), ()])
    assert set(banned.ids).isdisjoint(free.ids)
    assert other.ids == free.ids


def test_decoding_avoids_a_kind_and_goes_on(talker, images):
    def captions(**options):
        return list(Captioner(talker, max_new_tokens=24, **options).replies(images, "without animals and vehicles"))

    assert any(re.search(r"\b(dog|car)\b", each.text) for each in captions(constrain=False))
    kept = captions()
    assert not any(re.search(r"\b(dog|car)\b", each.text) for each in kept)
    assert all(each.tokens for each in kept)  # no sentence had to be dropped


def test_a_word_of_several_tokens_is_avoided_on_a_second_try(tiny_model, images):
    def caption(**options):
        [found] = Captioner(tiny_model("smolvlm"), max_new_tokens=16, **options).replies(images[:1])
        return found

    word = max(re.findall(r"\b[a-zA-Z]+\b", caption().text), key=len)
    assert len(load_policy(tiny_model("smolvlm")).policy.tokenizer.encode(f" {word}")) > 1
    again = caption(ban=[word])
    assert again.tokens
    assert not re.search(rf"\b{word}\b", again.text)


def test_a_chat_loses_the_sentences_that_break_a_request(cli, mock, images):
    mock.script(says("A man waves. A tree is tall. A car waits."))
    printed = cli("caption", images[0], f"--chat={json.dumps(mock.chat_config())}", "--without=people", "--ban=car")
    assert printed.out == f"{images[0]}: A tree is tall.\n"


def test_a_patch_that_shows_only_what_is_left_out_fails_nothing(cli, mock, images):
    mock.script(says("A man waves. A tree is tall."), says("A man waves."))
    options = (
        f"--chat={json.dumps(mock.chat_config(concurrency=1))}",
        "--pyramid=1",
        "--merge=global_local",
        "--patches",
    )
    printed = cli("caption", images[0], *options, "--without=people").out
    assert "A tree is tall." in printed
    assert "man" not in printed.replace(str(images[0]), "")
