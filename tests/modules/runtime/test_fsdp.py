"""Two real CPU processes, through the command line."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from tests.faults import callback
from tests.helpers import assert_same_gradient, curve, launch, read_lines, read_state, results, write_json
from tests.modules.test_validation import validation

pytestmark = pytest.mark.slow

TWO = "--trainer.devices=2"
LAST = "checkpoints/last.ckpt"


@pytest.fixture
def config(config):
    config["trainer"]["callbacks"] = [callback("KeepGradient")]
    config["reward"] = {"class_path": "tests.faults.TextReward"}
    return config


def succeeds(result):
    assert result.returncode == 0, result.stderr
    return result


def assert_one_gradient(folder, step=0, tolerance=1e-5):
    (found, kinds), (expected, _) = (torch.load(folder / run / f"gradient-{step}.pt") for run in ("two", "one"))
    assert kinds == {"DTensor"}
    assert_same_gradient(found, expected, tolerance)


def samples(run):
    return sorted(
        (r["step"], r["split"], r["image"], r["focus"], r["caption"]) for r in read_lines(run / "rollouts.jsonl")
    )


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("smolvlm", {"loss": "dapo", "micro_batch_size": 3}),
        ("qwen", {"lora": None, "train_vision": True, "activation_checkpointing": True, "tokens_per_pass": 200}),
        ("internvl", {"lora": None, "loss": "dr_grpo", "updates_per_rollout": 2}),
    ],
)
def test_two_ranks_give_the_gradient_of_one(cli, config, tiny_model, tmp_path, family, settings):
    config["model"]["init_args"] |= settings | {"source": tiny_model(family), "learning_rate": 1e-4}
    config["data"]["init_args"]["prompts_per_step"] = 6 if "tokens_per_pass" in settings else 2
    config["reward"]["init_args"] = {"fail_below": 8}
    config["scorer"] = {"max_failure_rate": 1}
    cli("fit", config, "--run_dir=one")
    printed = succeeds(launch(tmp_path, "fit", config, TWO, "--run_dir=two"))
    assert printed.stdout.count("Checkpoint:") == 1
    assert_one_gradient(tmp_path, tolerance=1e-4 if "updates_per_rollout" in settings else 1e-5)
    assert_one_gradient(tmp_path, step=1, tolerance=1e-3)  # the replica was refreshed, and the reference was not
    assert samples(tmp_path / "two") == samples(tmp_path / "one")
    assert max(curve(tmp_path / "two", "train/sampler_mismatch")) < 1e-5
    for tag in ("reward", "train/kl", "train/grad_norm", "val/reward"):
        assert curve(tmp_path / "two", tag) == pytest.approx(curve(tmp_path / "one", tag), rel=1e-2, abs=1e-7)
    assert read_state(tmp_path / "two").keys() == read_state(tmp_path / "one").keys()


def test_sft_under_torchrun_with_uneven_passes(cli, sft_config, tiny_model, tmp_path):
    sft_config["model"]["init_args"]["source"] = tiny_model("llava")  # one sequence a caption, and images have 2 to 5
    sft_config["model"]["init_args"]["tokens_per_pass"] = 150
    sft_config["trainer"]["callbacks"] = [callback("KeepGradient")]
    cli("fit", sft_config, "--run_dir=one")
    torchrun = [
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={free_port()}",
    ]
    succeeds(launch(tmp_path, "fit", sft_config, TWO, "--run_dir=two", launcher=torchrun))
    assert_one_gradient(tmp_path)


def test_a_run_moves_from_one_device_to_two_and_back(cli, config, tmp_path):
    config["model"]["init_args"]["lora"] = None
    config["trainer"]["max_steps"] = 4

    def stop(step, rank):
        return {"trainer": {"callbacks": [callback("Signal", name="SIGTERM", step=step, rank=rank)]}}

    cli("fit", config, "--run_dir=one")
    with pytest.raises(SystemExit):
        cli("fit", config, stop(1, 0), "--run_dir=moved")
    resume = ["--run_dir=moved", f"--ckpt_path=moved/{LAST}"]
    stopped = launch(tmp_path, "fit", config, stop(3, 1), TWO, *resume)
    assert (stopped.returncode, stopped.stderr.count("stopped after step 3")) == (143, 1)
    cli("fit", config, *resume)
    torch.testing.assert_close(read_state(tmp_path / "moved"), read_state(tmp_path / "one"), atol=1e-4, rtol=1e-3)
    assert samples(tmp_path / "moved") == samples(tmp_path / "one")


@pytest.mark.parametrize("bf16_weights", [False, True])
def test_two_slurm_nodes_in_bf16_with_a_flat_rank_and_uneven_lengths(config, tmp_path, bf16_weights):
    config["model"]["init_args"] |= {"lora": None, "max_new_tokens": 20, "bf16_weights": bf16_weights}
    config["reward"]["init_args"] = {"flat_rank": 1}
    config["trainer"] |= {"num_nodes": 2, "precision": "bf16-mixed"}
    job = {"SLURM_NTASKS": "2", "SLURM_NTASKS_PER_NODE": "1", "SLURM_JOB_NAME": "job", "SLURM_JOB_ID": "1"}
    job |= {"SLURM_LOCALID": "0", "SLURM_NODELIST": "127.0.0.1", "MASTER_PORT": str(free_port())}
    arguments = ["fit", "--config", write_json(tmp_path / "job.yaml", config), "--run_dir=run"]
    with ThreadPoolExecutor() as pool:
        nodes = [job | {"SLURM_PROCID": n, "SLURM_NODEID": n} for n in "01"]
        results = list(pool.map(lambda node: succeeds(launch(tmp_path, *arguments, environment=node)), nodes))
    assert [result.stdout.count("Checkpoint:") for result in results] == [1, 0]
    lengths = [row["tokens"] for row in read_lines(tmp_path / "run/rollouts.jsonl")]
    assert min(lengths) <= 2 < 15 < max(lengths)
    assert curve(tmp_path / "run", "train/flat_groups") == [0.5, 0.5]
    kl = curve(tmp_path / "run", "train/kl")
    assert kl[0] == 0 < kl[1]


def test_a_wrong_number_of_slurm_tasks_is_named(refused, config, monkeypatch):
    for name, value in {"NTASKS": "1", "JOB_NAME": "job", "PROCID": "0", "LOCALID": "0", "NODEID": "0"}.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    assert "SLURM started 1; use srun with --nodes=1 --ntasks-per-node=2" in refused("fit", config, TWO)


def test_a_judge_that_is_dead_on_one_rank_stops_both_with_one_message(config, tmp_path):
    config["reward"] = {"init_args": {"judge": {"class_path": "tests.faults.DiesOnRankOne"}}}
    result = launch(tmp_path, "fit", config, TWO, "--model.group_size=8")
    assert (result.returncode, result.stderr.count("error: the judge table failed")) == (2, 1)
    assert "Traceback" not in result.stderr


def test_a_rank_that_fails_alone_ends_the_other(config, tmp_path):
    config["trainer"]["callbacks"] = [callback("FailsWhileTheOtherWaits")]
    result = launch(tmp_path, "fit", config, TWO)  # it returns once no process holds its pipes
    assert (result.returncode, result.stderr.count("error: the disk is full")) == (2, 1)


def test_minibatches_and_the_best_checkpoint_work_on_two_ranks_until_one_is_killed(cli, config, facts_file, tmp_path):
    config["model"]["init_args"] |= {"minibatches": 2, "lora": None, "learning_rate": 1e-4}
    config["data"]["init_args"]["prompts_per_step"] = 4
    config["trainer"]["num_sanity_val_steps"] = -1
    config["checkpoint"] = {"every_n_steps": 1, "monitor": "val/reward"}
    config["trainer"]["callbacks"].append(validation(facts_file, 1))
    cli("fit", config, "--run_dir=one")
    config["trainer"]["callbacks"].append(callback("KillsRankOne"))
    result = launch(tmp_path, "fit", config, TWO, "--run_dir=two")
    assert (result.returncode, result.stderr.count("error: another process of this run has ended")) == (2, 1)
    assert "saved up to step 1" in result.stderr
    assert "Traceback" not in result.stderr
    assert (tmp_path / "two/checkpoints/best.ckpt").exists()
    assert_one_gradient(tmp_path, tolerance=1e-3)
    assert results(tmp_path / "two/scope/step-1")[1] == results(tmp_path / "one/scope/step-1")[1]


def test_each_ranks_vllm_gets_the_weights(config, tmp_path):
    """The engine is a stand-in, which notes the weights that it finds and fails."""
    note = "print(*Path(model).glob('*.safetensors'), file=open('found', 'a'), flush=True)"
    (tmp_path / "vllm.py").write_text(f"from pathlib import Path\ndef LLM(model, **_): raise OSError({note})")
    result = launch(tmp_path, "fit", config, TWO, "--model.vllm={}", environment={"PYTHONPATH": str(tmp_path)})
    assert result.stderr.count("error: vLLM failed") == 1
    first, second = (tmp_path / "found").read_text().split()
    assert first == second  # one copy a machine


@pytest.mark.parametrize("count", [7, 1])
def test_two_ranks_test_each_image_once(cli, config, images, tmp_path, count):
    cli("fit", config, "--run_dir=train")
    facts = [{"image": p.name, "focus": "relation", "include": ["a", p.name], "avoid": ["b"]} for p in images[:count]]
    judge = {"class_path": "tests.helpers.TableJudge", "init_args": {"grades": {"b": 1, "0.png": 0, "6.png": 1}}}
    benchmark = {
        "model": {"init_args": {"judge": judge, "max_new_tokens": 6}},
        "data": {
            "facts": str(write_json(tmp_path / "f.json", facts)),
            "images": str(images[0].parent),
            "batch_size": 2,
            "allow_overlap": True,
        },
        "trainer": {"accelerator": "cpu"},
        "ckpt_path": f"train/{LAST}",
    }
    cli("test", benchmark, "--run_dir=one")
    assert succeeds(launch(tmp_path, "test", benchmark, TWO, "--run_dir=two")).stdout.count("SCoPE of") == 1
    one, two = (sorted(read_lines(tmp_path / run / "records.jsonl"), key=json.dumps) for run in ("one", "two"))
    assert len(two) == count
    assert two == one
    assert (tmp_path / "two/summary.json").read_text() == (tmp_path / "one/summary.json").read_text()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def test_dynamic_sampling_keeps_two_ranks_in_step(cli, config, tmp_path):
    config["model"]["init_args"] |= {"dynamic_sampling": 20, "learning_rate": 1e-4}
    config["reward"] = {"class_path": "tests.faults.FlatOnSomeImages"}
    config["trainer"]["max_steps"] = 3
    cli("fit", config, "--run_dir=one")
    succeeds(launch(tmp_path, "fit", config, TWO, "--run_dir=two"))
    assert samples(tmp_path / "two") == samples(tmp_path / "one")
    assert sum(curve(tmp_path / "two", "train/replaced_groups")) > 0
    assert_one_gradient(tmp_path)
