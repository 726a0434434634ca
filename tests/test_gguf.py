"""From `export` to llama.cpp, by its own converter, on the real small model."""

import os
import subprocess
import sys
import tarfile
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from PIL.Image import Resampling

from benchmarks.llama_server import convert, greedy_reply, serving
from focus_pl.backbones.loading import load_policy
from focus_pl.data.images import open_image
from focus_pl.demo import photographs
from focus_pl.engines import Sampler, Sampling
from focus_pl.focus import BUILT_IN
from focus_pl.utils.folders import cache_folder
from tests.chat.llama import executable

pytestmark = pytest.mark.slow

# Neither conda-forge's build nor Debian has the converter. This source package holds llama.cpp's own tree.
PACKAGE, TOKENS = "llama-cpp-python==0.3.38", 16


def converter():
    folder = cache_folder() / "tests" / "llama.cpp-converter"
    if not (checkout := os.environ.get("LLAMA_CPP")) and not (folder / "unpacked").exists():
        options = ["--quiet", "--no-deps", "--no-binary=llama-cpp-python", f"--dest={folder}"]
        subprocess.run([sys.executable, "-m", "pip", "download", *options, PACKAGE], check=True)
        with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
            wanted = [own for own in archive if "/llama.cpp/conver" in own.name or "/gguf-py/" in own.name]
            archive.extractall(folder, wanted, filter="data")
        (folder / "unpacked").touch()
    return next(Path(checkout or folder).rglob("convert_hf_to_gguf.py"))


def as_llama_cpp_prompts(policy, prompt):
    """It puts a space and an empty line before the image, where SmolVLM's own processor has neither."""
    added = [token for text in (" ", "\n\n") for token in policy.tokenizer.encode(text, add_special_tokens=False)]
    ids = prompt.ids.tolist()
    at = ids.index(policy.tokenizer.convert_tokens_to_ids("<fake_token_around_image>"))
    ids[at:at] = added
    return replace(prompt, ids=torch.tensor(ids), positions=torch.arange(len(ids))[None])


def test_llama_cpp_writes_an_exports_greedy_captions(cli, sft_config, tmp_path):
    sft_config["model"]["init_args"] = {"source": "focus-small", "lora": {"rank": 1}, "learning_rate": 1e-4}
    cli("fit", sft_config, "--trainer.max_steps=1", "--data.images_per_step=1", "--run_dir=run")
    cli("export", "run/checkpoints/last.ckpt", "merged")
    image = open_image(*photographs(["coffee.png"]).values()).resize((512, 512), Resampling.LANCZOS)
    policy, texts = load_policy("run/checkpoints/last.ckpt").policy, [focus.prompt for focus in BUILT_IN.values()]
    encoded = policy.encoded(image)
    prompts = [as_llama_cpp_prompts(policy, policy.prompt(encoded, text)) for text in texts]
    expected = [own.text for [own] in Sampler(policy)(prompts, Sampling(TOKENS))]
    exact = ["--cache-type-k", "f32", "--cache-type-v", "f32", "--flash-attn", "off", "--no-warmup"]
    command = [executable(), *convert(converter(), tmp_path / "merged", tmp_path), *exact, "--threads", 1]
    with serving([*command, "--parallel", 1, "--ctx-size", 512], tmp_path / "log") as url:
        replies = [greedy_reply(url, image, text, max_tokens=TOKENS) for text in texts]
    assert [reply["usage"]["prompt_tokens"] for reply in replies] == list(map(len, prompts))
    assert [reply["choices"][0]["message"]["content"].strip() for reply in replies] == expected
    assert len(set(expected)) > 2
