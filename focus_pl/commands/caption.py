"""`caption`: captions for image files and folders."""

import json
import logging
import sys
from collections.abc import Sequence
from contextlib import ExitStack, closing
from copy import copy
from dataclasses import replace
from itertools import chain, zip_longest
from pathlib import Path

from jsonargparse import Namespace
from tqdm import tqdm

from focus_pl.commands import pyramid_options
from focus_pl.commands.options import (
    Parser,
    add_dtype,
    add_focuses,
    entries,
    focuses_only,
    quiet_libraries,
    with_configs_read,
)
from focus_pl.commands.verify_options import add_verification, verification_of
from focus_pl.data.caption_files import METADATA, CaptionFiles, Existing, Lines, Metadata, Sidecars
from focus_pl.data.caption_output import CaptionOutput, Line
from focus_pl.data.images import list_images
from focus_pl.errors import UserError, require
from focus_pl.focus import content_focus
from focus_pl.reports.display import printable

log = logging.getLogger(__name__)

PROMPTS = {"short": "Say in one sentence what this image shows.", "detailed": "Describe everything in this image."}


def _parser() -> Parser:
    parser = Parser(prog=f"{Path(sys.argv[0]).name} caption", description="Caption images.")
    parser.add_argument("images", type=Path, nargs="+", help="Image files, or folders to search.")
    parser.add_argument("--model", type=str, help="A Hugging Face id, a folder or a checkpoint. Null is focus-medium.")
    parser.add_argument(
        "--chat", type=pyramid_options.ChatChoice, help="A vision model instead: a Chat's class_path and init_args."
    )
    parser.add_argument(
        "--focus", type=str, default="general", help="What the captions stress. For several, use commas, or all."
    )
    several = "Repeat it, or use commas, for several."
    parser.add_argument("--only", action="append", default=[], help=f"What to describe, such as clothing. {several}")
    parser.add_argument("--without", action="append", default=[], help=f"What to leave out, such as people. {several}")
    parser.add_argument("--prompt", type=str, help="In place of the focus's prompt: short, detailed, or your own text.")
    parser.add_argument("--json", action="store_true", help="Print one line of JSON a caption.")
    review = "Print the captions at the end, least sure first, with those already in --output. It implies --verify."
    parser.add_argument("--review", action="store_true", help=review)
    parser.add_argument("--patches", action="store_true", help="Show every patch of a pyramid, with its caption.")
    parser.add_argument("--output", type=Path, help="A JSON Lines file to add to. Images that it has are skipped.")
    parser.add_argument("--max_pixels", type=int, help="Null is 512 x 512, or a trained model's own.")
    parser.add_argument("--max_new_tokens", type=int, default=512, help="A caption is cut off at this length.")
    parser.add_argument("--max_words", type=int, help="Keep the whole sentences that fit in this many words.")
    parser.add_argument("--prefix", type=str, default="", help="Put this before each caption, such as a trigger word.")
    parser.add_argument("--repetition_penalty", type=float, default=1.0, help="Above 1, repeats less. Try 1.15.")
    parser.add_argument("--batch_size", type=int, default=16, help="Images or patches captioned at once.")
    parser.add_argument("--device", type=str, help="Null is a CUDA GPU if there is one, and otherwise the CPU.")
    add_dtype(parser)
    parser.add_argument("-c", "--config", action="config", help="These options, or a training config for its focuses.")
    add_focuses(parser)
    files = parser.add_argument_group("Files beside the images. An image that has a caption there is skipped")
    files.add_argument("--sidecar", action="store_true", help="Write NAME.txt beside each image.")
    files.add_argument("--sidecar_extension", type=str, help="In place of .txt. kohya's default is .caption.")
    files.add_argument("--sidecar_as", type=Lines | None, help="For --append: what a sidecar's several lines are.")
    files.add_argument("--metadata", action="store_true", help="Write ImageFolder's metadata.jsonl.")
    files.add_argument("--metadata_column", type=str, help="Its captions' column. Null is the one it has, or text.")
    files.add_argument("--overwrite", action="store_true", help="Replace the captions that are there.")
    files.add_argument("--append", action="store_true", help="Add to the captions that are there.")
    add_verification(parser)
    pyramid_options.add_pyramid(parser)
    return parser


def run(argv: Sequence[str]) -> None:
    options = parse(argv)
    images = list_images(options.images)
    files, output = _caption_files(options, images), options.output and CaptionOutput(options.output.expanduser())

    from focus_pl.captioner.captioner import DEFAULT_CAPTIONER, Captioner
    from focus_pl.captioner.files import Wording, caption_files

    pyramid = pyramid_options.pyramid_of(options)
    quiet_libraries()
    names = ("max_pixels", "max_new_tokens", "repetition_penalty", "batch_size", "device", "dtype", "focuses")
    source = pyramid_options.chat_of("chat", options.chat) or options.model or DEFAULT_CAPTIONER
    verify = verification_of(options)
    if verify is None and (options.review or options.prompt):  # a prompt of the user's may ask for anything
        verify = options.review
    captioner = Captioner(source, verify=verify, ban=entries(options.ban), **{name: options[name] for name in names})
    focuses = captioner.focuses_in(options.focus)
    is_several = len(focuses) > 1
    require(not (is_several and files), "--sidecar and --metadata hold one caption an image; give one --focus")
    require(not (is_several and options.prompt), "--prompt replaces the prompt of one --focus, and not of several")
    prompt = PROMPTS.get(options.prompt, options.prompt)
    shared = options.prompt, pyramid, options.prefix, options.max_words, options.patches
    wordings = [Wording(replace(focus, prompt=(prompt or focus.prompt).strip()), *shared) for focus in focuses]
    outputs = [output and copy(output) for _ in focuses]

    captions = cut_off = 0
    held: dict[tuple[Path, str], Line] = {}
    failures: set[Path] = set()
    with ExitStack() as stack:
        # The focuses take turns, so that each finds its images already encoded.
        turns = (caption_files(captioner, images, own, files, outputs[n], n == 0) for n, own in enumerate(wordings))
        results = chain.from_iterable(zip_longest(*(stack.enter_context(closing(own)) for own in turns)))
        for image, line in filter(None, results):
            if isinstance(line, UserError):
                if image not in failures:
                    _tell("Skipped", str(line) if str(image) in str(line) else f"{image}: {line}")
                failures.add(image)
                continue
            captions, cut_off = captions + 1, cut_off + line["cut_off"]
            if options.review:
                held[image, line["focus"]] = line
            else:
                tqdm.write(json.dumps(line) if options.json else _shown(line, is_several), file=sys.stdout)
            if line["cut_off"]:
                _tell("Cut off", str(image))
    if options.review:
        known = {(image, line["focus"]): line for own in filter(None, outputs) for image, line in own.known.items()}
        for line in sorted((known | held).values(), key=lambda own: own.get("confidence", 0)):
            print(json.dumps(line) if options.json else _shown(line | {"caption": _with_doubts(line)}, is_several))
    if cut_off:
        log.warning("%d of %d captions were cut off in mid-sentence. %s.", cut_off, captions, _remedy(options))
    require(not failures, f"{len(failures)} of {len(images)} images could not be captioned")


def parse(argv: Sequence[str]) -> Namespace:
    options = _parser().parse_args(list(with_configs_read(argv, focuses_only)))
    require(not (options.model and options.chat), "give --model or --chat, and not both")
    is_unsure = options.review and options.pyramid and options.merge != "verified"
    require(not is_unsure, "a merger's captions have no confidence to --review; add --merge verified")
    require(
        not (options.review and options.verify is False), "--review needs verification, which --no_verify turns off"
    )
    require(options.pyramid or not options.patches, "--patches needs --pyramid DEPTH")
    require(options.max_words is None or options.max_words >= 1, "--max_words must be at least 1")
    options.sidecar = options.sidecar or bool(options.sidecar_extension or options.sidecar_as)
    options.metadata = options.metadata or bool(options.metadata_column)
    require(not (options.overwrite and options.append), "give --overwrite or --append, and not both")
    require(
        options.sidecar or options.metadata or not (options.overwrite or options.append),
        "--overwrite and --append need --sidecar or --metadata",
    )
    is_taken = options.metadata and options.output and options.output.name == METADATA
    require(not is_taken, f"--metadata writes {METADATA}; give --output another name")
    require(options.prompt is None or options.prompt.strip(), "--prompt is empty")
    options.prefix = " ".join(options.prefix.split())
    if options.only or options.without:
        require(options.focus == "general", "give --focus, or --only and --without, and not both")
        request = content_focus(entries(options.only), entries(options.without))
        options.focus = request.name
        options.focuses.setdefault(request.name, {"only": request.only, "without": request.without})
    return options


def _caption_files(options: Namespace, images: Sequence[Path]) -> list[CaptionFiles]:
    existing: Existing = "overwrite" if options.overwrite else "append" if options.append else "keep"
    sidecars = (
        [Sidecars(images, existing, options.sidecar_extension or ".txt", options.sidecar_as)] if options.sidecar else []
    )
    return [*sidecars, *([Metadata(images, existing, options.metadata_column)] if options.metadata else [])]


def _tell(what: str, text: str) -> None:
    tqdm.write(f"{what}: {printable(text)}", file=sys.stderr)


def _remedy(options: Namespace) -> str:
    limit = "the chat's max_tokens" if options.chat else "--max_new_tokens"
    return f"Raise --max_words or {limit}" if options.max_words else f"Raise {limit}, or give --max_words"


def _with_doubts(line: Line) -> str:
    from focus_pl.captioner.caption import Sentence, marked

    return marked(line["caption"], [Sentence(**own) for own in line.get("sentences", ())])


def _shown(record: Line, with_focus: bool) -> str:
    focus = f" ({record['focus']})" if with_focus else ""
    lines = [printable(f"{record['image']}{focus}: {record['caption']}")]
    for patch in record.get("patches", ()):
        indent, name = "  " * (len(patch["path"]) + 1), patch["path"][-1] if patch["path"] else "whole"
        lines.append(f"{indent}{name} {list(patch['box'])}: {printable(patch['own'])}")
        if patch["path"] and patch["caption"] != patch["own"]:
            lines.append(f"{indent}{name}, merged: {printable(patch['caption'])}")
    return "\n".join(lines)
