"""Spares DeBERTa the relative positions that a short text does not have.

Its attention scores each token against all 512 of them, in every layer, and then picks those that occur. For a pair
of sentences that is a third of the work.
"""

import copy
from typing import Any

from torch import Tensor, nn
from transformers.models.deberta_v2.modeling_deberta_v2 import DisentangledSelfAttention


def skip_unused_positions(model: nn.Module) -> None:
    """The results stay the same. Any other kind of model is left as it is."""
    for layer in model.modules():
        if type(layer) is DisentangledSelfAttention:
            layer.__class__ = _NearAttention


class _NearAttention(DisentangledSelfAttention):
    def disentangled_attention_bias(
        self, query_layer: Tensor, key_layer: Tensor, relative_pos: Tensor, rel_embeddings: Tensor, scale_factor: int
    ) -> Any:
        middle = self.pos_ebd_size  # the row of distance 0
        near = copy.copy(self)  # shares the weights, and leaves other threads their own span
        near.pos_ebd_size = span = min(int(relative_pos.abs().max()) + 1, middle)
        return DisentangledSelfAttention.disentangled_attention_bias(
            near, query_layer, key_layer, relative_pos, rel_embeddings[middle - span : middle + span], scale_factor
        )
