"""Sentence-BERT's phi, and the cosines of FoCUS equation 13."""

import functools
from collections.abc import Sequence

import numpy as np
from cachetools import LRUCache
from sentence_transformers import SentenceTransformer

from focus_pl.backbones.cpu_linear import use_cpu_linear
from focus_pl.utils.hub import hub_errors, split_revision
from focus_pl.utils.memo import cached_batch

DEFAULT_EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"


class Embedder:
    def __init__(self, source: str) -> None:
        name, revision = split_revision(source)
        with hub_errors("sentence embedder", source):
            self._model = SentenceTransformer(name, revision=revision, device="cpu")
        use_cpu_linear(self._model)
        self._known: LRUCache[str, np.ndarray] = LRUCache(50_000)

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        return np.array(cached_batch(self._known, texts, self._encode))

    def cosines(self, rows: Sequence[str], columns: Sequence[str]) -> np.ndarray:
        if not rows or not columns:
            return np.zeros((len(rows), len(columns)))
        return self.embed(rows) @ self.embed(columns).T

    def _encode(self, texts: list[str]) -> list[np.ndarray]:
        return list(self._model.encode(texts, normalize_embeddings=True, show_progress_bar=False))


load_embedder = functools.cache(Embedder)
