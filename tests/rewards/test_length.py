from pathlib import Path

import pytest

from focus_pl.backbones.loading import load_policy
from focus_pl.errors import UserError
from focus_pl.focus import GENERAL, content_focus
from focus_pl.modules.grpo.spans import span_advantages, token_offsets
from focus_pl.rewards import Example, LengthReward, Tally
from focus_pl.scene import Scene


def scores(captions, focus=GENERAL):
    example = Example(scene=Scene("yard", ()), path=Path("yard.jpg"), focus=focus, seed=0)
    return LengthReward(4, 5).score_group(example, captions, Tally())


def test_it_rises_to_zero_at_enough_words():
    assert [score.reward for score in scores(["", "a dog", "a b c d", "a b c d e"])] == [-1, -0.5, 0, 0]


def test_each_sentence_that_begins_past_the_limit_is_blamed_at_its_first_word():
    [score] = scores([text := "One two three four five. Six! Seven eight nine ten. Eleven, at 1.5 more."])
    blamed = {text[start:end]: cost for start, end, cost in score.spans()}
    assert blamed == pytest.approx({"Seven": -0.2, "Eleven,": -1.0})
    assert score.reward == pytest.approx(-1.2)


def test_only_an_only_request_may_be_short():
    assert scores(["a dog"], content_focus(only=["animals"]))[0].reward == 0
    assert scores(["a dog"], content_focus(without=["animals"]))[0].reward == -0.5


def test_the_end_token_alone_is_blamed_for_a_short_caption(talker):
    policy, captions = load_policy(talker).policy, ["dog", "a red dog"]
    ids = [[*policy.tokenizer.encode(text, add_special_tokens=False), min(policy.eos_ids)] for text in captions]
    short, longer = span_advantages([s.spans() for s in scores(captions)], [token_offsets(policy, own) for own in ids])
    assert short == pytest.approx([0, -1], abs=1e-3)
    assert longer == pytest.approx([0, 0, 0, 1], abs=1e-3)


@pytest.mark.parametrize("limits", [(0, 5), (6, 5)])
def test_an_empty_range_is_refused(limits):
    with pytest.raises(UserError, match="from 1 to max_words"):
        LengthReward(*limits)
