"""The native sampler's decoding state for one batch."""

from collections.abc import Sequence

import torch
from torch import Tensor

from focus_pl.backbones.fast import FastPolicy, Prompt
from focus_pl.engines.cache import KVCache
from focus_pl.engines.sampling import Sampling, TokenSampler


class DecodeBatch:
    """One row a sample, with the running ones first. It starts with each prompt prefilled and each first token drawn.

    All per-token state is in tensors that are updated in place, and `advance` reads none of
    them on the host. So the device never waits for Python, and a CUDA graph can replay it.
    """

    def __init__(self, policy: FastPolicy, prompts: Sequence[Prompt], seeds: Sequence[int], settings: Sampling) -> None:
        size, device = settings.group_size, policy.device
        self.rows = self._running = len(prompts) * size
        self.cache = KVCache([len(prompt) for prompt in prompts for _ in range(size)], settings.max_new_tokens, device)
        self.sampler = TokenSampler(policy, settings, seeds)
        self._policy = policy
        self._is_eos = torch.zeros_like(policy.banned)
        self._is_eos[sorted(policy.eos_ids)] = True
        self._step = torch.zeros(1, dtype=torch.long, device=device)  # tokens drawn so far
        self._sample = torch.arange(self.rows, device=device)  # [rows]: the sample that each row holds
        # Indexed by sample, not by row: [rotary axes, samples], [samples] and [samples].
        self._last_position = torch.cat([p.positions[:, -1:] for p in prompts], dim=1).repeat_interleave(size, dim=1)
        self._token = torch.zeros_like(self._sample)
        self._finished = torch.zeros_like(self._sample, dtype=torch.bool)

        states = []
        for index, prompt in enumerate(prompts):
            attend = self.cache.prefill(slice(index * size, (index + 1) * size))
            states.append(policy.hidden(policy.embed(prompt)[None], prompt.positions[:, None], attend)[:, -1])
        self._draw(torch.cat(states).repeat_interleave(size, dim=0))

    def advance(self, rows: int, columns: int) -> None:
        """Decode one token in the first `rows`. A finished row's tokens come after its EOS, and are ignored."""
        samples = self._sample[:rows]
        attend = self.cache.decode(rows, columns, self._step + (self.cache.prompt_width - 1))
        embeddings = self._policy.embed_tokens(self._token[samples])[:, None]  # [rows, 1, hidden]
        positions = self._last_position[:, samples, None] + self._step  # [rotary axes, rows, 1]
        self._draw(self._policy.hidden(embeddings, positions, attend)[:, 0])

    def drop_finished(self) -> int:
        """Compact the running rows to the front, and count them. This syncs with the device."""
        finished = self._finished[self._sample[: self._running]].tolist()
        self._running = finished.count(False)
        if holes := [row for row in range(self._running) if finished[row]]:
            movers = [row for row in range(self._running, len(finished)) if not finished[row]]
            self.cache.move(self._sample.new_tensor(movers), self._sample.new_tensor(holes))
            self._sample[holes + movers] = self._sample[movers + holes]
        return self._running

    def _draw(self, hidden: Tensor) -> None:
        samples = self._sample[: len(hidden)]
        chosen = self.sampler.sample(self._policy.logits(hidden), samples, self._step)
        self._token[samples] = chosen
        self._finished[samples] = self._finished[samples] | self._is_eos[chosen]
        self._step += 1
