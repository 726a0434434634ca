"""Verifiers: vision models that say how likely a sentence is to be true of an image."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal

import torch
from PIL.Image import Image

from focus_pl.backbones.cpu_linear import use_cpu_linear
from focus_pl.backbones.loading import DEFAULT_CAPTIONER, LoadedPolicy, load_policy
from focus_pl.backbones.packing import Prefix
from focus_pl.backbones.precision import inference_device, inference_dtype, place_for_training
from focus_pl.chat import Chat, ChatError, Conversation
from focus_pl.chat.images import load_resized, resume_settings, warn_if_remote
from focus_pl.chat.replies import answer_or_error
from focus_pl.data.read_ahead import file_stamp
from focus_pl.engines import Sampler
from focus_pl.focus import NO, YES, claim_prompt
from focus_pl.judges.base import Failure
from focus_pl.utils.seeds import digest

SURE = 0.8  # the probability from which a claim is taken as true
HOLDS = 0.6  # and that below which it is taken as false
PRESENT = 0.5  # below this, a thing is said to be absent
PREFIXES = 12  # images that the embedded verifier has read, and need not read again


class Verifier(ABC):
    concurrent = False  # whether several threads may ask at once

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    def identity(self) -> str | None:
        """Of all that decides its answers, which are cached under it. None caches nothing on disk."""
        return None

    def load(self) -> None:  # noqa: B027 (a verifier may need no model)
        """Fetch and load its model now, and not at the first claim."""

    def abort(self) -> None:  # noqa: B027 (nor have anything to cancel)
        """Cancel what other threads are waiting on, since the run is ending."""

    @abstractmethod
    def verify(self, image: Path, claims: Sequence[str]) -> Sequence[float | Failure]:
        """The probability that each is true. A UserError ends the run, and after any other error it is asked again."""


class ModelVerifier(Verifier):
    """The embedded verifier: a frozen vision model in this process, asked yes or no.

    Args:
        source: A Hugging Face id, a model or adapter folder, or a checkpoint.
        device: Null is this process's GPU if there is one, and otherwise the CPU.
        dtype: Null is bfloat16 on a GPU that has it, and otherwise float32.
    """

    def __init__(
        self,
        source: str = DEFAULT_CAPTIONER,
        device: str | None = None,
        dtype: Literal["float32", "bfloat16"] | None = None,
    ) -> None:
        self._source, self._device, self._dtype = source, device, dtype
        self._prefix = lru_cache(PREFIXES)(lambda _: Prefix())

    @property
    def name(self) -> str:
        return self._source

    @cached_property
    def identity(self) -> str:
        loaded = self._loaded
        return digest([loaded.identity, loaded.policy.max_pixels, str(loaded.autocast), claim_prompt("")])

    def load(self) -> None:
        _ = self._loaded

    def verify(self, image: Path, claims: Sequence[str]) -> list[float]:
        policy, autocast = self._loaded.policy, self._loaded.autocast
        with torch.autocast(policy.device.type, autocast, enabled=bool(autocast)):
            return ask_policy(self._sampler, image, claims, self._prefix(file_stamp(image)))

    @cached_property
    def _sampler(self) -> Sampler:
        return Sampler(self._loaded.policy)

    @cached_property
    def _loaded(self) -> LoadedPolicy:
        """Held as training holds a policy, so that one with the same vision tower shares its cached features."""
        device = inference_device(self._device)
        dtype = inference_dtype(device, self._dtype)
        is_bf16 = dtype == torch.bfloat16
        loaded = load_policy(self._source, None, None if is_bf16 else dtype, dtype)
        place_for_training(loaded.policy, device, is_bf16, every_weight=False, sharded=False)
        if device.type == "cpu":
            use_cpu_linear(loaded.policy)
        return replace(loaded, autocast=dtype if is_bf16 else None)


class ChatVerifier(Verifier):
    """A vision chat, such as a large model behind a server. It gives no probabilities, so its answers are 0 or 1.

    Args:
        chat: The model to ask.
        max_pixels: Images are scaled down to about this many pixels. Null is 1024 x 1024.
    """

    concurrent = True

    def __init__(self, chat: Chat, max_pixels: int | None = None) -> None:
        self._chat, self._max_pixels = chat, max_pixels

    @property
    def name(self) -> str:
        return self._chat.model

    @property
    def identity(self) -> str:
        return digest([resume_settings(self._chat), self._chat.answerer, self._max_pixels, claim_prompt("")])

    def load(self) -> None:
        warn_if_remote(self._chat)
        self._chat.load()

    def abort(self) -> None:
        self._chat.abort()

    def verify(self, image: Path, claims: Sequence[str]) -> list[float | Failure]:
        """The backend does its own retrying, so a failure is final."""
        answers = ask_chat(self._chat, load_resized(image, self._max_pixels), claims)
        return [Failure(str(own), final=True) if isinstance(own, ChatError) else own for own in answers]


@torch.no_grad()
def ask_policy(sampler: Sampler, image: Any, claims: Sequence[str], prefix: Prefix) -> list[float]:
    log_probs = sampler.answer_log_probs(image, list(map(claim_prompt, claims)), [YES, NO], prefix)
    return log_probs.softmax(-1)[:, 0].tolist()


def ask_chat(chat: Chat, image: Image, claims: Sequence[str]) -> list[float | ChatError]:
    asked = [Conversation(f"{claim_prompt(own)}\nAnswer {YES} or {NO}.", (image,), choices=(YES, NO)) for own in claims]
    replies = map(answer_or_error, chat.submit(asked))
    return [reply if isinstance(reply, ChatError) else _as_probability(reply.text) for reply in replies]


def _as_probability(answer: str) -> float | ChatError:
    if not (word := re.match(rf"\W*({YES}|{NO})\b", answer, re.IGNORECASE)):
        return ChatError(f"the verifier answered {answer!r:.80}, and not {YES} or {NO}")
    return float(word[1].capitalize() == YES)
