"""Finds the images that two sets share, by id and by content."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from tqdm import tqdm

from focus_pl.errors import UserError, require, short_list
from focus_pl.files.images import ImageIndex, folders_agree, open_image

NEAR = 4  # Hamming distance, of 64 bits, up to which two hashes are one image resized or saved again

ImageHashes = Sequence[Sequence[str]]
"""Pairs of an image's name and the perceptual hash of its content, which is "" where the file is unavailable."""


def image_hashes(paths: Mapping[str, Path]) -> list[list[str]]:
    """This decodes each image, and so finds the broken ones before a run does."""
    hashes = _content_hashes(paths)
    broken = [str(error) for error in hashes.values() if isinstance(error, UserError)]
    require(not broken, short_list(broken, 5))
    return [[name, str(content)] for name, content in hashes.items()]


def known_image_hashes(names: Iterable[str], paths: Mapping[str, Path]) -> list[list[str]]:
    """Of images whose files may be missing or broken."""
    listed = list(names)
    hashes = _content_hashes({name: paths[name] for name in listed if name in paths})
    return [[name, content if isinstance(content := hashes.get(name), str) else ""] for name in listed]


def shared_images(own: ImageHashes, others: ImageHashes) -> dict[str, str]:
    """The names in `own` that `others` has too, each with the evidence."""
    index, unhashed = ImageIndex(name for name, _ in others), {name for name, content in others if not content}
    hashed = [(name, int(content, 16)) for name, content in others if content]
    hashes = np.array([content for _, content in hashed], np.uint64)
    found = {}
    for name, content in own:
        near = np.flatnonzero(np.bitwise_count(hashes ^ np.uint64(int(content or "0", 16))) <= NEAR)
        # Another folder sets an id apart only where the contents can be compared.
        same = (o for o in index.with_id(name) if folders_agree(name, o) or not content or o in unhashed)
        if content and len(near):
            found[name] = f"{name} looks like {hashed[near[0]][0]}"
        elif other := next(same, None):
            found[name] = f"{name} has the id of {other}"
    return found


def check_no_overlap(own: ImageHashes, others: ImageHashes, what: str) -> None:
    shared = shared_images(own, others)
    require(not shared, f"{len(shared)} {what}: {short_list(shared.values())}. `--data.allow_overlap true` allows it")


def _content_hashes(paths: Mapping[str, Path]) -> dict[str, str | UserError]:
    with ThreadPoolExecutor(8) as pool:
        hashes = pool.map(lambda path: _content_hash(path.resolve(), path.stat().st_mtime_ns), paths.values())
        return dict(zip(paths, list(tqdm(hashes, "Checking images", len(paths), leave=False, delay=2)), strict=True))


@functools.cache
def _content_hash(path: Path, modified: int) -> str | UserError:
    from imagehash import phash  # it brings scipy, which `check` has no time for

    try:
        return str(phash(open_image(path, at_least=128)))
    except UserError as error:
        return error
