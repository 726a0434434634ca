"""The least time that the CPU row of grpo_step.py could take in fp32, from its arithmetic and this machine's rates."""

import argparse
import timeit
from collections.abc import Callable
from typing import Any

import torch
from grpo_step import ROWS
from step_work import GROUP_SIZE
from transformers import AutoConfig

from focus_pl.backbones.cpu_linear import use_cpu_linear
from focus_pl.reports.display import number, table

WORK = ROWS["cpu"]
BYTES = 4  # a weight


def seconds(work: Callable[[], object]) -> float:
    return min(timeit.repeat(work, number=1, repeat=10))


def machine_rates() -> tuple[float, float]:
    """Floating-point operations, and bytes read from memory, a second."""
    square, large = torch.randn(2048, 2048), torch.ones(1 << 28)
    layer = torch.nn.Linear(len(square), len(square), bias=False).requires_grad_(False)
    use_cpu_linear(layer)
    product = min(seconds(lambda: square @ square), seconds(lambda: layer(square)))  # PyTorch's or ours, if faster
    return 2 * len(square) ** 3 / product, large.nbytes / seconds(large.sum)


def floors(config: Any, prompt_tokens: int, flops: float, bandwidth: float) -> dict[str, float]:
    """Seconds by phase. A pass costs 2 operations for each weight and token; the decoder's attention is left out."""
    text, vision = config.text_config, config.vision_config
    patches, width = (WORK.side // vision.patch_size) ** 2, vision.hidden_size
    tower = 2 * patches * vision.num_hidden_layers * width * (4 * width + 2 * vision.intermediate_size + 2 * patches)

    attention = 2 * text.head_dim * (text.num_attention_heads + text.num_key_value_heads)
    layers = text.num_hidden_layers * text.hidden_size * (attention + 3 * text.intermediate_size)
    weights = layers + text.hidden_size * text.vocab_size
    prompt, token = 2 * layers * prompt_tokens / flops, 2 * weights * GROUP_SIZE / flops
    forward = prompt + WORK.tokens * token
    return {
        "images": tower / flops,
        "sampling": prompt + (WORK.tokens - 1) * max(token, BYTES * weights / bandwidth),
        "reference": forward,
        "policy": 2 * forward,  # frozen weights need no gradient of their own
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prompt_tokens", type=int, required=True, help="As `grpo_step.py --json` reports them.")
    prompt_tokens = parser.parse_args().prompt_tokens
    flops, bandwidth = machine_rates()
    phases = floors(AutoConfig.from_pretrained(WORK.model), prompt_tokens, flops, bandwidth)
    print(f"{flops / 1e9:.0f} GFLOP/s, and {bandwidth / 1e9:.1f} GB/s from memory")
    print(table([[*phases, "seconds"], [*map(number, phases.values()), number(sum(phases.values()))]]))


if __name__ == "__main__":
    main()
