"""FSDP2 helpers: shard a policy's trainable weights, and gather them."""

import torch
from torch import Tensor
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, distribute_tensor

from focus_pl.backbones.policy import Policy


def shard(policy: Policy, mesh: DeviceMesh) -> None:
    """Frozen weights are not sharded: each rank's sampler needs them in full anyway, and shares them."""
    frozen = {weight for weight in policy.parameters() if not weight.requires_grad}
    for module in (*reversed(policy.blocks), policy):
        if any(weight.requires_grad for weight in module.parameters()):
            fully_shard(module, mesh=mesh, ignored_params=frozen, reshard_after_forward=True)


@torch.no_grad()
def full_tensor(tensor: Tensor) -> Tensor:
    """All-gather a sharded tensor. This is a collective: all ranks must call it."""
    return (tensor.full_tensor() if isinstance(tensor, DTensor) else tensor).detach()


def local_shard(tensor: Tensor) -> Tensor:
    """This rank's shard. Writing to it writes to the tensor."""
    return tensor.to_local() if isinstance(tensor, DTensor) else tensor


def shard_like(weight: Tensor, value: Tensor) -> Tensor:
    """A copy of a full tensor that every rank has, on the weight's device and sharded like it."""
    value = value.to(weight.device, weight.dtype, copy=True)
    if not isinstance(weight, DTensor):
        return value
    return distribute_tensor(value, weight.device_mesh, weight.placements, src_data_rank=None).clone()


def gather_to_cpu(tensor: Tensor) -> Tensor:
    """The full tensor on rank 0's CPU. The other ranks join the all-gather, and keep nothing."""
    full = full_tensor(tensor)
    return torch.empty(0) if isinstance(tensor, DTensor) and torch.distributed.get_rank() else full.cpu()
