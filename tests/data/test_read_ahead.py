import shutil

import pytest

from focus_pl.data import read_ahead
from focus_pl.data.images import open_image
from focus_pl.errors import UserError


def test_each_file_is_decoded_once_and_as_it_is_now(images, tmp_path, monkeypatch):
    paths = [shutil.copy(image, tmp_path / image.name) for image in images]
    paths[2].write_text("no picture")
    opened, reader = [], read_ahead.ReadAhead()
    monkeypatch.setattr(read_ahead, "open_image", lambda path: opened.append(path) or open_image(path))
    reader.expect(paths)
    assert reader.open(paths[0]) == open_image(paths[0])
    assert len(opened) <= 1 + read_ahead.AHEAD
    shutil.copy(images[6], paths[1])
    assert reader.open(paths[1]) == open_image(images[6])
    with pytest.raises(UserError, match=paths[2].name):
        reader.open(paths[2])
    assert [reader.open(path) for path in paths[3:]] == list(map(open_image, paths[3:]))
    assert [opened.count(path) for path in paths[2:]] == [1] * 5
