"""From a SOURCE (a Hugging Face id, a model or adapter folder, a checkpoint, or `focus-small`) to a Policy."""

import logging
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch
from peft import PeftConfig, PeftModel, load_peft_weights
from transformers import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING, AutoConfig, AutoModelForImageTextToText, AutoProcessor
from transformers.utils import cached_file

from focus_pl.artifacts import exported
from focus_pl.artifacts.checkpoint import SavedPolicy, read_checkpoint, weights_fingerprint
from focus_pl.backbones.adapters import is_plain_lora, lora_updates
from focus_pl.backbones.generic import GenericPolicy
from focus_pl.backbones.internvl import InternVL
from focus_pl.backbones.low_rank import Updates, summed
from focus_pl.backbones.policy import Policy
from focus_pl.backbones.qwen import Qwen25VL
from focus_pl.backbones.smolvlm import SmolVLM
from focus_pl.backbones.tuning import LoRA, load_trainable_weights, make_trainable
from focus_pl.errors import require, short_list
from focus_pl.files.overlap import ImageHashes
from focus_pl.focus import FocusTable
from focus_pl.utils.hub import hub_errors

log = logging.getLogger(__name__)

DEMO_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
DEFAULT_MAX_PIXELS = 512 * 512
PACKAGED = {"focus-small": Path(__file__).parents[1] / "models" / "focus-small"}

FAMILIES: dict[str, type[Policy]] = {"idefics3": SmolVLM, "qwen2_5_vl": Qwen25VL, "internvl": InternVL}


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

    def with_updates(self, updates: Updates | None) -> "LoadedPolicy":
        """After one more stage of training. None is a stage that was not plain LoRA."""
        if updates is None:
            return replace(self, adapted=None, updates={})
        return replace(self, adapted=self.adapted or self.source, updates=summed(self.updates, updates))


def load_policy(source: str, max_pixels: int | None = None) -> LoadedPolicy:
    path = Path(source).expanduser()
    if is_checkpoint(source):
        return replace(restore_policy(read_checkpoint(path), max_pixels), source=str(path.resolve()))
    source = str(path.resolve()) if path.is_dir() else source
    files = str(PACKAGED.get(source, source))
    with hub_errors("model", files):
        settings_file = optional_file(files, exported.NAME)
        settings = exported.Exported.read(settings_file) if settings_file else exported.Exported()
        load = _load_adapter if is_adapter(files) else _load_model
        loaded = load(files, max_pixels or settings.max_pixels or DEFAULT_MAX_PIXELS)
    return replace(loaded, source=source, focuses=settings.focuses, trained_on=settings.trained_on)


def policy_class(model_type: str) -> type[Policy]:
    return FAMILIES.get(model_type, GenericPolicy)


def is_checkpoint(source: str) -> bool:
    return source.endswith(".ckpt") or Path(source).expanduser().is_file()


def is_adapter(source: str) -> bool:
    return optional_file(str(PACKAGED.get(source, source)), "adapter_config.json") is not None


def first_source(source: str) -> str:
    """The base model at the start of a chain of checkpoints."""
    while is_checkpoint(source):
        source = read_checkpoint(Path(source).expanduser()).source
    return _adapter_base(str(PACKAGED[source])) if source in PACKAGED and not Path(source).is_dir() else source


def restore_policy(saved: SavedPolicy, max_pixels: int | None = None, base: str | None = None) -> LoadedPolicy:
    """Rebuild a trained policy, with any adapters merged. `base` is the new location of a base model that moved."""
    loaded = load_policy(base or saved.source, max_pixels or saved.max_pixels)
    require_same_base(saved, loaded)
    adapters = make_trainable(loaded.policy, LoRA(**saved.lora) if saved.lora else None, saved.train_vision)
    load_trainable_weights(loaded.policy, saved.weights)
    loaded = loaded.with_updates(lora_updates(loaded.policy.model) if adapters else None)
    if adapters:
        adapters.merge_and_unload()
    loaded.policy.requires_grad_(False).eval()
    fingerprint = weights_fingerprint(saved.weights.values(), loaded.fingerprint)
    return replace(loaded, fingerprint=fingerprint, focuses=saved.focuses, trained_on=saved.trained_on)


def require_same_base(saved: SavedPolicy, loaded: LoadedPolicy) -> None:
    require(
        saved.fingerprint == loaded.fingerprint,
        f"the checkpoint was trained from {saved.source!r}, and the weights at {loaded.source!r} are not those",
    )


def _load_model(source: str, max_pixels: int) -> LoadedPolicy:
    config = AutoConfig.from_pretrained(source)
    kind = config.model_type
    is_captioner = type(config) in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING and not config.is_encoder_decoder
    require(is_captioner, f"{source!r} is a {kind} model, and not a decoder that takes images and text")
    if kind not in FAMILIES:
        log.warning("%s models have no fast path: this one uses the generic path, which is several times slower", kind)
    processor = AutoProcessor.from_pretrained(source)
    model, report = AutoModelForImageTextToText.from_pretrained(source, dtype=torch.float32, output_loading_info=True)
    require(not report["missing_keys"], f"{source!r} lacks the weights {short_list(sorted(report['missing_keys']))}")
    policy = policy_class(kind)(model, processor, max_pixels)
    return LoadedPolicy(policy.requires_grad_(False).eval(), source, weights_fingerprint(model.parameters()))


def _load_adapter(source: str, max_pixels: int) -> LoadedPolicy:
    loaded = load_policy(_adapter_base(source), max_pixels)
    adapted = PeftModel.from_pretrained(loaded.policy.model, source, torch_device="cpu")
    weights = (weight for name, weight in adapted.named_parameters() if "lora_" in name)
    fingerprint = weights_fingerprint(weights, loaded.fingerprint)
    is_plain = is_plain_lora(adapted, adapted.peft_config["default"], list(load_peft_weights(source, "cpu")))
    loaded = loaded.with_updates(lora_updates(loaded.policy.model) if is_plain else None)
    adapted.merge_and_unload()
    return replace(loaded, fingerprint=fingerprint)


def _adapter_base(source: str) -> str:
    carried = Path(source) / "base"  # an export carries a base model that exists nowhere else
    return str(carried) if carried.is_dir() else PeftConfig.from_pretrained(source).base_model_name_or_path


def optional_file(source: str, name: str) -> Path | None:
    quiet = {"_raise_exceptions_for_missing_entries": False, "_raise_exceptions_for_connection_errors": False}
    found = cached_file(source, name, **quiet)
    return Path(found) if found else None


def saved_fingerprint(saved: SavedPolicy) -> str:
    """That of the restored policy, with no model loaded."""
    return weights_fingerprint(saved.weights.values(), saved.fingerprint)
