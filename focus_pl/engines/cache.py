"""The native sampler's KV cache."""

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from focus_pl.backbones.attention import Attend, Partial, attention


class KVCache:
    """Static, with one row per sample. Prompts are left-padded, so that all rows write to one column."""

    def __init__(self, rows: int, prompt_width: int, max_new_tokens: int, device: torch.device) -> None:
        self.prompt_width = prompt_width
        self.width = self.prompt_width + max_new_tokens
        self._columns = torch.arange(self.width, device=device)
        self._starts = self._columns.new_zeros(rows)
        self._layers: dict[int, Tensor] = {}  # [key or value, rows, kv_heads, columns, head_dim]

    def prefill(self, rows: slice, length: int) -> Attend:
        """Attention over one prompt, which leaves its keys and values in all of its samples' rows."""
        self._starts[rows] = self.prompt_width - length

        def attend(layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
            _, heads, _, width = value.shape
            if layer not in self._layers:
                self._layers[layer] = value.new_zeros(2, len(self._starts), heads, self.width, width)
            self._layers[layer][:, rows, :, self.prompt_width - length : self.prompt_width] = torch.stack([key, value])
            return attention(query, key, value, scale)

        return attend

    def decode(self, samples: Tensor, columns: int, column: Tensor) -> Attend:
        """Attention for a new token in the first rows, which hold `samples`. It is written at `column` < `columns`."""
        rows, seen = len(samples), self._columns[:columns]
        unseen = ((seen < self._starts[:rows, None]) | (seen > column))[:, None, None]
        mask = self._layers[0].new_zeros(unseen.shape).masked_fill_(unseen, -torch.inf)  # once, and not in each layer

        def attend(layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
            store = self._layers[layer][:, :rows, :, :columns]
            store.index_copy_(3, column, torch.stack([key, value]).to(store.dtype))
            # Query heads that share their keys pass as several tokens of one head, so no key is copied.
            grouped = query.reshape(rows, key.shape[1], -1, query.shape[-1]).to(store.dtype)
            output = scaled_dot_product_attention(grouped, store[0], store[1], attn_mask=mask, scale=scale)
            return output.reshape(query.shape)

        return attend

    def move(self, sources: Tensor, targets: Tensor) -> None:
        self._starts[targets] = self._starts[sources]
        for store in self._layers.values():
            store[:, targets] = store[:, sources]


class SharedPromptCache:
    """For a CPU, where attention waits for memory: a prompt is kept and read once for its whole group."""

    def __init__(self, groups: int, group_size: int, prompt_width: int, max_new_tokens: int) -> None:
        self.prompt_width, self.width = prompt_width, prompt_width + max_new_tokens
        self._groups, self._size, self._new = groups, group_size, max_new_tokens
        self._used = 0  # columns after the prompt
        self._padding = torch.zeros(groups, 1, 1, prompt_width)
        self._prompts: dict[int, Tensor] = {}  # [key or value, groups, kv_heads, columns, head_dim]
        self._layers: dict[int, Tensor] = {}  # the same for each row's own tokens

    def prefill(self, rows: slice, length: int) -> Attend:
        group = rows.start // self._size
        self._padding[group, ..., length:] = -torch.inf

        def attend(layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
            _, heads, _, width = value.shape
            if layer not in self._layers:
                self._prompts[layer] = value.new_zeros(2, self._groups, heads, self.prompt_width, width)
                self._layers[layer] = value.new_empty(2, self._groups * self._size, heads, self._new, width)
            self._prompts[layer][:, group, :, :length] = torch.cat([key, value])
            return attention(query, key, value, scale)

        return attend

    def decode(self, samples: Tensor, columns: int, column: Tensor) -> Attend:
        rows, self._used = len(samples), columns - self.prompt_width
        group, member = samples // self._size, samples % self._size
        running = slice(int(group.min()), int(group.max()) + 1)
        place, padding = (group - running.start, slice(None), member), self._padding[running]

        def attend(layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
            store = self._layers[layer][:, :rows, :, : self._used]
            store[:, :, :, -1:] = torch.stack([key, value])
            queries = query.reshape(rows, key.shape[1], -1, query.shape[-1]).to(store.dtype)
            # All queries of a group that share their keys pass as the tokens of one head.
            by_group = queries.new_zeros(len(padding), key.shape[1], self._size, *queries.shape[2:])
            by_group[place] = queries
            keys, values = self._prompts[layer][:, running]
            whole = Partial.on_cpu(by_group.flatten(2, 3), keys, values, scale, padding)
            shared = Partial(*(part.unflatten(2, (self._size, -1))[place] for part in whole))
            return Partial.on_cpu(queries, store[0], store[1], scale).joined(shared).reshape(query.shape)

        return attend

    def move(self, sources: Tensor, targets: Tensor) -> None:
        for store in self._layers.values():
            store[:, targets, :, : self._used] = store[:, sources, :, : self._used]
