"""`make experiment` at toy size. Its commands run in this process, which saves their imports."""

import importlib
import sys

import pytest
import yaml

from focus_pl.cli import main
from tests.helpers import ROOT, read_lines, results, write_json


@pytest.fixture
def experiment(talker, images, tmp_path, monkeypatch, capsys):
    """Runs the script, and returns the commands that it gave and what it printed."""
    box = {"x": 20, "y": 20, "w": 60, "h": 60}
    dog = {"name": "dog", "attributes": ["red"], "relations": [{"name": "near", "object": "2"}], **box}
    tree = {"name": "sky", "attributes": ["blue"], "relations": [], **box}
    (tmp_path / "gqa").mkdir()
    (tmp_path / "gqa/images").symlink_to(images[0].parent)
    graphs = {path.stem: {"width": 100, "height": 100, "objects": {"1": dog, "2": tree}} for path in images[:5]}
    write_json(tmp_path / "gqa/sceneGraphs.json", graphs)

    configs = {path.name: yaml.safe_load(path.read_text()) for path in (ROOT / "configs/experiment").iterdir()}
    sft, grpo, test = (configs[f"{name}.yaml"] for name in ("sft", "grpo", "test"))
    judge = {"class_path": "tests.helpers.TableJudge"}
    sft["model"]["init_args"] |= {"source": talker, "max_pixels": 32 * 32}
    grpo["model"]["init_args"] |= {"max_new_tokens": 4, "group_size": 2}
    grpo["reward"]["init_args"]["judge"], grpo["trainer"]["max_steps"] = judge, 2
    test["model"]["init_args"] |= {"max_new_tokens": 4, "judge": judge}
    (tmp_path / "configs").mkdir()
    for name, config in configs.items():
        write_json(tmp_path / "configs" / name, config)

    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    script = importlib.import_module("experiment")

    def run(*options):
        given = []
        monkeypatch.setattr(script, "command", lambda *words: (given.append(words[0]), main([*map(str, words)])))
        paths = ["--data=gqa", "--output=out", "--configs=configs"]
        monkeypatch.setattr(sys, "argv", ["experiment.py", *paths, "--test=2", "--validation=1", *options])
        script.main()
        return given, capsys.readouterr().out

    return run


def test_it_goes_from_graphs_to_a_report_and_resumes(experiment, tmp_path, capsys):
    out = tmp_path / "out"
    assert experiment("--runs", "sft")[0] == ["build"] * 3 + ["fit", "test", "report"]
    given, printed = experiment()
    assert given == ["test", *["fit", "test"] * 3, "report"]
    assert all(pair in printed for pair in ("focus - sft", "focus - zero-shot", "focus - fixed", "guarded - focus"))
    assert "guarded - fixed" in printed
    assert experiment()[0] == ["report"]

    rollouts = {run: read_lines(out / run / "train/rollouts.jsonl") for run in ("focus", "guarded")}
    assert ["silence" in rollouts[run][0]["components"] for run in rollouts] == [False, True]
    trained = {row["image"] for row in read_lines(out / "data/captions.jsonl") + rollouts["focus"]}
    tested = {record["image"] for record in results(out / "focus/test")[1]}
    assert (len(trained), len(tested), trained & tested) == (2, 2, set())

    for name, old, new in (("grpo", '"max_steps": 2', '"max_steps": 3'), ("test", 'tokens": 4', 'tokens": 5')):
        config = tmp_path / f"configs/{name}.yaml"
        config.write_text(config.read_text().replace(old, new))
    causes = {"--test=1": "another split", "--runs=focus": "was trained before", "--runs=sft": "another max_new_tokens"}
    for option, cause in causes.items():
        with pytest.raises(SystemExit):
            experiment(option)
        assert cause in capsys.readouterr().err
