"""Every kind of model takes `@REVISION`, and not the captioner alone."""

import pytest
import transformers as hf
from huggingface_hub import constants

from focus_pl.backbones.embeddings import Embedder
from focus_pl.backbones.log_likelihood import LanguageModel
from focus_pl.judges.entailment import CrossEncoder
from tests import tiny

COMMIT = "1" * 40
SCORERS = {
    "language model": (hf.LlamaForCausalLM, lambda source: LanguageModel(source).redundancy("A dog.")),
    "embedder": (hf.LlamaModel, lambda source: Embedder(source).embed(["A dog."]).tolist()),
    "NLI model": (
        hf.LlamaForSequenceClassification,
        lambda source: CrossEncoder(source, "cpu", "float32").infer([("A dog.", "A cat.")]),
    ),
}


@pytest.mark.parametrize(("kind", "score"), SCORERS.values(), ids=SCORERS)
def test_a_scorer_is_loaded_at_its_revision(kind, score, tmp_path, monkeypatch):
    """The cache holds that commit alone, and no main branch."""
    folder, tokenizer = tmp_path / "models--someone--model/snapshots" / COMMIT, tiny.wrap(tiny.byte_tokenizer(), {})
    labels = dict(enumerate(["entailment", "neutral", "contradiction"]))
    config = tiny.text_config(tokenizer, pad_token_id=tokenizer.pad_token_id, id2label=labels)
    kind(hf.LlamaConfig(**config)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert score(f"someone/model@{COMMIT}") == score(str(folder))
