"""The memory of LoRA GRPO on Qwen2.5-VL-3B's shape, with 8 samples of 512 tokens a prompt.

The real sampler and training pass run on fake tensors, which have sizes and no data, so it needs no GPU.
It counts live tensors, and not the allocator's slack or CUDA's own. On a GPU, this measures the real thing:
python benchmarks/grpo_step.py --row gpu_lora --tokens 512 --alone
"""

import argparse
from collections.abc import Callable

import torch
from step_work import GROUP_SIZE, qwen
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.distributed._tools.mem_tracker import MemTracker
from transformers import AutoModelForImageTextToText

from focus_pl.backbones.fast import FEATURE_CACHE_BYTES, Prompt
from focus_pl.backbones.qwen import Qwen25VL
from focus_pl.backbones.replicas import store_in_bf16
from focus_pl.backbones.tuning import LoRA, make_trainable, trainable_weights
from focus_pl.engines import Sampling
from focus_pl.engines.batch import DecodeBatch
from focus_pl.modules.runtime.optimizer import backward
from focus_pl.reports.display import number, table

IMAGE_TOKENS, TEXT_TOKENS, TOKENS, PROMPTS = 256, 64, 512, 8


def peak(policy: Qwen25VL, action: Callable[[], None]) -> int:
    """The most bytes that are alive at once, weights included."""
    tracker = MemTracker()
    tracker.track_external(*policy.parameters())
    # The tracker would also follow each module, and can do that for one pass only.
    tracker._mod_tracker.register_user_hooks = lambda *_: None  # type: ignore[method-assign]
    with tracker, torch.autocast("cpu", torch.bfloat16, cache_enabled=False):
        action()
    return sum(device["Total"] for device in tracker.get_tracker_snapshot("peak").values())


def trace(checkpointing: bool) -> dict[str, int]:
    config, processor = qwen()
    with torch.device("meta"):
        model = AutoModelForImageTextToText.from_config(config, dtype=torch.float32)
    policy = Qwen25VL(model, processor, 448 * 448).requires_grad_(False).train()
    make_trainable(policy, LoRA(), train_vision=False)
    store_in_bf16(policy)
    if checkpointing:
        policy.checkpoint_activations()
    with FakeTensorMode(allow_non_fake_inputs=True):
        _on_fake_tensors(policy)
        ids = torch.zeros(IMAGE_TOKENS + TEXT_TOKENS, dtype=torch.long)
        prompt = Prompt(ids, ids.expand(3, -1), {}, torch.zeros(IMAGE_TOKENS, config.text_config.hidden_size))

        @torch.no_grad()
        def sample() -> None:
            batch = DecodeBatch(policy, [prompt] * PROMPTS, range(PROMPTS), Sampling(TOKENS, GROUP_SIZE, 0.9))
            batch.advance(batch.rows, batch.cache.width)

        return {
            "weights": sum(weight.nbytes for weight in policy.parameters()),
            "trainable": sum(weight.nbytes for weight in trainable_weights(policy).values()),
            "sampling": peak(policy, sample),
            "training": peak(policy, lambda: backward(policy(prompt, [[0] * TOKENS] * GROUP_SIZE, 0.9).sum())),
        }


def _on_fake_tensors(policy: Qwen25VL) -> None:
    fakes = {w: torch.nn.Parameter(torch.empty(w.shape, dtype=w.dtype), w.requires_grad) for w in policy.parameters()}
    for module in policy.modules():
        for name, weight in list(module.named_parameters(recurse=False)):
            setattr(module, name, fakes[weight])
        for name, buffer in list(module.named_buffers(recurse=False)):
            setattr(module, name, torch.empty(buffer.shape, dtype=buffer.dtype))


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    rows = [["GB", "weights", "trainable", "sampling", "training", "peak"]]
    for name, checkpointing in (("with activation checkpointing", True), ("without", False)):
        found = trace(checkpointing)
        # Adam's two moments, the gradient of earlier groups, and a full cache of image features.
        total = max(found["sampling"], found["training"]) + 3 * found["trainable"] + FEATURE_CACHE_BYTES
        rows.append([name, *(number(size / 1e9) for size in (*found.values(), total))])
    print(table(rows))


if __name__ == "__main__":
    main()
