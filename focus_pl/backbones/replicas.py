"""Copies of the policy: the frozen reference pi_ref, and the replica that samples.

Neither is a Module, so checkpoints leave them out.
"""

import copy
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from peft.tuners.lora import LoraLayer
from torch import nn

from focus_pl.backbones.policy import Policy
from focus_pl.backbones.sharding import full_tensor
from focus_pl.backbones.tuning import trainable_weights


class Replica:
    """An unsharded copy of the trainable weights; the frozen ones are shared."""

    def __init__(self, policy: Policy, bf16: bool = False) -> None:
        frozen = [weight for weight in policy.parameters() if not weight.requires_grad]
        shared = {id(part): part for part in (*frozen, policy.processor, policy.tokenizer)}
        self.policy = copy.deepcopy(policy, shared).requires_grad_(False).eval()
        if bf16:
            store_in_bf16(self.policy)
        if policy.is_compiled:  # a copy loses its compiled code
            self.policy.compile_blocks()

    @torch.no_grad()
    def refresh(self, policy: Policy) -> None:
        own = dict(self.policy.model.named_parameters(remove_duplicate=False))
        for name, weight in policy.model.named_parameters(remove_duplicate=False):
            if weight.requires_grad:
                own[name].copy_(full_tensor(weight))


class Reference:
    """The policy as it was before training. With LoRA, that is the policy with its adapters off."""

    def __init__(self, policy: Policy, bf16: bool = False) -> None:
        has_adapters = any(isinstance(module, LoraLayer) for module in policy.modules())
        self._policy = policy if has_adapters else Replica(policy, bf16).policy
        self._adapters = [module for module in self._policy.modules() if isinstance(module, LoraLayer)]

    @contextmanager
    def __call__(self) -> Iterator[Policy]:
        trainable = trainable_weights(self._policy).values()
        for adapter in self._adapters:
            adapter.enable_adapters(False)
        try:
            with torch.no_grad():
                yield self._policy
        finally:
            for adapter in self._adapters:
                adapter.enable_adapters(True)
            self._policy.requires_grad_(False)
            for weight in trainable:  # peft's switch also sets these
                weight.requires_grad_(True)


def store_in_bf16(policy: Policy, every_weight: bool = False) -> None:
    """Keep frozen linear weights in bf16. Autocast would round them so on every call, so no result changes."""
    for weight in policy.parameters() if every_weight else ():  # and no buffer: rotary frequencies need fp32
        weight.data = weight.data.bfloat16()
    for module in policy.modules():
        if isinstance(module, nn.Linear) and not module.weight.requires_grad and module.weight.dtype != torch.bfloat16:
            module.weight = nn.Parameter(module.weight.bfloat16(), requires_grad=False)
