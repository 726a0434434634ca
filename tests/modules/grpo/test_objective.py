import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from focus_pl.modules.grpo.objective import LOSSES, Tokens, centered, cispo, gspo, k3, ppo, standardized
from focus_pl.modules.runtime.optimizer import learning_rate_factor


def test_known_advantages():
    rewards = torch.tensor([1.0, 0, 0, 0])
    assert standardized(rewards).tolist() == pytest.approx([1.4997, -0.4999, -0.4999, -0.4999], abs=5e-5)
    assert centered(rewards).tolist() == [0.75, -0.25, -0.25, -0.25]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_equal_rewards_give_exactly_zero_however_they_were_summed(dtype):
    sums = [[0.35], [0.1, 0.25], [0.05] * 7, [1.35, -1], [0.3, 0.05], [0.9, -0.55], [0.07] * 5, [0.2, 0.15]]
    rewards = torch.stack([sum(torch.tensor(terms, dtype=dtype)) for terms in sums])
    assert len(set(rewards.tolist())) > 1
    assert standardized(rewards).tolist() == [0.0] * 8


@pytest.mark.parametrize("rewards", [[], [0.7]])
def test_a_group_with_nothing_to_compare_is_flat(rewards):
    assert standardized(torch.tensor(rewards)).tolist() == [0.0] * len(rewards)


@given(st.lists(st.integers(-100, 100), min_size=2, max_size=16), st.floats(-1, 1))
def test_advantages_are_centred_ordered_and_blind_to_a_shift(percent, shift):
    rewards = torch.tensor(percent, dtype=torch.float64) / 100
    advantages = standardized(rewards)
    assert abs(advantages.sum()) < 1e-9
    assert advantages.argsort(stable=True).tolist() == rewards.argsort(stable=True).tolist()
    torch.testing.assert_close(standardized(rewards + shift), advantages)


def test_known_k3():
    assert k3(torch.tensor(-1.5), torch.tensor(-1.0)).item() == pytest.approx(0.148721, abs=1e-6)


def test_k3_and_its_gradient_are_the_formulas():
    log_probs = torch.linspace(-9, 9, 37, dtype=torch.float64, requires_grad=True)
    found, expected = k3(log_probs, torch.tensor(0.0)), (-log_probs).exp() + log_probs - 1
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(kl.sum(), log_probs) for kl in (found, expected)))


@pytest.mark.parametrize("advantage", [-1.0, 0.0, 1.0])
@pytest.mark.parametrize("surrogate", [ppo, gspo, cispo])
def test_a_log_ratio_of_100_leaves_the_gradient_finite(surrogate, advantage):
    log_probs = torch.tensor([-100.0, 0.0], requires_grad=True)
    other = torch.tensor([0.0, -100.0])
    gain, _ = surrogate(Tokens(log_probs, other, torch.tensor(advantage), torch.tensor([1, 1]), 0.2, 0.2))
    (0.04 * k3(log_probs, other) - gain).sum().backward()
    assert log_probs.grad.square().sum().isfinite()
    assert log_probs.grad[0] < 0  # still pulled towards the reference


def test_clipping_stops_the_gradient_only_where_the_update_went_too_far():
    log_probs = torch.tensor([1.5, 1.5, 0.5, 0.5, 1.25]).log().requires_grad_()
    advantages, zero = torch.tensor([1.0, -1, 1, -1, 1]), torch.zeros(5)
    gain, clipped = ppo(Tokens(log_probs, zero, advantages, torch.tensor([5]), 0.2, 0.3))
    (-gain).sum().backward()
    assert clipped.tolist() == [True, False, False, True, False]
    assert log_probs.grad.tolist() == pytest.approx([0, 1.5, -0.5, 0, -1.25])


@pytest.mark.parametrize(("loss_type", "expected"), [("grpo", (6 + 2) / 2), ("dapo", 12 / 4), ("dr_grpo", 12 / 20)])
def test_each_variant_has_its_mean(loss_type, expected):
    (first, one), (second, other) = (LOSSES[loss_type][2](length, 10) for length in (1, 3))
    assert (first * 6 + second * (1 + 2 + 3)) / (one + other) == pytest.approx(expected)


def test_the_rate_warms_up_and_decays_without_reaching_zero():
    factors = [learning_rate_factor(step, 20, 0.1, "cosine") for step in range(20)]
    assert factors[:3] == [0.5, 1, 1]
    assert factors[11] == pytest.approx(0.5)
    assert 0 < factors[-1] < 0.01
    assert learning_rate_factor(19, 20, 0, "constant") == 1
