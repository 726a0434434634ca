"""SmolVLM, which transformers knows as Idefics3, and SmolVLM2."""

import math
from collections.abc import Iterable
from typing import Any

from torch import Tensor

from focus_pl.backbones import attention
from focus_pl.backbones.fast import FastPolicy


class SmolVLM(FastPolicy):
    tile_axis = 1

    def __init__(self, model: Any, processor: Any, max_pixels: int) -> None:
        super().__init__(model, processor, max_pixels)
        model.model.vision_model.set_attn_implementation(attention.VISION)

    @staticmethod
    def limit_pixels(images: Any, max_pixels: int) -> None:
        tile = images.max_image_size["longest_edge"]
        across = min(max(math.isqrt(max_pixels) // tile, 1), 6)  # the vocabulary names 6 x 6 tiles
        images.size = type(images.size)(longest_edge=across * tile)
        images.do_image_splitting = across > 1

    def placeholder_ids(self) -> Iterable[int]:
        marks = ("<image>", "<fake_token_around_image>", "<global-img>", "<row_")
        return [index for token, index in self.tokenizer.get_added_vocab().items() if token.startswith(marks)]

    def image_features(self, pixels: dict[str, Tensor]) -> Any:
        return self.model.model.get_image_features(
            pixels["pixel_values"], pixels.get("pixel_attention_mask"), return_dict=True
        )
