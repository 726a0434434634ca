"""Lets a caller of transformers' decoder supply the attention itself.

The sampler and the packed sequence each have a layout that a dense mask would express slowly, and
everything else (projections, rotary positions, LoRA) stays the model's own code.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface, AttentionMaskInterface

from focus_pl.backbones import cpu_linear

NAME, VISION = "focus_pl", "focus_pl_vision"
LONG = 512  # patches, from which a head is worth products of its own

Attend = Callable[[int, Tensor, Tensor, Tensor, float], Tensor]
"""(layer, query, key, value, scale) to the output. Tensors are [batch, heads, tokens, head_dim]."""


def attention(query: Tensor, key: Tensor, value: Tensor, scale: float, mask: Tensor | None = None) -> Tensor:
    """Causal, unless there is a mask. Keys and values may have fewer heads than the queries."""
    on_cpu = query.device.type == "cpu"
    if not on_cpu:  # CUDA's fast kernels need them repeated
        key, value = (part.repeat_interleave(query.shape[1] // part.shape[1], dim=1) for part in (key, value))
    return scaled_dot_product_attention(query, key, value, mask, is_causal=mask is None, scale=scale, enable_gqa=on_cpu)


class Partial(NamedTuple):
    """Attention over some of the keys, as in Hydragen (Juravsky et al., 2024), so that a shared prompt is read once."""

    output: Tensor  # [..., head_dim]
    log_sum: Tensor  # [...], of the exponentiated scores

    @classmethod
    def on_cpu(
        cls, query: Tensor, key: Tensor, value: Tensor, scale: float, mask: Tensor | None = None, causal: bool = False
    ) -> "Partial":
        """`mask` is added to the scores. There is no gradient through `log_sum`."""
        flash = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu
        return cls(*flash(query, key, value, is_causal=causal, attn_mask=mask, scale=scale))

    def joined(self, other: "Partial") -> Tensor:
        share = (other.log_sum - self.log_sum).sigmoid()[..., None]
        return torch.lerp(self.output, other.output, share.to(self.output.dtype))


def _dispatch(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, **options: Any
) -> tuple[Tensor, None]:
    attend: Attend | None = options.pop("attend", None)
    if attend is None:
        return AttentionInterface()["sdpa"](module, query, key, value, mask, **options)
    layer: Any = module.layer_idx
    return attend(layer, query, key, value, options["scaling"]).transpose(1, 2), None


def _by_head(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, **options: Any
) -> tuple[Tensor, None]:
    """For a frozen vision tower. Where oneDNN is the faster, its two products a head beat PyTorch's fused kernel."""
    has_onednn = cpu_linear.USE_ONEDNN and query.device.type == "cpu"
    is_training = any(part.requires_grad for part in (query, key, value))
    if not has_onednn or mask is not None or is_training or query.shape[2] < LONG:
        return AttentionInterface()["sdpa"](module, query, key, value, mask, **options)
    heads = zip(*(part.flatten(0, 1) for part in (query * options["scaling"], key, value)), strict=True)
    with torch.autocast("cpu", enabled=False):
        outputs = [
            cpu_linear.product(cpu_linear.product(q, k.contiguous()).softmax(-1), v.T.contiguous()) for q, k, v in heads
        ]
    return torch.stack(outputs).view(query.shape).transpose(1, 2), None


for _name, _function in {NAME: _dispatch, VISION: _by_head}.items():
    AttentionInterface.register(_name, _function)
    AttentionMaskInterface.register(_name, AttentionMaskInterface()["sdpa"])
