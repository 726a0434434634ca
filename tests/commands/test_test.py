import json
import runpy
import shlex
import shutil
import subprocess
import sys

import pytest

from tests.helpers import ROOT, results, write_json


@pytest.mark.slow
def test_make_demo_on_the_real_models(cli, tmp_path, monkeypatch, capsys):
    """But for its runs in the sandbox, where test_learning.py trains."""
    shorter = {
        "test": ["--model.max_new_tokens=16"],
        "fit": ["--trainer.max_steps=1", "--trainer.val_check_interval=1"],
    }
    recipe = ["make", "--silent", "--dry-run", "--assume-old=setup", "demo", "RUN=run", "MAKE=true"]
    shown = []
    for line in subprocess.check_output(recipe, cwd=ROOT, text=True).splitlines():
        match shlex.split(line)[1:]:
            case ["main.py", command, *options]:
                printed = cli(command, *options, *shorter.get(command, []))
            case ["-m", module, *arguments] if "run/sandbox" not in arguments:
                monkeypatch.setattr(sys, "argv", [module, *arguments])
                runpy.run_module(module, run_name="__main__")
                shown.append(capsys.readouterr().out)
    summary, records = results(tmp_path / "run/focus-medium")
    assert summary["model"] == "focus-medium"
    assert any("motorcycle" in record["caption"] and record.get("sentences") for record in records)
    assert summary["scores"]["overall"]["score"] > 0
    [report] = shown
    assert f"{summary['scores']['overall']['score']:.2f}" in report
    assert "nli-deberta" in report
    assert report.count("  focus-medium: ") == 8
    assert "before and after" in printed.out


def test_records_hold_each_fact_and_add_up_to_the_summary(cli, benchmark, talker, tmp_path):
    cli("test", benchmark, "--model.source", talker, "--data.batch_size=3", "--run_dir=run")
    summary, records = results(tmp_path / "run")
    assert records[0]["include"] == [
        {"fact": "There is a dog.", "verdict": "stated"},
        {"fact": "The dog is red.", "verdict": "contradicted"},
    ]
    assert records[1]["counts"] == {"include": 1, "matched": 0, "contradicted": 0, "avoid": 2, "violated": 1}
    assert summary["scores"] == {
        "foreground": {"coverage": 50, "adherence": 100, "faithfulness": 50, "score": pytest.approx(60)},
        "background": {"coverage": 0, "adherence": 50, "faithfulness": None, "score": 0},
        "overall": {"coverage": 25, "adherence": 75, "faithfulness": 50, "score": pytest.approx(30)},
    }
    assert (summary["version"], summary["judge"], summary["captions"]) == (1, "table", 4)


def test_an_empty_caption_scores_zero_and_counts(cli, benchmark, talker, tmp_path, monkeypatch):
    monkeypatch.setattr("focus_pl.backbones.policy.Policy.text", lambda *_: "")
    cli("test", benchmark, "--model.source", talker, "--run_dir=run")
    summary, _ = results(tmp_path / "run")
    assert (summary["captions"], summary["empty_captions"], summary["scores"]["overall"]["score"]) == (4, 4, 0)


def test_what_cannot_be_scored_is_counted(cli, refused, benchmark, talker, images, tmp_path):
    includes = [["There is a dog."], [], ["Unanswerable."]]
    records = [{"image": f"{n}.png", "focus": "relation", "include": i, "avoid": []} for n, i in enumerate(includes)]
    benchmark["data"] = {"facts": str(write_json(tmp_path / "f.json", records)), "images": str(images[0].parent)}
    benchmark["model"]["init_args"]["judge"]["init_args"]["default"] = None
    assert "failed on 1 of 2 questions" in refused("test", benchmark, "--model.source", talker)
    printed = cli("test", benchmark, "--model.source", talker, "--model.max_failure_rate=0.5", "--run_dir=run")
    summary, kept = results(tmp_path / "run")
    assert summary["left_out"] == {"empty_include": 1, "failed_caption": 0, "failed_verdict": 1}
    assert (summary["scores"]["overall"]["score"], kept[1]["scores"]) == (100, None)
    assert "Left out for failed verdict: 1." in printed.out
    assert "failed verdict: 1." in cli("test", benchmark, "--model.source", talker, "--run_dir=run").out  # and resumes
    benchmark["model"]["init_args"]["judge"]["init_args"]["default"] = 1
    cli("test", benchmark, "--model.source", talker, "--run_dir=run")
    summary, kept = results(tmp_path / "run")
    assert (summary["scores"]["overall"]["score"], summary["left_out"]["failed_verdict"], len(kept)) == (50, 0, 2)


@pytest.mark.parametrize("lora", ["{rank: 2}", "null"])
@pytest.mark.slow
def test_a_checkpoint_brings_its_weights_prompts_and_pixels(cli, refused, config, benchmark, talker, tmp_path, lora):
    base = shutil.copytree(talker, tmp_path / "base")
    focuses = {"focuses": {"foreground": {"prompt": "the dog"}}}
    trained = ["--model.source=base", "--model.learning_rate=0.1", "--model.lora", lora]
    cli("fit", config, focuses, *trained, "--run_dir=train")
    checkpoint = "train/checkpoints/last.ckpt"
    cli("test", config, benchmark, focuses, "--run_dir=before")
    cli("test", benchmark, "--ckpt_path", checkpoint, "--run_dir=after")
    cli("test", benchmark, "--model.source", checkpoint, "--run_dir=as_source")
    base.rename(tmp_path / "moved")
    assert "cannot load the model" in refused("test", benchmark, "--ckpt_path", checkpoint)
    cli("test", benchmark, "--ckpt_path", checkpoint, "--model.source=moved", "--run_dir=rebased")

    (summary, after), (_, before) = results(tmp_path / "after"), results(tmp_path / "before")
    assert (summary["setup"]["max_pixels"], after[0]["prompt"], before[0]["prompt"]) == (1024, "the dog", "the dog")
    assert [record["caption"] for record in after] != [record["caption"] for record in before]
    assert results(tmp_path / "as_source")[1] == results(tmp_path / "rebased")[1] == after


def test_a_repetition_penalty_is_part_of_the_setup(cli, refused, benchmark, talker, tmp_path):
    command, penalty = ["test", benchmark, "--model.source", talker], "--model.repetition_penalty=5"
    cli(*command, "--run_dir=plain")
    cli(*command, penalty, "--run_dir=penalised")
    (_, plain), (summary, penalised) = results(tmp_path / "plain"), results(tmp_path / "penalised")
    assert [record["caption"] for record in plain] != [record["caption"] for record in penalised]
    assert summary["setup"]["repetition_penalty"] == 5

    setup = json.loads((tmp_path / "plain/setup.json").read_text())
    del setup["repetition_penalty"]  # as in a folder from before the option
    write_json(tmp_path / "plain/setup.json", setup)
    assert "another repetition_penalty" in refused(*command, penalty, "--run_dir=plain")
    assert "Resuming with the 4 captions" in cli(*command, "--run_dir=plain").err


def test_an_unknown_focus_in_the_benchmark_is_named(refused, benchmark, talker, images, tmp_path):
    facts = write_json(tmp_path / "f.json", [{"image": "0.png", "focus": "colour", "include": ["x"], "avoid": []}])
    benchmark["data"] = {"facts": str(facts), "images": str(images[0].parent)}
    assert "'colour'; choose from general" in refused("test", benchmark, "--model.source", talker)
