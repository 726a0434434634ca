"""`caption --sidecar`, `--metadata`, `--prefix` and `--max_words`, against a server with set answers."""

import json
import shutil
from pathlib import Path

import pytest

from focus_pl.focus import content_focus
from focus_pl.language.shorten import shorten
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
    assert "prefix or max_words" in refused(*caption, "--output=out.jsonl", "--prefix=ohwx")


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
    assert "at least 1" in refused(*caption, "--max_words=0")
    Path("photos/test/metadata.jsonl").write_text('{"image": "a.png"}')
    assert "metadata.jsonl, record 1: no field 'file_name'" in refused(*caption, "--metadata")
    Path("photos/test/metadata.jsonl").rename("photos/test/metadata.csv")
    assert "beside photos/test/metadata.csv" in refused(*caption, "--metadata")
    shutil.copy("photos/train/a.png", "photos/train/a.jpg")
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
