"""A checkpoint as a folder that transformers or peft loads without this project."""

import tempfile
from dataclasses import replace
from pathlib import Path

from peft import get_peft_model_state_dict
from safetensors.torch import save_file

from focus_pl.artifacts.checkpoint import SavedPolicy, read_checkpoint
from focus_pl.artifacts.exported import Exported
from focus_pl.backbones.card import model_card
from focus_pl.backbones.loading import apply_saved, first_source, is_checkpoint, load_policy, restore_policy
from focus_pl.backbones.policy import Policy
from focus_pl.errors import require
from focus_pl.focus import as_table, resolve_focuses


def export(checkpoint: Path, folder: Path, adapter: bool = False, base: str | None = None) -> None:
    """The folder is written atomically."""
    saved = read_checkpoint(checkpoint)
    require(saved.lora or not adapter, f"{checkpoint} was trained without LoRA, so it has no adapter")
    is_free = not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))
    require(is_free, f"{folder} already exists; choose a new or an empty folder")
    saved = replace(saved, source=base or saved.source, focuses=as_table(resolve_focuses(saved.focuses)))
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=f".{folder.name}-") as scratch:
        staged = Path(scratch) / "model"
        if adapter:
            _write_adapter(saved, staged, folder)
        else:
            _write_model(restore_policy(saved).policy, staged)
        Exported(saved.max_pixels, saved.focuses, saved.trained_on).write(staged)
        (staged / "README.md").write_text(model_card(saved, first_source(saved.source), adapter), encoding="utf-8")
        staged.replace(folder)


def _write_model(policy: Policy, folder: Path) -> None:
    policy.model.save_pretrained(folder)  # in fp32, since bf16 would round small updates away
    policy.processor.save_pretrained(folder)


def _write_adapter(saved: SavedPolicy, staged: Path, final: Path) -> None:
    base = load_policy(saved.source, saved.max_pixels)
    base_name = base.source
    if is_checkpoint(base.source):  # peft cannot load one, so the folder carries that model too
        _write_model(base.policy, staged / "base")
        base_name = str(final / "base")
    adapters = apply_saved(saved, base)
    assert adapters is not None
    config = adapters.peft_config["default"]
    config.base_model_name_or_path, config.inference_mode = base_name, True
    config.save_pretrained(staged)
    weights = get_peft_model_state_dict(base.policy.model, save_embedding_layers=False)
    named = {f"base_model.model.{name}": weight for name, weight in weights.items()}
    save_file(named, staged / "adapter_model.safetensors", {"format": "pt"})
    base.policy.processor.save_pretrained(staged)
