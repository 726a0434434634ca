"""The fused decoder in narrower weights than fp32."""

import pytest
import torch

from focus_pl.backbones.fused import FusedDecoder
from focus_pl.backbones.loading import load_policy
from focus_pl.backbones.tuning import LoRA
from focus_pl.engines import Sampler, Sampling, cpu
from tests.helpers import curve, moved_policy
from tests.tiny import MAX_PIXELS

needs_int8 = pytest.mark.skipif(not cpu.has_int8(torch.device("cpu")), reason="needs an x86 CPU")


def mismatch(sampler, policy, image):
    """The mean gap between the sampler's log-probabilities and the policy's."""
    prompt = policy.prompt(image, "Go")
    [group] = sampler([prompt], Sampling(8, 4, 1.0))
    sampled = torch.tensor([value for completion in group for value in completion.log_probs])
    return (policy(prompt, [completion.ids for completion in group], 1.0) - sampled).abs().mean()


@pytest.mark.parametrize("lora", [None, LoRA(rank=2)], ids=["full", "lora"])
def test_under_autocast_the_sampler_is_close_to_the_trainer(fast_source, images, lora):
    policy, _ = moved_policy(fast_source, lora)
    with torch.autocast("cpu", torch.bfloat16):
        assert 0 < mismatch(Sampler(policy), policy, images[0]) < 0.03
    assert {weight.dtype for weight in policy.parameters()} == {torch.float32}


def test_weights_in_the_working_dtype_are_fused_in_place(tiny_model, images):
    policy = load_policy(tiny_model("qwen"), MAX_PIXELS, torch.bfloat16).policy
    before = {name: weight.clone() for name, weight in policy.state_dict().items()}
    FusedDecoder(policy, torch.bfloat16)
    torch.testing.assert_close(policy.state_dict(), before, rtol=0, atol=0)
    attention = policy.decoder.layers[0].self_attn
    assert attention.k_proj.weight.data_ptr() == attention.q_proj.weight.data_ptr() + attention.q_proj.weight.nbytes
    assert mismatch(Sampler(policy), policy, images[0]) < 0.03


def test_sampling_in_inference_mode_leaves_the_policy_trainable(talker, images, monkeypatch):
    monkeypatch.setattr(cpu, "can_pack", lambda *_: False)  # as on a GPU
    policy, _ = moved_policy(talker)
    with torch.inference_mode():
        Sampler(policy)([policy.prompt(images[0], "dog")], Sampling(2))
    mismatch(Sampler(policy), policy, images[0]).backward()
    assert policy.decoder.layers[0].self_attn.k_proj.weight.grad is not None


@needs_int8
def test_int8_is_close_and_no_row_affects_another():
    generator = torch.Generator().manual_seed(0)
    weight, bias, inputs = (torch.randn(shape, generator=generator) for shape in [(24, 64), (24,), (3, 1, 64)])
    inputs[0] *= 1000
    layer, expected = cpu.int8(weight, bias), torch.nn.functional.linear(inputs, weight, bias)
    assert ((layer(inputs) - expected).norm(dim=-1) < 0.03 * expected.norm(dim=-1)).all()
    assert torch.equal(layer(inputs)[1:], layer(inputs[1:]))


@pytest.mark.parametrize("kind", [pytest.param("int8", marks=needs_int8), "bf16"])
def test_training_on_narrow_samples_corrects_for_them(cli, refused, config, tmp_path, kind):
    config["reward"] = {"class_path": "tests.faults.TextReward"}
    option = f"--model.{kind}_sampler=true"
    cli("fit", config, option, "--run_dir=run")
    assert all(1e-4 < gap < 0.05 for gap in curve(tmp_path / "run", "train/sampler_mismatch"))
    assert all(0 < abs(weight - 1) < 0.05 for weight in curve(tmp_path / "run", "train/importance_weight"))
    assert "not of vLLM" in refused("fit", config, option, "--model.vllm={}")


def test_a_sampler_has_one_width(refused, config):
    assert "choose one of" in refused("fit", config, "--model.int8_sampler=true", "--model.bf16_sampler=true")
