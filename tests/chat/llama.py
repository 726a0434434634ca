"""A real OpenAI-compatible server: llama.cpp from conda-forge, with a small real model."""

import asyncio
import json
import shutil
from pathlib import Path

import gguf
import rattler
from filelock import FileLock
from huggingface_hub import snapshot_download
from safetensors.torch import load_file

from focus_pl.utils.folders import cache_folder
from tests.chat.models import MODEL


def command(folder):
    """The command that serves MODEL, less its port."""
    weights = write_gguf(Path(snapshot_download(MODEL, allow_patterns=["*.json", "*.safetensors"])), folder)
    return [executable(), "--model", weights, "--alias", MODEL, "--jinja", "--parallel", "8", "--ctx-size", "8192"]


def executable():
    prefix = cache_folder() / "tests" / "llama.cpp"
    if found := shutil.which("llama-server"):
        return found
    with FileLock(f"{prefix}.lock"):  # two workers may come at once
        if not (prefix / "installed").exists():
            asyncio.run(_install(prefix))
            (prefix / "installed").touch()
    return prefix / "bin" / "llama-server"


async def _install(prefix):
    system = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], ["llama.cpp * cpu*"], virtual_packages=system)
    await rattler.install(records, prefix, show_progress=False)


def write_gguf(source, folder):
    """Convert a Llama-style model to llama.cpp's format, at 8 bits."""
    config = json.loads((source / "config.json").read_text())
    writer = gguf.GGUFWriter(folder / "model.gguf", "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    _add_tokenizer(writer, source)
    _add_weights(writer, source, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return folder / "model.gguf"


def _add_tokenizer(writer, source):
    tokenizer = json.loads((source / "tokenizer.json").read_text())
    vocabulary, control = tokenizer["model"]["vocab"], {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if t in control else gguf.TokenType.NORMAL for t in tokens])
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer, quiet=True)
    writer.add_add_bos_token(False)


def _add_weights(writer, source, config):
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    half = config["hidden_size"] // config["num_attention_heads"] // 2
    for name, weight in load_file(source / "model.safetensors").items():
        if name.endswith(("q_proj.weight", "k_proj.weight")):  # llama.cpp rotates neighbours, and not halves
            weight = weight.unflatten(0, (-1, 2, half)).transpose(1, 2).flatten(0, 2)
        kind = gguf.GGMLQuantizationType.Q8_0 if weight.ndim == 2 else gguf.GGMLQuantizationType.F32
        data = gguf.quantize(weight.float().numpy(), kind)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), data, raw_dtype=kind)
