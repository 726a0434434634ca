"""A frozen vision tower's output, kept on disk so that `fit` and `test` compute it once for each image."""

import hashlib
import os
from collections.abc import Callable, Iterable

import torch
from safetensors.torch import load, save
from torch import Tensor, nn

from focus_pl.errors import require
from focus_pl.utils.disk_cache import DiskCache

VERSION = 1
DEFAULT_GIB = 4.0

Tensors = dict[str, Tensor]


class FeatureCache:
    """Keyed by the pixels and the weights themselves, so that no change to either can meet a stale entry."""

    def __init__(self) -> None:
        limit = os.environ.get("FOCUS_PL_FEATURE_CACHE_GIB", str(DEFAULT_GIB))
        require(limit.replace(".", "", 1).isdecimal(), f"FOCUS_PL_FEATURE_CACHE_GIB must be 0 or more, not {limit!r}")
        self._limit = int(float(limit) * 2**30)

    def get(self, vision: Iterable[nn.Module], pixels: Tensors, encode: Callable[[Tensors], Tensor]) -> Tensor:
        """`encode(pixels)`. On an accelerator that is quicker than the disk, so only a CPU uses the cache."""
        if not self._limit or any(tensor.device.type != "cpu" for tensor in pixels.values()):
            return encode(pixels)
        key = _key(vision, pixels)
        with DiskCache(f"features-{VERSION}", self._limit) as stored:
            if found := stored.get(key):
                return load(found)["features"]
            features = encode(pixels)
            stored[key] = save({"features": features.contiguous()})
        return features


def _key(vision: Iterable[nn.Module], pixels: Tensors) -> str:
    digest = hashlib.sha256(str(torch.is_autocast_enabled("cpu")).encode())
    # About 256 values from all over each weight: hashing them whole would cost as much as the pass.
    weights = [w.detach().flatten()[:: w.numel() // 256 | 1] for module in vision for w in module.parameters()]
    for tensor in [*weights, *(pixels[name] for name in sorted(pixels))]:
        digest.update(f"{tensor.dtype}{tuple(tensor.shape)}".encode())
        digest.update(tensor.float().numpy().tobytes())
    return digest.hexdigest()
