"""Atomic checkpoint files, and the callback that saves `checkpoints/last.ckpt` and handles signals."""

import logging
import os
import signal
import threading
from pathlib import Path
from types import FrameType
from typing import Any

import torch
from lightning import LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.plugins import TorchCheckpointIO

from focus_pl.artifacts.checkpoint import load_file
from focus_pl.errors import SharedError, Stopped, UserError, first_line, require
from focus_pl.utils.distributed import gather

log = logging.getLogger(__name__)

_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGUSR1") if hasattr(signal, name)]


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
            raise UserError(f"cannot write {path}: {first_line(error)}") from error
        partial.replace(path)

    def load_checkpoint(self, path: Any, map_location: Any = None, weights_only: bool | None = None) -> dict[str, Any]:
        if "://" in str(path):
            return super().load_checkpoint(path, weights_only=True)
        return load_file(Path(path))


class Checkpointer(Checkpoint):
    """Saves every few steps, at the end, when a signal asks the run to stop, and when its judge fails.

    Args:
        every_n_steps: Steps between saves.
    """

    def __init__(self, every_n_steps: int = 10) -> None:
        require(every_n_steps >= 1, f"every_n_steps must be at least 1, not {every_n_steps}")
        self._every_n_steps = every_n_steps

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        self.path = Path(trainer.log_dir or ".") / "checkpoints" / "last.ckpt"
        self._saved_step = self._received = self._agreed = 0
        self._loop_state: dict[str, Any] | None = None

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._saved_step = trainer.global_step
        # In place of Lightning's handlers, which talk to the other ranks in the middle of a step.
        # It puts the original ones back when the run ends.
        if threading.current_thread() is threading.main_thread():
            for number in _SIGNALS:
                signal.signal(number, self._on_signal)

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        self._loop_state = trainer.fit_loop.state_dict()
        self._agreed = max(gather([self._received]))
        if self._agreed or trainer.global_step % self._every_n_steps == 0:
            self._save(trainer)

    def on_train_batch_start(self, trainer: Trainer, *_: Any) -> None:
        self._stop_if_agreed(trainer)  # and no sooner, so that the last step's curves are written

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._stop_if_agreed(trainer)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._save(trainer)

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        on_all_ranks = isinstance(exception, SharedError if trainer.world_size > 1 else UserError)
        if on_all_ranks and getattr(self, "_loop_state", None) and not getattr(pl_module, "is_mid_step", False):
            self._save(trainer)
            if not isinstance(exception, Stopped):
                log.info("The run is saved up to step %d. To resume: --ckpt_path %s", trainer.global_step, self.path)

    def on_save_checkpoint(self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]) -> None:
        if self._loop_state:  # as the last complete step left it, even if the next has begun
            checkpoint["loops"]["fit_loop"] = self._loop_state

    def _save(self, trainer: Trainer) -> None:
        if self._saved_step != trainer.global_step:
            self._saved_step = trainer.global_step
            trainer.save_checkpoint(self.path, weights_only=False)

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        if self._received and number == signal.SIGINT:
            raise KeyboardInterrupt
        self._received = number
        os.write(2, b"\nFinishing this step and saving it. Ctrl-C stops at once.\n")  # print is not reentrant

    def _stop_if_agreed(self, trainer: Trainer) -> None:
        if self._agreed:
            raise Stopped(f"stopped after step {trainer.global_step}. To resume: --ckpt_path {self.path}", self._agreed)
