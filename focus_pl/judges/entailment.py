"""An NLI cross-encoder."""

import functools
import hashlib
import json
from collections.abc import Sequence
from typing import NamedTuple

import torch
from cachetools import LRUCache
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from focus_pl.backbones.cpu_linear import use_cpu_linear
from focus_pl.backbones.hub_files import pretrained
from focus_pl.errors import require
from focus_pl.judges.deberta import skip_unused_positions, skip_unused_tokens
from focus_pl.utils.checksums import model_checksum
from focus_pl.utils.disk_cache import DiskCache
from focus_pl.utils.hub import hub_errors
from focus_pl.utils.memo import cached_batch
from focus_pl.utils.seeds import digest

Pair = tuple[str, str]  # premise, hypothesis

DEFAULT_NLI = "cross-encoder/nli-deberta-v3-small"
BATCH_SIZE = 32
MAX_TOKENS = 512
CACHE_VERSION, CACHE_BYTES = 1, 1 << 28


class Inference(NamedTuple):
    entailment: float
    contradiction: float


class CrossEncoder:
    def __init__(self, source: str, device: str, dtype: str) -> None:
        with hub_errors("NLI model", source):
            self._tokenizer = pretrained(AutoTokenizer, source, split_special_tokens=True)
            model = pretrained(AutoModelForSequenceClassification, source, dtype=getattr(torch, dtype))
            tokenizer = (
                self._tokenizer.backend_tokenizer.to_str() if self._tokenizer.is_fast else self._tokenizer.get_vocab()
            )
            self._fingerprint = digest([model_checksum(model.config, model), tokenizer, MAX_TOKENS])
            self._model = model.to(device).eval().requires_grad_(False)
        skip_unused_positions(model)
        if model.device.type == "cpu":
            use_cpu_linear(model)
            skip_unused_tokens(model)  # an accelerator would wait for the host in every layer
        labels = {label.lower(): index for index, label in model.config.id2label.items()}
        require(
            set(Inference._fields) <= set(labels),
            f"{source!r} is not an NLI model: its labels are {', '.join(labels)}",
        )
        self._columns = [labels[name] for name in Inference._fields]
        self._known: LRUCache[Pair, Inference] = LRUCache(100_000)

    def infer(self, pairs: Sequence[Pair]) -> list[Inference]:
        return cached_batch(self._known, pairs, self._stored_or_run)

    def _stored_or_run(self, pairs: list[Pair]) -> list[Inference]:
        """No pair is judged twice, by any run."""
        keys = {pair: hashlib.sha256(json.dumps([self._fingerprint, *pair]).encode()).hexdigest() for pair in pairs}
        with DiskCache(f"entailment-{CACHE_VERSION}", CACHE_BYTES) as stored:
            found = {pair: Inference(*json.loads(value)) for pair, key in keys.items() if (value := stored.get(key))}
            missing = [pair for pair in pairs if pair not in found]
            with torch.autocast(self._model.device.type, enabled=False):  # a verdict does not depend on the Trainer
                found.update(zip(missing, self._run(missing), strict=True))
            for pair in missing:
                stored[keys[pair]] = json.dumps(found[pair]).encode()
        return [found[pair] for pair in pairs]

    @torch.inference_mode()
    def _run(self, pairs: list[Pair]) -> list[Inference]:
        by_length = sorted(pairs, key=lambda pair: len(pair[0]) + len(pair[1]))
        found: dict[Pair, Inference] = {}
        for start in range(0, len(pairs), BATCH_SIZE):
            batch = by_length[start : start + BATCH_SIZE]
            premises, hypotheses = map(list, zip(*batch, strict=True))
            inputs = self._tokenizer(
                premises, hypotheses, padding=True, truncation=True, max_length=MAX_TOKENS, return_tensors="pt"
            )
            probabilities = self._model(**inputs.to(self._model.device)).logits.float().softmax(-1)
            found.update(zip(batch, map(Inference._make, probabilities[:, self._columns].tolist()), strict=True))
        return [found[pair] for pair in pairs]


load_cross_encoder = functools.cache(CrossEncoder)
