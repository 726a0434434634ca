"""Runs the commands of docs/reproduce.md as they stand, with tiny models under the real names."""

import re
import shlex
import shutil
import subprocess

import pytest
import yaml
from huggingface_hub import snapshot_download

from focus_pl.backbones.loading import DEMO_MODEL, PACKAGED
from focus_pl.datamodules import COCOSFTDataModule, CompreCapDataModule
from focus_pl.errors import UserError
from focus_pl.language.pipelines import DEFAULT_PIPELINE, load_pipeline
from tests.helpers import ROOT, commands, results, write_json
from tests.judges.mock import says
from tests.rewards.test_clip import SIGLIP

pytestmark = pytest.mark.slow

FOCUS, POCA = (ROOT / "docs/reproduce.md").read_text().split("\n## PoCa\n")


def siglip():
    return snapshot_download(SIGLIP, allow_patterns=["*.json", "*.safetensors", "*.model"])


def lay_out(folder, models, files, url):
    shutil.copytree(ROOT / "configs", folder / "configs")
    for path in (folder / "configs").rglob("*.yaml"):
        text = path.read_text().replace("device: cuda", "device: cpu")
        path.write_text(text.replace("http://127.0.0.1:8000/v1", url).replace("http://127.0.0.1:8001/v1", url))
    for name, target in (models | files).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(target)


def ablations():
    """The GRPO command that `make paper` plans for each method that the page names, from the page's own SFT run."""
    methods = {"clip", *" ".join(re.findall(r'METHODS="(.+)"', FOCUS)).split()} - {"focus"}
    plan = subprocess.check_output(
        ["make", "paper", "PLAN=1", "BACKBONES=qwen", f"METHODS={' '.join(methods)}"], cwd=ROOT
    )
    listed = re.findall(r"main.py (fit -c configs/grpo.yaml .*?) --model.source", plan.decode())
    assert len(listed) == len(methods)
    return list(map(shlex.split, listed))


def toy_size(command):
    if command[0] == "report":
        return []
    if command[0] == "test":
        return ["--model.max_new_tokens=4", *(["--model.metrics={names: [rouge_l]}"] * ("docci" in command[2]))]
    trainer = ["--trainer.devices=1", "--trainer.max_steps=1", "--trainer.precision=32-true"]
    if "configs/sft.yaml" in command:
        return [*trainer, "--model.max_pixels=1024", "--data.images_per_step=1"]
    return [*trainer, "--data.prompts_per_step=2", "--model.group_size=2", "--model.max_new_tokens=4"]


def test_every_command_runs_and_is_an_experiment_of_its_own(
    cli, tiny_model, mock, images, scenes_file, facts_file, tmp_path
):
    captions = write_json(tmp_path / "captions.json", {"0.png": "A dog."})
    scenes = [{"image": f"{n}.png", "info": yaml.safe_load(scenes_file.read_text())[0]["info"]} for n in (1, 2)]
    docci = [{"split": "test", "image_file": path.name, "description": "A dog."} for path in images[5:]]
    files = {
        "data/comprecap/anno.json": write_json(tmp_path / "anno.json", scenes),
        "data/comprecap/tagged.json": tmp_path / "anno.json",
        "data/sft/captions.jsonl": captions,
        "data/scope/scope.json": facts_file,
        "data/docci/docci_descriptions.jsonlines": write_json(tmp_path / "docci.json", docci),
    }
    files |= {
        f"data/{name}": images[0].parent
        for name in ("comprecap/images", "coco/train2017", "scope/images", "docci/images")
    }
    models = {
        "Qwen/Qwen2.5-VL-3B-Instruct": tiny_model("qwen"),
        "OpenGVLab/InternVL3-2B-hf": tiny_model("internvl"),
        "HuggingFaceTB/SmolVLM-256M-Instruct": tiny_model("smolvlm"),
        "openai/clip-vit-base-patch32": siglip(),
        "en_core_web_lg": load_pipeline(DEFAULT_PIPELINE).path,
    }
    lay_out(tmp_path, models, files, mock.url)
    sft = ["fit", "-c", "configs/sft.yaml", "-c"]
    others = [[*sft, f"configs/backbones/{name}.yaml", f"--run_dir=runs/{name}"] for name in ("internvl", "smolvlm")]
    listed = commands(FOCUS) + others + ablations()
    for command in listed:
        assert cli(*command, *toy_size(command)).out, command

    settings = [yaml.safe_load(path.read_text()) | {"run_dir": None} for path in tmp_path.glob("*/*/config.yaml")]
    assert len(set(map(repr, settings))) == len(listed)
    rewards = [own["reward"]["init_args"] for own in settings if "reward" in own]
    table_3 = {
        (reward["threshold"], reward["reasoning"], reward["judge"]["init_args"]["chat"]["init_args"]["model"][:4])
        for reward in rewards
        if reward.get("preset") == "comprecap"
    }
    assert table_3 == {(t, r, judge) for t in (None, 0.5) for r in (None, True) for judge in ("meta", "Qwen")}


def test_pocas_commands_run(cli, talker, mock, images, tmp_path, monkeypatch):
    monkeypatch.setitem(PACKAGED, "focus-medium", talker)
    asked = [{"question_id": n, "image_id": n, "question": "What is it?"} for n in (5, 6)]
    answers = [{"question_id": n, "image_id": n, "answers": [{"answer": "dog"}]} for n in (5, 6)]
    paragraphs = [{"image_id": n, "paragraph": "A red dog. It is near a tree."} for n in (5, 6)]
    texts = {
        "data/vqa/v2_OpenEnded_mscoco_val2014_questions.json": {"questions": asked},
        "data/vqa/v2_mscoco_val2014_annotations.json": {"annotations": answers},
        "data/coco/annotations/captions_val2014.json": {"5": ["A dog."], "6": ["A car."]},
        "data/paragraphs/paragraphs_v1.json": paragraphs,
        "data/paragraphs/test_split.json": [5, 6],
    }
    files = {name: write_json(tmp_path / f"{n}.json", value) for n, (name, value) in enumerate(texts.items())}
    files |= {"photo.jpg": images[5], "data/coco/val2014": images[0].parent, "data/visual_genome": images[0].parent}
    models = {"llava-hf/llava-1.5-7b-hf": talker, DEMO_MODEL: talker, "openai/clip-vit-base-patch32": siglip()}
    lay_out(tmp_path, models, files, mock.url)
    mock.script(says("A dog."))
    for command in commands(POCA):
        toy = {"caption": ["--max_new_tokens=4"], "test": ["--model.max_new_tokens=4"]}.get(command[0], [])
        merger = [{"merger": mock.chat_config()}] * ("--patches" in command)
        assert cli(*command, *toy, *merger).out, command

    for folder in ("vqa", "paragraphs"):
        plain, merged = (results(tmp_path / folder / run)[1] for run in ("plain", "poca"))
        assert [record["caption"] == "A dog." for record in plain + merged] == [False, False, True, True]
    assert results(tmp_path / "vqa/poca")[0]["scores"]["overall"]["exact"] == 100
    assert all(column in (tmp_path / "paragraphs.md").read_text() for column in ("clip_score", "meteor", "words"))


def test_the_pages_name_every_config_of_the_papers():
    configs = {path.relative_to(ROOT).as_posix() for path in (ROOT / "configs").rglob("*.yaml")}
    planned = {word for command in ablations() for word in command}
    unnamed = {name for name in configs - planned if name not in FOCUS + POCA and "/backbones/" not in name}
    own = {"demo.yaml", "demo", "unlabelled.yaml", "drafts.yaml", "judges", "experiment", "sandbox"}
    assert {name.split("/")[1] for name in unnamed} <= own


def test_training_starts_without_scope_and_keeps_it_out_once_it_is_there(images, scenes_file, captions_file, warned):
    def data(name, kind, scope, **settings):
        given = yaml.safe_load((ROOT / "configs" / name).read_text())["data"]["init_args"]
        assert given["keep_out_if_present"] == "data/scope/scope.json"
        return kind(**given | {"keep_out_if_present": scope, "images": images[0].parent} | settings)

    folder = images[0].parent
    assert data("grpo.yaml", CompreCapDataModule, folder / "none.json", scenes=scenes_file).train_scenes
    assert data("sft.yaml", COCOSFTDataModule, folder / "none.json", captions=captions_file).trained_on
    assert warned.text.count("not kept out of training") == 2
    assert not data("grpo.yaml", CompreCapDataModule, folder, scenes=scenes_file).train_scenes
    with pytest.raises(UserError, match="training images are in"):
        data("sft.yaml", COCOSFTDataModule, folder, captions=captions_file)
