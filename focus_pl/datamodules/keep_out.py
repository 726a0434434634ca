"""Lets a config name a benchmark to keep out of training, without needing it to start."""

import logging
from pathlib import Path

log = logging.getLogger(__name__)


def if_present(path: Path | None) -> Path | None:
    if path is None or Path(path).expanduser().exists():
        return path
    log.warning(
        "Warning: there is no %s, so its images are not kept out of training. If a model trains on any of them, "
        "`test` will refuse to score it on that benchmark.",
        path,
    )
    return None
