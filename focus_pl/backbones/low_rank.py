"""What LoRA adds to a model's weights, as low-rank factors that can be summed and truncated."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import pad


class Update(NamedTuple):
    """Adds `b @ a` to a layer's weight. The adapter's scale is in `b`."""

    b: Tensor  # [outputs, rank]
    a: Tensor  # [rank, inputs]

    @property
    def rank(self) -> int:
        return len(self.a)

    def added_to(self, weight: Tensor) -> Tensor:
        """In fp32, whatever the weight's dtype."""
        return (self.b @ self.a).add_(weight)

    def squared_norm(self) -> float:
        """Of `b @ a`, without forming it."""
        return float(((self.b.T @ self.b) * (self.a @ self.a.T)).sum())

    def padded(self, rank: int) -> "Update":
        return Update(pad(self.b, (0, rank - self.rank)), pad(self.a, (0, 0, 0, rank - self.rank)))

    def truncated(self, rank: int) -> "Update":
        """The closest update of at most this rank, by SVD."""
        (left, left_core), (right, right_core) = torch.linalg.qr(self.b), torch.linalg.qr(self.a.T)
        u, values, vh = torch.linalg.svd(left_core @ right_core.T, full_matrices=False)
        root = values[:rank].sqrt()  # half to each factor, which keeps both within float16's range
        return Update(left @ u[:, :rank] * root, root[:, None] * vh[:rank] @ right.T)


Updates = Mapping[str, Update]
"""By the layer's name in the model."""


def summed(first: Updates, second: Updates) -> Updates:
    """Exact: a layer that both change gets the two ranks side by side."""
    both = {
        name: Update(torch.cat([first[name].b, update.b], dim=1), torch.cat([first[name].a, update.a]))
        for name, update in second.items()
        if name in first
    }
    return {**first, **second, **both}


def merge(model: nn.Module, updates: Updates, dtype: torch.dtype) -> None:
    """Add the updates to the model's weights, which are left in `dtype`."""
    for name, update in updates.items():
        weight = model.get_parameter(f"{name}.weight")
        weight.data = update.added_to(weight.data).to(dtype)


def share_kept(truncated: Updates, whole: Updates) -> float:
    """The share of the squared singular values, over all layers."""
    kept, total = (sum(update.squared_norm() for update in updates.values()) for updates in (truncated, whole))
    return kept / total if total else 1.0
