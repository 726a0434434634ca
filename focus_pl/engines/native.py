"""The native sampler: one prefill per prompt, then all groups decoded together."""

from collections.abc import Sequence
from itertools import islice

import torch

from focus_pl.backbones.fast import FastPolicy, Prompt
from focus_pl.engines.batch import DecodeBatch
from focus_pl.engines.cpu import packed_weights
from focus_pl.engines.graphs import Graphs, use_graphs
from focus_pl.engines.sampling import Completion, Sampling

# Check for EOS every N steps. A check syncs the host with an accelerator, and is free on a CPU.
EOS_CHECK_INTERVAL, CPU_EOS_CHECK_INTERVAL = 8, 1


@torch.no_grad()
def sample(
    policy: FastPolicy, prompts: Sequence[Prompt], settings: Sampling, seeds: Sequence[int]
) -> list[list[Completion]]:
    at_once = max(settings.batch_size // settings.group_size, 1)
    groups = []
    with packed_weights(policy):
        for start in range(0, len(prompts), at_once):
            batch = prompts[start : start + at_once]
            rows = iter(_decode(policy, batch, seeds[start : start + at_once], settings))
            groups += [list(islice(rows, settings.group_size)) for _ in batch]
    return groups


def _decode(
    policy: FastPolicy, prompts: Sequence[Prompt], seeds: Sequence[int], settings: Sampling
) -> list[Completion]:
    batch = DecodeBatch(policy, prompts, seeds, settings)
    graphs = Graphs(batch) if use_graphs(policy.device) else None
    interval = CPU_EOS_CHECK_INTERVAL if policy.device.type == "cpu" else EOS_CHECK_INTERVAL
    running = batch.rows
    for drawn in range(1, settings.max_new_tokens):
        if drawn % interval == 0 and not (running := batch.drop_finished()):
            break
        if graphs:
            graphs.advance(running)
        else:
            batch.advance(running, batch.cache.prompt_width + drawn)
    return batch.sampler.completions()
