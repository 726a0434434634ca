"""SCoPE's images, with their Include and Avoid lists."""

import logging
from pathlib import Path

from focus_pl import demo
from focus_pl.datamodules.benchmark import BenchmarkDataModule, Item
from focus_pl.errors import require, short_list
from focus_pl.files.images import locate_images
from focus_pl.formats.scope import read_fact_lists
from focus_pl.scene import FactLists

log = logging.getLogger(__name__)


class SCoPEDataModule(BenchmarkDataModule[FactLists]):
    """One item for each image and focus.

    Args:
        facts: The JSON or JSON Lines file of Include and Avoid lists. Null is the demo set.
        images: The folder of the images. Null looks beside the file, and in images/ there.
        fields: The file's own names for any of the fields image, focus, include, avoid, source and importance.
        batch_size: Items that each process captions at once.
        allow_overlap: Test even on images that the model was trained on.
    """

    def __init__(
        self,
        facts: Path | None = None,
        images: Path | None = None,
        *,
        fields: dict[str, str] | None = None,
        batch_size: int = 16,
        allow_overlap: bool = False,
    ) -> None:
        super().__init__(str(facts or "the demo set"), batch_size, allow_overlap)
        require(facts or not images, "data.images is set, but data.facts is not")
        self._facts, self._images = facts, images
        listed = read_fact_lists(Path(facts or demo.FACT_LISTS), fields)
        self.items = [Item(lists.image, lists.focus, lists, lists.source) for lists in listed if lists.include]
        require(self.items, f"every Include list in {self.name} is empty")
        if empty := [f"{lists.image} ({lists.focus})" for lists in listed if not lists.include]:
            log.warning("Left out %d records with an empty Include list: %s", len(empty), short_list(empty))
        self.left_out = {"empty_include": len(empty)}

    def locate(self) -> dict[str, Path]:
        names = [item.image for item in self.items]
        return locate_images(names, Path(self._facts), self._images) if self._facts else demo.photographs(names)

    def statements(self, truth: FactLists) -> object:
        return truth.include, truth.avoid
