import pytest
import torch
from transformers import DebertaV2Config, DebertaV2ForSequenceClassification, DebertaV2Model

from focus_pl.judges.deberta import skip_unused_positions, skip_unused_tokens


@pytest.mark.parametrize("buckets", [16, -1], ids=["log buckets", "plain distances"])
@pytest.mark.parametrize("tokens", [1, 5, 12, 40])
def test_skipping_unused_positions_changes_no_output(buckets, tokens):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2, "num_hidden_layers": 2}
    positions = {"position_buckets": buckets, "max_relative_positions": 32, "pos_att_type": ["p2c", "c2p"]}
    config = DebertaV2Config(vocab_size=50, relative_attention=True, initializer_range=0.5, **sizes, **positions)
    model, ids = DebertaV2Model(config).eval(), torch.randint(50, (3, tokens))
    rows = []
    attention = model.encoder.layer[0].attention.self
    attention.pos_key_proj.register_forward_hook(lambda _, inputs, __: rows.append(inputs[0].shape[1]))
    expected = model(ids).last_hidden_state
    skip_unused_positions(model)
    torch.testing.assert_close(model(ids).last_hidden_state, expected)
    assert rows[0] == 2 * attention.pos_ebd_size
    assert rows[1] <= min(2 * tokens, rows[0])


@torch.no_grad()
def test_skipping_unused_tokens_changes_no_logit():
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2, "num_hidden_layers": 3}
    positions = {"relative_attention": True, "pos_att_type": ["p2c", "c2p"]}
    config = DebertaV2Config(vocab_size=50, pooler_hidden_size=16, initializer_range=0.5, **sizes, **positions)
    model, ids = DebertaV2ForSequenceClassification(config).eval(), torch.randint(50, (3, 9))
    mask, rows = (torch.arange(9) < torch.tensor([[9], [1], [4]])).long(), []
    expected = model(ids, mask).logits
    skip_unused_tokens(model)
    for layer in model.deberta.encoder.layer:
        layer.intermediate.register_forward_hook(lambda _, inputs, __: rows.append(len(inputs[0])))
    torch.testing.assert_close(model(ids, mask).logits, expected)
    assert rows == [14, 14, 3]
