"""Folders as kohya, OneTrainer, ai-toolkit and ImageFolder keep them, and splits wherever they are named."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from focus_pl.data.captions import read_captions
from focus_pl.data.data_sets import open_source
from focus_pl.data.images import list_images, locate_images
from focus_pl.data.questions import read_questions
from focus_pl.data.references import read_references
from focus_pl.data.scenes import read_scenes
from focus_pl.data.scope import read_fact_lists
from focus_pl.errors import UserError
from tests.helpers import ROOT, write_json


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Makes the folder `d`, from text or rows by file name. A bare name is an image."""
    monkeypatch.chdir(tmp_path)

    def make(*items):
        files = {n: own for item in items for n, own in ({item: ""} if type(item) is str else item).items()}
        for name, content in files.items():
            (path := tmp_path / "d" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content if isinstance(content, str) else "\n".join(map(json.dumps, content)))

    return make


def captions(name, split="train"):
    return [(caption.image, caption.text) for caption in read_captions(open_source(name, split))]


def with_sidecars(*folders):
    return {f"{name}/1.{end}": text for name in folders for end, text in (("jpg", ""), ("txt", name))}


def with_metadata(*folders):
    rows = {f"{name}/metadata.jsonl": [{"file_name": "1.jpg", "text": name}] for name in folders}
    return rows | {f"{name}/1.jpg": "" for name in folders}


@pytest.mark.parametrize("layout", [with_sidecars, with_metadata])
@pytest.mark.parametrize(
    ("folders", "name", "taken"),
    [
        (["train", "test"], "d", ["train"]),
        (["train", "test"], "d:test", ["test"]),
        (["train", "test"], "d:all", ["test", "train"]),
        (["Train2017", "val2017"], "d:validation", ["val2017"]),
        (["cats_train", "cats_test"], "d", ["cats_train"]),
        (["cats/train", "cats/test", "dogs/train"], "d", ["cats/train", "dogs/train"]),
        (["cats", "test"], "d", ["cats"]),
        (["bus", "train"], "d", ["bus", "train"]),
        (["bus", "train"], "d:train", ["train"]),
        (["harbour", "test tubes", "train_station"], "d", ["harbour", "test tubes", "train_station"]),
        (["10_ohwx man", "5_train"], "d", ["10_ohwx man", "5_train"]),
        (["cats"], "d:train", ["cats"]),
        (["train", "holdout"], "d", ["train"]),
        (["train", "test_hard", "unsorted"], "d", ["train"]),
    ],
)
def test_folders_name_splits(folder, layout, folders, name, taken):
    folder(layout(*folders))
    assert captions(name) == [(f"{each}/1.jpg", each) for each in taken]


@pytest.mark.parametrize(
    ("folders", "name", "cause"),
    [
        (["train", "test"], "d:dev", "holds test, train: name one of them, as in d:test"),
        (["test"], "d:train", "holds test"),
        (["cats"], "d:tset", "has no split 'tset'"),
    ],
)
def test_a_split_that_is_not_there_is_refused(folder, folders, name, cause):
    folder(with_sidecars(*folders))
    with pytest.raises(UserError, match=cause):
        captions(name)


def test_a_lone_folder_serves_for_any_split(folder):
    folder(with_sidecars("val2014"))
    assert read_references("d", "test") == {"val2014/1.jpg": ("val2014",)}


def test_what_a_split_leaves_out_is_named(folder, warned):
    folder(with_sidecars("train", "test", "new"))
    assert captions("d") == [("train/1.jpg", "train")]
    assert "and not other (1), test (1)" in warned.text


@pytest.mark.parametrize(
    ("read", "fields"),
    [
        (read_captions, {"caption": "A fox."}),
        (read_captions, {"prompt": "Describe it.", "completion": "A fox."}),
        (read_scenes, {"info": [{"category": "fox"}]}),
        (read_fact_lists, {"focus": "attribute", "include": ["red"], "avoid": []}),
        (lambda source: read_questions(source, None), {"question": "Red?", "answer": "yes"}),
    ],
)
def test_records_of_any_kind_keep_to_their_split(tmp_path, read, fields):
    def images(splits, suffix=""):
        path = write_json(tmp_path / "a.json", [{"image": name, "Split": name, **fields} for name in splits])
        return [each.image for each in read(open_source(f"{path}{suffix}", "train"))]

    assert (images(["test", "train"]), images(["test", "train"], ":test")) == (["train"], ["test"])
    assert (images(["val"]), images(["coco", "docci"])) == (["val"], ["coco", "docci"])
    with pytest.raises(UserError, match="holds val, test"):
        images(["val", "test"])


def test_a_coco_caption_is_in_the_split_of_its_image(tmp_path):
    images = [{"id": n, "file_name": f"{split}.jpg", "split": split} for n, split in enumerate(("train", "test"))]
    annotations = [{"image_id": n, "caption": "A fox."} for n in (0, 1)]
    path = write_json(tmp_path / "a.json", {"images": images, "annotations": annotations})
    assert list(read_references(path, "test")) == ["test.jpg"]


def test_the_habits_of_trainers(folder, warned):
    folder(
        *("3_fox/a.jpg", "3_fox/a-masklabel.png", "3_fox/b.png", "3_fox/c.jpg", "3_fox/_controls/a.depth.jpg"),
        {"3_fox/a.caption": "fox, snow, red_fur\n", "3_fox/a-masklabel.txt": "A mask.", "3_fox/a.npz": "latents"},
        {"3_fox/b.TXT": "\ufeffA fox.\r\n\r\n", "3_fox/b.json": "{}", "3_fox/c.txt": " \n"},
    )
    assert sorted(captions("d")) == [("3_fox/a.jpg", "fox, snow, red_fur"), ("3_fox/b.png", "A fox.")]
    assert "Left out 1 images of d that have no caption or record: 3_fox/c.jpg" in warned.text


def test_sidecars_of_another_extension(folder):
    folder("a.jpg", {"a.txt": "A fox.", "a.wd14": "fox, snow"})
    assert (captions("d"), captions("d:wd14")) == ([("a.jpg", "A fox.")], [("a.jpg", "fox, snow")])


def test_the_user_says_what_several_lines_mean(folder):
    folder("a.jpg", {"a.txt": "A fox.\n\nIt sleeps.\n"})
    with pytest.raises(UserError, match=r"a\.txt has several lines.*d:lines.*d:first_line.*d:whole"):
        read_references("d")
    found = {way: read_references(f"d:{way}")["a.jpg"] for way in ("lines", "first_line", "whole")}
    assert found == {"lines": ("A fox.", "It sleeps."), "first_line": ("A fox.",), "whole": ("A fox.\n\nIt sleeps.",)}


def test_two_captions_of_one_image_must_agree(folder):
    rows = [{"file_name": "a.jpg", "text": "A fox."}, {"file_name": "b.jpg", "text": "", "seed": 3}]
    folder("a.jpg", "b.jpg", "c.jpg", {"metadata.jsonl": rows, "a.txt": "A  fox.\n", "b.txt": "Owl.", "c.txt": "Elk."})
    assert captions("d") == [("a.jpg", "A fox."), ("b.jpg", "Owl."), ("c.jpg", "Elk.")]
    folder({"a.txt": "A wolf."})
    with pytest.raises(UserError, match=r"in d/metadata\.jsonl and another in a\.txt.*d:metadata or d:txt"):
        captions("d")
    assert (captions("d:txt")[0], captions("d:metadata")[0]) == (("a.jpg", "A wolf."), ("a.jpg", "A fox."))
    folder({"metadata.jsonl": rows[1:], "a.caption": "wolf, snow"})
    with pytest.raises(UserError, match="d:txt or d:caption"):
        captions("d")


def test_metadata_further_up(folder):
    rows = [{"file_name": f"{name}/a.jpg", "text": name} for name in ("wild/foxes", "wild/foxes2")]
    folder("wild/foxes/a.jpg", "wild/foxes2/a.jpg", {"metadata.jsonl": rows, "wild/metadata.csv": "year,count\n1,2"})
    assert captions("d/wild/foxes") == [("a.jpg", "wild/foxes")]


def test_an_image_that_two_metadata_files_list_counts_once(folder):
    folder(with_metadata("foxes"), {"metadata.jsonl": [{"file_name": "foxes\\1.jpg", "caption": "foxes"}]})
    assert captions("d") == [("foxes/1.jpg", "foxes")]


@pytest.mark.parametrize(
    "files",
    [
        {"metadata.jsonl": [{"file_name": "a.jpg", "prompt": "A fox.", "seed": 7, "label": "fox"}]},
        {"metadata.csv": "file_name,Additional_Feature,seed\na.jpg,A fox.,7\n"},
    ],
)
def test_a_caption_column_under_another_name(folder, files):
    folder("a.jpg", files)
    assert captions("d") == captions(f"d/{next(iter(files))}") == [("a.jpg", "A fox.")]
    assert [caption.prompt for caption in read_captions(f"d/{next(iter(files))}")] == [None]


def test_two_unknown_columns_are_not_guessed_at(folder):
    folder("a.jpg", {"metadata.jsonl": [{"file_name": "a.jpg", "en": "A fox.", "de": "Ein Fuchs."}]})
    with pytest.raises(UserError, match="no field 'caption'; found en, de"):
        captions("d")


def test_metadata_may_name_several_files_and_hold_other_records(folder):
    row = {"mask_file_name": "m.png", "image_file_name": "a.jpg", "info": [{"category": "fox"}]}
    folder("x/a.jpg", "x/m.png", {"x/metadata.jsonl": [row]})
    assert [scene.image for scene in read_scenes("d")] == ["x/a.jpg"]


def test_files_name_the_splits_only_if_all_of_them_do(folder):
    folder("train_1.jpg", "test_1.jpg", {"train_1.txt": "A fox.", "test_1.txt": "An owl."})
    assert captions("d") == [("train_1.jpg", "A fox.")]
    folder("bus_1.jpg", {"bus_1.txt": "A bus."})
    assert len(captions("d")) == 3


def test_the_folders_of_a_files_images_name_its_splits(folder):
    def taken(folders, suffix=""):
        folder({"a.jsonl": [{"image": f"/home/dev/{name}/1.jpg", "caption": name} for name in folders]})
        return [text for _, text in captions(f"d/a.jsonl{suffix}")]

    assert [taken(["train", "test"], suffix) for suffix in ("", ":test", ":all")] == [
        ["train"],
        ["test"],
        ["train", "test"],
    ]
    assert (taken(["train2014", "val2014"]), taken(["train", "val"], ":train")) == (["train2014", "val2014"], ["train"])
    assert taken(["test"]) == ["test"]


def test_a_sheet_may_have_another_name_for_the_split(folder):
    folder(
        {"a.csv": "image,caption,Set\n1,A fox.,train\n2,An owl.,Test\n", "b.csv": "image,caption,set\n1,A.,x\n2,B.,y"}
    )
    assert (captions("d/a.csv"), len(captions("d/b.csv"))) == ([("1", "A fox.")], 2)


@pytest.mark.parametrize("header", ["caption_1,caption_2", "Caption,Caption 2", "caption,caption.1", "ref1,ref2"])
def test_numbered_columns_hold_an_images_captions(folder, header):
    folder({"a.csv": f"image,{header}\n1,A fox.,It sleeps.\n2,An owl.,\n"})
    assert read_references("d/a.csv") == {"1": ("A fox.", "It sleeps."), "2": ("An owl.",)}


def test_a_sheet_may_begin_with_empty_rows_and_spell_a_focus_in_capitals(folder):
    folder({"a.csv": "\n,,\nimage,focus,caption\n1, Attribute ,Red.\n1,Pets,A dog.\n"})
    assert [caption.focus for caption in read_captions("d/a.csv")] == ["attribute", "Pets"]
    folder("a.jpg", {"metadata.csv": ",\n\nfile_name,prompt\na.jpg,A fox.\n"})
    assert captions("d/metadata.csv") == [("a.jpg", "A fox.")]
    folder({"b.jsonl": [{"image": "1", "captions": {"RELATION": "On it."}, "facts": {"Relation": ["It is on it."]}}]})
    assert read_captions("d/b.jsonl")[0].focus == read_fact_lists("d/b.jsonl")[0].focus == "relation"


@pytest.mark.parametrize(
    ("files", "name"),
    [
        ({"1.jpg.txt": "A fox.", "1.jpg.json": '{"likes": 3}'}, "d"),
        ({"1.wd14.txt": "A fox."}, "d:wd14.txt"),
        ({"1.json": '{"caption": "A fox.", "caption_short": "Fox."}'}, "d:json"),
        ({"1.txt": "A fox.", "concepts.json": '[{"name": "fox", "path": "d", "repeats": 1}]'}, "d"),
        ({"1.txt": "A fox.", "loss.csv": "step,loss\n1,0.5", "backup.tar": "old"}, "d"),
        ({"1.txt": "A fox.", "00000.parquet": "urls"}, "d:txt"),
        ({"metadata.jsonl": [{"file_name": "1.jpg", "text": "A fox."}], "dataset-metadata.json": '{"id": "a/b"}'}, "d"),
        ({"1.txt": "A fox.", "metadata.jsonl": [{"file_name": "1.jpg", "Text": "", "artist": "Marc"}]}, "d"),
        ({"1.txt": "A fox.", "metadata.jsonl": [{"file_name": "1.jpg", "artist": "Marc", "style": "oil"}]}, "d"),
    ],
)
def test_a_caption_is_found_among_what_else_a_folder_gathers(folder, files, name):
    folder("1.jpg", files)
    assert captions(name) == [("1.jpg", "A fox.")]


def test_a_data_file_and_the_sidecars_must_agree(folder, warned):
    folder("a.jpg", {"a.txt": "A  fox.\n", "captions.jsonl": [{"image": "d/a.jpg", "caption": "A fox."}]})
    assert captions("d") == [("d/a.jpg", "A fox.")]
    folder("b.jpg", {"b.txt": "An owl."})
    assert (len(captions("d")), "that it does not list (1): d/b.txt" in warned.text) == (1, True)
    folder({"a.txt": "A wolf."})
    with pytest.raises(UserError, match=r"give d/captions\.jsonl or d:txt"):
        captions("d")


def test_an_accent_stored_apart_makes_no_second_image(folder):
    folder("e\u0301.jpg", {"e\u0301.txt": "A fox.", "metadata.jsonl": [{"file_name": "é.jpg", "text": "A fox."}]})
    assert captions("d") == [("é.jpg", "A fox.")]


def test_a_cell_may_hold_a_tuple(folder):
    folder({"a.csv": """image,caption\n1,"('A.', 'B.')"\n2,"('Hi, you')"\n"""})
    assert read_references("d/a.csv") == {"1": ("A.", "B."), "2": ("('Hi, you')",)}


def test_boxes_are_no_captions(folder):
    folder("a.jpg", {"a.txt": "0 0.51 0.5 0.2 1e-2\n"})
    with pytest.raises(UserError, match="YOLO"):
        captions("d")


def test_a_mask_is_known_by_its_photograph(folder):
    photographs = ["a.jpg", "face_mask.png", "hats/c.png", "images/b.jpg", "masks/c.png"]
    folder(*photographs, "a_mask.png", "a.Mask.png", "masks/a.png", "masks/b.png")
    assert list_images([Path("d"), Path("d/a.jpg").resolve()]) == [Path("d", name) for name in photographs]


def test_a_missing_image_is_not_replaced_by_another_that_is_listed(folder):
    folder("a.png", "1.jpg")
    with pytest.raises(UserError, match=r"2 of the 4 images.*a\.jpg, 01\.jpg"):
        locate_images(["a.png", "a.jpg", "1.jpg", "01.jpg"], Path("d/a.json"), None)


def test_any_path_that_ends_in_the_image_folder_is_found(folder, tmp_path):
    folder("x/a.jpg", "b.jpg")
    names = [f"{tmp_path}/d/x/a.jpg", "d/x/a.jpg", "../x/a.jpg"]
    assert locate_images(names, Path("a.json"), Path("d/x")) == dict.fromkeys(names, Path("d/x/a.jpg"))
    for name in (f"{tmp_path}/d/b.jpg", "../b.jpg", "x/../../b.jpg", ".."):
        with pytest.raises(UserError, match="leaves the image folder"):
            locate_images([name], Path("a.json"), Path("d/x"))


def test_a_path_may_begin_with_an_image_folder_that_goes_up(folder, monkeypatch):
    folder("x/y/a.jpg", "x/b.jpg", "here/c.jpg")
    monkeypatch.chdir("d/here")
    assert locate_images(["../x/y/a.jpg"], Path("a.json"), Path("../x/y")) == {"../x/y/a.jpg": Path("../x/y/a.jpg")}
    with pytest.raises(UserError, match="leaves the image folder"):
        locate_images(["../x/y/../b.jpg"], Path("a.json"), Path("../x/y"))


def test_metadata_above_a_linked_folder(folder):
    folder("elsewhere/a.jpg", {"set/metadata.jsonl": [{"file_name": "foxes/a.jpg", "text": "A fox."}]})
    Path("d/set/foxes").symlink_to("../elsewhere")
    assert captions("d/set/foxes") == [("a.jpg", "A fox.")]


@pytest.mark.slow
def test_a_folder_of_images_needs_neither_datasets_nor_heic(folder, tmp_path):
    folder(with_metadata("train", "test"), {"train/metadata.jsonl": [{"file_name": "1.heic", "text": "A fox."}]})
    folder("train/1.heic")
    code = "import sys; sys.modules.update(pillow_heif=None, datasets=None, pyarrow=None); import main; main.main()"
    command = [sys.executable, "-c", code, "check", tmp_path / "d", "--decode"]
    printed = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert "splits: 1 test, 1 train" in printed.stdout
    assert "1.heic needs the extra 'heic': run pip install" in printed.stdout
