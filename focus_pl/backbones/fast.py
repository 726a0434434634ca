"""The fast path: runs a model's parts separately, so that a group's image and prompt are computed once."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from cachetools import LRUCache
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from focus_pl.backbones import attention
from focus_pl.backbones.features import FeatureCache
from focus_pl.backbones.packing import PackedSequence
from focus_pl.backbones.policy import AnswerSequence, ImageSource, Policy
from focus_pl.files.images import open_image

FEATURE_CACHE_BYTES = 1 << 30
HEAD_CHUNK = 512  # tokens per chunk of logits


@dataclass(frozen=True)
class Prompt:
    """An image and a text, as tokens."""

    ids: Tensor  # [tokens]
    positions: Tensor  # [rotary axes, tokens]
    pixels: dict[str, Tensor]  # the processor's output; dropped once `features` is known
    features: Tensor | None = None  # [image tokens, hidden], from a frozen vision tower

    def __len__(self) -> int:
        return len(self.ids)

    def positions_after(self, offsets: Tensor) -> Tensor:
        """Positions [rotary axes, n] of the tokens at `offsets` [n] after the prompt, counting from 0."""
        return self.positions[:, -1:] + 1 + offsets

    def extended(self, ids: Sequence[int]) -> "Prompt":
        added = self.positions_after(torch.arange(len(ids), device=self.ids.device))
        return replace(
            self,
            ids=torch.cat([self.ids, self.ids.new_tensor(ids)]),
            positions=torch.cat([self.positions, added], dim=1),
        )


class FastPolicy(Policy[Prompt]):
    """One subclass per model family."""

    def __init__(self, model: Any, processor: Any, max_pixels: int) -> None:
        super().__init__(model, processor, max_pixels)
        self.decoder.set_attn_implementation(attention.NAME)
        torch.backends.cuda.enable_cudnn_sdp(False)  # it replans for each shape, and every token is a new shape
        if self.decoder.rotary_emb.rope_type == "dynamic":
            # The same frequencies within the model's window, without reading each position on the host.
            self.decoder.rotary_emb.rope_type = "default"
        self._images: LRUCache[tuple[object, ...], Prompt] = LRUCache(FEATURE_CACHE_BYTES, _size)
        self._features = FeatureCache()

    @abstractmethod
    def image_features(self, pixels: dict[str, Tensor]) -> Any:
        """The model's own `get_image_features`, on the processor's output for one image."""

    def image_positions(self, ids: Tensor, pixels: dict[str, Tensor]) -> Tensor:
        return torch.arange(len(ids), device=ids.device)[None]

    def prompt(self, image: ImageSource, text: str) -> Prompt:
        return self._image_prompt(image).extended(self.template.question_ids(text))

    def prompt_ids(self, prompt: Prompt) -> list[int]:
        return prompt.ids.tolist()

    def answer_sequences(self, image: ImageSource, pairs: Sequence[tuple[str, str]]) -> list[AnswerSequence[Prompt]]:
        """One packed sequence: the image once, then each prompt's text with its answer."""
        turns = [(self.template.question_ids(text), self.template.answer_ids(answer)) for text, answer in pairs]
        is_answer = [flag for question, answer in turns for flag in [False] * len(question) + [True] * len(answer)]
        return [AnswerSequence(self._image_prompt(image), [question + answer for question, answer in turns], is_answer)]

    def forward(self, prompt: Prompt, completions: Sequence[Sequence[int]], temperature: float) -> Tensor:
        tokens = prompt.ids.new_tensor([token for completion in completions for token in completion])
        packed = PackedSequence(len(prompt), [len(completion) for completion in completions], self.device)
        embeddings = torch.cat([self.embed(prompt), self.embed_tokens(tokens)])  # [prompt + tokens, hidden]
        positions = torch.cat([prompt.positions, prompt.positions_after(packed.offset)], dim=1)
        hidden = self.hidden(embeddings[None], positions[:, None], packed)[0]

        # A token is predicted from the one before it; a completion's first, from the prompt's last.
        before = torch.arange(len(tokens), device=tokens.device).masked_fill(packed.offset == 0, 0)
        hidden = hidden.index_select(0, len(prompt) - 1 + before)  # [tokens, hidden]

        def chosen(states: Tensor, ids: Tensor) -> Tensor:
            return self.log_distribution(self.logits(states), temperature).gather(-1, ids[:, None])[:, 0]

        if len(tokens) <= HEAD_CHUNK:
            return chosen(hidden, tokens)
        chunks = zip(hidden.split(HEAD_CHUNK), tokens.split(HEAD_CHUNK), strict=True)
        return torch.cat([checkpoint(chosen, *chunk, use_reentrant=False) for chunk in chunks])

    def embed(self, prompt: Prompt) -> Tensor:
        features = self._encode(prompt.pixels) if prompt.features is None else prompt.features
        embeddings = self.embed_tokens(prompt.ids)
        slots = prompt.ids == self.model.config.image_token_id
        return embeddings.masked_scatter(slots[:, None], features.to(embeddings.dtype))

    def embed_tokens(self, ids: Tensor) -> Tensor:
        return self.decoder.get_input_embeddings()(ids)

    def hidden(self, embeddings: Tensor, positions: Tensor, attend: attention.Attend) -> Tensor:
        """Run the decoder on [batch, tokens, hidden] at positions [rotary axes, batch, tokens]."""
        return self.decoder(
            inputs_embeds=embeddings,
            position_ids=positions.squeeze(0),
            attention_mask=self.banned.new_ones(1, 1, 1, 1),  # any 4D mask stops transformers building one
            use_cache=False,
            attend=attend,
        ).last_hidden_state

    def logits(self, hidden: Tensor) -> Tensor:
        return self.model.get_output_embeddings()(hidden)

    def _image_prompt(self, image: ImageSource) -> Prompt:
        """The prompt up to the user's text, which every focus of an image shares."""
        key = (image, image.stat().st_mtime_ns, self.device) if isinstance(image, Path) and image.exists() else None
        if key and key in self._images:
            return self._images[key]
        pixels = self.process(open_image(image), self.template.before, image)
        ids = pixels.pop("input_ids")[0]
        prompt = Prompt(ids, self.image_positions(ids, pixels), pixels)
        if any(weight.requires_grad for module in self.vision for weight in module.parameters()):
            return prompt
        # Validation fills the cache too, and training cannot use a tensor made in inference mode.
        with torch.inference_mode(False), torch.no_grad():
            features = self._features.get(self.vision, pixels, self._encode)
            prompt = Prompt(ids.clone(), prompt.positions.clone(), {}, features)
        if key and _size(prompt) <= FEATURE_CACHE_BYTES:
            self._images[key] = prompt
        return prompt

    def _encode(self, pixels: dict[str, Tensor]) -> Tensor:
        # By family and version, the output is one tensor of tiles or a list with one tensor an image.
        return torch.cat([part.flatten(0, -2) for part in self.image_features(pixels).pooler_output])


def _size(prompt: Prompt) -> int:
    return sum(part.nbytes for part in (prompt.ids, prompt.positions, prompt.features) if part is not None)
