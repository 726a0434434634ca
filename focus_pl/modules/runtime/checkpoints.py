"""Atomic checkpoint files."""

import os
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch.plugins import TorchCheckpointIO

from focus_pl.artifacts.checkpoint import load_file
from focus_pl.errors import UserError, first_line


class AtomicCheckpointIO(TorchCheckpointIO):
    """Writes a local file beside its target and renames it, and reads it by mmap. URLs are left to Lightning.

    Lightning's own local save copies the checkpoint in memory and stages it in the temporary folder, so across
    file systems a kill can truncate the earlier checkpoint. With mmap, a node's ranks share one copy.
    """

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        if "://" in str(path):
            super().save_checkpoint(checkpoint, path, storage_options)
            return
        path = Path(path)
        partial = path.with_name(f"{path.name}.partial")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with partial.open("wb") as file:
                torch.save(checkpoint, file)
                file.flush()
                os.fsync(file.fileno())
        except (OSError, RuntimeError) as error:
            partial.unlink(missing_ok=True)
            cause = error.__context__ if isinstance(error.__context__, OSError) else error  # torch hides a full disk
            raise UserError(f"cannot write a checkpoint in {path.parent}: {first_line(cause)}") from error
        partial.replace(path)

    def load_checkpoint(self, path: Any, map_location: Any = None, weights_only: bool | None = None) -> dict[str, Any]:
        if "://" in str(path):
            return super().load_checkpoint(path, weights_only=True)
        return load_file(Path(path))
