"""The files of a model, in a folder or on the hub."""

import json
from pathlib import Path

from safetensors import safe_open
from transformers.utils import cached_file


def optional_file(source: str, name: str) -> Path | None:
    quiet = {"_raise_exceptions_for_missing_entries": False, "_raise_exceptions_for_connection_errors": False}
    found = cached_file(source, name, **quiet)
    return Path(found) if found else None


def is_stored_in_bf16(source: str) -> bool:
    """By the files' headers, since a config's `dtype` is often not that of its weights."""
    if single := optional_file(source, "model.safetensors"):
        return _dtypes(single) == {"BF16"}
    index = optional_file(source, "model.safetensors.index.json")
    shards = set(json.loads(index.read_bytes())["weight_map"].values()) if index else ()
    return {dtype for name in shards for dtype in _dtypes(cached_file(source, name))} == {"BF16"}


def _dtypes(path: str | Path) -> set[str]:
    with safe_open(path, "pt") as file:
        return {file.get_slice(name).get_dtype() for name in file.keys()}  # noqa: SIM118 (it is no mapping)
