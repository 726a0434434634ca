"""Images a minute and peak memory when captioning a folder, here, in transformers' `generate` and in llama.cpp.

Each side runs SmolVLM-256M in fp32 on the CPU, on one 512 x 512 tile, for the same number of greedy tokens. Each has
a process of its own, and is timed after its model has loaded and has captioned another image.
"""

import argparse
import json
import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers as hf
from llama_server import convert, greedy_reply, serving
from PIL.Image import Resampling
from processes import in_new_process, peak_resident_gigabytes
from step_work import SMOLVLM, hardware

from focus_pl.backbones.loading import load_policy
from focus_pl.captioner import Captioner
from focus_pl.data.images import list_images, open_image
from focus_pl.focus import BUILT_IN
from focus_pl.utils.allocator import keep_freed_memory

TOKENS, BATCH, SIDE = 32, 16, 512

Run = Callable[[Sequence[Path], Sequence[str]], object]  # captions each image under each prompt


@contextmanager
def ours(options: argparse.Namespace) -> Iterator[Run]:
    loaded = load_policy(SMOLVLM)
    loaded.policy.eos_ids = frozenset([loaded.policy.model.config.image_token_id])  # which is never drawn
    captioner = Captioner(loaded, max_new_tokens=TOKENS, batch_size=BATCH, device="cpu")
    yield lambda images, prompts: list(captioner.describe((image, own) for own in prompts for image in images))


@contextmanager
def transformers(options: argparse.Namespace) -> Iterator[Run]:
    one_tile = {"do_image_splitting": False, "size": {"longest_edge": SIDE}}
    processor = hf.AutoProcessor.from_pretrained(SMOLVLM, padding_side="left", **one_tile)
    model: Any = hf.AutoModelForImageTextToText.from_pretrained(SMOLVLM, dtype=torch.float32)

    def run(images: Sequence[Path], prompts: Sequence[str]) -> None:
        for prompt in prompts:
            turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": prompt}]}
            chat = processor.apply_chat_template([turn], add_generation_prompt=True)
            for start in range(0, len(images), BATCH):
                batch = [[open_image(path)] for path in images[start : start + BATCH]]
                inputs = processor(images=batch, text=[chat] * len(batch), return_tensors="pt")
                model.generate(**inputs, do_sample=False, min_new_tokens=TOKENS, max_new_tokens=TOKENS)

    yield run


@contextmanager
def llama_cpp(options: argparse.Namespace) -> Iterator[Run]:
    """One slot, so that an image's later prompts find it in the server's cache."""

    def run(images: Sequence[Path], prompts: Sequence[str]) -> None:
        for image in (open_image(path).resize((SIDE, SIDE), Resampling.LANCZOS) for path in images):
            for prompt in prompts:
                greedy_reply(url, image, prompt, max_tokens=TOKENS, ignore_eos=True)

    command = [options.llama_server, *options.gguf, "--threads", torch.get_num_threads(), "--parallel", 1]
    with serving([*command, "--ctx-size", 1024], options.folder / "llama.log") as url:
        yield run


def to_gguf(converter: Path, folder: Path) -> list[str]:
    policy = load_policy(SMOLVLM).policy
    for part in (policy.model, policy.processor):
        part.save_pretrained(folder / "model")
    return convert(converter, folder / "model", folder)


def measure(side: Callable[..., Any], options: argparse.Namespace) -> dict[str, float]:
    os.dup2(2, 1)  # standard output is for the results
    os.environ["FOCUS_PL_FEATURE_CACHE_GIB"] = "0"  # an earlier run had the same images
    keep_freed_memory()
    first, *images = list_images([options.images])
    prompts, found = [focus.prompt for focus in BUILT_IN.values()], {}
    count = options.count5 if side is llama_cpp else options.count  # it takes one image at a time, so fewer will do
    tasks = {"one focus": (images[:count], prompts[:1]), "five focuses": (images[-options.count5 :], prompts)}
    with side(options) as run:
        run([first], prompts[:1])
        for name, (own, asked) in tasks.items():
            start = time.perf_counter()
            run(own, asked)
            found[name] = round(60 * len(own) / (time.perf_counter() - start), 1)
    return found | {"peak_gb": round(peak_resident_gigabytes(of_children=side is llama_cpp), 1)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path, help="A folder with more photographs than the two counts together.")
    parser.add_argument("--count", type=int, default=100, help="Photographs that get one focus.")
    parser.add_argument("--count5", type=int, default=10, help="Others that get all five.")
    parser.add_argument(
        "--converter", type=Path, help="llama.cpp's convert_hf_to_gguf.py. Without it, that is left out."
    )
    parser.add_argument("--llama_server", default="llama-server", help="Build it natively: conda-forge's has no AVX.")
    options = parser.parse_args()
    sides: dict[str, Callable[..., Any]] = {"focus_pl": ours, "transformers": transformers}
    with tempfile.TemporaryDirectory() as name:
        options.folder = Path(name)
        if options.converter:
            sides["llama.cpp"], options.gguf = llama_cpp, in_new_process(to_gguf, options.converter, options.folder)
        found = {name: in_new_process(measure, side, options) for name, side in sides.items()}
    counts = {"one focus": options.count, "five focuses": options.count5}
    print(json.dumps({"hardware": hardware(), "photographs": counts, "images_a_minute": found}, indent=1))


if __name__ == "__main__":
    main()
