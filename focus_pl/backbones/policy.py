"""What training and captioning need of a vision-language model."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

import torch
from PIL.Image import Image
from torch import Tensor, nn
from transformers.modeling_layers import GradientCheckpointingLayer

from focus_pl.backbones.cpu_linear import use_cpu_linear
from focus_pl.backbones.packing import Prefix
from focus_pl.backbones.template import Template
from focus_pl.data.images import open_image
from focus_pl.errors import UserError, first_line

BANNED_LOGIT = -1e4  # a probability of exactly 0, without the NaN that -inf leaves in an entropy
PASS_ACTIVATIONS = 1 << 20  # tokens x layers x hidden size: enough arithmetic to hide the cost of starting a pass

P = TypeVar("P")  # the policy's own form of a prompt
ImageSource = Path | Image
Completed = tuple[P, Sequence[Sequence[int]]]  # a prompt, and some completions of it


@dataclass(frozen=True)
class AnswerSequence(Generic[P]):
    """One SFT input. `is_answer` is the loss mask over the completions' tokens."""

    prompt: P
    completions: list[list[int]]
    is_answer: list[bool]


class Policy(nn.Module, ABC, Generic[P]):
    banned: Tensor  # [vocab], true for tokens that are never sampled
    is_compiled = False
    follows_trained_vision = False  # a copy whose vision tower is frozen, and yet gets new weights
    fp32_attention = False

    def __init__(self, model: Any, processor: Any, max_pixels: int) -> None:
        super().__init__()
        self.model = model
        self.processor = processor
        self.tokenizer = processor.tokenizer
        self.max_pixels = max_pixels
        self.limit_pixels(processor.image_processor, max_pixels)
        self.template = Template(processor)
        self.eos_ids = _eos_ids(model, self.tokenizer)
        if (end := self.template.closing[-1]) not in self.eos_ids:
            self.eos_ids |= {end}
            model.generation_config.eos_token_id = sorted(self.eos_ids)  # so that an export stops there too
        banned = torch.arange(model.get_output_embeddings().out_features) >= len(self.tokenizer)
        banned[[token for token in self.placeholder_ids() if token < len(banned)]] = True  # some have no logit
        self.register_buffer("banned", banned, persistent=False)

    @cached_property
    def decoder(self) -> Any:
        """The language model, without its output head."""
        return self.model.get_decoder()

    @cached_property
    def vision(self) -> Sequence[nn.Module]:
        """The modules between the pixels and the decoder's input."""
        language = {self.decoder, self.model.get_output_embeddings()}
        return [part for part in self.model.base_model.children() if language.isdisjoint(part.modules())]

    @staticmethod
    @abstractmethod
    def limit_pixels(images: Any, max_pixels: int) -> None:
        """Set an image processor to scale down to about this many pixels. The setting is saved with it."""

    @abstractmethod
    def placeholder_ids(self) -> Iterable[int]:
        """The image placeholder and delimiter tokens."""

    @abstractmethod
    def prompt(self, image: ImageSource, text: str) -> P:
        """Build the chat prompt."""

    def read_ahead(self, images: Sequence[ImageSource]) -> None:
        """These will be asked for next, in this order."""

    def encoded(self, image: ImageSource) -> Any:
        """What `prompt` and `answer_log_probs` take in the image's place, so that they share the work on it."""
        return open_image(image)

    def answer_log_probs(
        self, image: Any, texts: Sequence[str], answers: Sequence[str], prefix: Prefix | None = None
    ) -> Tensor:
        """[texts, answers]: the log-probability of the first token in which the answers differ.

        An empty `prefix` may be filled with the work on the image, which a later call with it then spares.
        """
        shared, own = self.template.first_difference(answers)
        sequences = ((self.prompt(image, text), [[*shared, token] for token in own]) for text in texts)
        return torch.stack([self.log_probs([each], 1.0).view(len(own), -1)[:, -1] for each in sequences])

    @abstractmethod
    def prompt_ids(self, prompt: P) -> list[int]: ...

    @abstractmethod
    def answer_sequences(self, image: ImageSource, pairs: Sequence[tuple[str, str]]) -> list[AnswerSequence[P]]:
        """The SFT inputs for an image's (prompt, answer) pairs."""

    @abstractmethod
    def log_probs(self, sequences: Sequence[Completed[P]], temperature: float) -> Tensor:
        """Log-probabilities [tokens] of all completion tokens, concatenated without padding, from one pass."""

    @abstractmethod
    def length(self, prompt: P, completions: Sequence[Sequence[int]]) -> int:
        """The tokens that these add to a pass."""

    def forward(self, prompt: P, completions: Sequence[Sequence[int]], temperature: float) -> Tensor:
        return self.log_probs([(prompt, completions)], temperature)

    @property
    def tokens_per_pass(self) -> int:
        """The default budget. A large model's is less than one sequence, so that it needs no more memory."""
        text = self.model.config.get_text_config()
        return PASS_ACTIVATIONS // (text.num_hidden_layers * text.hidden_size)

    @property
    def device(self) -> torch.device:
        return self.banned.device

    @property
    def dtype(self) -> torch.dtype:
        """That of the activations, outside autocast."""
        return self.model.get_input_embeddings().weight.dtype

    @property
    def blocks(self) -> list[nn.Module]:
        """The transformer layers, which are the units of sharding and of activation checkpointing."""
        return [module for module in self.modules() if isinstance(module, GradientCheckpointingLayer)]

    def train(self, mode: bool = True) -> Self:
        """Dropout stays off, so that log-probabilities match the sampler's. Blocks need the flag to checkpoint."""
        super().train(False)
        self.training = mode
        for block in self.blocks:
            block.training = mode
        return self

    def checkpoint_activations(self) -> None:
        # transformers is renaming this method.
        enable = getattr(self.model, "activation_checkpointing_enable", self.model.gradient_checkpointing_enable)
        enable({"use_reentrant": False})
        self.model.disable_input_require_grads()  # only reentrant checkpoints need it

    def compile_blocks(self) -> None:
        """Compile the per-token parts (MLPs and norms). All layers share the code, at any length."""
        for name, module in self.decoder.named_modules():
            if name.endswith((".mlp", "_layernorm")):
                module.compile(dynamic=True)
        self.is_compiled = True

    def tune_for_cpu(self) -> None:
        use_cpu_linear(self)
        self.fp32_attention = True  # a CPU's backward pass through attention is slow in bf16

    def log_distribution(self, logits: Tensor, temperature: float) -> Tensor:
        """Logits [..., vocab] to log-probabilities. Sampling and training share this, so both mask the same tokens."""
        ban = self.banned * (BANNED_LOGIT / min(temperature, 1))
        return torch.add(ban, logits, alpha=1 / temperature).log_softmax(-1)  # one pass, which also makes it fp32

    def text(self, ids: Sequence[int]) -> str:
        words = [token for token in ids if token not in self.eos_ids]
        return self.tokenizer.decode(words, skip_special_tokens=True).strip()

    def process(self, image: Image, chat: str, name: object) -> dict[str, Tensor]:
        """The processor's output for one image and a rendered chat."""
        try:
            inputs = self.processor(
                images=[image],
                text=[chat],
                add_special_tokens=self.template.lacks_start,
                return_tensors="pt",
            )
        except ValueError as error:
            raise UserError(f"the model cannot take the image {name}: {first_line(error)}") from error
        return dict(inputs.to(device=self.device, dtype=self.dtype))


def _eos_ids(model: Any, tokenizer: Any) -> frozenset[int]:
    """Configurations disagree on the EOS token, and a model may use any of them."""
    owners = (model.generation_config, model.config.get_text_config(), tokenizer)
    given = [getattr(owner, "eos_token_id", None) for owner in owners]
    return frozenset(token for ids in given if ids is not None for token in torch.tensor(ids).flatten().tolist())
