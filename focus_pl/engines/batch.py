"""The native sampler's decoding state for one batch."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate

import torch
from torch import Tensor

from focus_pl.backbones.fast import Decoder, DecoderInput, FastPolicy, Prompt
from focus_pl.backbones.packing import end_to_end, pack
from focus_pl.engines.cache import KVCache, SharedPromptCache
from focus_pl.engines.sampling import Draw, Sampling, TokenSampler


class DecodeBatch:
    """One row a sample, with the running ones first. It has room for `groups` prompts of up to `prompt_width` tokens.

    All state is in tensors that are updated in place, and `advance` reads none of them on the host. So the
    device never waits for Python, and a CUDA graph can replay it, even after `start` has put in other prompts.
    That does not hold of one that `shares` each prompt's cache within its group, which is for a CPU.
    """

    def __init__(
        self,
        policy: FastPolicy,
        decoder: Decoder,
        settings: Sampling,
        groups: int,
        prompt_width: int,
        shares: bool = False,
    ) -> None:
        self.settings, self.rows, self._running = settings, groups * settings.group_size, 0
        self.cache = (
            SharedPromptCache(groups, settings.group_size, prompt_width, settings.max_new_tokens)
            if shares
            else KVCache(self.rows, prompt_width, settings.max_new_tokens, policy.device)
        )
        self.sampler = TokenSampler(policy, settings, groups)
        self._policy, self._decoder = policy, decoder
        self._is_eos = torch.zeros_like(policy.banned)
        self._is_eos[sorted(policy.eos_ids)] = True
        self._step = torch.zeros(1, dtype=torch.long, device=policy.device)  # tokens drawn so far
        self._sample = self._step.new_zeros(self.rows)  # [rows]: the sample that each row holds
        # Indexed by sample, not by row: [rotary axes, samples], [samples] and [samples].
        self._last_position = self._step.new_zeros(policy.rotary_axes, self.rows)
        self._token = torch.zeros_like(self._sample)
        self._finished = torch.zeros_like(self._sample, dtype=torch.bool)

    def has_room(self, prompts: Sequence[Prompt]) -> bool:
        rows = len(prompts) * self.settings.group_size
        return rows <= self.rows and max(map(len, prompts)) <= self.cache.prompt_width

    def start(self, prompts: Sequence[Prompt], draws: Sequence[Draw]) -> int:
        """Prefill the prompts, and draw each first token. Returns the number of running rows."""
        size = self.settings.group_size
        self._running = len(prompts) * size
        self.sampler.start(draws)
        self._step.zero_()
        self._finished.zero_()
        torch.arange(self.rows, out=self._sample)
        last = torch.cat([prompt.positions[:, -1:] for prompt in prompts], dim=1)
        self._last_position[:, : self._running] = last.repeat_interleave(size, dim=1)
        lengths = list(map(len, prompts))
        attends = [self.cache.prefill(slice(n * size, (n + 1) * size), length) for n, length in enumerate(lengths)]
        states = []
        for part in pack(lengths, self._policy.tokens_per_pass):
            hidden = self._decoder.hidden(self._policy.embed(prompts[part]), end_to_end(attends[part], lengths[part]))
            states.append(hidden[0, [end - 1 for end in accumulate(lengths[part])]])
        self._draw(torch.cat(states).repeat_interleave(size, dim=0))
        return self._running

    def advance(self, rows: int, columns: int) -> None:
        """Decode one token in the first `rows`. A finished row's tokens come after its EOS, and are ignored."""
        samples = self._sample[:rows]
        attend = self.cache.decode(samples, columns, self._step + (self.cache.prompt_width - 1))
        embeddings = self._policy.embed_tokens(self._token[samples])[:, None]  # [rows, 1, hidden]
        positions = self._last_position[:, samples, None] + self._step  # [rotary axes, rows, 1]
        self._draw(self._decoder.hidden(DecoderInput(embeddings, positions), attend)[:, 0])

    def drop_finished(self) -> int:
        """Compact the running rows to the front, and count them. This syncs with the device.

        No new prompt takes a free row: by the times of single steps on a CPU, that would save about 1%.
        """
        finished = self._finished[self._sample[: self._running]].tolist()
        self._running = finished.count(False)
        if holes := [row for row in range(self._running) if finished[row]]:
            movers = [row for row in range(self._running, len(finished)) if not finished[row]]
            self.cache.move(self._sample.new_tensor(movers), self._sample.new_tensor(holes))
            self._sample[holes + movers] = self._sample[movers + holes]
        return self._running

    def running_groups(self) -> set[int]:
        """Those that had a running row at the last `drop_finished`."""
        return {sample // self.settings.group_size for sample in self._sample[: self._running].tolist()}

    @property
    def state(self) -> list[Tensor]:
        """All that `advance` writes, but for one column of the cache, which a repeated step writes again."""
        return [self._step, self._token, self._finished, *self.sampler.state]

    @contextmanager
    def undone(self) -> Iterator[None]:
        """Take back a step that is made inside."""
        before = [tensor.clone() for tensor in self.state]
        yield
        for tensor, value in zip(self.state, before, strict=True):
            tensor.copy_(value)

    def _draw(self, hidden: Tensor) -> None:
        samples = self._sample[: len(hidden)]
        chosen = self.sampler.sample(self._decoder.logits(hidden), samples, self._step)
        self._token[samples] = chosen
        self._finished[samples] = self._finished[samples] | self._is_eos[chosen]
        self._step += 1
