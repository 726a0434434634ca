import pytest
import torch

from focus_pl.engines import graphs, native
from focus_pl.reports.trainings import read_curves
from tests.helpers import curve, read_board, read_state, results, write_json

JUDGE = {"class_path": "tests.faults.WordJudge"}


def validation(facts, every_n_steps):
    arguments = {"data": {"facts": str(facts)}, "every_n_steps": every_n_steps, "judge": JUDGE, "max_new_tokens": 12}
    return {"class_path": "focus_pl.modules.SCoPEValidation", "init_args": arguments}


@pytest.mark.parametrize("method", ["config", "sft_config"])
def test_it_scores_as_a_test_does_and_leaves_the_training_alone(cli, request, method, facts_file, tmp_path):
    config = request.getfixturevalue(method)
    config["trainer"]["max_steps"] = 3
    config["model"]["init_args"]["learning_rate"] = 0.03
    cli("fit", config, "--run_dir=plain")
    config["trainer"]["callbacks"] = [validation(facts_file, 2)]
    cli("fit", config, "--checkpoint.monitor=scope/overall/coverage", "--run_dir=run")
    torch.testing.assert_close(read_state(tmp_path / "run"), read_state(tmp_path / "plain"), atol=0, rtol=0)

    summaries = {step: results(tmp_path / f"run/scope/step-{step}")[0] for step in (0, 2, 3)}
    coverage = {step: summary["scores"]["overall"]["coverage"] for step, summary in summaries.items()}
    board = read_board(tmp_path / "run")
    assert {event.step + 1: event.value for event in board.Scalars("scope/overall/coverage")} == pytest.approx(coverage)
    chance = [summary["controls"]["scores"]["overall"]["chance"] for summary in summaries.values()]
    assert [event.value for event in board.Scalars("scope/overall/chance")] == pytest.approx(chance)
    best = torch.load(tmp_path / "run/checkpoints/best.ckpt", weights_only=True)["global_step"]
    assert best == max((2, 3), key=coverage.get)

    benchmark = {"model": {"init_args": {"judge": JUDGE, "max_new_tokens": 12}}, "data": {"facts": str(facts_file)}}
    cli("test", benchmark, "--ckpt_path=run/checkpoints/best.ckpt", "--run_dir=test")
    assert results(tmp_path / "test")[1] == results(tmp_path / f"run/scope/step-{best}")[1]
    assert results(tmp_path / "test")[1] != results(tmp_path / "run/scope/step-0")[1]


def test_training_images_are_refused_before_the_first_step(refused, config, images, tmp_path):
    facts = [{"image": image.name, "focus": "foreground", "include": ["A dog."], "avoid": []} for image in images]
    config["trainer"]["callbacks"] = [validation(write_json(tmp_path / "seen.json", facts), 2)]
    config["trainer"]["callbacks"][0]["init_args"]["data"]["images"] = str(images[0].parent)
    assert "among the model's training images" in refused("fit", config, "--run_dir=run")
    assert not (tmp_path / "run/rollouts.jsonl").exists()


def test_samples_follow_training_after_a_validation(cli, config, facts_file, tmp_path, monkeypatch):
    """As on a GPU, where the sampler keeps its fused weights for its graphs."""
    monkeypatch.setattr(native, "use_graphs", lambda _: True)
    monkeypatch.setattr(graphs, "capture", lambda step: step)
    config["model"]["init_args"] |= {"lora": None, "learning_rate": 0.03}
    config["reward"] = {"class_path": "tests.faults.TextReward"}
    config["trainer"] |= {"max_steps": 4, "limit_val_batches": 0, "callbacks": [validation(facts_file, 2)]}
    cli("fit", config, "--run_dir=run")
    assert min(curve(tmp_path / "run", "train/kl")[1:]) > 1e-3
    assert max(curve(tmp_path / "run", "train/sampler_mismatch")) < 1e-4


def test_an_earlier_validation_of_a_step_is_set_aside(cli, config, facts_file, tmp_path):
    config["trainer"] |= {"max_steps": 1, "callbacks": [validation(facts_file, 1)]}
    cli("fit", config, "--run_dir=run")
    first = results(tmp_path / "run/scope/step-1")
    cli("fit", config, "--run_dir=run", "--ckpt_path=run/checkpoints/last.ckpt", "--trainer.max_steps=2")
    assert results(tmp_path / "run/scope/step-1.earlier-1") == first
    assert list(read_curves(tmp_path / "run").scores["overall"]) == [0, 1, 2]
