"""vLLM as the sampler. To run the real one, set FOCUS_PL_TEST_VLLM_PYTHON to the Python of its environment."""

import os
import sys
from importlib.util import find_spec

import pytest

from focus_pl.backbones.loading import DEMO_MODEL
from focus_pl.engines.with_vllm import memory_share
from tests.helpers import curve

PYTHON = os.environ.get("FOCUS_PL_TEST_VLLM_PYTHON")


@pytest.mark.skipif(not PYTHON, reason="set FOCUS_PL_TEST_VLLM_PYTHON to run vLLM")
@pytest.mark.parametrize(("lora", "rate"), [({"rank": 8}, 3e-3), (None, 1e-4)], ids=["lora", "full"])
def test_vllm_samples_from_the_updated_weights(cli, config, tmp_path, lora, rate):
    engine = {"max_model_len": 512, "gpu_memory_utilization": 0.2, "enforce_eager": True}
    settings = {"source": DEMO_MODEL, "max_pixels": 512 * 512, "lora": lora, "learning_rate": rate, "warmup": 0}
    config["model"]["init_args"] |= settings | {"vllm": {"python": PYTHON, "engine_args": engine}, "max_new_tokens": 12}
    config["data"]["init_args"] |= {"prompts_per_step": 1, "held_out": 0.8}  # one image, whose prefix could be stale
    config["reward"] = {"class_path": "tests.faults.TextReward"}
    cli("fit", config, "--run_dir=run", "--trainer.max_steps=3", "--trainer.limit_val_batches=0")
    kl, mismatch = (curve(tmp_path / "run", f"train/{name}") for name in ("kl", "sampler_mismatch"))
    assert kl[-1] > 0.1  # so the old weights would be far off
    assert max(mismatch) < 0.1
    assert curve(tmp_path / "run", "train/importance_weight") == pytest.approx([1] * 3, abs=0.05)


@pytest.mark.skipif(bool(find_spec("vllm")), reason="vLLM is installed")
def test_a_missing_vllm_is_named(refused, config):
    assert f"{sys.executable} has no vLLM" in refused("fit", config, "--model.vllm={}")


def test_vllms_share_of_a_card_holds_the_weights():
    assert [memory_share(int(7.5e9), gib << 30) for gib in (24, 80)] == [0.42, 0.3]


def test_a_missing_python_is_named(refused, config):
    assert "no/python: No such file" in refused("fit", config, "--model.vllm.python=no/python")


@pytest.mark.parametrize(
    ("fault", "cause"), [("raise MemoryError('no room')", "no room"), ("os._exit(1)", "its process ended")]
)
def test_a_failing_vllm_gives_one_message_and_leaves_no_files(refused, config, tmp_path, monkeypatch, fault, cause):
    (tmp_path / "vllm.py").write_text(f"import os\n{fault}")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert refused("fit", config, "--model.vllm={}").strip() == f"vLLM failed: {cause}"
    assert not list(tmp_path.glob("focus_pl-vllm-*"))
