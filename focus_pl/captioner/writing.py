"""The ways from prepared requests to captions: one greedy draft, verified drafts, or those of a pyramid's patches."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from focus_pl.captioner import patches
from focus_pl.captioner.bans import Bans
from focus_pl.captioner.caption import Caption
from focus_pl.captioner.choice import Candidate
from focus_pl.captioner.models import Ask, Model
from focus_pl.captioner.verification import Verification, Verify, absence, caption_of, check
from focus_pl.chat import ChatError
from focus_pl.chat.replies import raised
from focus_pl.focus import Focus
from focus_pl.poca import Patch

log = logging.getLogger(__name__)


class Prepared(NamedTuple):
    ask: Ask
    focus: Focus
    verify: Verify


def plain(model: Model, requests: Sequence[Prepared]) -> Iterator[Caption | ChatError]:
    for request, drafts in zip(requests, model.drafts([own.ask for own in requests], 1), strict=True):
        yield drafts if isinstance(drafts, ChatError) else cleared(drafts[0], request.ask.bans)


def verified(model: Model, verification: Verification, requests: Sequence[Prepared]) -> Iterator[Caption | ChatError]:
    absences = list(map(_absence, requests))  # first, since a request for what is not there needs no drafts
    asks = [request.ask for request, found in zip(requests, absences, strict=True) if not found]
    written = model.drafts(asks, verification.drafts)
    for request, found in zip(requests, absences, strict=True):
        caption = found or _checked(request, next(written), verification)
        yield caption if isinstance(caption, ChatError) else cleared(caption, request.ask.bans)


def with_patches(
    model: Model, verification: Verification, root: Patch, requests: Sequence[Prepared]
) -> Caption | ChatError:
    """`requests` has one for each patch, in the order of `root.walk()`. A part gets a single draft."""
    whole, *parts = requests
    written = [*model.drafts([whole.ask], verification.drafts), *model.drafts([own.ask for own in parts], 1)]
    try:
        merged = patches.merged(root, list(map(_candidates, requests, written)), verification)
        caption = absence(whole.focus, lambda claims: _in_any(requests, claims)) or merged
    except ChatError as error:
        return error
    return cleared(replace(caption if caption.text else _unchecked(written[0]), patches=root), whole.ask.bans)


def cleared(caption: Caption, bans: Bans) -> Caption:
    """The last guard, since neither a chat nor a merger can be kept from a word."""
    text = bans.cleared(caption.text) if bans else caption.text
    if caption.patches:
        for _, patch in caption.patches.walk() if bans else ():
            patch.own, patch.caption = bans.cleared(patch.own), bans.cleared(patch.caption)
        caption.patches.caption = text
    return caption if text == caption.text else caption.cut_to(text)


def _absence(request: Prepared) -> Caption | ChatError | None:
    try:
        return absence(request.focus, request.verify)
    except ChatError as error:
        return error


def _checked(request: Prepared, drafts: list[Caption] | ChatError, verification: Verification) -> Caption | ChatError:
    try:
        caption = caption_of(verification.choose(_candidates(request, drafts)))
    except ChatError as error:
        return error
    return caption if caption.text else _unchecked(drafts)


def _candidates(request: Prepared, drafts: list[Caption] | ChatError) -> list[Candidate]:
    return check(raised(drafts), request.focus, request.ask.bans, request.verify)


def _unchecked(drafts: list[Caption] | ChatError) -> Caption:
    """For drafts with no whole English clause on the request, such as a list of tags."""
    greedy = raised(drafts)[0]
    log.warning("Not verified, since it has no claim to check: %.60r", greedy.text)
    return greedy


def _in_any(requests: Sequence[Prepared], claims: Sequence[str]) -> list[float]:
    return [max(own) for own in zip(*(request.verify(claims) for request in requests), strict=True)]
