"""A run's `checkpoints/`: `last.ckpt`, `best.ckpt`, and earlier ones as `step-N.ckpt`.

An empty file `step-N.keep` protects step N's checkpoint from being deleted.
"""

import itertools
from contextlib import suppress
from pathlib import Path

from focus_pl.artifacts.checkpoint import load_file
from focus_pl.errors import UserError

FOLDER, LAST, BEST, NEXT = "checkpoints", "last.ckpt", "best.ckpt", "next.ckpt"


def step_of(path: Path) -> int | None:
    """None for a file that is missing or damaged."""
    try:
        return load_file(path, verify=False).get("global_step")
    except UserError:
        return None


def steps_in(folder: Path) -> dict[Path, int]:
    """The readable checkpoints, newest first."""
    steps = {path: step for path in sorted(folder.glob("*.ckpt")) if (step := step_of(path)) is not None}
    return dict(sorted(steps.items(), key=lambda item: -item[1]))


def keep(path: Path) -> None:
    """Protect a checkpoint that another run depends on, or that a run may have to go back to."""
    if path.name in (LAST, BEST) or path.name.startswith("step-"):
        with suppress(OSError):  # another person's run may be read-only
            _marker(path.parent, step_of(path)).touch()


def install(new: Path, target: Path, earlier: int) -> None:
    """Rename a whole file to `target`, and keep the `earlier` checkpoints that came before it."""
    folder, step = target.parent, step_of(target)
    if step is not None and (target.name == LAST or _marker(folder, step).exists()):
        target.replace(_name_for(folder, step))
    new.replace(target)
    spare = [path for path in folder.glob("step-*.ckpt") if not _marker(folder, step_of(path)).exists()]
    spare.sort(key=lambda path: (path.stat().st_mtime_ns, len(path.name), path.name), reverse=True)
    for path in spare[earlier:]:
        path.unlink()


def _marker(folder: Path, step: int | None) -> Path:
    return folder / f"step-{step}.keep"


def _name_for(folder: Path, step: int) -> Path:
    """A run that went back passes a step twice, and must not replace a protected checkpoint."""
    names = itertools.chain([f"step-{step}.ckpt"], (f"step-{step}-{number}.ckpt" for number in itertools.count(2)))
    is_protected = _marker(folder, step).exists()
    return next(folder / name for name in names if not (is_protected and (folder / name).exists()))
