"""The benchmarks at toy size. The step benchmark runs in test_gpu_check.py."""

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from tests.helpers import ROOT

pytestmark = pytest.mark.slow


def test_a_token_takes_at_most_750_operations_with_or_without_lora(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    from decode_operations import operations

    assert 36 * 10 < operations(lora=False) == operations(lora=True) <= 750


def test_the_memory_trace_counts_each_copy_of_the_weights(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    import memory

    weights = list(memory.meta_policy("toy", lora=False).parameters())
    frozen, trainable = (sum(w.numel() for w in weights if w.requires_grad == flag) for flag in (False, True))
    # The copy that samples, in bf16; and an eighth of the reference, of the fp32 weights and of Adam's two moments.
    expected = 2 * frozen + trainable * (2 + (2 + 4 + 8) / 8)
    peaks = memory.trace(memory.ROWS["toy"])
    assert peaks["start-up"] - memory.FEATURE_CACHE_BYTES == pytest.approx(expected, rel=0.05)


def test_the_floor_counts_the_decoders_weights(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    from floor import Rates, step_floors
    from grpo_step import ROWS

    config = AutoConfig.from_pretrained(ROWS["cpu"].model)
    with torch.device("meta"):
        decoder = AutoModelForCausalLM.from_config(config.text_config)
    weights = sum(layer.weight.numel() for layer in decoder.modules() if isinstance(layer, torch.nn.Linear))
    assert step_floors(config, ROWS["cpu"], 0, Rates(1, 1, 4))["reference"] == 2 * weights * 8 * 64
    assert step_floors(config, ROWS["cpu"], 0, Rates(1e30, 1, 4))["sampling"] == 4 * weights * 63
