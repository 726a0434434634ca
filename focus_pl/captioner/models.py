"""What writes a caption, and answers questions about its image: a model in this process, or a chat."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import torch
from PIL.Image import Image

from focus_pl.backbones.cpu_linear import use_cpu_linear
from focus_pl.backbones.loading import LoadedPolicy
from focus_pl.backbones.packing import Prefix
from focus_pl.backbones.policy import ImageSource
from focus_pl.captioner.bans import Bans
from focus_pl.captioner.caption import Caption
from focus_pl.captioner.verification import Verify
from focus_pl.chat import Chat, ChatError, Conversation
from focus_pl.chat.images import load_resized, resume_settings, warn_if_remote
from focus_pl.chat.replies import answer_or_error, policy_reply, raised
from focus_pl.engines import Completion, Sampler, Sampling
from focus_pl.focus import FocusTable
from focus_pl.judges.verifiers import ask_chat, ask_policy
from focus_pl.scene import ImageHashes
from focus_pl.utils.seeds import digest

DRAFT_TEMPERATURE = 0.7
RETRIES = 3  # of a caption with a banned word of several tokens. After them, its sentence is dropped.


class Ask(NamedTuple):
    prompt: Any  # in the model's own form
    bans: Bans


class Model(Protocol):
    name: str
    fingerprint: str
    max_new_tokens: int
    settings: Mapping[str, Any]  # those that a resumed test must match
    focuses: FocusTable  # that it was trained on
    trained_on: ImageHashes

    def prepare(self, images: Sequence[ImageSource]) -> None:
        """These come next. Only now does it move to the device, so that a run with none left keeps the GPU free."""

    def encoded(self, image: ImageSource) -> Any:
        """The image, as `prompt` and `verifier` take it."""

    def prompt(self, image: Any, text: str) -> Any:
        """One image and one text, in the model's own form."""

    def drafts(self, asks: Sequence[Ask], count: int) -> Iterator[list[Caption] | ChatError]:
        """Up to `count` for each, the greedy one first. It raises a UserError if the model can write no more."""

    def verifier(self, image: Any) -> Verify: ...


class LocalModel(Model):
    def __init__(self, loaded: LoadedPolicy, sampling: Sampling, device: torch.device) -> None:
        self.name, self.fingerprint = loaded.source, loaded.fingerprint[:16]
        self.focuses, self.trained_on, self.max_new_tokens = loaded.focuses, loaded.trained_on, sampling.max_new_tokens
        self._policy, self._sampler = loaded.policy, Sampler(loaded.policy)
        self._sampling, self._device, self._autocast = sampling, device, loaded.autocast
        self._banned: dict[Bans, frozenset[int]] = {Bans(): frozenset()}
        if device.type == "cpu":
            use_cpu_linear(self._policy)
        dtype = str(self._policy.dtype).removeprefix("torch.")
        self.settings = {
            "model": self.fingerprint,
            "model_identity": loaded.identity,
            "max_pixels": self._policy.max_pixels,
            "max_new_tokens": sampling.max_new_tokens,
            **({} if dtype == "float32" else {"dtype": dtype}),
            "repetition_penalty": sampling.repetition_penalty,
        }

    def prepare(self, images: Sequence[ImageSource]) -> None:
        self._policy.to(self._device)
        with self._precision():
            self._policy.read_ahead(images)

    def encoded(self, image: ImageSource) -> Any:
        with self._precision():
            return self._policy.encoded(image)

    def prompt(self, image: Any, text: str) -> Any:
        with self._precision():
            return self._policy.prompt(image, text)

    def drafts(self, asks: Sequence[Ask], count: int) -> Iterator[list[Caption] | ChatError]:
        for group in self._sample(asks, count):
            replies = [policy_reply(each.text, each.cut_off, self._policy.template.after) for each in group]
            own = zip(replies, group, strict=True)
            captions = [Caption(r.text, r.finished, len(each.ids)) for r, each in own if not isinstance(r, ChatError)]
            yield replies[0] if isinstance(replies[0], ChatError) else captions

    def verifier(self, image: Any) -> Verify:
        prefix = Prefix()

        def verify(claims: Sequence[str]) -> list[float]:
            with self._precision():
                return ask_policy(self._sampler, image, claims, prefix)

        return verify

    def _sample(self, asks: Sequence[Ask], count: int) -> list[list[Completion]]:
        """Banned words of one token cannot be drawn. If a longer one is, its first token is banned for a new try."""
        sampling = self._sampling
        if count > 1:
            rows = 2 * sampling.batch_size
            sampling = replace(
                sampling, group_size=count, temperature=DRAFT_TEMPERATURE, first_is_greedy=True, batch_size=rows
            )
        waiting = {n: self._tokens(ask.bans) for n, ask in enumerate(asks)}
        groups: dict[int, list[Completion]] = {}
        retries = RETRIES if count == 1 else 0  # of several drafts, the clauses with a banned word are dropped
        while waiting:
            with self._precision():
                prompts, seeds = [asks[n].prompt for n in waiting], [0] * len(waiting)
                groups |= zip(waiting, self._sampler(prompts, sampling, seeds, bans=[*waiting.values()]), strict=True)
            if not retries:
                break
            retries -= 1
            found = {n: self._tokens_at(groups[n][0], asks[n].bans) for n in waiting if asks[n].bans}
            waiting = {n: waiting[n] | tokens for n, tokens in found.items() if tokens}
        return list(groups.values())

    def _tokens(self, bans: Bans) -> frozenset[int]:
        if bans not in self._banned:
            self._banned[bans] = frozenset(token for token, word in self._vocabulary.items() if bans.has(word))
        return self._banned[bans]

    @cached_property
    def _vocabulary(self) -> dict[int, str]:
        """The tokens that start a word. Some tokenizers show a token's space only after another token."""
        tokenizer = self._policy.tokenizer
        first = tokenizer.encode(".", add_special_tokens=False)
        texts = tokenizer.batch_decode(
            [[*first, token] for token in range(min(len(tokenizer), len(self._policy.banned)))]
        )
        return {token: word[1] for token, text in enumerate(texts) if (word := re.fullmatch(r" ?\. (\w+)", text))}

    def _tokens_at(self, completion: Completion, bans: Bans) -> set[int]:
        ids, counts = completion.ids, range(1, len(completion.ids) + 1)
        places = bans.places(completion.text)
        return {ids[bisect_right(counts, place, key=lambda n: len(self._policy.text(ids[:n])))] for place in places}

    def _precision(self) -> torch.autocast:
        return torch.autocast(self._device.type, self._autocast, enabled=bool(self._autocast))


class ChatModel(Model):
    def __init__(self, chat: Chat, max_pixels: int | None) -> None:
        self.name, self.fingerprint = chat.model, digest(resume_settings(chat))
        self.focuses, self.trained_on, self.max_new_tokens = {}, (), chat.max_tokens
        self.settings = {"model": resume_settings(chat), "max_pixels": max_pixels}
        self._chat, self._max_pixels = chat, max_pixels
        warn_if_remote(chat)

    def prepare(self, images: Sequence[ImageSource]) -> None:
        pass

    def encoded(self, image: ImageSource) -> Image:
        return load_resized(image, self._max_pixels)

    def prompt(self, image: Image, text: str) -> Conversation:
        return Conversation(text, (image,))

    def drafts(self, asks: Sequence[Ask], count: int) -> Iterator[list[Caption] | ChatError]:
        for reply in map(answer_or_error, self._chat.submit([ask.prompt for ask in asks])):
            yield reply if isinstance(reply, ChatError) else [Caption(reply.text, reply.finished)]

    def verifier(self, image: Image) -> Verify:
        return lambda claims: list(map(raised, ask_chat(self._chat, image, claims)))
