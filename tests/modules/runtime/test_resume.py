"""A stopped and resumed run equals one that never stopped."""

import signal

import pytest
import torch

from tests.faults import callback
from tests.helpers import TableJudge, curve, launch, read_board, read_lines, read_state

RESUME = ["--run_dir=stopped", "--ckpt_path=stopped/checkpoints/last.ckpt"]


@pytest.fixture
def config(config):
    """Two epochs of two steps, each with a validation, under a cosine schedule."""
    config["trainer"] = {"max_epochs": 2, "accelerator": "cpu"}
    return config


def stop_at(name, step):
    return {"trainer": {"callbacks": [callback("Signal", name=name, step=step)]}}


def assert_same_run(folder, exact=True):
    straight, stopped = folder / "straight", folder / "stopped"
    torch.testing.assert_close(read_state(stopped), read_state(straight), **({"atol": 0, "rtol": 0} if exact else {}))
    for tag in ("train/learning_rate", "train/loss"):
        found, expected = ({e.step: e.value for e in read_board(run).Scalars(tag)} for run in (stopped, straight))
        assert len(expected) == 4
        assert found == pytest.approx(expected, abs=1e-6)
    if (straight / "rollouts.jsonl").exists():
        found, expected = (
            [(row["step"], row["image"], row["focus"], row["caption"]) for row in rows if row["split"] == "train"]
            for rows in map(read_lines, (stopped / "rollouts.jsonl", straight / "rollouts.jsonl"))
        )
        assert found == expected


def stop_and_resume(cli, config, name, step):
    cli("fit", config, "--run_dir=straight")
    with pytest.raises(SystemExit) as stop:
        cli("fit", config, stop_at(name, step), "--run_dir=stopped")
    assert stop.value.code == 128 + signal.Signals[name]
    cli("fit", config, *RESUME)


@pytest.mark.parametrize("lora", [None, {"rank": 2}], ids=["full", "lora"])
def test_two_and_two_steps_equal_four(cli, config, source, tmp_path, lora):
    config["model"]["init_args"] |= {"source": source, "lora": lora}
    config["reward"] = {"class_path": "tests.faults.TextReward"}
    stop_and_resume(cli, config, "SIGTERM", 2)
    assert_same_run(tmp_path)


@pytest.mark.parametrize(("name", "step", "updates"), [("SIGINT", 1, 1), ("SIGTERM", 3, 2), ("SIGUSR1", 2, 1)])
@pytest.mark.slow
def test_a_signal_at_any_step(cli, config, tmp_path, name, step, updates):
    config["model"]["init_args"]["updates_per_rollout"] = updates
    handler = signal.getsignal(signal.SIGINT)
    stop_and_resume(cli, config, name, step)
    assert_same_run(tmp_path)
    assert signal.getsignal(signal.SIGINT) is handler


def test_stochastic_rounding_resumes(cli, config, tmp_path):
    config["model"]["init_args"] |= {"lora": None, "bf16_weights": True}
    config["trainer"]["precision"] = "bf16-mixed"
    stop_and_resume(cli, config, "SIGTERM", 2)
    assert_same_run(tmp_path)


def test_sft_resumes(cli, sft_config, tmp_path):
    sft_config["trainer"]["max_steps"] = 4
    stop_and_resume(cli, sft_config, "SIGTERM", 1)
    assert_same_run(tmp_path)


@pytest.mark.slow
def test_a_kill_during_a_save_leaves_the_earlier_checkpoint(cli, config, tmp_path):
    cli("fit", config, "--run_dir=straight")
    fault = {"trainer": {"callbacks": [callback("KillDuringSave", step=3)]}, "checkpoint": {"every_n_steps": 1}}
    assert launch(tmp_path, "fit", config, fault, "--run_dir=stopped").returncode == -signal.SIGKILL
    assert (tmp_path / "stopped/checkpoints/next.ckpt.partial").read_bytes().startswith(b"PK half")
    cli("fit", config, *RESUME)
    assert_same_run(tmp_path, exact=False)  # the killed process had another number of threads
    assert {row["step"] for row in read_lines(tmp_path / "stopped/rollouts.abandoned.jsonl")} == {2}


@pytest.mark.slow
def test_a_judge_that_dies_leaves_a_checkpoint_that_resumes(cli, refused, config, tmp_path, monkeypatch):
    config["model"]["init_args"]["group_size"] = 8
    cli("fit", config, "--run_dir=straight")

    def grade(self, questions, alive=TableJudge.grade):
        rollouts = tmp_path / "stopped/rollouts.jsonl"
        if rollouts.exists() and read_lines(rollouts)[-1]["step"] == 2:
            raise ConnectionError("the server is gone")
        return alive(self, questions)

    with monkeypatch.context() as patch:
        patch.setattr(TableJudge, "grade", grade)
        assert "the server is gone" in refused("fit", config, "--run_dir=stopped")
    assert torch.load(tmp_path / "stopped/checkpoints/last.ckpt", weights_only=True)["global_step"] == 3
    cli("fit", config, *RESUME)
    assert_same_run(tmp_path)


def test_dynamic_sampling_replaces_flat_groups_and_resumes(cli, config, tmp_path):
    config["reward"] = {"class_path": "tests.faults.FlatOnSomeImages"}
    cli("fit", config, "--run_dir=plain")
    config["model"]["init_args"]["dynamic_sampling"] = 20
    stop_and_resume(cli, config, "SIGTERM", 2)
    assert_same_run(tmp_path)
    plain, dynamic = (curve(tmp_path / run, "train/flat_groups") for run in ("plain", "straight"))
    assert sum(dynamic) == 0 < 2 * sum(plain) <= sum(curve(tmp_path / "straight", "train/replaced_groups"))
    focuses = ([row["focus"] for row in read_lines(tmp_path / run / "rollouts.jsonl")] for run in ("plain", "straight"))
    assert next(focuses) == next(focuses)
