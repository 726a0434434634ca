"""The native sampler: one prefill per prompt, then all groups decoded together."""

import logging
from collections.abc import Iterator, Sequence
from functools import partial

import torch

from focus_pl.backbones.fast import Decoder, FastPolicy, Prompt
from focus_pl.backbones.parity import find_decoder_fault
from focus_pl.engines import cpu
from focus_pl.engines.batch import DecodeBatch
from focus_pl.engines.fused import FusedDecoder, dense, is_fusable
from focus_pl.engines.graphs import Graphs, use_graphs
from focus_pl.engines.sampling import Completion, Draw, OnGroup, Sampling

log = logging.getLogger(__name__)

# Check for EOS every N steps. A check syncs the host with an accelerator, and is free on a CPU.
EOS_CHECK_INTERVAL, CPU_EOS_CHECK_INTERVAL = 8, 1
# In a smaller group or batch, reading each prompt once gains less than a second attention costs.
SHARING_GROUP, SHARING_ROWS = 4, 32
WIDTH_STEP = 128  # a graph's room for prompts is rounded up to this, so that a longer one seldom needs new graphs


class NativeSampler:
    """With CUDA graphs, it keeps them between calls, and the fused weights and the cache that they read."""

    def __init__(self, policy: FastPolicy) -> None:
        self._policy = policy
        self._fused: FusedDecoder | None = None
        self._graphs: Graphs | None = None
        self._packed = cpu.PackedDecoders(policy)
        self._may_fuse = self._may_use_graphs = is_fusable(policy)
        self._is_checked = False

    @torch.inference_mode(False)  # the policy's weights become views of tensors that are made here
    @torch.no_grad()
    def __call__(self, prompts: Sequence[Prompt], settings: Sampling, draws: Sequence[Draw], on_group: OnGroup) -> None:
        at_once = max(settings.batch_size // settings.group_size, 1)
        decoder = self.decoder(prompts[0])
        for start in range(0, len(prompts), at_once):
            batch = slice(start, start + at_once)
            for index, group in self._decode(decoder, prompts[batch], draws[batch], settings):
                on_group(start + index, group)
        if not self._graphs:
            self.release()

    def release(self) -> None:
        self._fused = self._graphs = None

    @property
    def _uses_graphs(self) -> bool:
        return self._may_use_graphs and use_graphs(self._policy.device)

    def decoder(self, prompt: Prompt) -> Decoder:
        """One that has the policy's weights as they are now."""
        policy, device = self._policy, self._policy.device
        dtype = torch.get_autocast_dtype(device.type) if torch.is_autocast_enabled(device.type) else policy.dtype
        if self._may_fuse and not self._is_checked:
            self._is_checked = True
            if fault := find_decoder_fault(policy, partial(FusedDecoder, policy, kernel=dense), dtype, prompt):
                log.warning("Decoding without fused layers, which is slower: %s", fault)
                self._may_fuse = self._may_use_graphs = False
        if not self._may_fuse:
            return policy
        if cpu.can_pack(device, dtype) and not self._uses_graphs:
            return self._packed.get(dtype)
        if self._fused and self._fused.dtype == dtype:
            self._fused.refresh()
        else:
            self.release()
            self._fused = FusedDecoder(policy, dtype)
        return self._fused

    @torch.inference_mode()
    def _decode(
        self, decoder: Decoder, prompts: Sequence[Prompt], draws: Sequence[Draw], settings: Sampling
    ) -> Iterator[tuple[int, list[Completion]]]:
        """Each group with its prompt's index, in the order in which they end."""
        batch, unfinished = self._batch(decoder, prompts, settings), set(range(len(prompts)))
        running = batch.start(prompts, draws)
        interval = CPU_EOS_CHECK_INTERVAL if self._policy.device.type == "cpu" else EOS_CHECK_INTERVAL
        for drawn in range(1, settings.max_new_tokens):
            if drawn % interval == 0:
                running, before, unfinished = batch.drop_finished(), unfinished, batch.running_groups()
                yield from ((index, batch.sampler.completions(index)) for index in sorted(before - unfinished))
                if not running:
                    break
            if self._graphs:
                self._graphs.advance(running)
            else:
                batch.advance(running, batch.cache.prompt_width + drawn)
        if self._graphs and self._graphs.have_failed:
            self._graphs, self._may_use_graphs = None, False
        yield from ((index, batch.sampler.completions(index)) for index in sorted(unfinished))

    def _batch(self, decoder: Decoder, prompts: Sequence[Prompt], settings: Sampling) -> DecodeBatch:
        groups, width = len(prompts), max(map(len, prompts))
        if not self._uses_graphs:
            self._graphs = None
            is_large = settings.group_size >= SHARING_GROUP and groups * settings.group_size >= SHARING_ROWS
            shares = is_large and self._policy.device.type == "cpu"
            return DecodeBatch(self._policy, decoder, settings, groups, width, shares)
        if self._graphs and self._graphs.batch.settings == settings:
            if self._graphs.batch.has_room(prompts):
                return self._graphs.batch
            groups = max(groups, self._graphs.batch.rows // settings.group_size)
            width = max(width, self._graphs.batch.cache.prompt_width)
        width += -(width + settings.max_new_tokens) % WIDTH_STEP
        self._graphs = Graphs(DecodeBatch(self._policy, decoder, settings, groups, width))
        return self._graphs.batch
