"""Finding, naming and opening images."""

import hashlib
import logging
import os
import re
import unicodedata
from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path, PurePosixPath

from PIL import Image

from focus_pl.data.pixels import HEIC, decode, padded
from focus_pl.data.source import Source
from focus_pl.errors import UserError, require, short_list

log = logging.getLogger(__name__)

SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".jp2", ".png", ".webp", ".avif", *HEIC),
    *(".bmp", ".gif", ".tif", ".tiff", ".pgm", ".ppm"),
}
_NO_DECODER = {".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".raf", ".rw2", ".jxl", ".svg"}
_MASK = re.compile(r"(.+)[-_.]mask", re.IGNORECASE)
_VISUAL_GENOME = ("VG_100K", "VG_100K_2")  # the folders that its two archives unpack into
_COCO_2014 = re.compile(r"^coco_[a-z]+20\d\d_")


def open_image(source: Path | Image.Image, at_least: int | None = None) -> Image.Image:
    """The image as a viewer shows it, in a shape that any model takes. Its sides may shrink to `at_least` pixels."""
    return padded(decode(source, at_least))


def content_digest(path: Path) -> str:
    """A hash of the file's bytes, by which an image is known whatever its name."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]
    except OSError as error:
        raise UserError(f"cannot read the image {path}: {error.strerror}") from error


def real_place(image: Path) -> Path:
    """The same from any working folder. An image that is a link keeps its own name."""
    return image.parent.resolve() / image.name


def list_images(places: Iterable[Path]) -> list[Path]:
    """The files given, and the images at any depth of each folder, without hidden ones or trainers' masks."""
    found = []
    for place in map(Path.expanduser, places):
        require(place.exists(), f"there is no file or folder {place}")
        inside = _images_in(place) if place.is_dir() else [place]
        require(inside, f"{place} holds no images")
        found += inside
    first: dict[Path, Path] = {}
    for image in found:
        first.setdefault(real_place(image), image)
    return without_masks(list(first.values()))


def without_masks(images: list[Path]) -> list[Path]:
    """Trainers keep masks and conditioning images among the photographs. Given alone, they stay."""
    stems = {path.with_suffix("") for path in images}
    masks = {path for path in images if _is_mask(path, stems)}
    if len(masks) in (0, len(images)):
        return images
    log.info("Left out %d masks and conditioning images: %s", len(masks), short_list(map(str, sorted(masks))))
    return [path for path in images if path not in masks]


def _is_mask(path: Path, stems: Collection[Path]) -> bool:
    """By OneTrainer's and ai-toolkit's own names. The bare word counts only for a PNG whose photograph is there."""
    if path.stem.lower().endswith(("-masklabel", "-condlabel")) or path.parent.name == "_controls":
        return True
    if path.suffix.lower() != ".png":
        return False
    if path.parent.name.lower() in ("mask", "masks"):
        return any(path.parent.parent / folder / path.stem in stems for folder in ("", "images", "image", "img"))
    return bool((match := _MASK.fullmatch(path.stem)) and path.parent / match[1] in stems)


def images_by_name(folder: Path) -> dict[str, Path]:
    return {path.relative_to(folder).as_posix(): path for path in list_images([folder])}


def _images_in(folder: Path) -> list[Path]:
    files = sorted(visible_files(folder))
    if others := [str(path) for path in files if path.suffix.lower() in _NO_DECODER]:
        log.warning("Left out %d images of a type that has no decoder: %s", len(others), short_list(others))
    return [path for path in files if path.suffix.lower() in SUFFIXES]


def visible_files(top: Path) -> Iterator[Path]:
    """At any depth. Links to folders are followed last, so that each folder is read once, and by its own name."""
    waiting, seen = deque([top]), set(top.resolve().parents)
    while waiting:
        folder = waiting.popleft()
        if (real := folder.resolve()) in seen:
            continue
        seen.add(real)
        try:
            paths = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
        except OSError as error:
            log.warning("Left out the folder %s: %s", folder, error.strerror)
            continue
        for path in paths:
            if path.is_dir():
                (waiting.append if path.is_symlink() else waiting.appendleft)(path)
            elif path.suffix.lower() in SUFFIXES or path.exists():
                yield path
            else:
                log.warning("Left out %s, a link to nothing", path)


def locate_images(names: Iterable[str], listing: Path | Source, folder: Path | None) -> dict[str, Path]:
    """The file of each image that the file `listing` names."""
    unique = list(dict.fromkeys(names))
    found = find_images(unique, listing, folder)
    missing = [name for name in unique if name not in found]
    require(
        not missing,
        f"{len(missing)} of the {len(unique)} images in {listing} are not in "
        f"{' or '.join(map(str, _folders(listing, folder))) or 'it'}: {short_list(missing)}. "
        "The option `images` sets the folder",
    )
    return found


def find_images(names: Collection[str], listing: Path | Source, folder: Path | None) -> dict[str, Path]:
    """The files that are there. With no folder given, they lie beside the listing or in `images/` there."""
    inside = {}
    for name in names:
        if not (own := within_folder(name, listing, folder)):
            raise UserError(f"{listing}: the image path {name!r} leaves the image folder, which `images` sets")
        inside[name] = own
    held = listing.embedded if isinstance(listing, Source) else {}
    index = ImageIndex(held)
    found = {name: held[known] for name in names if held and (known := index.find(name))}
    rest = [own for name, own in inside.items() if name not in found]
    files = max((_find_in(place, rest) for place in _folders(listing, folder)), key=len, default={})
    found = {name: path for name, own in inside.items() if (path := found.get(name) or files.get(own))}
    if isinstance(listing, Source):
        _refuse_renamed(found, listing)
    return found


def within_folder(name: str, listing: Path | Source, folder: Path | None) -> str | None:
    """A path that is absolute, or goes up, as one inside the image folder. None if it lies elsewhere."""
    if not (name.startswith("/") or name[1:3] == ":/" or ".." in name.split("/")):
        return name
    for top in _folders(listing, folder)[:1] if name[1:3] != ":/" or Path(name).is_absolute() else ():
        path = real_place(top / name.removeprefix(f"{top.as_posix()}/"))  # as `caption ../data/photos` names it
        if path.is_relative_to(top.resolve()) and path.name != "..":
            return path.relative_to(top.resolve()).as_posix()
    return None


def _refuse_renamed(found: Mapping[str, Path], source: Source) -> None:
    """A file may have been edited since it was captioned, but not have become another of the images."""
    names = {digest: name for name, digest in source.digests.items()}
    for name in filter(source.digests.__contains__, found):
        digest = content_digest(found[name])
        if digest != source.digests[name] and digest in names:
            raise UserError(f"{found[name]} is the image that {source} has as {names[digest]}; run `caption` again")


def _folders(listing: Path | Source, folder: Path | None) -> list[Path]:
    if folder:
        return [Path(folder).expanduser()]
    beside = listing.folder if isinstance(listing, Source) else listing.expanduser().parent
    return [beside, beside / "images"] if beside else []


def _find_in(folder: Path, names: Collection[str]) -> dict[str, Path]:
    """A name that is no file's is looked for as an id, and in any letter case."""
    # A name may begin with the folder's own, as Karpathy's val2014/1.jpg does.
    parts = folder.absolute().parts
    starts = ["".join(f"{part}/" for part in parts[start:]) for start in range(1, len(parts) + 1)]
    tried = ((name, folder / name.removeprefix(start)) for name in names for start in starts if name.startswith(start))
    found = {name: path for name, path in tried if os.path.isfile(path)}  # noqa: PTH113 (any name is safe)
    if rest := [name for name in names if name not in found]:
        inner = {folder / PurePosixPath(name).parent for name in rest} | {folder / part for part in _VISUAL_GENOME}
        files = (path for place in inner if os.path.isdir(place) for path in place.iterdir())  # noqa: PTH112
        index = ImageIndex(path.relative_to(folder).as_posix() for path in files if path.suffix.lower() in SUFFIXES)
        alike = {name: folder / file for name in rest if (file := index.find(name))}
        taken = set(found.values())  # a.png does not stand in for a.jpg where both are listed
        found |= {name: path for name, path in alike.items() if path not in taken or not PurePosixPath(name).suffix}
    return found


def image_id(name: str) -> str:
    """A name's id across data sets: `val2017/000000000139.jpg` and COCO's 139 give one id."""
    file = PurePosixPath(unicodedata.normalize("NFC", name).lower())  # macOS stores accents apart
    stem = _COCO_2014.sub("", file.stem if file.suffix in SUFFIXES else file.name)
    return stem.lstrip("0") or "0" if stem.isdecimal() else stem


def are_named_by_id(ids: Mapping[str, str]) -> bool:
    """Whether a table of ids says no more than the files' names do, as in COCO itself."""
    return all(image_id(key) == image_id(name) for key, name in ids.items())


class ImageIndex:
    """Resolves an image's name, file name or id to one of a set of known names.

    Their folders must agree as far as both give them: train/1.jpg is not val/1.jpg.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self._names = dict.fromkeys(names)
        self._whole: dict[tuple[str, ...], list[str]] = defaultdict(list)
        self._longer: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for name in self._names:
            *shorter, whole = _endings(name)
            self._whole[whole].append(name)
            for ending in shorter:
                self._longer[ending].append(name)

    def find(self, name: str) -> str | None:
        if name in self._names:
            return name
        endings = _endings(name)
        alike = [known for ending in endings for known in self._whole.get(ending, ())]
        alike += self._longer.get(endings[-1], ())
        alike = [known for known in alike if PurePosixPath(known).name == PurePosixPath(name).name] or alike
        require(len(alike) < 2, f"the image {name!r} could be any of {short_list(alike)}; give its whole name")
        return alike[0] if alike else None


def _endings(name: str) -> list[tuple[str, ...]]:
    """The id, and then the id under each further folder."""
    parts = (*PurePosixPath(name.lower()).parent.parts, image_id(name))
    return [parts[start:] for start in reversed(range(len(parts)))]
