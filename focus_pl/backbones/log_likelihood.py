"""A text's code length under a language model: estimates of PoCa's equations 3 and 4."""

import functools
import math
import re

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from focus_pl.backbones.hub_files import pretrained
from focus_pl.errors import require
from focus_pl.utils.hub import hub_errors

DEFAULT_LANGUAGE_MODEL = "openai-community/gpt2"
WINDOW = 512  # tokens; a longer text is coded in pieces

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")


class LanguageModel:
    def __init__(self, source: str) -> None:
        with hub_errors("language model", source):
            self._tokenizer = pretrained(AutoTokenizer, source, split_special_tokens=True)
            self._model = pretrained(AutoModelForCausalLM, source, dtype=torch.float32).eval()
        starts = [token for token in (self._tokenizer.bos_token_id, self._tokenizer.eos_token_id) if token is not None]
        require(starts, f"the language model {source!r} has no token to begin a text with")
        self._start = starts[0]
        self.bits = functools.lru_cache(50_000)(self._bits)

    def redundancy(self, caption: str) -> float:
        """Equation 3, H(Y): the whole caption's code length, in kilobits."""
        return self.bits(caption.strip()) / 1000

    def disfluency(self, caption: str) -> float:
        """Equation 4, D: bits per byte. Each sentence is coded alone, or repeating one would pass for fluency."""
        sentences = [part.strip() for part in _SENTENCE_END.split(caption) if part.strip()] or [""]
        return sum(map(self.bits, sentences)) / sum(len(text.encode(errors="replace")) + 1 for text in sentences)

    @torch.inference_mode()
    def _bits(self, text: str) -> float:
        """With a line break to end it, so that an empty or unfinished text costs bits too."""
        ids = self._tokenizer(text + "\n", add_special_tokens=False, verbose=False).input_ids
        nats = 0.0
        for piece in torch.tensor(ids).split(WINDOW):
            logits = self._model(torch.cat([piece.new_tensor([self._start]), piece[:-1]])[None]).logits[0]
            nats += float(torch.nn.functional.cross_entropy(logits, piece, reduction="sum"))
        return nats / math.log(2)


load_language_model = functools.cache(LanguageModel)
