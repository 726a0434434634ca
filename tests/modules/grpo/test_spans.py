from dataclasses import dataclass, replace

import pytest
import torch

from focus_pl.backbones.loading import load_policy
from focus_pl.modules.grpo.spans import span_advantages, token_offsets
from focus_pl.modules.grpo.update import accumulate_gradient, pack_groups
from focus_pl.rewards.base import Score
from focus_pl.utils.stats import PhaseTimer
from tests.helpers import assert_same_gradient, fixed_group, loss_settings, moved_policy, take_gradient


@dataclass(frozen=True)
class SpanScore(Score):
    parts: tuple = ()

    def spans(self):
        return self.parts


def test_offsets_follow_the_stripped_caption_through_split_characters(tiny_model):
    policy = load_policy(tiny_model("smolvlm")).policy
    pieces = [" ", "\n", "a", " ", "é", "犬", "x", " "]
    encoded = [policy.tokenizer.encode(piece, add_special_tokens=False) for piece in pieces]
    assert [len(own) for own in encoded] == [1, 1, 1, 1, 2, 3, 1, 1]
    ids = [*(token for own in encoded for token in own), min(policy.eos_ids)]
    covered = [policy.text(ids)[start:end] for start, end in token_offsets(policy, ids)]
    assert covered == ["", "", "a", " ", "é", "é", "犬", "犬", "犬", "x", "", ""]


def test_a_token_gets_the_spans_that_it_overlaps_standardized_over_the_group():
    spans = [[(0, 4, 3.0), (3, 6, -1.0)], [], [(0, 2, 3.0), (0, 1, -1.0)]]  # their mean is 1, and their deviation 2
    offsets = [[(0, 3), (3, 5), (5, 5), (5, 6), (6, 8)], [(0, 2)], [(0, 1), (1, 2)]]
    found = [value for own in span_advantages(spans, offsets) for value in own]
    assert found == pytest.approx([1, 0, 0, -1, 0, 0, 0, 1], abs=1e-4)
    assert span_advantages([[(0, 1, 0.0)], []], [[(0, 1)], [(0, 1)]]) == [[0], [0]]


@pytest.mark.parametrize(("rewards", "expected"), [((3.0, 1.0), [3, 1]), ((1.0, -3.0), [1, -1])])
def test_without_centering_only_a_negative_mean_is_taken_off(rewards, expected):
    found = span_advantages([[(0, 1, reward)] for reward in rewards], [[(0, 1)]] * 2, center=False)
    assert [own for [own] in found] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("rewards", [(0.5, 0.5), (1.0, 0.0)])
def test_the_gradient_adds_the_spans_to_the_samples_advantage(talker, images, rewards):
    policy, _ = moved_policy(talker)
    ids = [policy.tokenizer.encode(text, add_special_tokens=False) for text in ("a red dog", "the tree", "car")]
    group = fixed_group(policy.prompt(images[0], "Go"), ids, [0, 0, 0])
    group.scores.result()[:] = [
        SpanScore(rewards[0], {}, [(2, 9, 0.2)]),
        SpanScore(rewards[1], {}, [(4, 8, -0.2)]),
        SpanScore(None, {}, [(0, 3, 9.0)]),
    ]
    loss = replace(loss_settings("dapo", beta=0.0), span_weight=0.5)
    flat = fixed_group(group.prompt, ids[:1], [None])
    accumulate_gradient(policy, pack_groups(policy, [group, flat], loss, 10_000), loss, PhaseTimer(policy.device))
    found = take_gradient(policy)
    first, second, _ = group.advantages(loss.advantage)
    term = 0.5 * 0.2 / (0.2 + 1e-4)
    advantages = torch.tensor([first, first + term, first + term, second, second - term])
    (-advantages * policy(group.prompt, ids[:2], loss.temperature)).mean().backward()
    assert_same_gradient(found, take_gradient(policy))
