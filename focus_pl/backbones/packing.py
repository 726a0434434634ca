"""The training row: it holds the prompt once, then all of its completions."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from focus_pl.backbones.attention import causal, repeat_kv


class PackedSequence:
    """Attention in which each completion sees the prompt and itself.

    The completions are laid side by side for this one operation, so that its cost grows with
    their number and not with its square.
    """

    def __init__(self, prompt_length: int, lengths: Sequence[int], device: torch.device) -> None:
        # Worked out on the host, which then never waits for the device.
        counts, steps, prompt = np.array(lengths)[:, None], np.arange(max(lengths)), np.arange(prompt_length)
        completion, offset = (steps < counts).nonzero()
        # A short completion is padded with its own last token, which nothing real attends to.
        grid = prompt_length + counts.cumsum(0) - counts + np.minimum(steps, counts - 1)
        context = np.hstack([np.tile(prompt, (len(lengths), 1)), grid])
        mask = np.hstack([prompt - prompt_length, steps]) <= steps[:, None]
        self.prompt_length = prompt_length
        self.completion, self.offset, self.grid, self.context, self.mask = (
            torch.tensor(array, device=device) for array in (completion, offset, grid, context, mask)
        )

    def __call__(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        end = self.prompt_length
        prompt = causal(query[:, :, :end], key[:, :, :end], value[:, :, :end], scale)
        queries = _gather(query, self.grid)
        keys, values = (repeat_kv(_gather(part, self.context), queries) for part in (key, value))
        side_by_side = scaled_dot_product_attention(queries, keys, values, attn_mask=self.mask, scale=scale)
        completions = side_by_side[self.completion, :, self.offset].transpose(0, 1)[None]
        return torch.cat([prompt, completions], dim=2)


def _gather(packed: Tensor, index: Tensor) -> Tensor:
    """[1, heads, row, width] to [completions, heads, tokens, width]."""
    return packed[0].index_select(1, index.flatten()).unflatten(1, index.shape).transpose(0, 1)
