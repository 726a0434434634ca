"""Sequence packing: each prompt once, then all of its completions, and several such sequences end to end."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from focus_pl.backbones.attention import Attend, Partial, attention


def pack(lengths: Sequence[int], budget: int) -> list[slice]:
    """Cut sequences, in their order, into passes of at most `budget` tokens. A longer one is a pass of its own."""
    passes: list[slice] = []
    for index in range(len(lengths)):
        start = passes.pop().start if passes and sum(lengths[passes[-1].start : index + 1]) <= budget else index
        passes.append(slice(start, index + 1))
    return passes


def end_to_end(attends: Sequence[Attend], lengths: Sequence[int]) -> Attend:
    """Attention over several sequences in one row, none of which sees another."""

    def attend(layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        sequences = zip(attends, *(part.split(list(lengths), dim=2) for part in (query, key, value)), strict=True)
        # Joined in the layout of the output projection, which then needs no copy.
        return torch.cat([own(layer, q, k, v, scale).transpose(1, 2) for own, q, k, v in sequences], 1).transpose(1, 2)

    return attends[0] if len(attends) == 1 else attend


Prefix = dict[int, tuple[Tensor, Tensor]]
"""Each layer's keys and values for the first tokens of a sequence."""


def recording(attend: Attend, prefix: Prefix, length: int) -> Attend:
    def record(layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        prefix[layer] = key[:, :, :length].clone(), value[:, :, :length].clone()
        return attend(layer, query, key, value, scale)

    return record


def after(prefix: Prefix, attend: Attend) -> Attend:
    """For a pass over the rest of the sequence alone. The prefix gets empty queries, whose outputs are dropped."""

    def go_on(layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        keys, values = (torch.cat(parts, dim=2) for parts in zip(prefix[layer], (key, value), strict=True))
        known = keys.shape[2] - key.shape[2]
        return attend(layer, pad(query, (0, 0, known, 0)), keys, values, scale)[:, :, known:]

    return go_on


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
        # A token is predicted from the one before it; a completion's first, from the prompt's last.
        before = prompt_length - 1 + np.arange(len(offset)) * (offset > 0)
        self.prompt_length, self.length = prompt_length, prompt_length + len(offset)
        self.offset, self.before, self._grid, self._context, self._mask, self._unpadded = (
            torch.tensor(array, device=device)
            for array in (offset, before, grid, context, mask, completion * len(steps) + offset)
        )

    def __call__(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        if not self._fp32:
            return self._attend(query, key, value, scale)
        with torch.autocast(query.device.type, enabled=False):
            return self._attend(query.float(), key.float(), value.float(), scale).to(value.dtype)

    def _attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        end = self.prompt_length
        prompt = attention(query[:, :, :end], key[:, :, :end], value[:, :, :end], scale)
        batch = _gather(query, self._grid), _gather(key, self._context), _gather(value, self._context)
        batched = attention(*batch, scale, self._mask).transpose(1, 2)  # [completions, longest, heads, head_dim]
        completions = batched.flatten(0, 1).index_select(0, self._unpadded)
        return torch.cat([prompt.transpose(1, 2), completions[None]], dim=1).transpose(1, 2)

    def in_parts(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        """The same on a CPU and with no gradient. It copies no prompt, which is slow for many short questions."""
        query, key = query.to(value.dtype), key.to(value.dtype)
        end = self.prompt_length
        shared = Partial.on_cpu(query, key[:, :, :end], value[:, :, :end], scale, causal=True)
        queries, keys, values = (_gather(part, self._grid) for part in (query, key, value))
        batched = Partial.on_cpu(queries, keys, values, scale, causal=True)
        own = Partial(*(part.transpose(1, 2).flatten(0, 1).index_select(0, self._unpadded) for part in batched))
        output, log_sum = (part[0].transpose(0, 1) for part in shared)  # [tokens, heads, ...]
        return torch.cat([output[:end], own.joined(Partial(output[end:], log_sum[end:]))]).transpose(0, 1)[None]


def _gather(packed: Tensor, index: Tensor) -> Tensor:
    """[1, heads, packed tokens, head_dim] to [completions, heads, tokens, head_dim]."""
    rows = packed.squeeze(0).transpose(0, 1)  # whole rows are the quickest to copy, and to add up backwards
    return rows.index_select(0, index.flatten()).unflatten(0, index.shape).transpose(1, 2)
