"""The generic path: any other image-text model, through its own forward pass, one caption at a time."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from focus_pl.backbones.policy import AnswerSequence, ImageSource, Policy
from focus_pl.backbones.qwen import limit_area
from focus_pl.errors import require
from focus_pl.files.images import open_image

Inputs = dict[str, Tensor]

_PLACEHOLDERS = ("image", "video", "boi", "eoi", "vision_start", "vision_end", "image_start", "image_end")


class GenericPolicy(Policy[Inputs]):
    @property
    def decoder(self) -> Any:
        return self.model.get_decoder()

    @property
    def vision(self) -> Sequence[nn.Module]:
        language = {self.decoder, self.model.get_output_embeddings()}
        return [part for part in self.model.base_model.children() if language.isdisjoint(part.modules())]

    @staticmethod
    def limit_pixels(images: Any, max_pixels: int) -> None:
        """Most processors fix the size by themselves. Those like Qwen's would not downscale a large image."""
        if hasattr(images, "merge_size") and images.size.get("shortest_edge") and images.size.get("longest_edge"):
            limit_area(images, max_pixels)

    def placeholder_ids(self) -> Iterable[int]:
        given = [getattr(self.model.config, f"{name}_token_id", None) for name in _PLACEHOLDERS]
        return [
            token for token in given if token is not None and token < self.model.get_output_embeddings().out_features
        ]

    def prompt(self, image: ImageSource, text: str) -> Inputs:
        # The processor tokenizes the whole chat at once, so it would obey a special token in the text.
        special = [token for token in self.tokenizer.all_special_tokens if token in text]
        require(not special, f"this model cannot take a prompt that holds its special token {' '.join(special)}")
        return self.process(open_image(image), self.template.before + text + self.template.after, image)

    def prompt_ids(self, prompt: Inputs) -> list[int]:
        return prompt["input_ids"][0].tolist()

    def answer_sequences(self, image: ImageSource, pairs: Sequence[tuple[str, str]]) -> list[AnswerSequence[Inputs]]:
        turns = [(self.prompt(image, text), self.template.answer_ids(answer)) for text, answer in pairs]
        return [AnswerSequence(prompt, [answer], [True] * len(answer)) for prompt, answer in turns]

    def forward(self, prompt: Inputs, completions: Sequence[Sequence[int]], temperature: float) -> Tensor:
        return torch.cat([self._log_probs(prompt, completion, temperature) for completion in completions])

    def _log_probs(self, prompt: Inputs, completion: Sequence[int], temperature: float) -> Tensor:
        ids = prompt["input_ids"].new_tensor([completion])
        inputs = dict(prompt)
        for name, value in prompt.items():
            if name == "input_ids":
                inputs[name] = torch.cat([value, ids], dim=1)
            elif value.shape[:2] == prompt["input_ids"].shape and name.endswith(("mask", "type_ids")):
                # A completion is text, like the prompt's last token.
                inputs[name] = torch.cat([value, value[:, -1:].repeat_interleave(len(completion), dim=1)], dim=1)
        logits = self.model(**inputs, use_cache=False).logits[0, -len(completion) - 1 : -1]
        return self.log_distribution(logits, temperature).gather(-1, ids.T)[:, 0]
