import json
import subprocess
import sys

import pytest

from tests.helpers import ROOT


def test_the_step_benchmark_gives_both_sides_the_same_work():
    command = [sys.executable, ROOT / "benchmarks/grpo_step.py", "--row=toy", "--steps=1", "--json"]
    result = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    ours, theirs = result["focus_pl"], result["trl"]
    assert (ours["tokens"], theirs["tokens"]) == (8, 8)
    assert ours["trainable_weights"] == theirs["trainable_weights"]
    assert result["speedup"] == pytest.approx(theirs["seconds"] / ours["seconds"])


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
