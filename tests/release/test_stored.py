"""Today's code opens what each release stored. make_fixtures.py says how `stored/` was made."""

import json
import shutil
from pathlib import Path

import pytest
import torch

from focus_pl.captioner import Captioner
from tests.helpers import curve, read_lines, read_state, results, write_json
from tests.judges.mock import prompt, says

STORED = Path(__file__).with_name("stored")
CHECKPOINT = "train/checkpoints/last.ckpt"
CAPTION = "red the red the red the red the"
FINGERPRINTS = {"6455f64": "ffb022de82e003f9", "a5c744f": "0c8c5fff23578b9d"}


@pytest.fixture(autouse=True, params=FINGERPRINTS)
def stored(request, tmp_path, monkeypatch):
    """The stored paths are relative, so each test works inside a copy."""
    shutil.copytree(STORED / request.param, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return STORED / request.param


def test_a_checkpoint_resumes_under_its_config_and_ends_where_the_release_did(cli, mock):
    mock.script(says("Score: 4"))
    cli("fit", "-c", "train/config.yaml", "--ckpt_path", CHECKPOINT, "--reward.judge.chat.base_url", mock.url)
    assert len(curve("train", "train/loss")) == 2  # steps 3 and 4 alone
    found, expected = read_lines("train/rollouts.jsonl"), read_lines("train_finished/rollouts.jsonl")
    assert len(found) == 38
    for name in ("step", "split", "image", "focus", "caption"):
        assert [record[name] for record in found] == [record[name] for record in expected]
    assert [record["reward"] for record in found] == pytest.approx([record["reward"] for record in expected])
    torch.testing.assert_close(read_state(Path("train")), read_state(Path("train_finished")), atol=1e-4, rtol=1e-3)


def test_the_judge_cache_scores_the_rollouts_again_offline(cli, mock):
    offline = ["--reward.judge.offline=true", "--reward.judge.chat.base_url", mock.url]
    files = ["--scenes=scenes.json", "--captions=train/rollouts.jsonl"]
    printed = cli("score", "-c", "train/config.yaml", *files, *offline, "--json").out
    rewards = [json.loads(line)["reward"] for line in printed.splitlines()]
    assert rewards == pytest.approx([record["reward"] for record in read_lines("train/rollouts.jsonl")])
    assert rewards[3:6] == pytest.approx([0, 0.725, 0.725])
    assert not mock.keys


@pytest.mark.parametrize(("folder", "new_facts"), [("test_stopped", True), ("test_finished", False)])
def test_a_test_folder_resumes_and_keeps_its_verdicts(cli, mock, stored, folder, new_facts):
    verdicts = {"A barn": "absent", "is grey": "contradicted", "": "stated"}
    mock.answer = lambda body: says(f"Verdict: {next(own for cue, own in verdicts.items() if cue in prompt(body))}")
    command = "test", "-c", f"{folder}/config.yaml", "--model.judge.chat.base_url", mock.url
    cli(*command, "--model.controls=false")
    asked = " ".join(map(prompt, mock.asked))
    assert ("fox" in asked, "There is an owl." in asked) == (False, new_facts)
    cli(*command, "--model.controls=true")  # which judges the stored captions against other images' facts
    (summary, records), (released, released_records) = results(Path(folder)), results(stored / "test_finished")
    assert summary["scores"]["overall"] == {"coverage": 62.5, "adherence": 37.5, "faithfulness": 87.5, "score": 43.75}
    del summary["setup"]["model_identity"]  # which the release did not record
    assert Path(summary["checkpoint"]).samefile(released.pop("checkpoint", CHECKPOINT))
    assert {name: summary[name] for name in released} == released
    for record, expected in zip(records, released_records, strict=True):
        assert Path(record["path"]).samefile(expected.pop("path"))
        assert {name: record[name] for name in expected} == expected


def test_a_finished_test_goes_into_a_report(cli):
    cli("report", "test_finished", "--output=report.html")
    assert "43.75" in Path("report.csv").read_text()
    assert CAPTION in Path("report.html").read_text()


@pytest.mark.parametrize("source", [CHECKPOINT, "adapter"])
def test_a_trained_model_brings_its_weights_focuses_and_training_images(refused, stored, source):
    captioner = Captioner(source, max_new_tokens=8, device="cpu")
    assert captioner.fingerprint == FINGERPRINTS[stored.name] != Captioner("base", device="cpu").fingerprint
    assert captioner.focuses["pets"] == {"prompt": "the dog", "weights": {"object": 1.0}}
    assert captioner.caption("images/4.png", "pets") == CAPTION

    shutil.copy("images/3.png", "images/renamed.png")  # so only the stored hash can give it away
    write_json(Path("seen.json"), [{"image": "renamed.png", "focus": "relation", "include": ["A dog."], "avoid": []}])
    message = refused("test", "--model.source", source, "--data.facts=seen.json", "--model.caption_only=true")
    assert "training images" in message


@pytest.mark.parametrize("kind", [[], ["--adapter"]])
def test_a_checkpoint_exports(cli, kind):
    cli("export", CHECKPOINT, "exported", *kind)
    assert Captioner("exported", max_new_tokens=8, device="cpu").caption("images/4.png", "pets") == CAPTION


def test_a_file_of_captions_is_extended(cli, stored):
    options = ["--model", CHECKPOINT, "--focus=pets", "--max_new_tokens=8", "--device=cpu", "--output=captions.jsonl"]
    cli("caption", "images/4.png", "images/0.png", "images/5.png", *options)
    *kept, added = read_lines("captions.jsonl")
    assert kept == read_lines(stored / "captions.jsonl")
    assert (added["image"], added["model"]) == ("images/0.png", FINGERPRINTS[stored.name])


def test_a_build_resumes_from_its_journal_and_reads_its_sheet(cli, mock):
    sheet = Path("built/sft.sheet.csv")
    sheet.write_bytes(sheet.read_bytes().replace(b"\n,", b"\nx,", 1))  # rejects the first label
    rejected, *kept = (record["caption"] for record in read_lines("built/sft.jsonl"))
    assert rejected in sheet.read_text().splitlines()[1]
    mock.script(says("A cat."))
    cli("build", "sft", {"chat": mock.chat_config()}, "--images=images", "--count=3", "--output=built/sft.jsonl")
    captions = sorted(record["caption"] for record in read_lines("built/sft.jsonl"))
    assert captions == ["A cat."] * 5 + sorted(kept)
    assert len(mock.asked) == 5
