"""`make experiment` at toy size. Its commands run in this process, which saves their imports."""

import importlib
import json
import runpy
import sys
import zipfile

import pytest
import yaml

from focus_pl.cli import main
from tests.helpers import ROOT, read_lines, results, write_json

LABELS = {
    "objects": ["dog", "sky"],
    "captions": {"general": "A red dog.", "attribute": "The dog is red.", "relation": "The dog is under the sky."}
    | {"foreground": "A red dog.", "background": "The sky is blue."},
}
INFO = [
    {"category": "dog", "short_description": "A dog is red.", "tags": "foreground"},
    {"category": "sky", "short_description": "The sky is blue.", "tags": "background"},
]
FACTS = {"foreground": ["The dog is red."], "background": ["The sky is blue."]}


@pytest.fixture
def experiment(talker, images, tmp_path, monkeypatch, capsys):
    """Runs the script, and returns the commands that it gave and what it printed."""
    box = {"x": 20, "y": 20, "w": 60, "h": 60}
    dog = {"name": "dog", "attributes": ["red"], "relations": [{"name": "near", "object": "2"}], **box}
    sky = {"name": "sky", "attributes": ["blue"], "relations": [], **box}
    for folder in ("gqa", "labels", "configs"):
        (tmp_path / folder).mkdir()
    for image in images:
        (tmp_path / "gqa" / image.name).symlink_to(image)
    graphs = {path.stem: {"width": 100, "height": 100, "objects": {"1": dog, "2": sky}} for path in images}
    write_json(tmp_path / "gqa/sceneGraphs.json", graphs)
    for split, ids in {"train": "0", "more": "12", "validation": "3", "test": "45"}.items():
        own = {"info": INFO} if split in ("train", "more") else {"facts": FACTS}
        lines = (json.dumps({"image": image} | LABELS | own) + "\n" for image in ids)
        (tmp_path / f"labels/{split}.jsonl").write_text("".join(lines))

    configs = {path.stem: yaml.safe_load(path.read_text()) for path in (ROOT / "configs/experiment").iterdir()}
    judge = {"class_path": "tests.helpers.TableJudge"}
    configs["sft"]["model"]["init_args"] |= {"source": talker, "max_pixels": 32 * 32}
    configs["grpo"]["model"]["init_args"] |= {"max_new_tokens": 4, "group_size": 2}
    configs["grpo"]["trainer"]["max_steps"], configs["short"]["trainer"]["max_steps"] = 2, 1
    configs["short"]["reward"]["init_args"]["judge"] = judge
    configs["test"]["model"]["init_args"] |= {"max_new_tokens": 4, "judge": judge}
    configs["test_requests"]["data"]["init_args"]["select"] = ["without animals", "only sky"]
    for name, config in configs.items():
        write_json(tmp_path / f"configs/{name}.yaml", config)

    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    script = importlib.import_module("experiment")

    def run(*options):
        given = []
        monkeypatch.setattr(script, "command", lambda *words: (given.append(words[0]), main([*map(str, words)])))
        paths = ["--data=gqa", "--output=out", "--configs=configs", "--labels=labels"]
        monkeypatch.setattr(sys, "argv", ["experiment.py", *paths, *options])
        script.main()
        return given, capsys.readouterr().out

    return run


def test_it_goes_from_labels_to_a_report_and_an_adapter_and_resumes(experiment, tmp_path, capsys):
    out = tmp_path / "out"
    assert experiment("--runs", "sft")[0] == ["build", "build", "fit", "test", "report"]
    given, printed = experiment()
    assert given.count("fit") == 7
    for part in ("grounded - sft-more", "grounded-seed1 - sft", "Graph facts", "without, seen", "only, held out"):
        assert part in printed
    assert json.loads((out / "focus-small/adapter_config.json").read_text())["r"] == 4 + 8 + 4 + 3
    assert experiment()[0] == ["report"]

    rollouts = {run: read_lines(out / run / "train/rollouts.jsonl") for run in ("paper", "grounded")}
    assert ["chance" in rollouts[run][0]["components"] for run in rollouts] == [False, True]
    worded = read_lines(out / "data/captions.jsonl") + read_lines(out / "data/captions-without.jsonl")
    trained = {row["image"] for row in worded + rollouts["grounded"]}
    assert trained <= set("012")
    assert {record["image"] for record in results(out / "grounded/test")[1]} == set("45")

    for name, old, new in (("grpo", '"max_steps": 2', '"max_steps": 3'), ("test", 'tokens": 4', 'tokens": 5')):
        config = tmp_path / f"configs/{name}.yaml"
        config.write_text(config.read_text().replace(old, new))
    causes = {"--test=1": "another split", "--runs=grounded": "was trained before", "--runs=sft": "max_new_tokens"}
    for option, cause in causes.items():
        with pytest.raises(SystemExit):
            experiment(option)
        assert cause in capsys.readouterr().err


def test_the_photographs_are_taken_from_gqas_archives_by_id(tmp_path):
    with zipfile.ZipFile(tmp_path / "images.zip", "w") as images:
        for image in "123":
            images.writestr(f"images/{image}.jpg", f"photograph {image}")
    with zipfile.ZipFile(tmp_path / "sceneGraphs.zip", "w") as graphs:
        graphs.writestr("val_sceneGraphs.json", json.dumps({image: {"objects": {}} for image in "123"}))
    runpy.run_path(str(ROOT / "scripts/gqa_photographs.py"))["fetch"](str(tmp_path), {"1", "3"}, tmp_path / "gqa")
    assert sorted(path.read_text() for path in (tmp_path / "gqa/images").iterdir()) == ["photograph 1", "photograph 3"]
    assert list(json.loads((tmp_path / "gqa/sceneGraphs.json").read_text())) == ["1", "3"]
