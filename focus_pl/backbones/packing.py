"""Sequence packing for training: the prompt once, then all of its completions."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from focus_pl.backbones.attention import causal, repeat_kv


class PackedSequence:
    """Attention in which each completion sees the prompt and itself.

    The completions are unpacked into a batch for this one operation, so that its cost is linear in
    their number, not quadratic.
    """

    def __init__(self, prompt_length: int, lengths: Sequence[int], device: torch.device, fp32: bool = False) -> None:
        self._fp32 = fp32
        # Computed on the host, to avoid a device sync.
        counts, steps, prompt = np.array(lengths)[:, None], np.arange(max(lengths)), np.arange(prompt_length)
        completion, offset = (steps < counts).nonzero()  # [completion tokens] each
        # A short completion is padded with its own last token, which nothing real attends to.
        grid = prompt_length + counts.cumsum(0) - counts + np.minimum(steps, counts - 1)  # [completions, longest]
        context = np.hstack([np.tile(prompt, (len(lengths), 1)), grid])  # [completions, prompt + longest]
        mask = np.hstack([prompt - prompt_length, steps]) <= steps[:, None]  # [longest, prompt + longest]
        self.prompt_length = prompt_length
        self.completion, self.offset, self.grid, self.context, self.mask = (
            torch.tensor(array, device=device) for array in (completion, offset, grid, context, mask)
        )

    def __call__(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        if not self._fp32:
            return self._attend(query, key, value, scale)
        with torch.autocast(query.device.type, enabled=False):
            return self._attend(query.float(), key.float(), value.float(), scale).to(value.dtype)

    def _attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        end = self.prompt_length
        prompt = causal(query[:, :, :end], key[:, :, :end], value[:, :, :end], scale)
        queries = _gather(query, self.grid)
        keys, values = (repeat_kv(_gather(part, self.context), queries) for part in (key, value))
        batched = scaled_dot_product_attention(queries, keys, values, attn_mask=self.mask, scale=scale)
        completions = batched[self.completion, :, self.offset].transpose(0, 1)[None]
        return torch.cat([prompt, completions], dim=2)


def _gather(packed: Tensor, index: Tensor) -> Tensor:
    """[1, heads, packed tokens, head_dim] to [completions, heads, tokens, head_dim]."""
    return packed[0].index_select(1, index.flatten()).unflatten(1, index.shape).transpose(0, 1)
