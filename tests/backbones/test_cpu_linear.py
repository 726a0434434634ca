"""The CPU's linear layers against PyTorch's and peft's own."""

from contextlib import nullcontext

import pytest
import torch

from focus_pl.backbones import attention, cpu_linear
from focus_pl.backbones.cpu_linear import CPULinear, CPULoraLinear, use_cpu_linear
from focus_pl.backbones.tuning import LoRA
from focus_pl.modules.runtime.replicas import Reference
from tests.helpers import moved_policy, take_gradient

COMPLETIONS = [[21, 22, 23], [24], [25, 26]]


@pytest.fixture(autouse=True)
def layers_of_any_size(monkeypatch):
    monkeypatch.setattr(cpu_linear, "SMALL_WEIGHT", 0)


def log_probs_and_gradient(policy, image, bf16):
    policy.zero_grad()
    with torch.autocast("cpu", torch.bfloat16) if bf16 else nullcontext():
        log_probs = policy(policy.prompt(image, "Go"), COMPLETIONS, 0.9)
    (log_probs * torch.arange(len(log_probs))).sum().backward()
    return log_probs.detach(), take_gradient(policy)


@pytest.mark.parametrize(("bf16", "onednn"), [(False, False), (False, True), (True, True)])
@pytest.mark.parametrize("checkpointed", [False, True])
def test_the_gradient_is_that_of_the_plain_layers(fast_source, images, bf16, onednn, checkpointed, monkeypatch):
    monkeypatch.setattr(cpu_linear, "USE_ONEDNN", onednn)
    policy, _ = moved_policy(fast_source, LoRA(rank=2))
    if checkpointed:
        policy.train().checkpoint_activations()
    plain, names = log_probs_and_gradient(policy, images[0], bf16), list(policy.state_dict())
    policy.tune_for_cpu()
    assert {CPULinear, CPULoraLinear} <= set(map(type, policy.modules()))
    assert list(policy.state_dict()) == names
    for found, expected in zip(log_probs_and_gradient(policy, images[0], bf16), plain, strict=True):
        assert (found - expected).norm() < (5e-2 if bf16 else 1e-4) * expected.norm()


def test_trainable_layers_get_the_plain_gradient(fast_source, images, monkeypatch):
    monkeypatch.setattr(cpu_linear, "USE_ONEDNN", True)
    policy, _ = moved_policy(fast_source, train_vision=True)
    plain = log_probs_and_gradient(policy, images[0], bf16=False)
    policy.tune_for_cpu()
    assert torch.nn.Linear not in set(map(type, policy.modules()))
    for found, expected in zip(log_probs_and_gradient(policy, images[0], bf16=False), plain, strict=True):
        assert (found - expected).norm() < 1e-4 * expected.norm()


def test_the_reference_still_leaves_the_adapters_out(fast_source, images):
    policy, _ = moved_policy(fast_source, LoRA(rank=2))
    prompt = policy.prompt(images[0], "Go")
    with Reference(policy)() as reference:
        expected = reference(prompt, COMPLETIONS, 1.0)
    policy.tune_for_cpu()
    with Reference(policy)() as reference:
        torch.testing.assert_close(reference(prompt, COMPLETIONS, 1.0), expected)
    assert not torch.allclose(policy(prompt, COMPLETIONS, 1.0), expected)


def test_a_layer_that_is_unfrozen_later_gets_its_gradient():
    layer = torch.nn.Linear(3, 2).requires_grad_(False)
    use_cpu_linear(layer)
    layer.requires_grad_(True)(torch.ones(1, 3)).sum().backward()
    assert torch.equal(layer.weight.grad, torch.ones(2, 3))


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 3e-2)])
def test_vision_attention_by_head_equals_the_fused_kernel(monkeypatch, dtype, tolerance):
    monkeypatch.setattr("focus_pl.backbones.cpu_linear.USE_ONEDNN", True)
    parts = torch.randn(3, 2, attention.LONG, 3, 8, generator=torch.Generator().manual_seed(0)).transpose(2, 3)
    found, _ = attention._by_head(None, *parts.to(dtype), None, scaling=0.3)
    expected = torch.nn.functional.scaled_dot_product_attention(*parts, scale=0.3).transpose(1, 2)
    torch.testing.assert_close(found.float(), expected, atol=tolerance, rtol=0)
