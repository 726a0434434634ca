"""Captions image files into an output file and the files beside them, doing only what those lack."""

import logging
from collections.abc import Generator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from tqdm import tqdm

from focus_pl.captioner.caption import Caption
from focus_pl.captioner.captioner import Captioner
from focus_pl.captioner.length import shorten, whole_sentences
from focus_pl.data.caption_files import CaptionFiles, with_prefix
from focus_pl.data.caption_output import CaptionOutput, Known, Line
from focus_pl.data.images import content_digest
from focus_pl.errors import UserError
from focus_pl.focus import Focus
from focus_pl.poca import Pyramid
from focus_pl.utils.seeds import digest

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Wording:
    """What decides a caption, besides the captioner and the image."""

    focus: Focus
    prompt: str | None = None  # as the user gave it, in place of the focus's own
    pyramid: Pyramid | None = None
    prefix: str = ""
    max_words: int | None = None
    with_patches: bool = False


def caption_files(
    captioner: Captioner,
    images: Sequence[Path],
    wording: Wording,
    files: Sequence[CaptionFiles] = (),
    output: CaptionOutput | None = None,
    progress: bool = True,
) -> Generator[tuple[Path, Line | UserError]]:
    """Each new caption as its line of JSON, once it is stored, and each image's failure."""
    if companions := {image for each in files for image in each.companions()}:
        log.info("Left out %d images that the metadata names as masks or the like", len(companions))
    images = [image for image in images if image not in companions]
    digests: dict[Path, str] = {}
    needs: dict[Path, list[CaptionFiles]] = {}
    with ExitStack() as stack:
        for each in files:
            stack.callback(each.save)
        for image in images:
            try:
                digests[image] = content_digest(image) if output else ""
            except UserError as error:
                yield image, error
        known, named, outdated = (
            output.start(digests, wording.focus.name, *_made_by(captioner, wording)) if output else Known({}, set(), {})
        )
        if output:
            stack.callback(output.finish)
        for each in files:
            each.discard(
                {i: [_stored(line, wording) for line in lines] for i, lines in outdated.items()}, wording.prefix
            )
        for image in digests:
            try:
                needs[image] = _lacking(image, files)
            except UserError as error:
                yield image, error
        waiting = [i for i in needs if i not in known and (needs[i] or (i not in named if output else not files))]
        if skipped := len(needs) - len(waiting):
            where = "have a caption already; see --overwrite and --append"
            if output:
                where = f"are already in {output.path} under the focus {wording.focus.name!r}"
            log.info("%d of %d images %s", skipped, len(images), where)

        for image, line in known.items():
            if failure := _store(image, line, needs.get(image, ()), wording):
                yield image, failure
        captions = captioner.replies(waiting, wording.focus, wording.pyramid)
        bar = tqdm(captions, "Captioning", len(waiting), False, unit="image", disable=not (progress and waiting))
        for image, caption in zip(waiting, bar, strict=True):
            if isinstance(caption, UserError):
                yield image, caption
                continue
            line = _line(image, caption, wording)
            if output and image not in named:
                output.add(image, digests[image], line)
            yield image, _store(image, line, needs[image], wording) or line


def _lacking(image: Path, files: Sequence[CaptionFiles]) -> list[CaptionFiles]:
    """Those that need a new caption. Where one file has a caption to keep, the others get that."""
    lacking = [each for each in files if each.wants(image)]
    if lacking and (kept := [each.read(image)[0] for each in files if each not in lacking]):
        for each in lacking:
            each.add(image, kept[0])
        return []
    return lacking


def _stored(line: Line, wording: Wording) -> str:
    """A file beside an image is trained on as it is, so it gets one line, and no last sentence that was cut off."""
    text = line["caption"].removeprefix(f"{wording.prefix} ")
    if line.get("cut_off"):  # a list of tags has no sentence to end on
        text = whole_sentences(text, is_finished=False) or ("" if wording.max_words else text)
    return " ".join(text.split())


def _store(image: Path, line: Line, files: Sequence[CaptionFiles], wording: Wording) -> UserError | None:
    if not files:
        return None
    if not (text := _stored(line, wording)):
        if line["caption"]:
            return UserError("not even its first sentence fits; raise --max_words or the limit on tokens")
        log.warning("Empty, and so not written: %r", str(image))
    try:
        for each in files if text else ():
            each.add(image, text, wording.prefix)
    except UserError as error:
        return error
    return None


def _line(image: Path, caption: Caption, wording: Wording) -> Line:
    if wording.max_words:
        text, is_whole = shorten(caption.text, wording.max_words, caption.finished)
        caption = replace(caption.cut_to(text), finished=is_whole)
    text = caption.text and with_prefix(caption.text, wording.prefix)
    line: Line = {"image": str(image), "focus": wording.focus.name, "caption": text, "cut_off": not caption.finished}
    line |= caption.doubt()
    if wording.with_patches and caption.patches:
        parts = caption.patches.walk()
        line["patches"] = [{"path": path, "box": p.box, "own": p.own, "caption": p.caption} for path, p in parts]
    return line


def _made_by(captioner: Captioner, wording: Wording) -> tuple[str, Line]:
    """A line's `model`, which the format defines as this hash, and its `settings`."""
    model, pyramid = captioner.model, wording.pyramid and wording.pyramid.settings()
    penalty, limits = (
        model.settings.get("repetition_penalty", 1),
        {"prefix": wording.prefix, "max_words": wording.max_words},
    )
    limits |= {name: captioner.settings[name] for name in ("verify", "ban")}
    hashed = [wording.prompt, pyramid, *([penalty] if penalty != 1 else []), *({n: v} for n, v in limits.items() if v)]
    settings = {"dtype": "float32", **model.settings, "max_new_tokens": model.max_new_tokens, **limits}
    settings |= {"prompt": wording.focus.prompt, "pyramid": pyramid}
    return digest([model.fingerprint, hashed]) if any(hashed) else model.fingerprint, settings
