"""The work that both sides of grpo_step.py are given."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import torch
import transformers as hf
from PIL import Image
from tokenizers import Tokenizer, models, pre_tokenizers

GROUP_SIZE, BETA, TEMPERATURE, LEARNING_RATE = 8, 0.04, 0.9, 2e-6
SMOLVLM, QWEN, TOY = "HuggingFaceTB/SmolVLM-256M-Instruct", "Qwen2.5-VL-3B's shape", "a toy Qwen2.5-VL"


@dataclass(frozen=True)
class Work:
    model: str
    lora: bool
    bf16: bool
    prompts: int  # a step
    tokens: int
    side: int  # of each image
    uneven: bool = False
    warmup: int = 1
    steps: int = 3

    def __str__(self) -> str:
        return (
            f"{self.model}, {'LoRA' if self.lora else 'full fine-tuning'}, {'bf16' if self.bf16 else 'fp32'}; "
            f"{self.prompts} x {GROUP_SIZE} samples of {'up to ' if self.uneven else ''}{self.tokens} tokens, "
            f"images of {self.side} x {self.side}"
        )

    def source(self, folder: Path) -> str:
        return self.model if self.model == SMOLVLM else str(folder / "model")

    def images(self, folder: Path) -> list[Path]:
        """One for each prompt of each step, so that no cache of features is ever hit."""
        return [folder / f"{n}.png" for n in range((self.warmup + self.steps) * self.prompts)]

    def eos_ids(self, config: Any) -> list[int]:
        """So many that a sample ends half way on average; or the image token, which neither side samples."""
        vocabulary = config.get_text_config().vocab_size
        return list(range(1, vocabulary, max(self.tokens // 2, 2))) if self.uneven else [config.image_token_id]

    def prepare(self, folder: Path) -> None:
        random = np.random.default_rng(0)
        for path in self.images(folder):
            Image.fromarray(random.integers(0, 256, (8, 8, 3), dtype=np.uint8)).resize((self.side,) * 2).save(path)
        scenes = [{"image": path.name, "info": [{"category": "noise"}]} for path in self.images(folder)]
        (folder / "anno.json").write_text(json.dumps(scenes))
        if self.model != SMOLVLM and not (folder / "model").exists():
            config, processor = qwen(toy=self.model == TOY)
            with torch.device("cuda" if torch.cuda.is_available() else "cpu"):
                model = hf.AutoModelForImageTextToText.from_config(config, dtype=torch.bfloat16)
            model.save_pretrained(folder / "model")
            processor.save_pretrained(folder / "model")


def qwen(toy: bool = False) -> tuple[Any, Any]:
    """The configuration of Qwen2.5-VL-3B, with a processor whose words are stand-ins. It needs no download."""
    marks = ["<|vision_start|>", "<|vision_end|>", "<|image_pad|>", "<|video_pad|>"]
    words = Tokenizer(models.WordLevel({f"w{n}": n for n in range(200 if toy else 151_660)}, unk_token="w0"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    ends = {"eos_token": "<|im_end|>", "pad_token": "<|im_end|>"}
    tokenizer = hf.PreTrainedTokenizerFast(tokenizer_object=words, **ends, extra_special_tokens=marks)
    parts = "{% for p in m.content %}{{ p.text if p.type == 'text' else '" + "".join(marks[i] for i in (0, 2, 1))
    chat = "{% for m in messages %}{{ m.role }} " + parts + "' }}{% endfor %}<|im_end|>{% endfor %}"
    chat += "{{ 'assistant ' if add_generation_prompt }}"
    images, videos = hf.Qwen2VLImageProcessor(), hf.Qwen2VLVideoProcessor()
    text: dict[str, Any] = {"hidden_size": 2048, "intermediate_size": 11008, "num_hidden_layers": 36}
    text |= {"num_attention_heads": 16, "vocab_size": 151_936}
    vision: dict[str, Any] = {"depth": 32, "hidden_size": 1280, "intermediate_size": 3420, "num_heads": 16}
    if toy:
        text |= {"hidden_size": 256, "intermediate_size": 64, "num_hidden_layers": 2}
        text |= {"num_attention_heads": 2, "vocab_size": 208}
        vision = {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2}
    text |= {"num_key_value_heads": 2, "eos_token_id": tokenizer.eos_token_id, "bos_token_id": None}
    text["rope_parameters"] = {"rope_type": "default", "rope_theta": 1e6, "mrope_section": [16, 24, 24]}
    names = ["vision_start_token_id", "vision_end_token_id", "image_token_id", "video_token_id"]
    config = hf.Qwen2_5_VLConfig(
        text_config=text,
        vision_config=vision | {"out_hidden_size": text["hidden_size"]},
        tie_word_embeddings=True,
        **dict(zip(names, tokenizer.convert_tokens_to_ids(marks), strict=True)),
    )
    return config, hf.Qwen2_5_VLProcessor(images, tokenizer, videos, chat_template=chat)


def stand_in_reward(caption: str) -> float:
    """It costs nothing, and leaves no group flat."""
    return sum(caption.encode()) % 101 / 100


def spread(values: Sequence[float]) -> dict[str, float]:
    return {"median": round(median(values), 3), "least": round(min(values), 3), "most": round(max(values), 3)}


def hardware() -> str:
    if torch.cuda.is_available():
        return f"{torch.cuda.get_device_name()}, torch {torch.__version__}"
    return f"{torch.get_num_threads()} threads of {processor()}"


def processor() -> str:
    capabilities = torch.cpu.get_capabilities()
    return f"{capabilities['cpu_name']} with {torch.backends.cpu.get_cpu_capability()}, torch {torch.__version__}"
