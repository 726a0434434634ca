"""Decodes the next few image files in the background, while a model works on the one before."""

from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from PIL.Image import Image

from focus_pl.data.images import open_image

AHEAD = 4  # a camera's photograph takes 150 MB once it is decoded

Stamp = tuple[object, ...]


def file_stamp(image: Path | Image) -> Stamp | None:
    """It changes with a file's content, even under a rename or a copy that keeps the time of the last edit."""
    if not (isinstance(image, Path) and image.exists()):
        return None
    stat = image.stat()
    return image, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


class ReadAhead:
    def __init__(self) -> None:
        self._waiting: list[Path] = []
        self._started: dict[Stamp, Future[Image]] = {}

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return ReadAhead, ()  # a copy of a policy expects nothing

    def expect(self, paths: Iterable[Path]) -> None:
        self._waiting, self._started = list(dict.fromkeys(paths)), {}

    def open(self, image: Path | Image) -> Image:
        """As `open_image`, errors included."""
        started = self._started.pop(file_stamp(image) or (), None)
        self._waiting = [path for path in self._waiting if path != image]
        pool = ThreadPoolExecutor(AHEAD)
        for path in self._waiting[: AHEAD - len(self._started)]:
            self._waiting.remove(path)
            if stamp := file_stamp(path):
                self._started[stamp] = pool.submit(open_image, path)
        pool.shutdown(wait=False)
        return started.result() if started else open_image(image)
