"""What this project adds to a Lightning checkpoint, under the key `focus_pl`."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from focus_pl.errors import UserError, require
from focus_pl.files.overlap import ImageHashes
from focus_pl.focus import FocusTable

KEY = "focus_pl"
VERSION = 1


@dataclass(frozen=True)
class SavedPolicy:
    """All that is needed to rebuild a trained policy."""

    source: str
    fingerprint: str  # of the weights that training began from
    max_pixels: int
    lora: dict[str, Any] | None
    train_vision: bool
    focuses: FocusTable
    trained_on: ImageHashes  # in this run, and in those that it started from
    weights: dict[str, torch.Tensor]  # the trainable ones alone, by their names in the model

    def write(self, checkpoint: dict[str, Any]) -> None:
        settings = {name: value for name, value in vars(self).items() if name != "weights"}
        checkpoint[KEY] = {"version": VERSION, **settings}
        checkpoint["state_dict"] = self.weights

    @classmethod
    def read(cls, checkpoint: Any, name: object) -> "SavedPolicy":
        require(isinstance(checkpoint, Mapping) and KEY in checkpoint, f"{name} is not a focus_pl checkpoint")
        settings = dict(checkpoint[KEY])
        version = settings.pop("version")
        require(
            version <= VERSION,
            f"{name} has format version {version}, and this release reads up to {VERSION}; upgrade focus_pl",
        )
        return cls(**settings, weights=checkpoint["state_dict"])


def load_file(path: Path) -> Any:
    require(path.is_file(), f"there is no checkpoint file at {path}")
    try:
        return torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    except Exception as error:  # a damaged archive raises almost anything
        raise UserError(f"{path} is damaged, or is not a focus_pl checkpoint") from error


def read_checkpoint(path: Path) -> SavedPolicy:
    return SavedPolicy.read(load_file(path), path)
