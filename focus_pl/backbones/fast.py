"""The fast path: runs a model's parts separately, so that a group's image and prompt are computed once."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain, starmap
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import torch
from cachetools import LRUCache
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from focus_pl.backbones import attention
from focus_pl.backbones.features import FeatureCache
from focus_pl.backbones.packing import PackedSequence, Prefix, after, end_to_end, pack, recording
from focus_pl.backbones.policy import AnswerSequence, Completed, ImageSource, Policy
from focus_pl.backbones.template import common_prefix
from focus_pl.data.read_ahead import ReadAhead, file_stamp

FEATURE_CACHE_BYTES = 1 << 30
QUESTION_TOKENS = 1024  # in a pass, besides the image's
HEAD_CHUNK = 512  # tokens per chunk of logits
CACHED_LOGITS = 1 << 18  # a CPU normalizes this many at a time, which stay in its cache
HEAD_LOGITS = 1 << 22  # a small vocabulary has longer chunks, of this many logits


@dataclass(frozen=True)
class Prompt:
    """An image and a text, as tokens."""

    ids: Tensor  # [tokens]
    positions: Tensor  # [rotary axes, tokens]
    pixels: dict[str, Tensor]  # the processor's output; dropped once `features` is known
    features: Tensor | None = None  # from a frozen vision tower; see `FastPolicy.encode`

    def __len__(self) -> int:
        return len(self.ids)

    def positions_after(self, offsets: Tensor) -> Tensor:
        """Positions [rotary axes, n] of the tokens at `offsets` [n] after the prompt, counting from 0."""
        return self.positions[:, -1:] + 1 + offsets

    def extended(self, ids: Sequence[int], offsets: Tensor | None = None) -> "Prompt":
        added = self.positions_after(torch.arange(len(ids), device=self.ids.device) if offsets is None else offsets)
        return replace(
            self,
            ids=torch.cat([self.ids, self.ids.new_tensor(ids)]),
            positions=torch.cat([self.positions, added], dim=1),
        )


class DecoderInput(NamedTuple):
    embeddings: Tensor  # [batch, tokens, hidden]
    positions: Tensor  # [rotary axes, batch, tokens]
    deepstack: Sequence[Tensor] = ()  # [image tokens, hidden] each, added to the first layers' outputs
    slots: Tensor = torch.empty(0)  # [batch, tokens], true at the image tokens


class Decoder(Protocol):
    """The policy's own layers, or their fused form."""

    def hidden(self, inputs: DecoderInput, attend: attention.Attend) -> Tensor: ...

    def logits(self, hidden: Tensor) -> Tensor: ...


class FastPolicy(Policy[Prompt]):
    """One subclass per model family."""

    rotary_axes = 1
    tile_axis = 0  # of the pixels, along which several images are joined

    def __init__(self, model: Any, processor: Any, max_pixels: int) -> None:
        super().__init__(model, processor, max_pixels)
        self.own_attention: str = model.config.get_text_config()._attn_implementation
        self.decoder.set_attn_implementation(attention.NAME)
        torch.backends.cuda.enable_cudnn_sdp(False)  # it replans for each shape, and every token is a new shape
        if self.decoder.rotary_emb.rope_type == "dynamic":
            # The same frequencies within the model's window, without reading each position on the host.
            self.decoder.rotary_emb.rope_type = "default"
        self._images: LRUCache[tuple[object, ...], Prompt] = LRUCache(FEATURE_CACHE_BYTES, _size)
        self._features, self._reader = FeatureCache(), ReadAhead()

    @abstractmethod
    def image_features(self, pixels: dict[str, Tensor]) -> Any:
        """The model's own `get_image_features`, on the processor's output for one image or several."""

    def image_positions(self, ids: Tensor, pixels: dict[str, Tensor]) -> Tensor:
        return torch.arange(len(ids), device=ids.device)[None]

    def read_ahead(self, images: Sequence[ImageSource]) -> None:
        self._reader.expect(
            image for image in images if isinstance(image, Path) and self._key(image) not in self._images
        )

    def prompt(self, image: ImageSource | Prompt, text: str) -> Prompt:
        return self.encoded(image).extended(self.template.question_ids(text))

    @torch.no_grad()
    def answer_log_probs(
        self,
        image: ImageSource | Prompt,
        texts: Sequence[str],
        answers: Sequence[str],
        prefix: Prefix | None = None,
        decoder: Decoder | None = None,
    ) -> Tensor:
        """The questions are packed behind the image, and behind the words that they all open with."""
        shared, own = self.template.first_difference(answers)
        questions = [self.template.question_ids(text) + shared for text in texts]
        opening, encoded = common_prefix(questions), self.encoded(image)
        prompt, rows = encoded.extended(opening), [ids[len(opening) :] for ids in questions]
        prefix, decoder, found = {} if prefix is None else prefix, decoder or self, []
        for part in pack(list(map(len, rows)), QUESTION_TOKENS):
            packed, whole = self._packed(prompt, rows[part])
            attend = packed.in_parts if self.device.type == "cpu" else packed
            if len(prefix) == len(self.decoder.layers):
                ids, positions = whole.ids[None, len(encoded) :], whole.positions[:, None, len(encoded) :]
                hidden = decoder.hidden(DecoderInput(self.embed_tokens(ids), positions), after(prefix, attend))
            else:
                hidden = decoder.hidden(self.embed([whole]), recording(attend, prefix, len(encoded)))
            ends = list(accumulate(map(len, rows[part])))
            last = hidden[0, [end - ends[-1] - 1 for end in ends]]
            found.append(self.log_distribution(decoder.logits(last), 1.0))
        return torch.cat(found)[:, own]

    def prompt_ids(self, prompt: Prompt) -> list[int]:
        return prompt.ids.tolist()

    def answer_sequences(self, image: ImageSource, pairs: Sequence[tuple[str, str]]) -> list[AnswerSequence[Prompt]]:
        """One packed sequence: the image once, then each prompt's text with its answer."""
        turns = [(self.template.question_ids(text), self.template.answer_ids(answer)) for text, answer in pairs]
        is_answer = [flag for question, answer in turns for flag in [False] * len(question) + [True] * len(answer)]
        return [AnswerSequence(self.encoded(image), [question + answer for question, answer in turns], is_answer)]

    def length(self, prompt: Prompt, completions: Sequence[Sequence[int]]) -> int:
        return len(prompt) + sum(map(len, completions))

    def log_probs(self, sequences: Sequence[Completed[Prompt]], temperature: float) -> Tensor:
        tokens = torch.tensor([token for _, own in sequences for token in chain(*own)], device=self.device)
        hidden = self.states(sequences, self)

        def chosen(states: Tensor, ids: Tensor) -> Tensor:
            rows = max(CACHED_LOGITS // len(self.banned), 1) if self.device.type == "cpu" else len(ids)
            blocks = zip(self.logits(states).split(rows), ids[:, None].split(rows), strict=True)
            return torch.cat([self.log_distribution(own, temperature).gather(-1, at)[:, 0] for own, at in blocks])

        size = max(HEAD_CHUNK, HEAD_LOGITS // len(self.banned))
        if len(tokens) <= size:
            return chosen(hidden, tokens)
        chunks = zip(hidden.split(size), tokens.split(size), strict=True)
        return torch.cat([checkpoint(chosen, *chunk, use_reentrant=False) for chunk in chunks])

    def states(self, sequences: Sequence[Completed[Prompt]], decoder: Decoder) -> Tensor:
        """The hidden states [tokens, hidden] that predict the completions' tokens, from one row of packed sequences."""
        packed, whole = zip(*starmap(self._packed, sequences), strict=True)
        lengths = [own.length for own in packed]
        before = [own.before + start for own, start in zip(packed, accumulate([0, *lengths[:-1]]), strict=True)]
        return decoder.hidden(self.embed(whole), end_to_end(packed, lengths))[0].index_select(0, torch.cat(before))

    def _packed(self, prompt: Prompt, completions: Sequence[Sequence[int]]) -> tuple[PackedSequence, Prompt]:
        packed = PackedSequence(len(prompt), list(map(len, completions)), self.device, self.fp32_attention)
        return packed, prompt.extended(list(chain(*completions)), packed.offset)

    def embed(self, prompts: Sequence[Prompt]) -> DecoderInput:
        """End to end, in one row. Images that are still pixels go through the vision tower together."""
        if encoded := [prompt.features for prompt in prompts if prompt.features is not None]:
            features = torch.cat(encoded)
        else:
            names = [name for name in prompts[0].pixels if name.startswith(("pixel_", "image_"))]
            features = self.encode({n: torch.cat([own.pixels[n] for own in prompts], self.tile_axis) for n in names})
        ids = torch.cat([prompt.ids for prompt in prompts])[None]
        positions = torch.cat([prompt.positions for prompt in prompts], dim=1)[:, None]
        embeddings, slots = self.embed_tokens(ids), ids == self.model.config.image_token_id
        first, *deepstack = features.to(embeddings.dtype).split(embeddings.shape[-1], dim=-1)
        return DecoderInput(embeddings.masked_scatter(slots[..., None], first), positions, deepstack, slots)

    def embed_tokens(self, ids: Tensor) -> Tensor:
        return self.decoder.get_input_embeddings()(ids)

    def hidden(self, inputs: DecoderInput, attend: attention.Attend) -> Tensor:
        deepstack = {"visual_pos_masks": inputs.slots, "deepstack_visual_embeds": inputs.deepstack}
        return self.decoder(
            inputs_embeds=inputs.embeddings,
            position_ids=inputs.positions.squeeze(0),
            attention_mask=self.banned.new_ones(1, 1, 1, 1),  # any 4D mask stops transformers building one
            use_cache=False,
            attend=attend,
            **(deepstack if inputs.deepstack else {}),
        ).last_hidden_state

    def logits(self, hidden: Tensor) -> Tensor:
        return self.model.get_output_embeddings()(hidden)

    def unencoded_prompt(self, image: ImageSource) -> Prompt:
        """The prompt up to the user's text, with the image still as pixels."""
        pixels = self.process(self._reader.open(image), self.template.before, image)
        ids = pixels.pop("input_ids")[0]
        return Prompt(ids, self.image_positions(ids, pixels), pixels)

    def encode(self, pixels: dict[str, Tensor]) -> Tensor:
        """[image tokens, levels x hidden]: the embeddings, and beside them any of DeepStack's features."""
        output = self.image_features(pixels)
        levels = [output.pooler_output, *(output.get("deepstack_features") or ())]
        # By family and version, a level is one tensor or a list with one tensor an image.
        return torch.cat([torch.cat([part.reshape(-1, part.shape[-1]) for part in level]) for level in levels], dim=1)

    def encoded(self, image: ImageSource | Prompt) -> Prompt:
        """The prompt up to the user's text, which every focus of an image shares."""
        if isinstance(image, Prompt):
            return image
        if self.follows_trained_vision or any(w.requires_grad for module in self.vision for w in module.parameters()):
            return self.unencoded_prompt(image)
        if (key := self._key(image)) and key in self._images:
            return self._images[key]
        prompt = self.unencoded_prompt(image)
        # Validation fills the cache too, and training cannot use a tensor made in inference mode.
        with torch.inference_mode(False), torch.no_grad():
            features = self._features.get(self.model.config, self.vision, prompt.pixels, self.encode)
            prompt = Prompt(prompt.ids.clone(), prompt.positions.clone(), {}, features)
        if key and _size(prompt) <= FEATURE_CACHE_BYTES:
            self._images[key] = prompt
        return prompt

    def _key(self, image: ImageSource) -> tuple[object, ...] | None:
        stamp = file_stamp(image)
        return stamp and (stamp, self.device, self.dtype, torch.is_autocast_enabled(self.device.type))


def _size(prompt: Prompt) -> int:
    return sum(part.nbytes for part in (prompt.ids, prompt.positions, prompt.features) if part is not None)
