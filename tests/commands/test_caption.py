import json
import re
import struct
import zlib

import pytest
from PIL import Image

from focus_pl.backbones.fast import FastPolicy
from focus_pl.backbones.policy import Policy
from focus_pl.captioner import Captioner
from focus_pl.chat import ServerChat
from focus_pl.data.captions import read_captions
from focus_pl.data.images import open_image
from focus_pl.demo import photographs
from focus_pl.errors import UserError
from tests.helpers import read_lines
from tests.judges.mock import says


@pytest.fixture
def options(tiny_model):
    return "--model", tiny_model("qwen"), "--max_pixels=2048", "--max_new_tokens=8", "--batch_size=3"


@pytest.mark.slow
def test_the_default_model_captions_a_real_photograph(cli):
    path = photographs(["chelsea.png"])["chelsea.png"]
    line = json.loads(cli("caption", path, "--without=furniture", "--json").out)
    assert list(line) == ["image", "focus", "caption", "cut_off", "confidence", "sentences"]
    assert "cat" in line["caption"]
    assert line["caption"] == " ".join(sentence["text"] for sentence in line["sentences"])
    vehicles, animals = cli("caption", path, "--focus=only vehicles"), cli("caption", path, "--without=animals")
    assert vehicles.out == f"{path}: There are no vehicles.\n"
    assert not re.search(r"\b(cat|kitten)s?\b", animals.out)


def test_batches_and_python_give_the_captions_of_one_image_at_a_time(cli, options, tiny_model, images):
    lines = map(json.loads, cli("caption", images[0].parent, *options, "--json").out.splitlines())
    captioner = Captioner(tiny_model("qwen"), max_pixels=2048, max_new_tokens=8)
    expected = {str(path): captioner.caption(path) for path in images}
    assert {line["image"]: line["caption"] for line in lines} == expected
    assert len(set(expected.values())) > 3
    assert captioner.caption(Image.open(images[1])) == expected[str(images[1])]
    with pytest.raises(UserError, match=r"cannot read the image gone\.png"):
        captioner.caption("gone.png")


def test_a_bad_image_is_named_and_costs_no_other(cli, options, images, tmp_path, capsys):
    folder = tmp_path / "photos"
    (folder / "inner").mkdir(parents=True)
    good = {"grey.PNG": "L", "print.JPG": "CMYK", "inner/clear.webp": "RGBA", "few.gif": "P"}
    for name, mode in good.items():
        Image.open(images[1]).convert(mode).save(folder / name)
    Image.new("RGB", (3000, 2)).save(folder / "thin.png")  # Qwen's processor refuses this shape unpadded
    png = images[0].read_bytes()
    header = b"IHDR" + struct.pack(">II", 60_000, 60_000) + png[24:29]
    (folder / "huge.png").write_bytes(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])
    (folder / "cut.png").write_bytes(png[:100])
    for name in ("notes.txt", "._grey.PNG", "text.jpg"):
        (folder / name).write_text("no picture")

    with pytest.raises(SystemExit):
        cli("caption", "photos", *options, "--json")
    printed = capsys.readouterr()
    assert {json.loads(line)["image"] for line in printed.out.splitlines()} == {
        f"photos/{name}" for name in (*good, "thin.png")
    }
    assert all(f"photos/{name}" in printed.err for name in ("huge.png", "cut.png", "text.jpg"))
    assert "3 of 8 images could not be captioned" in printed.err


def test_an_unforeseen_fault_in_one_image_costs_no_other(mock, images, monkeypatch):
    monkeypatch.setattr("focus_pl.chat.images.open_image", lambda p: abs("odd") if p == images[1] else open_image(p))
    mock.script(says("A dog."))
    first, second, third = Captioner(ServerChat("mock", mock.url)).caption_all(images[:3])
    assert (first, third) == ("A dog.", "A dog.")
    assert f"cannot use the image {images[1]}: bad operand" in str(second)


def test_a_caption_that_was_cut_off_says_so(cli, options, mock, images):
    printed = cli("caption", images[0], *options, "--json")
    assert json.loads(printed.out)["cut_off"] is True
    assert f"Cut off: {images[0]}" in printed.err
    assert "1 of 1 captions were cut off in mid-sentence. Raise --max_new_tokens" in printed.err
    mock.script(says("A dog."))
    printed = cli("caption", images[0], {"chat": mock.chat_config()}, "--json")
    assert (json.loads(printed.out)["cut_off"], "ut off" in printed.err) == (False, False)


def test_thinking_is_no_caption(cli, capsys, options, mock, images, monkeypatch, tmp_path):
    monkeypatch.setattr("focus_pl.backbones.policy._eos_ids", lambda _, tokenizer: frozenset(range(len(tokenizer))))
    monkeypatch.setattr(Policy, "text", lambda *_: "<think>Maybe a dog? No.</think>\nA stove.")
    assert cli("caption", images[0], *options).out == f"{images[0]}: A stove.\n"
    monkeypatch.setattr(Policy, "text", lambda *_: "<think>Maybe a")
    mock.script(says("", "length"))
    for model in (options, [{"chat": mock.chat_config()}]):
        with pytest.raises(SystemExit):
            cli("caption", images[0], *model, "--output=out.jsonl")
        assert "ended before its first word" in capsys.readouterr().err
        assert not (tmp_path / "out.jsonl").exists()


def test_output_resumes_after_a_kill(cli, refused, options, talker, images, tmp_path):
    command, output = ["caption", images[0].parent, *options, "--output=out.jsonl"], tmp_path / "out.jsonl"
    cli(*command)
    expected, lines = read_lines(output), output.read_text().splitlines(keepends=True)
    output.write_text("".join(lines[:4]) + lines[4][:30])
    printed = cli(*command)
    assert "4 of 7 images are already in out.jsonl under the focus 'general'" in printed.err
    assert len(printed.out.splitlines()) == 3
    assert read_lines(output) == expected
    cli(*command, "--focus=relation")
    assert len(read_captions(output)) == 14
    assert "another model" in refused(*command, "--model", talker)


def test_a_repetition_penalty_changes_the_captions_and_needs_its_own_output(cli, refused, options, images):
    command = ["caption", images[0].parent, *options]
    assert cli(*command, "--output=out.jsonl").out != cli(*command, "--repetition_penalty=5").out
    assert "repetition_penalty" in refused(*command, "--output=out.jsonl", "--repetition_penalty=5")
    for wrong in ("0.5", ".nan", ".inf"):
        assert "repetition_penalty must be 1 or more" in refused(*command, f"--repetition_penalty={wrong}")


def test_a_mistake_gets_one_message(refused, options, images, tmp_path):
    (tmp_path / "notes.txt").write_text("my notes")
    assert "no file or folder gone" in refused("caption", "gone", *options)
    assert "holds no images" in refused("caption", ".", *options)
    assert "unknown focus 'colour'" in refused("caption", images[0], *options, "--focus=colour")
    assert "cannot use the device" in refused("caption", images[0], *options, "--device=abacus")
    assert "not a file that `caption --output` wrote" in refused("caption", images[0], *options, "--output=notes.txt")
    assert (tmp_path / "notes.txt").read_text() == "my notes"


def test_several_focuses_encode_each_image_once_and_resume(cli, refused, talker, images, tmp_path, monkeypatch):
    monkeypatch.setenv("FOCUS_PL_FEATURE_CACHE_GIB", "0")
    given = ["caption", *images[:3], "--model", talker, "--max_new_tokens=4", "--max_pixels=1024", "--batch_size=2"]
    alone = cli(*given, "--focus=relation", "--json", "--output=out.jsonl").out.splitlines()
    encoded, encode = [], FastPolicy.encoded
    monkeypatch.setattr(FastPolicy, "encoded", lambda own, image: encoded.append(found := encode(own, image)) or found)
    together = cli(*given, "--focus=all", "--json").out.splitlines()
    assert len({id(prompt.features) for prompt in encoded}) == 3
    assert (len(together), [line for line in together if '"relation"' in line]) == (15, alone)
    assert cli(*given, "--focus=relation, attribute", "--output=out.jsonl").out.count(" (attribute): ") == 3
    assert len((tmp_path / "out.jsonl").read_text().splitlines()) == 6
    assert cli(*given, "--focus=only dogs, trees").out.count("\n") == 3  # one request
    assert cli(*given, "--focus=only dogs,attribute").out.count("\n") == 6
    assert "one --focus" in refused(*given, "--focus=all", "--sidecar")
    assert "unknown focus 'relatoin'" in refused(*given, "--focus=general,relatoin")


def test_a_runs_folder_points_to_its_checkpoint(refused, images, tmp_path):
    (tmp_path / "run/checkpoints").mkdir(parents=True)
    (tmp_path / "run/checkpoints/last.ckpt").touch()
    assert "run/checkpoints/last.ckpt" in refused("caption", images[0], "--model=run")
