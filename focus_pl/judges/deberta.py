"""Spares DeBERTa the work that no verdict depends on."""

import copy
from typing import Any

from torch import Tensor, nn
from transformers.models.deberta_v2.modeling_deberta_v2 import (
    DebertaV2ForSequenceClassification,
    DebertaV2Layer,
    DisentangledSelfAttention,
)


def skip_unused_positions(model: nn.Module) -> None:
    """Its attention scores each token against all 512 relative positions, and then picks those that occur.

    For a pair of sentences that is a third of the work. Any other kind of model is left as it is.
    """
    for layer in model.modules():
        if type(layer) is DisentangledSelfAttention:
            layer.__class__ = _NearAttention


def skip_unused_tokens(model: nn.Module) -> None:
    """The feed-forward layers leave out the padding, and the last one all but the token that is classified."""
    if type(model) is DebertaV2ForSequenceClassification:
        *layers, last = model.get_submodule("deberta.encoder.layer").children()
        for layer in layers:
            layer.__class__ = _UnpaddedLayer
        last.__class__ = _LastLayer


class _UnpaddedLayer(DebertaV2Layer):
    tokens = slice(None)

    def forward(self, hidden_states: Tensor, attention_mask: Tensor, *_: Any, **options: Any) -> tuple[Tensor, None]:
        attended = self.attention(hidden_states, attention_mask, **options)[0]
        is_text = attention_mask[:, 0].diagonal(dim1=1, dim2=2).bool()  # [batch, tokens]
        states, wanted = attended[:, self.tokens], is_text[:, self.tokens]
        rows = states[wanted]
        states[wanted] = self.output(self.intermediate(rows), rows)
        return attended, None


class _LastLayer(_UnpaddedLayer):
    tokens = slice(1)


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
