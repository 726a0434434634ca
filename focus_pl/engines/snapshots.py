"""A training policy's weights as files, for an engine in another process."""

import shutil
from pathlib import Path

import torch
from peft import LoraConfig
from safetensors.torch import save_file

from focus_pl.backbones.adapters import lora_updates
from focus_pl.backbones.hub_files import optional_file
from focus_pl.backbones.policy import Policy
from focus_pl.backbones.tuning import LoRA


def write_base(policy: Policy, folder: Path, dtype: torch.dtype) -> None:
    """A transformers folder, without any adapters."""
    named = policy.model.named_parameters()  # a tied weight comes once
    own = {name.replace(".base_layer", ""): weight for name, weight in named if ".lora_" not in name}
    weights = {name: weight.detach().to("cpu", dtype) for name, weight in own.items()}
    policy.model.should_save_on_this_rank = lambda _: True  # each machine has a folder of its own
    policy.model.save_pretrained(folder, state_dict=weights)
    policy.processor.save_pretrained(folder)
    for name in ("config.json", "tokenizer_config.json"):  # as published: an older transformers misreads ours
        if published := optional_file(policy.model.name_or_path, name):
            shutil.copyfile(published, folder / name)


def write_adapter(policy: Policy, lora: LoRA, folder: Path) -> None:
    """A peft folder."""
    # By their last names, since a target may have wildcards, and vLLM nests its layers under other names.
    kinds = {name.rpartition(".")[2] for name in lora_updates(policy.model)}
    LoraConfig(r=lora.rank, lora_alpha=lora.alpha, target_modules=sorted(kinds)).save_pretrained(folder)
    weights = {
        f"base_model.model.{name.replace('.default', '')}": weight.detach().cpu()
        for name, weight in policy.model.named_parameters()
        if ".lora_" in name
    }
    save_file(weights, folder / "adapter_model.safetensors")
