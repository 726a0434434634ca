"""The least time that a piece of work could take, from its arithmetic and this machine's rates."""

import timeit
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from step_work import GROUP_SIZE, Work

from focus_pl.backbones.cpu_linear import product


class Rates(NamedTuple):
    flops: float  # floating-point operations a second
    bandwidth: float  # bytes read from memory a second
    weight_bytes: int


def machine_rates(dtype: torch.dtype) -> Rates:
    device, side = ("cuda", 8192) if torch.cuda.is_available() else ("cpu", 2048)
    square, large = torch.randn(side, side, dtype=dtype, device=device), torch.ones(1 << 28, device=device)

    def seconds(work: Callable[[], torch.Tensor]) -> float:
        return min(timeit.repeat(lambda: work().flatten()[0].item(), number=1, repeat=5))

    products = [lambda: square @ square, *([lambda: product(square, square)] if device == "cpu" else [])]
    return Rates(2 * side**3 / min(map(seconds, products)), large.nbytes / seconds(large.sum), dtype.itemsize)


def layer_weights(config: Any) -> int:
    text = config.get_text_config()
    head = getattr(text, "head_dim", None) or text.hidden_size // text.num_attention_heads
    attention = 2 * head * (text.num_attention_heads + text.num_key_value_heads)
    return text.num_hidden_layers * text.hidden_size * (attention + 3 * text.intermediate_size)


def token_floor(config: Any, rows: int, rates: Rates) -> float:
    """Seconds to decode one token in each row: 2 operations for each weight and row, or one reading of the weights."""
    weights = layer_weights(config) + config.get_text_config().hidden_size * config.get_text_config().vocab_size
    return weights * max(2 * rows / rates.flops, rates.weight_bytes / rates.bandwidth)


def step_floors(config: Any, work: Work, prompt_tokens: float, rates: Rates) -> dict[str, float]:
    """Seconds by phase, for SmolVLM with LoRA. The decoder's attention is left out."""
    vision, rows = config.vision_config, work.prompts * GROUP_SIZE
    patches, width = (work.side // vision.patch_size) ** 2, vision.hidden_size
    tower = 2 * patches * vision.num_hidden_layers * width * (4 * width + 2 * vision.intermediate_size + 2 * patches)
    prompts = 2 * layer_weights(config) * work.prompts * prompt_tokens / rates.flops
    forward = prompts + token_floor(config, rows * work.tokens, rates)
    return {
        "images": work.prompts * tower / rates.flops,
        "sampling": prompts + (work.tokens - 1) * token_floor(config, rows, rates),
        "reference": forward,
        "policy": 2 * forward,  # frozen weights need no gradient of their own
    }
