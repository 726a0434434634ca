"""The benchmarks at toy size. The step benchmark runs as the last stage of `make gpu-check`."""

import json

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from benchmarks import gpu_check
from tests.helpers import ROOT


@pytest.fixture(scope="module")
def stages(tmp_path_factory):
    output = tmp_path_factory.mktemp("gpu-check") / "result.json"
    try:
        gpu_check.main(["--toy", "--minutes=30", f"--output={output}"])
    except SystemExit:
        pytest.fail(output.read_text())
    return json.loads(output.read_text())["stages"]


def test_the_rehearsal_runs_every_command_and_finds_the_gpu_tests(stages):
    commands = stages["commands"]["results"]
    assert list(commands) == ["prepare", "sft", "doctor", "grpo", "resume", "test"]
    assert (len(commands["resume"]["steps"]), commands["test"]["captions"]) == (3, 4)
    assert stages["tests"]["results"]["tests"] > 0


def test_the_step_benchmark_gives_both_sides_the_same_work(stages):
    result = stages["step"]["results"]
    ours, theirs = result["focus_pl"], result["trl"]
    assert (ours["tokens"], theirs["tokens"]) == (8, 8)
    assert ours["trainable_weights"] == theirs["trainable_weights"]
    assert result["speedup"] == pytest.approx(theirs["seconds"] / ours["seconds"])


def test_a_stage_that_fails_or_overruns_is_recorded(tmp_path):
    failed = gpu_check.run_stage(["-c", "print('[1]'); raise SystemExit('it broke')"], json.loads, 60, tmp_path)
    assert (failed["status"], failed["results"], failed["messages"][0]) == ("failed", [1], "it broke")
    assert (
        gpu_check.run_stage(["-c", "import time; time.sleep(600)"], json.loads, 0.1, tmp_path)["status"]
        == "out of time"
    )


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
    from floor import WORK, floors

    config = AutoConfig.from_pretrained(WORK.model)
    with torch.device("meta"):
        decoder = AutoModelForCausalLM.from_config(config.text_config)
    weights = sum(layer.weight.numel() for layer in decoder.modules() if isinstance(layer, torch.nn.Linear))
    assert floors(config, 0, flops=1, bandwidth=1)["reference"] == 2 * weights * 8 * 64
    assert floors(config, 0, flops=1e30, bandwidth=1)["sampling"] == 4 * weights * 63
