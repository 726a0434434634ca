import json
from collections import Counter
from types import SimpleNamespace

import pytest

from focus_pl import demo
from focus_pl.datamodules import CompreCapDataModule, SCoPEDataModule
from focus_pl.datamodules.batches import EvaluationBatches, TrainingBatches
from focus_pl.datamodules.comprecap import AUTHORS_MIX, split_scenes
from focus_pl.errors import UserError
from focus_pl.scene import Scene
from tests.helpers import write_json


def names(scenes):
    return {scene.image for scene in scenes}


def test_the_split_is_seeded_and_keeps_scopes_images_out():
    scenes = [Scene(f"val2017/{number:012}.jpg", ()) for number in range(560)]
    barred = names(scenes[:35])
    train, held = split_scenes(scenes, 0.5, 0, barred)
    assert len(train) == len(held) == 280
    assert names(train) | names(held) == names(scenes)
    assert names(scenes[:35]) <= names(held)
    assert split_scenes(scenes[::-1], 0.5, 0, barred)[0] == train
    assert names(split_scenes(scenes, 0.5, 1, barred)[0]) != names(train)


def test_keep_out_reads_a_scope_file(scenes_file, tmp_path):
    facts = write_json(tmp_path / "scope.json", [{"image": "a/3.jpg", "focus": "relation", "include": [], "avoid": []}])
    assert names(CompreCapDataModule(scenes_file, held_out=0, keep_out=facts).val_scenes) == {"3.png"}


def test_keep_out_goes_by_content_and_counts_what_it_holds_out(scenes_file, images, tmp_path, warned):
    for name, content in (("0.png", 5), ("1.png", 6), ("copy.png", 3)):
        (tmp_path / name).write_bytes(images[content].read_bytes())
    assert names(CompreCapDataModule(scenes_file, held_out=0, keep_out=tmp_path).val_scenes) == {"3.png"}
    assert "keep_out holds 1 of 5 scenes out of training: 3.png looks like copy.png" in warned.text


def test_prompts_are_balanced_over_focuses_and_scenes(scenes_file, monkeypatch):
    monkeypatch.setenv("PL_GLOBAL_SEED", "0")
    data = CompreCapDataModule(scenes_file, held_out=0)
    examples = [data.example(n) for n in range(40)]
    for start in range(0, 40, 8):
        assert Counter(example.focus.name for example in examples[start : start + 8]) == AUTHORS_MIX
    pairs = Counter((example.focus.name, example.scene.image) for example in examples)
    assert all(count == AUTHORS_MIX[focus] for (focus, _), count in pairs.items())
    assert len({example.seed for example in examples}) == 40
    monkeypatch.setenv("PL_GLOBAL_SEED", "1")
    assert [data.example(n).path for n in range(40)] != [example.path for example in examples]


def test_a_scene_without_a_region_is_not_drawn_for_it(images, tmp_path, monkeypatch):
    warnings = []
    monkeypatch.setattr("focus_pl.datamodules.comprecap.log.warning", lambda *parts: warnings.append(parts[1:4]))
    records = [{"image": "0.png", "info": [{"category": "dog", "tags": "main"}]}]
    records += [{"image": "1.png", "info": [{"category": "sky"}]}]  # untagged, so background by rule
    data = CompreCapDataModule(write_json(tmp_path / "anno.json", records), images[0].parent, held_out=0)
    drawn = {(example.focus.name, example.scene.image) for example in map(data.example, range(60))}
    assert {pair for pair in drawn if pair[0].endswith("ground")} == {("foreground", "0.png"), ("background", "1.png")}
    assert warnings == [(1, 2, "foreground"), (1, 2, "background")]


def rank(number, ranks, step=0):
    return SimpleNamespace(global_rank=number, world_size=ranks, global_step=step)


def test_a_step_holds_the_same_examples_on_any_number_of_ranks():
    assert next(iter(TrainingBatches(int, 4, 100, rank(0, 1, step=3)))) == [12, 13, 14, 15]
    assert [next(iter(TrainingBatches(int, 4, 100, rank(n, 2, step=3)))) for n in (0, 1)] == [[12, 14], [13, 15]]
    with pytest.raises(UserError, match="4 examples cannot be split evenly between 3"):
        TrainingBatches(int, 4, 100, rank(0, 3))


def test_evaluation_neither_pads_nor_drops():
    assert [list(EvaluationBatches(range(5), 2, rank(n, 2))) for n in (0, 1)] == [[[0, 2], [4]], [[1, 3], []]]


def test_the_demo_tests_on_photographs_that_it_does_not_train_on():
    train, test = CompreCapDataModule(held_out=0), SCoPEDataModule()
    tested = {item.image for item in test.items}
    assert (len(train.train_scenes), len(tested), len(test.items)) == (5, 3, 12)
    assert not names(train.train_scenes) & tested
    for path in (demo.SCENES, demo.FACT_LISTS):
        assert {record["labels"] for record in json.loads(path.read_text())} == {"model-labelled"}
