"""Runs the manual's commands at toy size. test_reproduce.py runs those of the two papers."""

import itertools
import re
import shutil
import sys
from pathlib import Path

import pytest

from focus_pl.backbones.loading import DEMO_MODEL, PACKAGED
from tests.helpers import ROOT, commands, read_lines, write_json
from tests.judges.mock import prompt, says

LABELLER = "HuggingFaceTB/SmolVLM-500M-Instruct"
PAGES = sorted(ROOT.glob("docs/*.md"))
TOY = {
    "fit": ["--trainer.max_steps=1", "--model.max_new_tokens=3", "--model.group_size=2", "--model.max_pixels=1024"],
    "test": ["--model.max_new_tokens=3"],
    "caption": ["--max_new_tokens=3"],
}


def page(name):
    return (ROOT / name).read_text()


def write_files(text):
    """Those that a page writes with `echo` or `cat`."""
    for content, name in re.findall(r"^echo '(.+)' > (\S+)$", text, re.MULTILINE):
        Path(name).write_text(content)
    for name, content in re.findall(r"^cat >>? (\S+) <<'END'\n(.+?)^END$", text, re.MULTILINE | re.DOTALL):
        with Path(name).open("a") as file:
            file.write(content)


@pytest.fixture
def follow(cli, talker, mock, tmp_path, monkeypatch):
    """Runs a command as it stands, with a tiny model under the real ones' names and a server for the labeller."""
    monkeypatch.setitem(PACKAGED, "focus-small", talker)
    monkeypatch.setitem(PACKAGED, "focus-medium", talker)
    (tmp_path / DEMO_MODEL).parent.mkdir()
    (tmp_path / DEMO_MODEL).symlink_to(talker)

    def run(command):
        for name in {"$M", LABELLER} & set(command):
            at = command.index(name)
            command[at - 1 : at + 1] = [{"chat": mock.chat_config()}]
        if "--sidecar" in command:  # only whole sentences are written
            monkeypatch.setattr("focus_pl.backbones.policy.Policy.text", lambda *_: "A red car. It")
        if "configs/unlabelled.yaml" in command:  # the tiny model has two layers
            command = [*command, '--model.lora.targets=["layers.1.*"]']
        if "configs/drafts.yaml" in command:  # SFT samples nothing
            return cli(*command, "--trainer.max_steps=1", "--model.max_pixels=1024").out
        return cli(*command, *TOY.get(command[0], [])).out

    return run


@pytest.mark.slow
def test_the_readme(follow, images, tmp_path):
    shutil.copytree(images[0].parent, tmp_path / "photos")
    shutil.copy(images[0], tmp_path / "photo.jpg")
    *_, printed = (follow(command) for command in commands(page("README.md")) if command[0] != "serve")
    assert printed.startswith("photo.jpg: ")
    assert list(tmp_path.glob("photos/*.txt"))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["install", "formats", "results", "architecture"])
def test_the_commands_of_a_reference_page(follow, name):
    text = page(f"docs/{name}.md")
    write_files(text)
    assert follow(commands(text)[0])
    for command in commands(text.partition("\n## Pyramid captions")[0])[1:]:  # that section needs GQA
        follow(command)


@pytest.mark.slow
def test_from_the_first_run_to_an_exported_model(follow, images, tmp_path):
    (tmp_path / "photos").mkdir()
    shutil.copy(images[0], tmp_path / "photos")
    shutil.copy(images[0], tmp_path / "photo.jpg")
    listed = commands(page("docs/training.md") + page("docs/captioning.md"))
    for number, command in enumerate(listed):
        if command not in listed[:number] and not {"serve", "--model.help"} & set(command):
            follow(command)
    assert (tmp_path / "captions.jsonl").read_text().count("\n") == 1
    assert (tmp_path / "exported/adapter/adapter_model.safetensors").exists()


@pytest.mark.slow
def test_from_photographs_and_from_gqa_to_training(follow, mock, images, tmp_path):
    for folder, own in (("photos/train", images[:5]), ("photos/test", images[5:]), ("gqa/images", images)):
        (tmp_path / folder).mkdir(parents=True)
        for image in own:
            shutil.copy(image, tmp_path / folder)
    things = {
        name: {"name": name, "attributes": ["red"], "relations": [], "x": 1, "y": 1, "w": 7, "h": 7}
        for name in ("dog", "sky")
    }
    for split in ("train", "val"):
        graphs = {path.stem: {"width": 9, "height": 9, "objects": things} for path in images}
        write_json(tmp_path / f"gqa/{split}_sceneGraphs.json", graphs)
    answers = {"List the": "dog, sky", "yes or no": "yes", "Answer foreground": "foreground"}
    others = map("There are {} dogs.".format, itertools.count(2))
    mock.answer = lambda body: says(next((text for cue, text in answers.items() if cue in prompt(body)), next(others)))
    listed = commands(page("docs/data.md").partition("\n## The builders")[2])
    printed = {command[0]: follow(command) for command in listed}
    assert "comprecap" in printed["check"]
    assert len(list(tmp_path.glob("runs/*/checkpoints/last.ckpt"))) == 2


@pytest.mark.slow
def test_a_reward_and_a_loss_of_ones_own(follow, images, tmp_path):
    text = page("docs/extending.md")
    write_files(text)
    Path("photos").symlink_to(images[0].parent)
    sys.path_importer_cache.clear()
    for command in commands(text):
        follow(command)
    firsts = [read_lines(path)[0] for path in sorted(tmp_path.glob("runs/*/rollouts.jsonl"))]
    assert sorted("concise" in row["components"] for row in firsts) == [False, False, True, True]
    assert "with-test" in (tmp_path / "report.md").read_text()


@pytest.mark.slow
def test_from_photographs_to_caption_files(follow, mock, images, tmp_path):
    (tmp_path / "photos").mkdir()
    for image in images:
        shutil.copy(image, tmp_path / "photos")
    mock.script(says("A man stands by a red car."))
    *_, printed = map(follow, commands(page("docs/data.md").partition("\n## The builders")[0]))
    written = [path.read_text() for path in tmp_path.glob("photos/*.txt")]
    assert len(written) == printed.count(": ohwx, ") > 0
    assert all(text.startswith("ohwx, ") for text in written)


@pytest.mark.slow
def test_scoring_captions(follow, images, tmp_path):
    shutil.copy(images[0], tmp_path / "photo.jpg")
    (tmp_path / "focus_pl").symlink_to(ROOT / "focus_pl")
    write_files(page("docs/reward.md"))
    write_json(tmp_path / "references.json", {"coffee.png": ["A glossy red cup stands on a saucer."]})
    explained, audited, by_propositions, verified = map(follow, commands(page("docs/reward.md")))
    assert "saucer" in explained
    assert "silence" in audited
    assert "saucer" in by_propositions
    assert "% likely" in verified
    *_, measured = map(follow, commands(page("docs/evaluation.md")))
    assert (tmp_path / "report.html").exists()
    assert re.search(r"rouge_l\s+1\.0", measured)


def test_the_manual_stays_short():
    assert len(page("README.md").split()) <= 800
    assert len(PAGES) <= 12
    assert sum(len(path.read_text().split()) for path in PAGES) <= 16_000


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_a_page_starts_with_a_command(path):
    opening, _, block = path.read_text().partition("```")
    assert block.startswith("bash\n")
    assert "\n## " not in opening
    assert len(opening.split()) <= 80


def test_links_lead_to_what_exists():
    cards = [*ROOT.glob("focus_pl/models/*/README.md"), *ROOT.glob("data/*/README.md")]
    broken = []
    for source in (*ROOT.glob("*.md"), *PAGES, *cards):
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", source.read_text()):
            path = source.parent / (target or source.name)
            headings = re.findall(r"^#+ (.+)", path.read_text(), re.MULTILINE) if anchor and path.exists() else [""]
            if not path.exists() or anchor not in [
                re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings
            ]:
                broken.append(f"{source.relative_to(ROOT)}: {target}#{anchor}")
    assert not broken, "\n".join(broken)
