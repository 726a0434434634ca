"""Finding, naming and opening images."""

import os
import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image, ImageOps

from focus_pl.errors import UserError, first_line, require, short_list

SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".avif", ".heic", ".bmp", ".gif", ".tif", ".tiff"}
_VISUAL_GENOME = ("VG_100K", "VG_100K_2")  # the folders that its two archives unpack into
_COCO_2014 = re.compile(r"^coco_[a-z]+20\d\d_")


def open_image(source: Path | Image.Image, at_least: int | None = None) -> Image.Image:
    """The image as a viewer shows it: upright, in RGB, with any transparency on white.

    A JPEG decodes several times faster at a reduced size, with sides of `at_least` pixels.
    """
    with _opened(source) if isinstance(source, Path) else nullcontext(source) as file:
        if at_least:
            file.draft(None, (at_least, at_least))
        image = ImageOps.exif_transpose(file)
        if image.mode.startswith("I;16"):  # Pillow would clip these at 255
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        return image.convert("RGB")


def list_images(places: Iterable[Path]) -> list[Path]:
    """The files as given, and the images at any depth of each folder, without hidden ones."""
    found = []
    for place in map(Path.expanduser, places):
        require(place.exists(), f"there is no file or folder {place}")
        inside = [path for path in sorted(place.rglob("*")) if _is_image(path, place)] if place.is_dir() else [place]
        require(inside, f"{place} holds no images")
        found += inside
    return list(dict.fromkeys(found))


def images_by_name(folder: Path) -> dict[str, Path]:
    return {path.relative_to(folder).as_posix(): path for path in list_images([folder])}


def _is_image(path: Path, folder: Path) -> bool:
    is_hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
    return path.suffix.lower() in SUFFIXES and not is_hidden and not path.is_dir()


def locate_images(names: Iterable[str], listing: Path, folder: Path | None) -> dict[str, Path]:
    """The file of each image that the file `listing` names."""
    unique = list(dict.fromkeys(names))
    found = find_images(unique, listing, folder)
    missing = [name for name in unique if name not in found]
    require(
        not missing,
        f"{len(missing)} of the {len(unique)} images in {listing} are not in "
        f"{' or '.join(map(str, _folders(listing, folder)))}: {short_list(missing)}. "
        "The option `images` sets the folder",
    )
    return found


def find_images(names: Collection[str], listing: Path, folder: Path | None) -> dict[str, Path]:
    """The files that are there. With no folder given, they lie beside the listing or in `images/` there."""
    for name in names:
        require(not leaves_folder(name), f"{listing}: the image path {name!r} leaves the image folder")
    return max((_find_in(place, names) for place in _folders(listing, folder)), key=len)


def leaves_folder(name: str) -> bool:
    return name.startswith("/") or name[1:3] == ":/" or ".." in name.split("/")


def _folders(listing: Path, folder: Path | None) -> list[Path]:
    beside = listing.expanduser().parent
    return [Path(folder).expanduser()] if folder else [beside, beside / "images"]


def _find_in(folder: Path, names: Collection[str]) -> dict[str, Path]:
    """A name that is no file's is looked for as an id, and in any letter case."""
    found = {name: folder / name for name in names if os.path.isfile(folder / name)}  # noqa: PTH113 (any name is safe)
    if rest := [name for name in names if name not in found]:
        inner = {folder / PurePosixPath(name).parent for name in rest} | {folder / part for part in _VISUAL_GENOME}
        files = (path for place in inner if os.path.isdir(place) for path in place.iterdir())  # noqa: PTH112
        index = ImageIndex(path.relative_to(folder).as_posix() for path in files if path.suffix.lower() in SUFFIXES)
        found |= {name: folder / file for name in rest if (file := index.find(name))}
    return {name: found[name] for name in names if name in found}


def image_id(name: str) -> str:
    """A name's id across data sets: `val2017/000000000139.jpg` and COCO's 139 give one id."""
    file = PurePosixPath(unicodedata.normalize("NFC", name).lower())  # macOS stores accents apart
    stem = _COCO_2014.sub("", file.stem if file.suffix in SUFFIXES else file.name)
    return stem.lstrip("0") or "0" if stem.isdecimal() else stem


class ImageIndex:
    """Resolves an image's name, file name or id to one of a set of known names."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = dict.fromkeys(names)
        self._by_id: dict[str, list[str]] = defaultdict(list)
        for name in self._names:
            self._by_id[image_id(name)].append(name)

    def find(self, name: str) -> str | None:
        if name in self._names:
            return name
        alike = [known for known in self.with_id(name) if folders_agree(name, known)]
        alike = [known for known in alike if PurePosixPath(known).name == PurePosixPath(name).name] or alike
        require(len(alike) < 2, f"the image {name!r} could be any of {short_list(alike)}; give its whole name")
        return alike[0] if alike else None

    def with_id(self, name: str) -> list[str]:
        return self._by_id.get(image_id(name), [])


def folders_agree(first: str, second: str) -> bool:
    """As far as both names give them: train/1.jpg is not val/1.jpg."""
    folders = (reversed(PurePosixPath(name.lower()).parent.parts) for name in (first, second))
    return all(one == other for one, other in zip(*folders, strict=False))


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # at twice that size it raises
            file = Image.open(path)
        with file:
            yield file
    except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
        raise UserError(f"cannot read the image {path}: {first_line(error)}") from error
