"""From a SOURCE (a Hugging Face id, a model or adapter folder, a checkpoint, or a bundled name) to a Policy."""

import logging
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from transformers import (
    MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING,
    AutoConfig,
    AutoModelForImageTextToText,
    AutoProcessor,
)

from focus_pl.artifacts import exported
from focus_pl.artifacts.checkpoint import LAST, SavedPolicy, read_checkpoint, weights_fingerprint
from focus_pl.artifacts.checkpoint_folder import FOLDER
from focus_pl.backbones.adapters import Adapter, adapter_base, lora_updates
from focus_pl.backbones.fast import FastPolicy
from focus_pl.backbones.generic import GenericPolicy
from focus_pl.backbones.hub_files import is_stored_in_bf16, optional_file, pretrained
from focus_pl.backbones.internvl import InternVL
from focus_pl.backbones.low_rank import Updates, merge, summed
from focus_pl.backbones.parity import find_fault
from focus_pl.backbones.policy import Policy
from focus_pl.backbones.precision import cast_weights
from focus_pl.backbones.qwen import QwenVL
from focus_pl.backbones.smolvlm import SmolVLM
from focus_pl.backbones.tuning import LoRA, make_trainable, paired_weights
from focus_pl.errors import UserError, require, short_list
from focus_pl.focus import FocusTable
from focus_pl.scene import ImageHashes
from focus_pl.utils.checksums import weights_checksum
from focus_pl.utils.hub import fetch_model, hub_errors
from focus_pl.utils.seeds import digest

log = logging.getLogger(__name__)

DEMO_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
DEFAULT_CAPTIONER = "focus-medium"
DEFAULT_MAX_PIXELS = 512 * 512
# Checkpoints hold their source's name and fingerprint, so other weights need another name.
PACKAGED = {
    name: Path(__file__).parents[1] / "models" / name for name in ("focus-small", "focus-medium", "sandbox-start")
}

FAMILIES: dict[str, type[FastPolicy]] = {
    "idefics3": SmolVLM,
    "smolvlm": SmolVLM,
    "qwen2_5_vl": QwenVL,
    "qwen3_vl": QwenVL,
    "internvl": InternVL,
}


@dataclass(frozen=True)
class LoadedPolicy:
    """A frozen policy, and where it came from."""

    policy: Policy
    source: str  # a path is absolute, so that a checkpoint finds it from any folder
    fingerprint: str
    focuses: FocusTable = field(default_factory=dict)  # those that it was trained on
    trained_on: ImageHashes = ()
    # Where its last stages were all LoRA: the source under them, and the sum of their updates.
    adapted: str | None = None
    updates: Updates = field(default_factory=dict)
    autocast: torch.dtype | None = None  # that a policy in training runs under
    checksum: str = ""  # of every value. The fingerprint, which older files hold alone, is of each tensor's first.

    @property
    def identity(self) -> str:
        """Of all that a model brings to a caption: its weights, and its way to ask and to end."""
        template = self.policy.template
        return digest([self.checksum, template.before, template.after, sorted(self.policy.eos_ids)])

    def with_weights(self, checksum: str) -> "LoadedPolicy":
        """After one more stage of training, which was not plain LoRA."""
        return replace(self, adapted=None, updates={}, checksum=checksum)

    def with_updates(self, updates: Updates) -> "LoadedPolicy":
        """After one more stage of LoRA."""
        checksum = weights_checksum((factor for update in updates.values() for factor in update), self.checksum)
        adapted = self.adapted or self.source
        return replace(self, adapted=adapted, updates=summed(self.updates, updates), checksum=checksum)


def load_policy(
    source: str,
    max_pixels: int | None = None,
    dtype: torch.dtype | None = torch.float32,
    merge_dtype: torch.dtype = torch.float32,
) -> LoadedPolicy:
    """Load a source, with any adapters merged. Its fingerprint is the same in every dtype.

    A `dtype` of None leaves each weight as it is stored, in a memory map that a machine's processes share.
    The layers that LoRA changed are then in `merge_dtype`.
    """
    return _finished(_load(source, max_pixels, as_stored=dtype != torch.float32), dtype, merge_dtype)


def restore_policy(
    saved: SavedPolicy, max_pixels: int | None = None, base: str | None = None, dtype: torch.dtype = torch.float32
) -> LoadedPolicy:
    """Rebuild a trained policy, with any adapters merged. `base` is the new location of a base model that moved."""
    return _finished(_restore(saved, max_pixels, base, as_stored=dtype != torch.float32), dtype, dtype)


def policy_class(model_type: str) -> type[Policy]:
    return FAMILIES.get(model_type, GenericPolicy)


def is_checkpoint(source: str) -> bool:
    return source.endswith(".ckpt") or Path(source).expanduser().is_file()


def is_adapter(source: str) -> bool:
    return optional_file(str(PACKAGED.get(source, source)), "adapter_config.json") is not None


def trained_from(source: str) -> str:
    """The model at the start of a chain of checkpoints."""
    while is_checkpoint(source):
        source = read_checkpoint(Path(source).expanduser()).source
    return source


def first_source(source: str) -> str:
    """As `trained_from`, but of a bundled adapter it is the base model."""
    source = trained_from(source)
    is_packaged_adapter = source in PACKAGED and not Path(source).is_dir() and is_adapter(source)
    return adapter_base(str(PACKAGED[source])) if is_packaged_adapter else source


def fetch_policy(source: str) -> None:
    """Put into the cache all that `load_policy` would download, and load nothing."""
    source = first_source(source)
    files = str(PACKAGED.get(source, source))
    fetch_model(files)
    if is_adapter(files):
        fetch_policy(adapter_base(files))


def require_same_base(saved: SavedPolicy, loaded: LoadedPolicy) -> None:
    require(
        saved.fingerprint == loaded.fingerprint and saved.checksum in (None, loaded.checksum),
        f"the checkpoint was trained from {saved.source!r}, and the weights at {loaded.source!r} are not those",
    )


def _finished(loaded: LoadedPolicy, dtype: torch.dtype | None, merge_dtype: torch.dtype) -> LoadedPolicy:
    """The functions below leave LoRA's updates unmerged, so that all stages of them are rounded once."""
    merge(loaded.policy.model, loaded.updates, dtype or merge_dtype)
    if dtype:
        cast_weights(loaded.policy, dtype)
    loaded.policy.requires_grad_(False).eval()
    return loaded


def _load(source: str, max_pixels: int | None, as_stored: bool) -> LoadedPolicy:
    path = Path(source).expanduser()
    if is_checkpoint(source):
        return replace(_restore(read_checkpoint(path), max_pixels, None, as_stored), source=str(path.resolve()))
    is_run = (last := path / FOLDER / LAST).is_file() and not any(path.glob("*config.json"))
    require(not is_run, f"{source} is a run's folder; give its checkpoint, {last}")
    source = str(path.resolve()) if path.is_dir() else source
    files = str(PACKAGED.get(source, source))
    with hub_errors("model", files):
        settings_file = optional_file(files, exported.NAME)
        settings = exported.Exported.read(settings_file) if settings_file else exported.Exported()
        load = _load_adapter if is_adapter(files) else _load_model
        loaded = load(files, max_pixels or settings.max_pixels or DEFAULT_MAX_PIXELS, as_stored)
    return replace(loaded, source=source, focuses=settings.focuses, trained_on=settings.trained_on)


def _restore(saved: SavedPolicy, max_pixels: int | None, base: str | None, as_stored: bool) -> LoadedPolicy:
    loaded = _load(base or saved.source, max_pixels or saved.max_pixels, as_stored)
    require_same_base(saved, loaded)
    policy = loaded.policy.requires_grad_(False)
    adapters = make_trainable(policy, LoRA(**saved.lora) if saved.lora else None, saved.train_vision)
    for weight, value in paired_weights(policy, saved.weights):
        weight.data = value if as_stored else value.to(weight.dtype, copy=True)
    if adapters:
        loaded = loaded.with_updates(lora_updates(policy.model))
        adapters.unload()
    else:
        frozen = {name: update for name, update in loaded.updates.items() if f"{name}.weight" not in saved.weights}
        merge(policy.model, frozen, torch.float32)
        loaded = loaded.with_weights(weights_checksum(saved.weights.values(), loaded.checksum))
    fingerprint = weights_fingerprint(saved.weights.values(), loaded.fingerprint)
    return replace(loaded, fingerprint=fingerprint, focuses=saved.focuses, trained_on=saved.trained_on)


def _load_model(source: str, max_pixels: int, as_stored: bool) -> LoadedPolicy:
    config = pretrained(AutoConfig, source)
    kind = config.model_type
    is_captioner = type(config) in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING and not config.is_encoder_decoder
    require(is_captioner, f"{source!r} is a {kind} model, and not a decoder that takes images and text")
    processor = pretrained(AutoProcessor, source)
    dtype = torch.bfloat16 if as_stored and is_stored_in_bf16(source) else torch.float32
    model, report = pretrained(AutoModelForImageTextToText, source, dtype=dtype, output_loading_info=True)
    model.name_or_path = source  # with its revision
    require(not report["missing_keys"], f"{source!r} lacks the weights {short_list(sorted(report['missing_keys']))}")
    policy = _fastest_policy(model.requires_grad_(False), processor, max_pixels)
    weights = list(model.parameters())
    return LoadedPolicy(policy, source, weights_fingerprint(weights), checksum=weights_checksum(weights))


def _fastest_policy(model: Any, processor: Any, max_pixels: int) -> Policy:
    kind, slower = model.config.model_type, "uses the generic path, which is several times slower"
    if kind not in FAMILIES:
        log.warning("%s models have no fast path: this one %s", kind, slower)
        return GenericPolicy(model, processor, max_pixels)
    policy = FAMILIES[kind](model, processor, max_pixels)
    if fault := find_fault(policy, policy.own_attention):
        log.warning("The fast path of %s models does not suit this one (%s), so it %s", kind, fault, slower)
        policy.decoder.set_attn_implementation(policy.own_attention)
        return GenericPolicy(model, processor, max_pixels)
    return policy


def _load_adapter(source: str, max_pixels: int, as_stored: bool) -> LoadedPolicy:
    adapter, base = Adapter(source), adapter_base(source)
    try:
        loaded = _load(base, max_pixels, as_stored and adapter.is_plain_lora)
    except UserError as error:
        raise UserError(f"{error}. It is the base_model_name_or_path in {source}/adapter_config.json") from error
    model, processor = loaded.policy.model, loaded.policy.processor
    if not adapter.is_plain_lora:
        merge(model, loaded.updates, torch.float32)
    adapted = adapter.attach(model)
    weights = (weight for name, weight in adapted.named_parameters() if "lora_" in name)
    fingerprint = weights_fingerprint(weights, loaded.fingerprint)
    if adapter.is_plain_lora:
        loaded = loaded.with_updates(lora_updates(model))
        adapted.unload()
    else:
        loaded = loaded.with_weights(adapter.checksum(loaded.checksum))
        adapted.merge_and_unload()
    adapter.apply_conventions(model, processor)
    if isinstance(loaded.policy, FastPolicy):  # checked anew, since the adapter's template may not suit it
        loaded.policy.decoder.set_attn_implementation(loaded.policy.own_attention)
        policy = _fastest_policy(model, processor, max_pixels)
    else:
        policy = GenericPolicy(model, processor, max_pixels)
    return replace(loaded, policy=policy, fingerprint=fingerprint)
