"""Models of the real shapes on fake tensors, which have sizes and no data, so that they need no GPU and no weights."""

import torch
from step_work import qwen
from transformers import AutoModelForImageTextToText

from focus_pl.backbones.fast import Prompt
from focus_pl.backbones.qwen import QwenVL
from focus_pl.backbones.tuning import LoRA, make_trainable

IMAGE_TOKENS, TEXT_TOKENS = 256, 64
SEVEN_B = {"hidden_size": 3584, "intermediate_size": 18944, "num_hidden_layers": 28, "num_attention_heads": 28}
SEVEN_B |= {"num_key_value_heads": 4, "vocab_size": 152_064}


def meta_policy(size: str, lora: bool) -> QwenVL:
    """Qwen2.5-VL of the size 3B, 7B or toy, in bf16 as it is published."""
    config, processor = qwen(toy=size == "toy")
    if size == "7B":
        config.text_config.update(SEVEN_B | {"layer_types": ["full_attention"] * SEVEN_B["num_hidden_layers"]})
        config.vision_config.out_hidden_size, config.tie_word_embeddings = SEVEN_B["hidden_size"], False
    with torch.device("meta"):
        model = AutoModelForImageTextToText.from_config(config, dtype=torch.bfloat16)
    policy = QwenVL(model, processor, 448 * 448).requires_grad_(False).train()
    make_trainable(policy, LoRA() if lora else None, train_vision=False)
    return policy


def to_fake(policy: QwenVL, device: str) -> None:
    """Call it under a FakeTensorMode."""
    fakes = {
        weight: torch.nn.Parameter(torch.empty(weight.shape, dtype=weight.dtype, device=device), weight.requires_grad)
        for weight in policy.parameters()
    }
    for module in policy.modules():
        for name, weight in list(module.named_parameters(recurse=False)):
            setattr(module, name, fakes[weight])
        for name, buffer in list(module.named_buffers(recurse=False)):
            setattr(module, name, torch.empty(buffer.shape, dtype=buffer.dtype, device=device))


def fake_prompt(policy: QwenVL) -> Prompt:
    ids = torch.zeros(IMAGE_TOKENS + TEXT_TOKENS, dtype=torch.long, device=policy.device)
    features = torch.zeros(IMAGE_TOKENS, policy.decoder.config.hidden_size, device=policy.device)
    return Prompt(ids, ids.expand(3, -1), {}, features)
