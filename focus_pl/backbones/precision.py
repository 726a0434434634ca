"""The dtype that each weight is held in. Buffers keep theirs: rotary frequencies need fp32."""

from typing import Literal

import torch
from torch import nn

from focus_pl.errors import UserError, first_line

DtypeName = Literal["float32", "bfloat16", "float16"]


def inference_device(name: str | None = None) -> torch.device:
    """The named one, or else the current GPU if there is one."""
    try:
        return torch.empty(0, device=name or ("cuda" if torch.cuda.is_available() else "cpu")).device
    except (RuntimeError, AssertionError) as error:
        raise UserError(f"cannot use the device {name!r}: {first_line(error)}") from error


def inference_dtype(device: torch.device, name: DtypeName | None = None) -> torch.dtype:
    """The named one, or else bf16 on a GPU that computes in it. Most CPUs are slower in bf16."""
    if name:
        return getattr(torch, name)
    has_bf16 = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if has_bf16 else torch.float32


def cast_weights(model: nn.Module, dtype: torch.dtype) -> None:
    for weight in model.parameters():
        weight.data = weight.data.to(dtype)


def place_for_training(model: nn.Module, device: torch.device, bf16: bool, every_weight: bool, sharded: bool) -> None:
    """Move each weight to the device in its final dtype, one at a time, so that no whole fp32 copy is made on the way.

    Weights that will be `sharded`, the trainable ones, stay where they are until then.
    """
    linear = linear_weights(model) if bf16 else set()
    for weight in model.parameters():
        if not (sharded and weight.requires_grad):
            is_low_precision = every_weight or (weight in linear and not weight.requires_grad)
            weight.data = weight.data.to(device, torch.bfloat16 if is_low_precision else torch.float32)
    for module in model.modules():
        for name, buffer in list(module.named_buffers(recurse=False)):
            setattr(module, name, buffer.to(device))
    if bf16:
        store_in_bf16(model)


def linear_weights(model: nn.Module) -> set[torch.Tensor]:
    """Those that autocast rounds on every call. An output head that is tied to the embeddings is left out."""
    tables = {module.weight for module in model.modules() if isinstance(module, nn.Embedding)}
    return {module.weight for module in model.modules() if isinstance(module, nn.Linear)} - tables


def store_in_bf16(model: nn.Module) -> None:
    """Keep frozen linear weights in bf16. Autocast would round them so on every call, so no result changes."""
    for module in model.modules():
        if isinstance(module, nn.Linear) and not module.weight.requires_grad and module.weight.dtype != torch.bfloat16:
            module.weight = nn.Parameter(module.weight.bfloat16(), requires_grad=False)
