"""Faster decoding on a CPU, where a token's time goes to reading the weights and to many tiny operations.

With so few rows, the usual matrix product spends most of each call repacking the weight. Here it
is packed once per batch, with any adapter merged in, at the cost of a second copy of the decoder.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from peft.tuners.lora import Linear as LoraLinear
from torch import Tensor, nn
from torch.nn.functional import rms_norm

from focus_pl.backbones.attention import Attend
from focus_pl.backbones.fast import FastPolicy

TYPICAL_ROWS = 8
FUSED = ("LlamaDecoderLayer", "Qwen2DecoderLayer")  # whose forward pass PackedBlock repeats


class PackedLinear:
    """Linear layers that share an input, fused into one. `scale` multiplies the input, at no cost."""

    def __init__(self, layers: Sequence[Any], scale: Tensor | None = None) -> None:
        weight = torch.cat([_merged(layer) for layer in layers])
        self._weight = torch.ops.mkldnn._reorder_linear_weight(
            weight if scale is None else weight.mul_(scale), TYPICAL_ROWS
        )
        self._bias = None if layers[0].bias is None else torch.cat([layer.bias for layer in layers])

    def __call__(self, inputs: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(inputs, self._weight, self._bias, "none", [], "")


class PackedBlock:
    """A decoder layer's forward pass, in a third of the operations."""

    def __init__(self, block: Any) -> None:
        attention, mlp = block.self_attn, block.mlp
        self._qkv = PackedLinear([attention.q_proj, attention.k_proj, attention.v_proj], block.input_layernorm.weight)
        self._gate_up = PackedLinear([mlp.gate_proj, mlp.up_proj], block.post_attention_layernorm.weight)
        self._out, self._down = PackedLinear([attention.o_proj]), PackedLinear([mlp.down_proj])
        self._index, self._scale, self._width = attention.layer_idx, attention.scaling, attention.head_dim
        self._heads = [attention.config.num_attention_heads, attention.config.num_key_value_heads]
        self._activation, self._epsilon = mlp.act_fn.forward, block.input_layernorm.variance_epsilon
        self._signs = torch.tensor([-1.0, 1.0]).repeat_interleave(self._width // 2)

    def __call__(self, hidden: Tensor, *, position_embeddings: Sequence[Tensor], attend: Attend, **_: Any) -> Tensor:
        (cos, sin), size = position_embeddings, hidden.shape[-1:]
        heads = self._qkv(rms_norm(hidden, size, eps=self._epsilon)).view(*hidden.shape[:2], -1, self._width)
        unrotated, value = heads.transpose(1, 2).split_with_sizes([sum(self._heads), self._heads[1]], 1)
        rotated = (unrotated * cos[:, None]).addcmul_(unrotated.roll(self._width // 2, -1), sin[:, None] * self._signs)
        query, key = rotated.split_with_sizes(self._heads, 1)
        hidden = self._out(attend(self._index, query, key, value, self._scale).transpose(1, 2).flatten(2)).add_(hidden)
        gate, up = self._gate_up(rms_norm(hidden, size, eps=self._epsilon)).chunk(2, -1)
        return self._down(self._activation(gate).mul_(up)).add_(hidden)


@contextmanager
def packed_weights(policy: FastPolicy) -> Iterator[None]:
    """Swap in packed forward passes for the decoder and the head, where oneDNN can run them."""
    forwards = dict(_fused_forwards(policy.decoder, policy.model.get_output_embeddings())) if _can_pack(policy) else {}
    try:
        for module, forward in forwards.items():
            vars(module)["forward"] = forward
        with torch.compiler.set_stance("force_eager") if forwards else nullcontext():  # their layout cannot be traced
            yield
    finally:
        for module in forwards:
            vars(module).pop("forward", None)


def _can_pack(policy: FastPolicy) -> bool:
    in_fp32 = not torch.is_autocast_enabled("cpu")
    return policy.device.type == "cpu" and in_fp32 and hasattr(torch.ops.mkldnn, "_reorder_linear_weight")


def _fused_forwards(*modules: nn.Module) -> Iterator[tuple[nn.Module, Callable[..., Tensor]]]:
    for module in modules:
        if type(module).__name__ in FUSED:
            yield module, PackedBlock(module)
        elif isinstance(module, nn.Linear | LoraLinear):
            yield module, PackedLinear([module])
        else:
            yield from _fused_forwards(*module.children())


def _merged(layer: nn.Linear | LoraLinear) -> Tensor:
    return layer.get_delta_weight("default").add_(layer.weight) if isinstance(layer, LoraLinear) else layer.weight
