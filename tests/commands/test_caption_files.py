"""`caption --sidecar`, `--metadata`, `--prefix` and `--max_words`, against a server with set answers."""

import base64
import errno
import io
import json
import shutil
import signal
import sys
from pathlib import Path
from threading import Thread

import pytest
from PIL import Image

from focus_pl.captioner.length import shorten
from focus_pl.data.caption_files import with_prefix
from focus_pl.data.caption_output import CaptionOutput
from focus_pl.errors import UserError
from focus_pl.focus import content_focus
from focus_pl.utils.text import locked
from tests.helpers import read_lines
from tests.judges.mock import prompt, says


@pytest.fixture
def caption(mock, images, tmp_path):
    """The command, for three photographs in two splits."""
    for name, image in zip(("train/a.png", "train/b.v2.png", "test/é.png"), images, strict=False):
        (tmp_path / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(image, tmp_path / "photos" / name)
    mock.script(says("A dog.\n\nIt runs."))
    return "caption", "photos", {"chat": mock.chat_config()}


def sidecars():
    return {path.name: path.read_text() for path in Path("photos").rglob("*.txt")}


def test_a_sidecar_is_replaced_or_extended_only_on_request(cli, caption, mock):
    Path("photos/train/a.txt").write_text("Mine.")
    printed = cli(*caption, "--sidecar", "--prefix=ohwx,")
    assert sidecars() == {"a.txt": "Mine.", "b.v2.txt": "ohwx, A dog. It runs.\n", "é.txt": "ohwx, A dog. It runs.\n"}
    assert ("1 of 3 images have a caption already" in printed.err, len(mock.asked)) == (True, 2)
    assert "b.v2.png: ohwx, A dog." in printed.out

    Path("photos/train/a.txt").write_bytes("Café.\r\n".encode("utf-16"))
    Path("photos/test/é.txt").write_text("")
    mock.script(says("A cat."))
    for _ in range(2):
        cli(*caption, "--sidecar", "--prefix=ohwx,", "--append")
        expected = {"a.txt": "Café. A cat.", "b.v2.txt": "A dog. It runs. A cat.", "é.txt": "A cat."}
        assert sidecars() == {name: f"ohwx, {text}\n" for name, text in expected.items()}
    cli(*caption, "--sidecar", "--overwrite")
    assert set(sidecars().values()) == {"A cat.\n"}
    mock.script(says(""))
    assert "Empty, and so not written" in cli(*caption, "--sidecar", "--overwrite", "--prefix=ohwx").err
    assert set(sidecars().values()) == {"A cat.\n"}


def test_an_unreadable_sidecar_is_kept_and_costs_no_other(cli, caption, capsys):
    Path("photos/train/a.txt").write_bytes(b"Caf\xe9.")
    with pytest.raises(SystemExit):
        cli(*caption, "--sidecar", "--append")
    assert "a.txt, line 1: this is not utf-8 text" in capsys.readouterr().err
    assert Path("photos/train/a.txt").read_bytes() == b"Caf\xe9."
    assert Path("photos/train/b.v2.txt").read_text() == "A dog. It runs.\n"


def test_datasets_loads_the_metadata(cli, caption, tmp_path, monkeypatch):
    datasets = pytest.importorskip("datasets")
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)  # or it would report the load
    cli(*caption, "--metadata", "--prefix=123")
    loaded = datasets.load_dataset("imagefolder", data_dir="photos", cache_dir=tmp_path / "datasets")
    assert {split: list(rows["text"]) for split, rows in loaded.items()} == {
        "train": ["123 A dog. It runs."] * 2,
        "test": ["123 A dog. It runs."],
    }
    assert loaded["train"][0]["image"].size == (30, 90)


def test_metadata_keeps_other_rows_and_columns(cli, caption):
    rows = [{"file_name": "./a.png", "text": "Mine.", "rating": 5}, {"file_name": "gone.png", "text": "Old."}]
    (path := Path("photos/train/metadata.jsonl")).write_text("\r\n".join(map(json.dumps, rows)), encoding="utf-8-sig")
    cli(*caption, "--metadata")
    added = {"file_name": "b.v2.png", "text": "A dog. It runs."}
    assert read_lines(path) == [*rows, added]
    cli(*caption, "--metadata", "--append")
    assert read_lines(path) == [rows[0] | {"text": "Mine. A dog. It runs."}, rows[1], added]


def test_captions_in_the_output_are_not_made_again(cli, refused, caption, mock):
    cli(*caption, "--output=out.jsonl", "--prefix=ohwx", "--max_words=3")
    cli(*caption, "--output=out.jsonl", "--prefix=ohwx", "--max_words=3", "--sidecar")
    assert (list(sidecars().values()), len(mock.asked)) == (["ohwx A dog.\n"] * 3, 3)
    assert "another max_words" in refused(*caption, "--output=out.jsonl", "--prefix=ohwx")


def test_a_request_words_the_prompt(cli, refused, caption, mock):
    for request, only, without in (
        (["--only", "clothing", "--only=Animals, hats"], ["clothing", "animals", "hats"], []),
        (["--without", "people", "--only=salt and pepper"], ["salt and pepper"], ["people"]),
        ([{"without": ["people", "cars"]}], [], ["people", "cars"]),
    ):
        printed, focus = cli(*caption, *request, "--json", "--prefix=[V]"), content_focus(only, without)
        line = json.loads(printed.out.splitlines()[0])
        assert (prompt(mock.asked[-1]), line["focus"], line["caption"][:6]) == (focus.prompt, focus.name, "[V] A ")
    assert "not both" in refused(*caption, "--only=clothing", "--focus=attribute")
    assert "under both only and without" in refused(*caption, "--only=hats", "--without=hats")
    assert "must be a list of words" in refused(*caption, "--only=")


def test_a_mistake_gets_one_message_before_any_caption(refused, caption, mock):
    assert "need --sidecar or --metadata" in refused(*caption, "--overwrite")
    assert "not both" in refused(*caption, "--sidecar", "--overwrite", "--append")
    assert "another name" in refused(*caption, "--metadata", "--output=photos/metadata.jsonl")
    assert "at least 1" in refused(*caption, "--max_words=0")
    Path("photos/test/metadata.jsonl").write_text('{"image": "a.png"}')
    assert "metadata.jsonl, record 1: no field 'file_name'" in refused(*caption, "--metadata")
    Path("photos/test/metadata.jsonl").rename("photos/test/metadata.csv")
    assert "beside photos/test/metadata.csv" in refused(*caption, "--metadata")
    shutil.copy("photos/train/b.v2.png", "photos/train/a.jpg")
    assert "would share photos/train/a.txt" in refused(*caption, "--sidecar")
    assert not mock.asked


@pytest.mark.parametrize(
    ("text", "is_finished", "expected"),
    [
        ("A dog. It runs far and fast.", True, ("A dog.", True)),
        ("Mr. Li is 1.8 m tall. He runs.", True, ("Mr. Li is 1.8 m tall.", True)),
        ('It says "Stop." A man stands by it.', True, ('It says "Stop."', True)),
        ("A dog. It runs", True, ("A dog. It runs", True)),
        ("A dog. It runs", False, ("A dog.", True)),
        ("A dog. It runs.", False, ("A dog. It runs.", True)),
        ("A dog.\n**Things:**\n1. A red ball on a lawn.", True, ("A dog.", True)),
        ("A dog runs on a lawn by a tree.", True, ("A dog runs on a lawn", False)),
        ("A dog runs", False, ("A dog runs", False)),
        ("", True, ("", True)),
    ],
)
def test_six_words_end_on_a_whole_sentence(text, is_finished, expected):
    assert shorten(text, 6, is_finished) == expected


@pytest.fixture
def by_size(caption, mock):
    """A captioner that names the image that it is shown."""

    def answer(body):
        url = body["messages"][0]["content"][0]["image_url"]["url"]
        return says(f"It is {Image.open(io.BytesIO(base64.b64decode(url.partition(',')[2]))).width} wide.")

    mock.answer = answer
    return caption


def test_the_output_knows_an_image_by_its_content(cli, by_size, mock):
    command = *by_size, "--output=out.jsonl"
    cli(*command)
    Path("photos/train/a.png").rename("spare.png")
    Path("photos/test/é.png").rename("photos/train/a.png")
    Path("spare.png").rename("photos/test/é.png")
    shutil.copy("photos/train/a.png", "photos/train/copy.png")
    cli(*command, "--sidecar")
    widths = {"train/a": 200, "train/b.v2": 70, "train/copy": 200, "test/é": 30}
    assert sidecars() == {f"{name.partition('/')[2]}.txt": f"It is {n} wide.\n" for name, n in widths.items()}
    listed = sorted((line["image"], line["caption"]) for line in read_lines("out.jsonl"))
    assert listed == sorted((f"photos/{name}.png", f"It is {n} wide.") for name, n in widths.items())
    assert len(mock.asked) == 3


def test_two_folders_with_one_name_share_an_output(cli, by_size, images, tmp_path, monkeypatch):
    for folder, image in (("first", images[0]), ("second", images[1])):
        (tmp_path / folder / "photos").mkdir(parents=True)
        shutil.copy(image, tmp_path / folder / "photos/1.png")
        monkeypatch.chdir(tmp_path / folder)
        for _ in range(2):
            cli(*by_size, "--output=../all.jsonl", "--sidecar")
        assert sidecars() == {"1.txt": f"It is {Image.open(image).width} wide.\n"}
    assert [line["image"] for line in read_lines("../all.jsonl")] == [
        "photos/1.png",
        str(Path("photos/1.png").resolve()),
    ]


def test_a_line_with_no_digest_is_never_copied_beside_an_image(cli, by_size):
    cli(*by_size, "--output=out.jsonl")
    old = [
        {n: line[n] for n in ("version", "image", "focus", "model")} | {"caption": "Old."}
        for line in read_lines("out.jsonl")
    ]
    Path("out.jsonl").write_text("\n".join(map(json.dumps, old)))
    cli(*by_size, "--output=out.jsonl", "--sidecar")
    assert (sidecars()["a.txt"], read_lines("out.jsonl")) == ("It is 30 wide.\n", old)


@pytest.mark.parametrize(
    ("change", "name"),
    [
        ("--max_pixels=99", "max_pixels"),
        ({"focuses": {"general": {"prompt": "Go"}}}, "prompt"),
        ("--prefix=x", "prefix"),
    ],
)
def test_another_setting_is_refused_by_name(cli, refused, caption, change, name):
    cli(*caption, "--output=out.jsonl")
    assert f"another {name}" in refused(*caption, "--output=out.jsonl", change, "--sidecar", "--overwrite")


def test_no_broken_sentence_is_written(cli, caption, mock, capsys):
    mock.script(says("A dog. It runs to the", "length"))
    cli(*caption, "--sidecar")
    assert set(sidecars().values()) == {"A dog.\n"}
    mock.script(says("dog, tree", "length"))
    assert "Cut off" in cli(*caption, "--sidecar", "--overwrite").err
    assert set(sidecars().values()) == {"dog, tree\n"}
    mock.script(says("A dog runs to the old tree."))
    with pytest.raises(SystemExit):
        cli(*caption, "--sidecar_extension=caption", "--metadata", "--max_words=4")
    assert "not even its first sentence fits" in capsys.readouterr().err
    assert not [*Path("photos").rglob("*.caption"), *Path("photos").rglob("*.jsonl")]


@pytest.mark.parametrize("mode", [[], ["--overwrite"]])
def test_what_others_write_to_the_metadata_during_a_run_is_kept(cli, caption, mock, mode):
    path = Path("photos/train/metadata.jsonl")
    theirs = [{"file_name": "a.png", "text": "By hand."}, {"file_name": "other.png", "text": "Another command's."}]
    mock.answer = lambda _: path.write_text("\n".join(map(json.dumps, theirs))) and says("A dog.")
    cli(*caption, "--metadata", *mode)
    assert read_lines(path) == [*theirs, {"file_name": "b.v2.png", "text": "A dog."}]


def test_sigterm_saves_what_ctrl_c_would(cli, caption, monkeypatch):
    monkeypatch.setattr("focus_pl.commands.caption._shown", lambda *_: signal.raise_signal(signal.SIGTERM))
    with pytest.raises(SystemExit) as stop:
        cli(*caption, "--metadata")
    assert (stop.value.code, len(read_lines("photos/test/metadata.jsonl"))) == (128 + signal.SIGTERM, 1)


@pytest.mark.parametrize("place", ["photos", "photos/train"])
def test_a_metadata_file_further_up_is_used_with_its_own_column(cli, caption, place):
    mine = {"file_name": "train/a.png", "caption": "Mine."}
    Path("photos/metadata.jsonl").write_text(json.dumps(mine))
    cli("caption", place, *caption[2:], "--metadata")
    [path] = Path("photos").rglob("metadata.jsonl")
    assert read_lines(path)[0] == mine
    assert read_lines(path)[-1] == {"file_name": "train/b.v2.png", "caption": "A dog. It runs."}


def test_a_column_of_unknown_name_is_asked_about(cli, refused, caption):
    (path := Path("photos/test/metadata.jsonl")).write_text('{"file_name": "gone.png", "en": ["A cat."]}')
    assert "--metadata_column en" in refused(*caption, "--metadata")
    cli(*caption, "--metadata_column=en")
    assert read_lines(path)[1] == {"file_name": "é.png", "en": ["A dog. It runs."]}


def test_a_caption_in_one_file_is_copied_to_the_other(cli, caption):
    Path("photos/test/é.txt").write_text("Mine.")
    cli(*caption, "--sidecar", "--metadata", "--prefix=ohwx")
    assert read_lines("photos/test/metadata.jsonl") == [{"file_name": "é.png", "text": "Mine."}]


@pytest.mark.parametrize(
    ("earlier", "expected"),
    [
        ("cat, indoors", "sks, cat, indoors, A dog. It runs."),
        ("cat, indoors,", "sks, cat, indoors, A dog. It runs."),
        ("sks", "sks, A dog. It runs."),
        ("cat, sks", "sks, cat, A dog. It runs."),
        ("sks cat", "sks cat, A dog. It runs."),
        ("skstyle", "sks, skstyle, A dog. It runs."),
    ],
)
def test_a_caption_is_appended_to_tags_as_one_more(cli, caption, earlier, expected):
    Path("photos/train/a.txt").write_text(earlier)
    for _ in range(2):
        cli(*caption, "--sidecar", "--append", "--prefix=sks,")
        assert sidecars()["a.txt"] == f"{expected}\n"


def test_several_lines_are_appended_to_only_once_their_meaning_is_given(cli, caption, capsys):
    (path := Path("photos/train/a.txt")).write_text("One.\nTwo.\n")
    with pytest.raises(SystemExit):
        cli(*caption, "--sidecar", "--append")
    assert ("--sidecar_as" in capsys.readouterr().err, path.read_text()) == (True, "One.\nTwo.\n")
    cli(*caption, "--sidecar_as=lines", "--append", "--prefix=sks")
    assert path.read_text() == "sks One.\nsks Two.\nsks A dog. It runs.\n"


def test_an_empty_sidecar_is_no_caption_and_kohyas_extension_is_written(cli, refused, caption):
    Path("photos/train/a.caption").write_text(" \n")
    cli(*caption, "--sidecar_extension=.caption")
    assert (Path("photos/train/a.caption").read_text(), sidecars()) == ("A dog. It runs.\n", {})
    assert "that of a text file" in refused(*caption, "--sidecar_extension=.PNG", "--overwrite")


def test_a_rewrite_keeps_a_files_mode_and_links(cli, caption):
    for name in ("linked.txt", "hard.txt", "photos/test/é.txt"):
        Path(name).write_text("Old.")
    Path("photos/train/a.txt").symlink_to(Path("linked.txt").resolve())
    Path("photos/train/b.v2.txt").hardlink_to("hard.txt")
    Path("photos/test/é.txt").chmod(0o640)
    cli(*caption, "--sidecar", "--overwrite")
    assert {Path(name).read_text() for name in ("linked.txt", "hard.txt")} == {"A dog. It runs.\n"}
    assert Path("photos/test/é.txt").stat().st_mode & 0o777 == 0o640


def test_a_full_disk_names_the_file_and_leaves_no_part_of_it(refused, caption, monkeypatch):
    def write(path, data):
        path.write_text("A d")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", write)
    assert "photos/test/é.txt: No space left" in refused(*caption, "--sidecar")
    assert {path.suffix for path in Path("photos").rglob("*.*")} == {".png"}


def test_a_request_takes_a_prompt_of_ones_own(cli, caption, mock):
    cli(*caption, "--focus=only clothing", "--prompt=Clothes?")
    assert prompt(mock.asked[0]) == "Clothes?"


def swap(first, second):
    Path(first).rename("spare")
    Path(second).rename(first)
    Path("spare").rename(second)


def widths(path="out.jsonl"):
    return sorted((line["focus"], line["image"], line["caption"].split()[-2]) for line in read_lines(path))


def test_every_focus_follows_a_renamed_image(cli, by_size, mock):
    command = *by_size, "--output=out.jsonl"
    cli(*command, "--focus=attribute", "--prompt=Colours?")
    cli(*command)
    swap("photos/train/a.png", "photos/test/é.png")
    Path("photos/train/b.v2.png").rename("photos/train/c.png")
    cli(*command)
    now = [("photos/test/é.png", "30"), ("photos/train/a.png", "200"), ("photos/train/c.png", "70")]
    assert (widths(), len(mock.asked)) == ([(focus, *own) for focus in ("attribute", "general") for own in now], 6)


def test_the_output_follows_a_folder_that_moved(cli, by_size, mock, monkeypatch):
    cli(*by_size, "--output=out.jsonl")
    Path("moved").mkdir()
    for name in ("photos", "out.jsonl"):
        shutil.move(name, "moved")
    monkeypatch.chdir("moved")
    swap("photos/train/a.png", "photos/test/é.png")
    cli(*by_size, "--output=out.jsonl")
    now = [("photos/test/é.png", "30"), ("photos/train/a.png", "200"), ("photos/train/b.v2.png", "70")]
    assert (widths(), len(mock.asked)) == ([("general", *own) for own in now], 3)


def test_a_caption_that_was_written_for_another_image_is_replaced_unless_it_was_edited(cli, by_size, images):
    command = *by_size, "--output=out.jsonl", "--sidecar", "--metadata", "--prefix=sks"
    cli(*command)
    Path("photos/train/b.v2.txt").write_text("Mine.")
    Path("photos/test/é.png").replace("photos/train/a.png")
    shutil.copy(images[3], "photos/train/b.v2.png")
    cli(*command)
    assert (sidecars()["a.txt"], sidecars()["b.v2.txt"]) == ("sks It is 200 wide.\n", "Mine.")
    assert [row["text"] for row in read_lines("photos/train/metadata.jsonl")] == ["sks It is 200 wide.", "Mine."]


def test_each_of_two_copies_keeps_its_own_line(cli, by_size):
    shutil.copy("photos/train/a.png", "photos/train/copy.png")
    cli(*by_size, "--output=out.jsonl")
    Path("out.jsonl").write_text(Path("out.jsonl").read_text().replace("It is 30 wide.", "Mine.", 1))
    cli(*by_size, "--output=out.jsonl", "--sidecar")
    assert (sidecars()["a.txt"], sidecars()["copy.txt"]) == ("Mine.\n", "It is 30 wide.\n")


def test_an_output_is_not_read_back_for_renamed_images(cli, refused, by_size):
    cli("caption", Path("photos").resolve(), *by_size[2:], "--output=out.jsonl")
    Image.new("RGB", (9, 9)).save("photos/train/b.v2.png")  # as an editor would
    assert "Warning" not in cli("check", "out.jsonl").out
    swap("photos/train/a.png", "photos/test/é.png")
    assert "run `caption` again" in refused("check", "out.jsonl")


def test_two_commands_that_begin_on_one_empty_output(tmp_path):
    path, image = tmp_path / "out.jsonl", tmp_path / "a.png"
    first, same, other = (CaptionOutput(path) for _ in range(3))
    for output, limit in ((first, 5), (same, 5), (other, 9)):
        output.start({image: "1"}, "general", "model", {"limit": limit})
    for output in (first, same):
        output.add(image, "1", {"focus": "general", "caption": "A dog."})
    with pytest.raises(UserError, match="another limit, 5"):
        other.add(image, "1", {"focus": "general", "caption": "A cat."})
    same.finish()
    assert [line["caption"] for line in read_lines(path)] == ["A dog."]


def test_a_sidecar_that_two_pictures_share_is_not_written(cli, refused, caption, images):
    shutil.copy(images[3], "photos/train/a.jpg")
    Path("photos/train/a.txt").write_text("Mine.")
    assert "would share" in refused("caption", "photos/train/a.png", *caption[2:], "--sidecar", "--overwrite")
    shutil.copy(images[0], "photos/train/a.jpg")
    Path("photos/train/b.v2.txt").hardlink_to("photos/train/a.txt")
    assert "would share" in refused(*caption, "--sidecar", "--append")
    cli(*caption, "--sidecar")
    assert sidecars() == {"a.txt": "Mine.", "b.v2.txt": "Mine.", "é.txt": "A dog. It runs.\n"}


@pytest.mark.parametrize(
    ("text", "option", "cause"),
    [("0 0.5 0.5 0.1 0.1", "--overwrite", "YOLO"), ("A.\nB.", "--metadata", "--sidecar_as")],
)
def test_a_file_that_is_not_plainly_one_caption_is_left_and_named(cli, caption, capsys, text, option, cause):
    Path("photos/test/é.txt").write_text(text)
    with pytest.raises(SystemExit):
        cli(*caption, "--sidecar", option)
    assert (cause in capsys.readouterr().err, sidecars()["é.txt"]) == (True, text)
    assert not Path("photos/test/metadata.jsonl").exists()


def test_a_sidecar_in_capitals_is_a_caption(cli, caption):
    Path("photos/train/a.TXT").write_text("Mine.")
    cli(*caption, "--sidecar")
    assert [path.read_text() for path in Path("photos/train").glob("a.[tT]*")] == ["Mine."]


def test_metadata_may_have_a_row_for_each_of_an_images_captions(cli, caption, capsys):
    rows = [{"file_name": name, "text": text} for name, text in (("a.png", "A."), ("x.png", "X."), ("a.png", "B."))]
    (path := Path("photos/train/metadata.jsonl")).write_text("\n".join(map(json.dumps, rows)))
    with pytest.raises(SystemExit):
        cli(*caption, "--metadata", "--overwrite")
    assert "has several rows" in capsys.readouterr().err
    cli(*caption, "--metadata")
    assert read_lines(path) == [*rows, {"file_name": "b.v2.png", "text": "A dog. It runs."}]


def test_a_title_is_not_written_over_and_a_class_is_no_caption(cli, refused, caption):
    (path := Path("photos/test/metadata.jsonl")).write_text('{"file_name": "é.png", "title": "Day one"}')
    assert "--metadata_column title" in refused(*caption, "--metadata", "--overwrite")
    path.write_text('{"file_name": "é.png", "label": "red fox"}')
    cli(*caption, "--metadata")
    assert read_lines(path) == [{"file_name": "é.png", "label": "red fox", "text": "A dog. It runs."}]


def test_an_image_that_a_row_names_as_its_mask_gets_no_caption(cli, caption):
    row = {"file_name": "a.png", "mask_file_name": "b.v2.png"}
    (path := Path("photos/train/metadata.jsonl")).write_text(json.dumps(row))
    assert "add mask_file_name to each new metadata.jsonl" in cli(*caption, "--metadata", "--sidecar").err
    assert (read_lines(path), sorted(sidecars())) == ([row | {"text": "A dog. It runs."}], ["a.txt", "é.txt"])


def test_a_link_to_a_folder_finds_the_metadata_above_the_real_one(cli, caption):
    Path("photos/metadata.jsonl").write_text('{"file_name": "train/a.png", "text": "Mine."}')
    Path("link").symlink_to("photos/train")
    cli("caption", "link", *caption[2:], "--metadata")
    [path] = Path("photos").rglob("metadata.jsonl")
    assert [row["file_name"] for row in read_lines(path)] == ["train/a.png", "train/b.v2.png"]


@pytest.mark.parametrize(
    ("text", "prefix", "expected"),
    [
        ("A man, woman, and child.", "woman,", "woman, A man, woman, and child."),
        ("dog, sks, outdoors", "sks, dog,", "sks, dog, outdoors"),
    ],
)
def test_a_prefix_moves_tags_and_leaves_a_sentence_its_words(text, prefix, expected):
    assert with_prefix(text, prefix) == expected


@pytest.mark.skipif(sys.platform == "win32", reason="there the cache holds the only lock")
def test_the_lock_holds_with_no_usable_cache(cli, caption):
    Path("cache").touch()
    cli(*caption, "--metadata", "--sidecar", "--output=out.jsonl")

    def enter():
        with locked(Path("out.jsonl")):
            pass

    with locked(Path("out.jsonl")):
        (other := Thread(target=enter)).start()
        other.join(0.1)
        assert other.is_alive()
    other.join()
