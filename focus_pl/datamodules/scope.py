"""SCoPE's images, with their Include and Avoid lists."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from focus_pl import demo
from focus_pl.data.data_sets import open_source
from focus_pl.data.scope import read_fact_lists
from focus_pl.data.source import Data
from focus_pl.datamodules.benchmark import BenchmarkDataModule, Item
from focus_pl.errors import require, short_list
from focus_pl.focus import FocusTable, find_focus, resolve_focuses
from focus_pl.language.selection import split_facts
from focus_pl.scene import FactLists

log = logging.getLogger(__name__)


class SCoPEDataModule(BenchmarkDataModule[FactLists]):
    """One item for each image and focus.

    Args:
        facts: The Include and Avoid lists: a file, a folder or a Hugging Face id. Null is the demo set.
        images: The folder of the images. Null looks beside the file, and in images/ there.
        fields: The file's own names for any of the fields image, focus, include, avoid, source, importance
            and objects.
        select: The focuses to test. Null is all that the file has. One by content that it lacks, such as "only
            clothing", gets its lists from the image's other facts.
        batch_size: Items that each process captions at once.
        allow_overlap: Test even on images that the model was trained on.
        focuses: Added or changed focuses.
    """

    def __init__(
        self,
        facts: Data | None = None,
        images: Path | None = None,
        *,
        fields: dict[str, str] | None = None,
        select: list[str] | None = None,
        batch_size: int = 16,
        allow_overlap: bool = False,
        focuses: FocusTable | None = None,
    ) -> None:
        source = None if facts is None else open_source(facts, "test")
        super().__init__(source, images, batch_size, allow_overlap)
        require(source or not images, "data.images is set, but data.facts is not; `build scope --images` drafts those")
        listed = read_fact_lists(source or demo.FACT_LISTS, fields)
        if select:
            listed = [lists for name in dict.fromkeys(select) for lists in self._selected(name, listed, focuses)]
        self.items = [Item(lists.image, lists.focus, lists, lists.source) for lists in listed if lists.include]
        require(self.items, f"every Include list in {self.name} is empty")
        if empty := [f"{lists.image} ({lists.focus})" for lists in listed if not lists.include]:
            log.warning("Left out %d records with an empty Include list: %s", len(empty), short_list(empty))
        self.left_out = {"empty_include": len(empty)}

    def training_file(self) -> Path:
        if not self._source:
            return Path(demo.SCENES)
        beside = [self._source.path.expanduser().parent / name for name in ("train.jsonl", "train.json")]
        require(any(map(Path.exists, beside)), f"there is no {beside[0]}; give model.training_data")
        return next(filter(Path.exists, beside))

    def _selected(self, name: str, listed: Sequence[FactLists], focuses: FocusTable | None) -> list[FactLists]:
        if own := [lists for lists in listed if lists.focus == name]:
            return own
        focus = find_focus(name, resolve_focuses(focuses))
        by_image = defaultdict(list)
        for lists in listed if focus.is_by_content else ():
            by_image[lists.image].append(lists)
        for image, known in by_image.items():
            include, avoid = split_facts(focus, (fact for lists in known for fact in lists.include))
            own += [FactLists(image, name, include, avoid, known[0].source, (), known[0].visible)] if include else []
        require(own, f"the focus {name!r} selects no fact in {self.name}")
        return own

    def statements(self, truth: FactLists) -> object:
        return truth.include, truth.avoid
