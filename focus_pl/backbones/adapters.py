"""Adapters in peft's format: reading their updates, and writing them."""

from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig
from peft.tuners.lora import Linear as LoraLinear
from peft.tuners.tuners_utils import BaseTunerLayer
from safetensors.torch import save_file
from torch import nn

from focus_pl.backbones.low_rank import Update, Updates

PREFIX = "base_model.model."  # of every key in peft's files


def lora_updates(model: nn.Module) -> Updates:
    layers: dict[str, Any] = {name: layer for name, layer in model.named_modules() if isinstance(layer, LoraLinear)}
    return {
        name: Update(
            layer.lora_B.default.weight.detach() * layer.scaling["default"], layer.lora_A.default.weight.detach()
        )
        for name, layer in layers.items()
    }


def is_plain_lora(model: nn.Module, config: Any, keys: list[str]) -> bool:
    """Whether `lora_updates` is all that an adapter changes. It is not with DoRA, biases or whole layers."""
    only_factors = all(key.endswith((".lora_A.weight", ".lora_B.weight")) for key in keys)
    layers = [layer for layer in model.modules() if isinstance(layer, BaseTunerLayer)]
    only_linear = all(isinstance(layer, LoraLinear) and not layer.lora_variant for layer in layers)
    return (
        only_factors and only_linear and config.init_lora_weights in (True, False, "gaussian")
    )  # others edit the base


def write_lora(updates: Updates, scale: float, base: str, dtype: torch.dtype, folder: Path) -> None:
    """All layers get one rank, since vLLM reads no other kind of adapter. `scale` is its alpha / rank."""
    rank = max(update.rank for update in updates.values())
    config = LoraConfig(r=rank, lora_alpha=scale * rank, target_modules=list(updates), inference_mode=True)
    config.base_model_name_or_path = base
    config.save_pretrained(folder)
    weights = {}
    for name, update in updates.items():
        b, a = update.padded(rank)
        weights |= {f"{PREFIX}{name}.lora_A.weight": a, f"{PREFIX}{name}.lora_B.weight": b / scale}
    stored = {name: weight.to(dtype).contiguous() for name, weight in weights.items()}
    save_file(stored, folder / "adapter_model.safetensors", {"format": "pt"})
