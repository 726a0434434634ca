"""bf16 weights, with stochastic rounding."""

import pytest
import torch

from focus_pl.modules.runtime.optimizer import NamedAdamW, RoundingAdamW, round_stochastically
from tests.helpers import curve, read_state


@pytest.mark.parametrize("value", [0.02, -3.1415, 1.0, 0.0])
def test_rounding_picks_a_neighbour_and_is_right_on_average(value):
    rounded = round_stochastically(torch.full((200_000,), value), torch.Generator().manual_seed(0))
    assert len(rounded.unique()) == (1 if value in (0, 1) else 2)
    assert rounded.double().mean().item() == pytest.approx(value, rel=3e-5)


def test_updates_below_bf16s_step_add_up_as_in_fp32():
    def moved(kind, dtype):
        start = torch.full((20_000,), 0.02).bfloat16().to(dtype)
        weight = torch.nn.Parameter(start.clone())
        optimizer = kind([("weight", weight)], lr=2e-6, weight_decay=0, fused=True)
        for _ in range(50):
            weight.grad = torch.ones_like(weight)
            optimizer.step()
        return (weight.double() - start.double()).mean().item()

    assert moved(NamedAdamW, torch.bfloat16) == 0
    assert moved(RoundingAdamW, torch.bfloat16) == pytest.approx(moved(NamedAdamW, torch.float32), rel=0.03)


def test_a_run_in_bf16_weights_keeps_its_reference_and_can_be_used(cli, refused, config, source, images, tmp_path):
    config["model"]["init_args"] |= {"source": source, "lora": None, "bf16_weights": True}
    config["reward"] = {"class_path": "tests.faults.TextReward"}
    assert "needs trainer.precision bf16-mixed" in refused("fit", config)
    cli("fit", config, "--trainer.precision=bf16-mixed", "--run_dir=run")
    state = read_state(tmp_path / "run")
    assert {tensor.dtype for name, tensor in state.items() if not name.endswith("/step")} == {torch.bfloat16}
    kl = curve(tmp_path / "run", "train/kl")
    assert kl[0] == 0 < kl[1]
    assert images[0].name in cli("caption", images[0], "--model=run/checkpoints/last.ckpt", "--max_new_tokens=3").out
