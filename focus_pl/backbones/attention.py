"""Lets a caller of transformers' decoder supply the attention itself.

The sampler and the packed sequence each have a layout that a dense mask would express slowly, and
everything else (projections, rotary positions, LoRA) stays the model's own code.
"""

from collections.abc import Callable
from typing import Any

from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface, AttentionMaskInterface

NAME = "focus_pl"

Attend = Callable[[int, Tensor, Tensor, Tensor, float], Tensor]
"""(layer, query, key, value, scale) to the output. Tensors are [batch, heads, tokens, head_dim]."""


def causal(query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
    key, value = (repeat_kv(part, query) for part in (key, value))
    return scaled_dot_product_attention(query, key, value, is_causal=True, scale=scale)


def repeat_kv(shared: Tensor, query: Tensor) -> Tensor:
    """[batch, kv_heads, tokens, head_dim] to [batch, heads, tokens, head_dim], as CUDA's fast kernels need."""
    return shared.repeat_interleave(query.shape[1] // shared.shape[1], dim=1)


def _attention(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, **options: Any
) -> tuple[Tensor, None]:
    attend: Attend | None = options.pop("attend", None)
    if attend is None:
        return AttentionInterface()["sdpa"](module, query, key, value, mask, **options)
    layer: Any = module.layer_idx
    return attend(layer, query, key, value, options["scaling"]).transpose(1, 2), None


AttentionInterface.register(NAME, _attention)
AttentionMaskInterface.register(NAME, AttentionMaskInterface()["sdpa"])
