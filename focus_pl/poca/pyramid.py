"""The pyramid of captions, PoCa section 3."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Literal, Protocol, TypeVar, get_args

from PIL.Image import Image
from tqdm import tqdm

from focus_pl.chat import Chat, ChatError, Reply, TransformersChat
from focus_pl.chat.images import resume_settings
from focus_pl.errors import UserError, require, require_known
from focus_pl.poca import prompts
from focus_pl.poca.patches import WHOLE, Patch, patch_count, split

T = TypeVar("T")
Merge = Literal["llm", "naive", "local", "global_local", "verified"]

DEFAULT_MERGER = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
MAX_TOKENS = 512  # of a merged caption, for a merger that is given by name
_COUNTABLE = 50  # levels; beyond them the count itself is too long to show


class Described(Protocol):
    @property
    def text(self) -> str: ...

    @property
    def finished(self) -> bool: ...


Describe = Callable[[Sequence[Image], str], Iterable[str | Described | UserError]]
"""Any captioner: from images and a prompt to a caption for each, or an error."""


class PyramidError(ChatError):
    """A patch or a merge failed. `patches` keeps the captions that were made."""

    def __init__(self, message: str, patches: Patch) -> None:
        super().__init__(message)
        self.patches = patches


@dataclass
class Pyramid:
    """Caption an image and its patches, and merge the captions.

    Args:
        depth: How many times the image is split.
        rows: Rows of patches in each split.
        columns: Columns of patches in each split.
        merge: llm (the paper's way), or a baseline of its Table 3: naive (a bare prompt), local (the patches'
            captions in a list) or global_local (the whole's caption, then those). Or verified, which joins the
            claims that a Captioner finds true, and needs no merger.
        merger: The language model that merges. Null is SmolLM2-1.7B in this process.
        max_patches: A pyramid that needs more captions per image is refused.
    """

    depth: int = 1
    rows: int = 2
    columns: int = 2
    merge: Merge = "llm"
    merger: Chat | None = None
    max_patches: int = 1000

    def __post_init__(self) -> None:
        parts, grid = self.rows * self.columns, f"{self.rows} x {self.columns}"
        require(self.depth >= 1, f"a pyramid's depth must be at least 1, not {self.depth}")
        require(self.rows >= 1 and parts >= 2, f"a grid of {grid} splits nothing")
        require_known("merge", self.merge, get_args(Merge))
        count = patch_count(parts, min(self.depth, _COUNTABLE))
        require(
            count <= self.max_patches,
            f"a {grid} pyramid of depth {self.depth} needs {'more than ' * (self.depth > _COUNTABLE)}{count:,} "
            f"captions an image, and max_patches is {self.max_patches:,}",
        )
        if self.merge in ("llm", "naive"):
            self.merger = self.merger or TransformersChat(DEFAULT_MERGER, max_tokens=MAX_TOKENS, device="auto")
        else:
            self.merger = None

    @property
    def name(self) -> str:
        how = f"{self.merge} by {self.merger.model}" if self.merger else self.merge
        return f"{self.rows} x {self.columns} pyramid of depth {self.depth}, {how}"

    def settings(self) -> dict[str, Any]:
        """The settings that determine its captions, as JSON."""
        shape = {"depth": self.depth, "rows": self.rows, "columns": self.columns, "merge": self.merge}
        return shape | {"merger": self.merger and resume_settings(self.merger)}


def pyramid_captions(
    images: Sequence[Image], describe: Describe, prompt: str, pyramid: Pyramid
) -> list[Patch | PyramidError]:
    """Each image's pyramid. An image with a failed patch or merge gives that error, and the rest continue.

    All patches go to the captioner in one call, and a level's merges go to the merger together.
    """
    require(pyramid.merge != "verified", "the merge verified needs a Captioner; use its method `pyramid`")
    if pyramid.merger:
        pyramid.merger.load()  # first, so that one that cannot work wastes nothing
    roots = [split((0, 0, *image.size), pyramid.rows, pyramid.columns, pyramid.depth) for image in images]
    failures = {n: "one pixel cannot be split" for n, root in enumerate(roots) if not root.children}
    patches = [(n, path, patch) for n, root in enumerate(roots) if n not in failures for path, patch in root.walk()]

    def fail(n: int, work: str, path: tuple[str, ...], cause: object) -> None:
        failures.setdefault(n, f"the {work} of the {' > '.join(path) + ' patch' if path else WHOLE} failed: {cause}")

    parts = [images[n].crop(patch.box) if path else images[n] for n, path, patch in patches]
    captions = describe(parts, prompt) if parts else ()
    for (n, path, patch), caption in zip(patches, _progress(captions, "patch", len(patches)), strict=True):
        if isinstance(caption, UserError):
            fail(n, "caption", path, caption)
            continue
        text, patch.finished = (caption, True) if isinstance(caption, str) else (caption.text, caption.finished)
        patch.own = patch.caption = text.strip()
        if not patch.own:
            fail(n, "caption", path, "it is empty")

    for level in reversed(range(pyramid.depth)):
        ready = [(n, path, p) for n, path, p in patches if len(path) == level and p.children and n not in failures]
        for (n, path, patch), merged in zip(ready, _merge([p for _, _, p in ready], prompt, pyramid), strict=True):
            if isinstance(merged, ChatError):
                fail(n, "merge", path, merged)
            else:
                patch.caption = merged
    return [PyramidError(failures[n], root) if n in failures else root for n, root in enumerate(roots)]


def _merge(patches: Sequence[Patch], prompt: str, pyramid: Pyramid) -> list[str | ChatError]:
    if pyramid.merger is None:
        return [prompts.concatenation(patch, pyramid.merge == "global_local") for patch in patches]
    ask = prompts.naive_merge if pyramid.merge == "naive" else prompts.merge
    futures = pyramid.merger.submit([ask(patch, prompt) for patch in patches])
    return list(_progress(map(_merged, futures), "merge", len(futures)))


def _progress(results: Iterable[T], unit: str, total: int) -> Iterable[T]:
    return tqdm(results, f"Pyramid, each {unit}", total, leave=False, unit=unit)


def _merged(future: Future[Reply]) -> str | ChatError:
    try:
        reply = future.result()
    except ChatError as error:
        return error
    if not reply.finished:
        return ChatError("it was cut off; raise the merger's max_tokens, or choose a stronger merger")
    return prompts.unquoted(reply.text) or ChatError("it is empty")
