"""`make experiment` at toy size. Its commands run in this process, which saves their imports."""

import importlib
import json
import random
import runpy
import shutil
import sys
import zipfile
from statistics import fmean

import pytest
import torch
import yaml
from safetensors.torch import load_file

from focus_pl.backbones.loading import PACKAGED
from focus_pl.cli import main
from focus_pl.data.scope import read_fact_lists
from focus_pl.modules import GRPO
from tests.helpers import ROOT, read_lines, results, write_json

pytestmark = pytest.mark.slow

LABELS = {
    "objects": ["dog", "sky"],
    "captions": {"general": "A red dog.", "attribute": "The dog is red.", "relation": "The dog is under the sky."}
    | {"foreground": "A red dog.", "background": "The sky is blue."},
}
INFO = [
    {"category": "dog", "short_description": "A dog is red.", "tags": "foreground"},
    {"category": "sky", "short_description": "The sky is blue.", "tags": "background"},
]
CLAIMS = {"true": ["There is a dog."], "false": ["There is a car."]}
FACTS = {"foreground": ["The dog is red."], "background": ["The sky is blue."]}


SPLITS = {"gqa-labels/train": "0", "gqa-labels/more": "1", "gqa-labels/validation": "34"}
SPLITS |= {"osie-labels/train": "1", "osie-labels/test": "56"}


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return importlib.import_module("experiment")


@pytest.fixture
def experiment(script, talker, images, tmp_path, monkeypatch, capsys):
    """Runs the script, and returns the commands that it gave and what it printed."""
    for folder in ("photos/gqa", "photos/osie", "photos/coco", "labels/gqa-labels", "labels/osie-labels", "configs"):
        (tmp_path / folder).mkdir(parents=True)
    for name in ("gqa", "osie", "coco"):
        (tmp_path / "photos" / name / "images").symlink_to(images[0].parent)
    (tmp_path / "photos/osie/unlabelled").mkdir()
    shutil.copy(images[2], tmp_path / "photos/osie/unlabelled")
    for split, ids in SPLITS.items():
        own = {"info": INFO, "claims": CLAIMS} if split.endswith(("train", "more")) else {"facts": FACTS}
        lines = (json.dumps({"image": image} | LABELS | own) + "\n" for image in ids)
        (tmp_path / f"labels/{split}.jsonl").write_text("".join(lines))
    listed = [{"id": n, "file_name": f"{n}.png", "split": "val2017" if n > 4 else "train2017"} for n in (4, 5, 6)]
    for name, own in {"captions": {"caption": "A man."}, "instances": {"category_id": 1, "bbox": [0, 0, 1, 1]}}.items():
        content = {"images": listed, "annotations": [{"image_id": image["id"]} | own for image in listed]}
        write_json(tmp_path / f"photos/coco/{name}.json", content | {"categories": [{"id": 1, "name": "dog"}]})

    configs = {path.stem: yaml.safe_load(path.read_text()) for path in (ROOT / "configs/experiment").iterdir()}
    for name in ("unlabelled", "drafts"):
        configs[f"../{name}"] = yaml.safe_load((ROOT / f"configs/{name}.yaml").read_text())
    configs["medium"]["model"]["init_args"] |= {"source": talker, "max_pixels": 32 * 32}
    for name in ("paper", "../unlabelled"):
        configs[name]["model"]["init_args"] |= {"max_new_tokens": 6, "group_size": 4, "learning_rate": 0.01}
        configs[name]["data"]["init_args"]["prompts_per_step"] = 2
        configs[name] |= {"trainer": {"max_steps": 2}, "checkpoint": {"every_n_steps": 1}}
        configs[name]["model"]["init_args"]["lora"]["targets"] = ["layers.1.*"]
    monkeypatch.setattr(script, "CURVE_STEPS", [1])
    monkeypatch.setattr(importlib.import_module("experiment_report"), "SHORT", 1)
    configs["paper"]["reward"]["init_args"]["judge"] = {"class_path": "tests.helpers.TableJudge"}
    monkeypatch.setattr(script, "DEMO_MODEL", talker)
    configs["test"]["model"]["init_args"] |= {"max_new_tokens": 4, "judge": {"class_path": "tests.helpers.TableJudge"}}
    configs["chair"]["model"]["init_args"]["max_new_tokens"] = 8
    configs["test_requests"]["data"]["init_args"]["select"] = ["without animals", "only sky"]
    for name, config in configs.items():
        write_json(tmp_path / f"configs/{name}.yaml", config)
    monkeypatch.chdir(tmp_path)

    def run(*options):
        given = []
        monkeypatch.setattr(script, "command", lambda *words: (given.append(words[0]), main([*map(str, words)])))
        paths = ["--data=photos", "--output=out", "--configs=configs", "--labels=labels"]
        monkeypatch.setattr(sys, "argv", ["experiment.py", *paths, *options])
        script.main()
        return given, capsys.readouterr().out

    return run


def updates(adapter):
    config = json.loads((adapter / "adapter_config.json").read_text())
    weights = load_file(adapter / "adapter_model.safetensors")
    factors = {name: (weights[name.replace("lora_A", "lora_B")], a) for name, a in weights.items() if "lora_A" in name}
    return {name: config["lora_alpha"] / config["r"] * b.float() @ a.float() for name, (b, a) in factors.items()}


def test_it_goes_from_photographs_to_every_table_through_a_kill(experiment, script, tmp_path, monkeypatch, capsys):
    out, step = tmp_path / "out", GRPO.training_step

    def dies_in_the_second_step(module, examples):
        if module.global_step:
            raise KeyboardInterrupt
        return step(module, examples)

    given, _ = experiment("--runs", "medium")
    assert (given.count("fit"), given.count("export")) == (2, 1)
    monkeypatch.setitem(PACKAGED, "focus-medium", out / "medium/adapter")
    monkeypatch.setattr(GRPO, "training_step", dies_in_the_second_step)
    with pytest.raises(SystemExit):
        experiment("--runs", "medium", "drafts-0", "unlabelled-0")
    monkeypatch.setattr(GRPO, "training_step", step)
    assert (out / "unlabelled-0/train/checkpoints/last.ckpt").exists()
    assert not (out / "unlabelled-0/train/finished").exists()
    given, printed = experiment("--runs", "medium", "drafts-0", "unlabelled-0")
    assert given.count("fit") == 1
    assert "unlabelled-0 less medium" in printed
    assert "unlabelled-0 less drafts-0" in printed
    drafts = read_lines(out / "data/drafts.jsonl")
    assert len(drafts) == 5
    assert all(line["settings"]["verify"] for line in drafts)

    monkeypatch.setattr(script, "BUNDLED", out / "medium/adapter")
    monkeypatch.setattr(script, "SFT_RANKS", dict.fromkeys(script.SFT_RANKS, 6))
    monkeypatch.setitem(PACKAGED, "focus-small", out / "medium/adapter")
    given, printed = experiment("--requests")
    assert (given.count("fit"), given.count("export"), given.count("report")) == (8, 0, 6)
    for part in ("focus-small less zero-shot", "signed-0 less fixed-0", "val2017", "`leaks`", "`selected`"):
        assert part in printed
    assert "unlabelled-0 less focus-medium | unlabelled-1 less focus-medium" in printed
    assert "drafts-0 less focus-medium | drafts-1 less focus-medium" in printed
    assert "guarded-signed-0 less guarded-fixed-0 | guarded-signed-1 less sft-first" in printed
    assert "guarded-signed-1 less guarded-fixed-1" in printed
    assert [row["step"] for row in read_lines(out / "unlabelled-0/train/rollouts.jsonl")] == [0] * 8 + [1] * 8
    assert json.loads((out / "medium/adapter/adapter_config.json").read_text())["r"] == script.EXPORTED_RANK
    assert experiment("--requests")[0] == ["report"] * 6

    figures = json.loads((out / "small.json").read_text())["figures"]
    for run in script.TABLES["small"][1]:
        summary, records = results(out / run / "coco")
        recall = 100 * summary["scores"]["overall"]["recall"]
        assert figures["COCO"]["Recall"][run][0] == pytest.approx(recall, abs=1e-3)
        assert figures["COCO, val2017 alone"]["Words"][run][0] == fmean(r["scores"]["words"] for r in records[1:])
        scope = results(out / run / "validation")[0]["scores"]["overall"]["score"]
        assert figures["Validation"]["SCoPE"][run][0] == pytest.approx(scope, abs=1e-3)
    words = {column: numbers[0] for column, numbers in figures["COCO"]["Words"].items()}
    assert words["focus-small - zero-shot"] == pytest.approx(words["focus-small"] - words["zero-shot"], abs=2e-3)
    paper = json.loads((out / "paper.json").read_text())["figures"]
    assert (
        paper["Validation, within 1 words"]["Words"]["signed-0"][0] <= 1 < paper["Validation"]["Words"]["signed-0"][0]
    )
    curve = json.loads((out / "guarded_curve.json").read_text())["SCoPE"]["guarded-signed-0"]
    tested = {"0": "sft-first/validation", "8": "guarded-signed-0/validation-1", "16": "guarded-signed-0/validation"}
    scopes = {at: results(out / folder)[0]["scores"]["overall"]["score"] for at, folder in tested.items()}
    assert {at: numbers[0] for at, numbers in curve.items()} == pytest.approx(scopes, abs=1e-3)
    setups = [results(out / run / "test")[0]["setup"] for run in ("focus-medium", "focus-medium-verified")]
    assert ["verify" in setup for setup in setups] == [False, True]
    assert {record["image"] for record in results(out / "focus-small/test")[1]} == set("56")

    main(["export", str(out / "medium-first/train/checkpoints/last.ckpt"), "sft", "--adapter"])
    sliced, exported = updates(out / "focus-small-sft/adapter"), updates(tmp_path / "sft")
    torch.testing.assert_close(sliced, exported, atol=2e-3 * max(u.abs().max() for u in exported.values()), rtol=0)

    assert "signed-1 less fixed-1" in experiment("--runs", "fixed-1", "signed-1")[1]
    assert "signed-0 less fixed-1 | signed-1 less fixed-1" in experiment("--runs", "fixed-1", "signed-0", "signed-1")[1]
    for name, old, new in (("paper", '"max_steps": 2', '"max_steps": 3'), ("test", 'tokens": 4', 'tokens": 5')):
        config = tmp_path / f"configs/{name}.yaml"
        config.write_text(config.read_text().replace(old, new))
    causes = {"--data=labels": "lacks gqa", "--runs=signed-0": "was trained before", "--runs=medium": "max_new_tokens"}
    for option, cause in causes.items():
        with pytest.raises(SystemExit):
            experiment(option)
        assert cause in capsys.readouterr().err


def test_the_published_tables_are_made_from_the_committed_figures(script):
    page, unseen, opening = (ROOT / "docs/results.md").read_text(), "COCO, val2017 alone", "COCO, first 25 words"
    left_out = {"small": [unseen, opening], "test": [unseen, opening], "unlabelled": ["COCO", unseen, opening]}
    left_out |= dict.fromkeys(("paper", "guarded"), ("Validation, within 40 words",))
    for name in script.TABLES:
        figures = json.loads((ROOT / f"benchmarks/results/{name}.json").read_text())
        for group in left_out.get(name, ()):
            del figures["figures"][group]
        if name == "drafts":  # the page gives these in a sentence
            for measure in ("`grounded`", "`aim`", "`loops`"):
                first, second = (figures["figures"]["Test"][measure][f"drafts-{seed}"][0] for seed in (0, 1))
                assert f"{measure} is {first:.1f} and {second:.1f}" in page
        else:
            assert importlib.import_module("experiment_report").table(figures) in page
        assert "cosine" not in figures["judge"]


def test_the_tables_of_true_sentences_are_made_from_the_committed_verdicts(script):
    sentences, page = importlib.import_module("sentences"), (ROOT / "docs/results.md").read_text()
    tables = {name: sentences.table(sentences.RESULTS / name, runs) for name, runs in sentences.PUBLISHED.items()}
    assert tables["test"] in (ROOT / "README.md").read_text()
    validation = sentences.table(sentences.RESULTS / "validation", ["focus-medium", "drafts-0"])
    before, after = (line.split()[3] for line in validation.splitlines()[2:])
    assert f"goes from {before}% true to {after}%" in page
    for table in (*tables.values(), sentences.calibration(sentences.RESULTS / "test", "focus-medium-verified")):
        assert table in page


def test_the_tables_of_speed_are_made_from_the_committed_figures(script):
    for table in importlib.import_module("speed_tables").tables():
        assert table in (ROOT / "docs/performance.md").read_text()


def test_the_first_ranks_of_the_bundled_adapter_are_its_stages(script):
    """A stage's ranks are alike in size, and unlike the next stage's."""
    weights = load_file(script.BUNDLED / "adapter_model.safetensors")
    sizes = torch.stack([b.float().norm(dim=0) for name, b in weights.items() if "lora_B" in name]).mean(dim=0)
    starts = [rank for rank in range(1, len(sizes)) if abs(sizes[rank] / sizes[rank - 1] - 1) > 0.1]
    assert starts == [script.SFT_RANKS["sft-first"], 12, script.SFT_RANKS["focus-small-sft"]]


def test_the_test_photographs_are_the_seeded_draw_and_in_no_other_file():
    ids = [str(image) for image in range(1001, 1701) if image not in (1374, 1632)]
    files = {path.name: [r["image"] for r in read_lines(path)] for path in ROOT.glob("data/osie-labels/*.jsonl")}
    assert files.pop("test.jsonl") == (drawn := sorted(random.Random(0).sample(ids, 80)))
    files["unlabelled"] = json.loads((ROOT / "data/osie-labels/unlabelled.json").read_text())
    assert sorted([*drawn, *files["train.jsonl"], *files["unlabelled"]]) == ids
    assert not set(drawn) & {image for own in files.values() for image in own}
    assert len(read_fact_lists(ROOT / "data/osie-labels/test.jsonl")) == 4 * 80


def test_the_photographs_are_fetched_by_id(tmp_path, monkeypatch):
    def archive(name, members):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(tmp_path / name, "w") as file:
            for member, text in members.items():
                file.writestr(member, text)

    def coco(*ids):
        return json.dumps({"images": [{"id": n} for n in ids], "annotations": [{"image_id": n} for n in ids]})

    archive("images.zip", {f"images/{image}.jpg": f"gqa {image}" for image in "123"})
    archive("sceneGraphs.zip", {"val_sceneGraphs.json": json.dumps(dict.fromkeys("123", "a graph"))})
    splits = {"val2017": coco(7, 8), "train2017": coco(9)}
    members = {f"annotations/{kind}_{s}.json": splits[s] for kind in ("captions", "instances") for s in splits}
    archive("annotations/annotations_trainval2017.zip", members)
    files = {
        "data/stimuli/1.jpg": "osie 1",
        "data/stimuli/2.jpg": "osie 2",
        "osie-labels/unlabelled.json": '["2"]',
        "val2017/000000000007.jpg": "coco 7",
        "train2017/000000000009.jpg": "coco 9",
    }
    files |= {"gqa-labels/a.jsonl": '{"image": "1"}\n{"image": "3"}', "osie-labels/test.jsonl": '{"image": "1"}'}
    for name, text in (files | {"coco-sample/ids.json": '{"val2017": [7], "train2017": [9]}'}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)

    options = (f"--{name}={tmp_path}" for name in ("labels", "gqa", "osie", "coco"))
    monkeypatch.setattr(sys, "argv", ["photographs.py", str(out := tmp_path / "out"), *options])
    runpy.run_path(str(ROOT / "scripts/photographs.py"), run_name="__main__")
    assert [path.read_text() for path in sorted(out.glob("*/images/*"))] == [
        "coco 7",
        "coco 9",
        "gqa 1",
        "gqa 3",
        "osie 1",
    ]
    assert [path.read_text() for path in out.glob("osie/unlabelled/*")] == ["osie 2"]
    assert list(json.loads((out / "gqa/sceneGraphs.json").read_text())) == ["1", "3"]
    instances = json.loads((out / "coco/instances.json").read_text())
    assert instances["images"] == [{"id": 7, "split": "val2017"}, {"id": 9, "split": "train2017"}]
    assert instances["annotations"] == [{"image_id": 7}, {"image_id": 9}]
