"""Linear layers for decoding on a CPU.

With so few rows, the usual matrix product spends most of each call repacking the weight. These pack it once.
"""

import warnings

import torch
from torch import Tensor

from focus_pl.backbones.fused import Layer

TYPICAL_ROWS = 8
# Weights take 7 bits, since without VNNI a sum of two products must fit 16.
WEIGHT_LEVELS, INPUT_LEVELS = 63, 127


def can_pack(device: torch.device, dtype: torch.dtype) -> bool:
    if device.type != "cpu" or not hasattr(torch.ops.mkldnn, "_reorder_linear_weight"):
        return False
    return dtype == torch.float32 or (dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported())


def packed(weight: Tensor, bias: Tensor | None) -> Layer:
    """In oneDNN's layout, with the same results."""
    weight = torch.ops.mkldnn._reorder_linear_weight(weight, TYPICAL_ROWS)
    return lambda inputs: torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


def has_int8(device: torch.device) -> bool:
    return device.type == "cpu" and torch.backends.quantized.engine in ("x86", "fbgemm")


def int8(weight: Tensor, bias: Tensor | None) -> Layer:
    """Dynamic quantization, in FBGEMM. Each row of the inputs has its own scale, so no sample affects another."""
    scales = _largest(weight)[:, 0].double() / WEIGHT_LEVELS
    with warnings.catch_warnings(action="ignore"):  # torch is retiring its quantized tensors
        quantized = torch.quantize_per_channel(weight, scales, torch.zeros_like(scales).long(), 0, torch.qint8)
        weight = torch.ops.quantized.linear_prepack(quantized, None)
    multiply = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32

    def layer(inputs: Tensor) -> Tensor:
        largest = _largest(inputs)
        outputs = multiply(inputs / largest, 1 / INPUT_LEVELS, INPUT_LEVELS + 1, weight).mul_(largest)
        return outputs if bias is None else outputs.add_(bias)

    return layer


def _largest(rows: Tensor) -> Tensor:
    return rows.abs().amax(-1, keepdim=True).clamp_min_(1e-12)
