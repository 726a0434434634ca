"""From images and focuses to captions."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice, starmap
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar, cast

from PIL.Image import Image

from focus_pl.backbones.loading import DEFAULT_CAPTIONER, LoadedPolicy, load_policy
from focus_pl.backbones.policy import ImageSource
from focus_pl.backbones.precision import DtypeName, inference_device, inference_dtype
from focus_pl.captioner.bans import Bans
from focus_pl.captioner.caption import Caption
from focus_pl.captioner.models import Ask, ChatModel, LocalModel, Model
from focus_pl.captioner.verification import Verification, denial
from focus_pl.captioner.writing import Prepared, cleared, plain, verified, with_patches
from focus_pl.chat import Chat
from focus_pl.data.images import open_image
from focus_pl.engines import greedy
from focus_pl.errors import UserError, first_line, require
from focus_pl.focus import BUILT_IN, Focus, FocusTable, as_table, find_focus, lookup_focus, resolve_focuses
from focus_pl.poca import Patch, Pyramid, pyramid_captions
from focus_pl.poca.patches import split

ImageLike = str | PathLike[str] | Image
Request = tuple[ImageSource, str | Focus]  # the text is a prompt
T = TypeVar("T")


class Captioner:
    """Captions under a focus: a name, a request such as "only clothing", or what `content_focus` returns.

    Args:
        source: A Hugging Face id, a model or adapter folder, a checkpoint, a loaded one, or a vision Chat.
        max_pixels: Images are scaled down to about this many pixels. None is 512 x 512, a trained model's own, or
            1024 x 1024 for a chat.
        max_new_tokens: A caption is cut off at this length. A chat has its own max_tokens.
        repetition_penalty: Above 1, tokens that the caption already has are less likely. Not for a chat.
        batch_size: Images captioned at once.
        device: None is a CUDA GPU if there is one, and otherwise the CPU.
        dtype: That of the weights. None is bfloat16 on a GPU that has it, and otherwise float32.
        focuses: Added or changed focuses. A trained model brings the ones that it was trained on.
        verify: Check each claim against the image. False is one greedy caption. None is True for the default
            model, which was trained for it, and False for any other.
        ban: Words or phrases that no caption may hold.
        constrain: Ban all words of the kinds that a request leaves out.
    """

    def __init__(
        self,
        source: str | PathLike[str] | LoadedPolicy | Chat = DEFAULT_CAPTIONER,
        *,
        max_pixels: int | None = None,
        max_new_tokens: int = 512,
        repetition_penalty: float = 1.0,
        batch_size: int = 16,
        device: str | None = None,
        dtype: DtypeName | None = None,
        focuses: FocusTable | None = None,
        verify: Verification | bool | None = None,
        ban: Iterable[str] = (),
        constrain: bool = True,
    ) -> None:
        require(min(max_new_tokens, batch_size) >= 1, "max_new_tokens and batch_size must be at least 1")
        sampling = replace(greedy(max_new_tokens, repetition_penalty), batch_size=batch_size)
        require(max_pixels is None or max_pixels > 0, f"max_pixels must be above 0, not {max_pixels}")
        self._batch_size, self._constrain = batch_size, constrain
        words = ban.split(",") if isinstance(ban, str) else ban
        self._ban = tuple(sorted({" ".join(word.lower().split()) for word in words} - {""}))
        verify = source == DEFAULT_CAPTIONER if verify is None else verify
        self.verification = Verification() if verify is True else verify or None
        self.model: Model
        if isinstance(source, Chat):
            require(repetition_penalty == 1, "repetition_penalty needs a model, and not a chat")
            self.model = ChatModel(source, max_pixels)
        else:
            place = inference_device(device)
            if not isinstance(source, LoadedPolicy):
                source = load_policy(str(source), max_pixels, inference_dtype(place, dtype))
            self.model = LocalModel(source, sampling, place)
        verifier = self.verification and self.verification.verifier
        self._verifier = ChatModel(verifier, None) if verifier else None
        self._focuses = resolve_focuses(self.model.focuses, focuses)

    @property
    def fingerprint(self) -> str:
        """A hash of the weights, independent of where they are stored."""
        return self.model.fingerprint

    @property
    def settings(self) -> dict[str, Any]:
        """All that decides its captions, besides the requests."""
        verify = self.verification and self.verification.settings()
        return {
            **self.model.settings,
            "verify": verify,
            "ban": list(self._ban) or None,
            "constrain": self._constrain or None,
        }

    @property
    def focuses(self) -> FocusTable:
        """Each focus that it knows, with its prompt and its weights."""
        return as_table(self._focuses)

    def focus(self, focus: str | Focus) -> Focus:
        return find_focus(focus, self._focuses) if isinstance(focus, str) else focus

    def focuses_in(self, names: str) -> list[Focus]:
        """A focus, or else several with commas between, or `all` for the built-in five."""
        several = BUILT_IN if names == "all" else [name.strip() for name in names.split(",")]
        is_one = names in self._focuses or (
            self._focuses.keys().isdisjoint(several) and lookup_focus(names, self._focuses)
        )
        own = [names] if is_one else dict.fromkeys(several)
        return [replace(self.focus(name), name=name) for name in own]

    def caption(self, image: ImageLike, focus: str | Focus = "general") -> str:
        return _alone(self.caption_all([image], focus))

    def caption_all(self, images: Iterable[ImageLike], focus: str | Focus = "general") -> Iterator[str | UserError]:
        """Each image's caption, in order. An unusable image yields its error, and the rest continue."""
        return (own if isinstance(own, UserError) else own.text for own in self.replies(images, focus))

    def replies(
        self, images: Iterable[ImageLike], focus: str | Focus = "general", pyramid: Pyramid | None = None
    ) -> Iterator[Caption | UserError]:
        """As `caption_all`, with all that is known of each caption."""
        focus = self.focus(focus)
        return self.describe(((i if isinstance(i, Image) else Path(i).expanduser(), focus) for i in images), pyramid)

    def pyramid(self, image: ImageLike, focus: str | Focus = "general", pyramid: Pyramid | None = None) -> Patch:
        """The whole image as a Patch, whose `caption` is the merged one. None is `Pyramid()`."""
        return cast(Patch, _alone(self.replies([image], focus, pyramid or Pyramid())).patches)

    def describe(self, requests: Iterable[Request], pyramid: Pyramid | None = None) -> Iterator[Caption | UserError]:
        """A caption or an error for each request, in order. Every caption is made here."""
        waiting = ((image, Focus(own, own, {}) if isinstance(own, str) else own) for image, own in requests)
        while batch := list(islice(waiting, self._batch_size)):
            self.model.prepare([] if pyramid else [image for image, _ in batch])
            if pyramid and pyramid.merge == "verified":
                yield from (own for request in batch for own in self._with_patches(request, pyramid))
            elif pyramid:
                yield from _for_usable(batch, lambda i, f: (open_image(i), f), lambda own: self._merged(own, pyramid))
            elif self.verification:
                yield from _for_usable(batch, self._prepared, partial(verified, self.model, self.verification))
            else:
                yield from _for_usable(batch, self._prepared, partial(plain, self.model))

    def _prepared(self, image: ImageSource, focus: Focus) -> Prepared:
        encoded, judge = self.model.encoded(image), self._verifier or self.model
        verify = judge.verifier(encoded if judge is self.model else judge.encoded(image))
        return Prepared(Ask(self.model.prompt(encoded, focus.prompt), self._bans(focus)), focus, verify)

    def _bans(self, focus: Focus) -> Bans:
        return Bans(self._ban, focus.without if self._constrain else ())

    def _with_patches(self, request: tuple[ImageSource, Focus], pyramid: Pyramid) -> Iterator[Caption | UserError]:
        def prepare(image: ImageSource, focus: Focus) -> tuple[Patch, list[Prepared]]:
            whole = open_image(image)
            root = split((0, 0, *whole.size), pyramid.rows, pyramid.columns, pyramid.depth)
            return root, [self._prepared(whole.crop(patch.box), focus) for _, patch in root.walk()]

        write = partial(with_patches, self.model, self.verification or Verification())
        return _for_usable([request], prepare, partial(starmap, write))

    def _merged(self, requests: Sequence[tuple[Image, Focus]], pyramid: Pyramid) -> Iterator[Caption | UserError]:
        roots, wholes = {}, {id(image) for image, _ in requests}
        for focus in {focus.prompt: focus for _, focus in requests}.values():

            def describe(parts: Sequence[Image], _: str, focus: Focus = focus) -> Iterator[Caption | UserError]:
                for part, own in zip(parts, self.describe((part, focus) for part in parts), strict=True):
                    text = own.text if isinstance(own, Caption) else None
                    is_all_banned = self._bans(focus) and text == ""
                    # That one patch has none of what is asked for must not be said of the whole image.
                    is_lacking = text and text == denial(focus) and id(part) not in wholes
                    yield Caption("Nothing to describe.") if is_all_banned or is_lacking else own

            images = [image for image, own in requests if own.prompt == focus.prompt]
            roots[focus.prompt] = iter(pyramid_captions(images, describe, focus.prompt, pyramid))
        for root, focus in ((next(roots[focus.prompt]), focus) for _, focus in requests):
            if isinstance(root, UserError):
                yield root
            else:  # a merger writes whole sentences, and a list of the patches' captions keeps their cuts
                is_whole = bool(pyramid.merger) or all(patch.finished for _, patch in root.walk())
                yield cleared(Caption(root.caption, is_whole, patches=root), self._bans(focus))


def _for_usable(
    requests: Sequence[tuple[ImageSource, Focus]],
    prepare: Callable[[ImageSource, Focus], T],
    work: Callable[[list[T]], Iterator[Caption | UserError]],
) -> Iterator[Caption | UserError]:
    """Process the usable images in one batch. Each of the others gets its error, in its position."""
    prepared: list[T | UserError] = []
    for image, focus in requests:
        try:
            prepared.append(prepare(image, focus))
        except UserError as error:
            prepared.append(error)
        except Exception as error:  # decoders and processors raise almost anything for an odd file
            prepared.append(UserError(f"cannot use the image {image}: {first_line(error)}"))
    results = work([each for each in prepared if not isinstance(each, UserError)])
    return (each if isinstance(each, UserError) else next(results) for each in prepared)


def _alone(results: Iterable[T | UserError]) -> T:
    [result] = results
    if isinstance(result, UserError):
        raise result
    return result
