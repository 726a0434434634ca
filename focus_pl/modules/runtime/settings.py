"""A run's settings: logged as its hyperparameters, kept in its checkpoints, and compared on a resume."""

import dataclasses
import json
import logging
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.loggers import TensorBoardLogger

from focus_pl.artifacts.checkpoint_folder import FOLDER, keep_all
from focus_pl.artifacts.migrations import migrated_flat
from focus_pl.datamodules.batches import run_seed
from focus_pl.focus import as_table
from focus_pl.utils.seeds import digest

log = logging.getLogger(__name__)


class RunSettings(Callback):
    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        data = trainer.datamodule  # type: ignore[attr-defined]
        images = getattr(data, "trained_on", ())
        self._folder = trainer.log_dir or "."  # every rank must ask for it
        found = {
            "seed_everything": run_seed(),
            "trainer": {
                "max_steps": trainer.max_steps,
                "max_epochs": trainer.max_epochs,
                "precision": trainer.precision,
            },
            "data": {
                "training_images": f"{len(images)} with hash {digest(sorted(images))}",
                **getattr(data, "settings", {}),
            },
            "focuses": as_table(getattr(data, "focuses", {})),
            **getattr(pl_module, "settings", {}),
        }
        self._settings = _flat(json.loads(json.dumps(found, default=_plain)))

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        for logger in trainer.loggers:
            logger.log_hyperparams(self._settings)

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        for logger in trainer.loggers if trainer.is_global_zero else ():
            if isinstance(logger, TensorBoardLogger):  # whose own tab shows hyperparameters only beside a final metric
                text = textwrap.indent(yaml.safe_dump(self._settings), " " * 4)
                logger.experiment.add_text("settings", text, trainer.global_step)

    def state_dict(self) -> dict[str, Any]:
        return self._settings

    def on_load_checkpoint(self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]) -> None:
        earlier = checkpoint["callbacks"].get(self.state_key)  # the first release kept none
        changes = _changes(migrated_flat(earlier), self._settings) if earlier else []
        if changes and trainer.is_global_zero:
            log.warning("This run differs from the one that it resumes:\n  %s", "\n  ".join(changes))
            keep_all(Path(self._folder) / FOLDER)


def _changes(before: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    """A setting that only one side has is a change if it is an entry that the user adds, and not a new option."""
    entries = ("extra_rewards.", "focuses.", "data.mix.")
    names = [name for name in {**before, **now} if (name in before and name in now) or name.startswith(entries)]
    differing = [name for name in names if before.get(name) != now.get(name)]
    return [f"{name}: was {before.get(name)}, is {now.get(name)}" for name in differing]


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return vars(value)
    if callable(value):
        named = value if hasattr(value, "__qualname__") else type(value)
        return f"{named.__module__}.{named.__qualname__}"
    return str(value)


def _flat(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        inner = prefix if name == "init_args" else f"{prefix}{name}."
        flat |= _flat(value, inner) if isinstance(value, dict) else {prefix + name: value}
    # A server's address may hold a password, and moving it changes no result.
    return {name: value for name, value in flat.items() if not name.endswith("base_url")}
