"""Linear layers and their LoRA adapters, on a CPU.

PyTorch multiplies fp32 matrices with MKL, which is slower than oneDNN on AMD's processors with AVX-512. And peft
scales and adds an adapter's output in passes of their own, forwards and backwards.
"""

from typing import Any

import torch
from peft.tuners.lora import Linear as LoraLinear
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.nn.functional import linear

USE_ONEDNN = torch.backends.cpu.get_cpu_capability() == "AVX512"  # with AVX2 alone, MKL is the faster
SMALL_WEIGHT = 1 << 14  # values. Up to this size, oneDNN's work for each call and each new shape outweighs its gain


def use_cpu_linear(model: nn.Module) -> None:
    """Only the layers' class changes, so their weights keep their names."""
    if not hasattr(torch.ops.mkldnn, "_linear_pointwise"):
        return
    for layer in model.modules():
        if type(layer) is LoraLinear:
            layer.__class__ = CPULoraLinear
        elif type(layer) is nn.Linear and layer.weight.numel() > SMALL_WEIGHT:
            layer.__class__ = CPULinear


class CPULinear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return _Linear.apply(*_autocast(input, self.weight, self.bias, None, None))


class CPULoraLinear(LoraLinear):
    def forward(self, x: Tensor, *_: Any, **__: Any) -> Tensor:
        base: Any = self.base_layer
        if self.disable_adapters or self.merged:
            return super().forward(x)
        (name,) = self.active_adapters
        a, b = self.lora_A[name].weight, self.lora_B[name].weight
        return _Linear.apply(*_autocast(x, base.weight, base.bias, a, b * self.scaling[name]))


class _Linear(torch.autograd.Function):
    """`inputs @ (weight + b @ a).T + bias`."""

    @staticmethod
    def forward(
        context: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None, a: Tensor | None, b: Tensor | None
    ) -> Tensor:
        outputs = product(inputs, weight, bias)
        low = None
        if a is not None and b is not None:
            low = product(inputs, a)  # [..., rank]
            _rows(outputs).addmm_(_rows(low), b.T)
        is_frozen = low is None and not weight.requires_grad
        context.save_for_backward(None if is_frozen else inputs, weight, a, b, low)
        return outputs

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight, a, b, low = context.saved_tensors
        for_inputs, for_weight, for_bias, *_ = context.needs_input_grad
        to_inputs = product(gradient, weight.T) if for_inputs else None
        to_weight = product(_rows(gradient).T, _rows(inputs).T) if for_weight else None
        to_bias = _rows(gradient).sum(0) if for_bias else None
        if low is None:
            return to_inputs, to_weight, to_bias, None, None
        to_low = _rows(product(gradient, b.T))
        if to_inputs is not None:
            _rows(to_inputs).addmm_(to_low, a)
        return to_inputs, to_weight, to_bias, to_low.T @ _rows(inputs), (_rows(low).T @ _rows(gradient)).T


def product(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """A contiguous tensor, so that `_rows` of it is a view."""
    if not USE_ONEDNN or weight.dtype != torch.float32:  # PyTorch uses oneDNN for bf16 itself, where it can
        return linear(inputs, weight, bias).contiguous()
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


def _rows(tensor: Tensor) -> Tensor:
    return tensor.reshape(-1, tensor.shape[-1])


def _autocast(*tensors: Any) -> tuple[Tensor | None, ...]:
    if not torch.is_autocast_enabled("cpu"):
        return tensors
    return tuple(None if tensor is None else tensor.to(torch.get_autocast_dtype("cpu")) for tensor in tensors)
