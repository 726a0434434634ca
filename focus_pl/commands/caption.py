"""`caption`: captions for image files and folders."""

import json
import logging
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from focus_pl.commands import pyramid_options
from focus_pl.commands.options import Parser, add_focuses, focuses_only, quiet_libraries, with_configs_read
from focus_pl.errors import UserError, require
from focus_pl.files.images import list_images
from focus_pl.files.journal import append_journal, resume_journal
from focus_pl.reports.display import printable
from focus_pl.utils.seeds import digest

if TYPE_CHECKING:
    from focus_pl.poca import Patch

log = logging.getLogger(__name__)

VERSION = 1  # of the --output file
PROMPTS = {"short": "Say in one sentence what this image shows.", "detailed": "Describe everything in this image."}


def _parser() -> Parser:
    parser = Parser(prog=f"{Path(sys.argv[0]).name} caption", description="Caption images, greedily.")
    parser.add_argument("images", type=Path, nargs="+", help="Image files, or folders to search.")
    parser.add_argument("--model", type=str, help="A Hugging Face id, a folder or a checkpoint. Null is the demo's.")
    parser.add_argument(
        "--chat", type=pyramid_options.ChatChoice, help="A vision model instead: a Chat's class_path and init_args."
    )
    parser.add_argument("--focus", type=str, default="general", help="What the captions stress.")
    parser.add_argument("--prompt", type=str, help="In place of the focus's prompt: short, detailed, or your own text.")
    parser.add_argument("--json", action="store_true", help="Print one line of JSON a caption.")
    parser.add_argument("--patches", action="store_true", help="Show every patch of a pyramid, with its caption.")
    parser.add_argument("--output", type=Path, help="A JSON Lines file to add to. Images that it has are skipped.")
    parser.add_argument("--max_pixels", type=int, help="Null is 512 x 512, or a trained model's own.")
    parser.add_argument("--max_new_tokens", type=int, default=512, help="A caption is cut off at this length.")
    parser.add_argument("--repetition_penalty", type=float, default=1.0, help="Above 1, repeats less. Try 1.15.")
    parser.add_argument("--batch_size", type=int, default=16, help="Images or patches captioned at once.")
    parser.add_argument("--device", type=str, help="Null is a CUDA GPU if there is one, and otherwise the CPU.")
    parser.add_argument("-c", "--config", action="config", help="These options, or a training config for its focuses.")
    add_focuses(parser)
    pyramid_options.add_pyramid(parser)
    return parser


def run(argv: Sequence[str]) -> None:
    options = _parser().parse_args(list(with_configs_read(argv, focuses_only)))
    require(not (options.model and options.chat), "give --model or --chat, and not both")
    require(options.pyramid or not options.patches, "--patches needs --pyramid DEPTH")
    images = list_images(options.images)
    output = options.output and options.output.expanduser()
    kept = resume_journal(output, VERSION, "`caption --output`") if output else []
    pyramid = pyramid_options.pyramid_of(options)

    from focus_pl.captioner import DEMO_MODEL, Captioner

    quiet_libraries()
    if options.prompt is not None:
        options.focuses.setdefault(options.focus, {})["prompt"] = PROMPTS.get(options.prompt, options.prompt)
    names = ("max_pixels", "max_new_tokens", "repetition_penalty", "batch_size", "device", "focuses")
    source = pyramid_options.chat_of("chat", options.chat) or options.model or DEMO_MODEL
    captioner = Captioner(source, **{name: options[name] for name in names})
    settings = [options.prompt, pyramid and pyramid.settings()]
    settings += [options.repetition_penalty] if options.repetition_penalty != 1 else []
    model_id = digest([captioner.fingerprint, settings]) if any(settings) else captioner.fingerprint
    require(
        all(record.get("model") == model_id for record in kept),
        f"{options.output} holds another model's captions, or those of another prompt, pyramid or repetition_penalty; "
        "choose another --output",
    )
    done = {Path(record["image"]).resolve() for record in kept if record["focus"] == options.focus}
    waiting = [image for image in images if image.resolve() not in done]
    if len(waiting) < len(images):
        log.info("%d of %d images are already in %s", len(images) - len(waiting), len(images), options.output)

    failures = 0
    made = (
        captioner.pyramids(waiting, options.focus, pyramid)
        if pyramid
        else captioner.caption_all(waiting, options.focus)
    )
    results = zip(made, waiting, strict=True)
    for result, image in tqdm(results, desc="Captioning", total=len(waiting), unit="image", leave=False):
        if isinstance(result, UserError):
            failures += 1
            cause = str(result) if str(image) in str(result) else f"{image}: {result}"
            tqdm.write(f"Skipped: {printable(cause)}", file=sys.stderr)
            continue
        record = {"image": str(image), "focus": options.focus} | _fields(result, options.patches)
        if output:
            append_journal(output, [{"version": VERSION, **record, "model": model_id}])
        tqdm.write(json.dumps(record) if options.json else _shown(record), file=sys.stdout)
    require(not failures, f"{failures} of {len(images)} images could not be captioned")


def _fields(result: "str | Patch", with_patches: bool) -> dict[str, Any]:
    if isinstance(result, str):
        return {"caption": result}
    patches = [{"path": path, "box": p.box, "own": p.own, "caption": p.caption} for path, p in result.walk()]
    return {"caption": result.caption} | ({"patches": patches} if with_patches else {})


def _shown(record: dict[str, Any]) -> str:
    lines = [printable(f"{record['image']}: {record['caption']}")]
    for patch in record.get("patches", ()):
        indent, name = "  " * (len(patch["path"]) + 1), patch["path"][-1] if patch["path"] else "whole"
        lines.append(f"{indent}{name} {list(patch['box'])}: {printable(patch['own'])}")
        if patch["path"] and patch["caption"] != patch["own"]:
            lines.append(f"{indent}{name}, merged: {printable(patch['caption'])}")
    return "\n".join(lines)
