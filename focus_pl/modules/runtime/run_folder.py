"""Keeps two runs out of one folder."""

from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout
from lightning import Callback, LightningModule, Trainer

from focus_pl.artifacts.checkpoint_folder import FOLDER
from focus_pl.artifacts.results import CAPTIONS, RECORDS
from focus_pl.errors import UserError, require
from focus_pl.utils.distributed import sync_errors


def lock_folder(folder: Path) -> BaseFileLock:
    """The system releases the lock when its process dies, so a killed run leaves no stale one."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock", blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise UserError(f"another run is writing to {folder}; choose another --run_dir") from None
    return lock


def require_own_folder(folder: Path, checkpoint: Path | None) -> None:
    """A training resumes in its folder, or takes one with nothing to lose. Rollouts alone are set aside."""
    is_taken = any((folder / FOLDER).glob("*.ckpt")) or any((folder / name).exists() for name in (RECORDS, CAPTIONS))
    require(
        not is_taken or (checkpoint and checkpoint.resolve().is_relative_to(folder.resolve())),
        f"{folder} already holds a run; choose another --run_dir, or resume it with --ckpt_path",
    )


class RunFolder(Callback):
    """Holds the folder's lock during a run, and refuses to train over another run."""

    _lock: BaseFileLock | None = None

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        folder = trainer.log_dir or "."
        self._folder = Path(folder) if trainer.is_global_zero and "://" not in folder else None
        with sync_errors():
            self._lock = lock_folder(self._folder) if self._folder else None

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        with sync_errors():  # Lightning does not tell of ckpt_path during setup
            if self._folder:
                require_own_folder(self._folder, Path(trainer.ckpt_path) if trainer.ckpt_path else None)

    on_sanity_check_start = on_train_start

    def teardown(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if self._lock:
            self._lock.release()

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        self.teardown(trainer, pl_module, "")
