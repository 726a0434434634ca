"""GRPO's objective, FoCUS equation 8, as pure functions.

Unless noted, tensors are [tokens]: the completions concatenated, with no padding.
"""

import math
from typing import Literal, NamedTuple

import torch
from torch import Tensor

LossType = Literal["grpo", "dapo", "dr_grpo"]

STD_EPSILON = 1e-4
FLAT_RANGE = 1e-6  # rewards closer than this differ by rounding alone
MAX_LOG_RATIO = 10.0


class TokenLosses(NamedTuple):
    loss: Tensor
    kl: Tensor
    clipped: Tensor


def is_flat(rewards: Tensor) -> bool:
    """Whether a group's rewards [group] are all equal, so that it gives no learning signal."""
    return len(rewards) < 2 or bool(rewards.max() - rewards.min() < FLAT_RANGE)


def group_advantages(rewards: Tensor, loss_type: LossType = "grpo") -> Tensor:
    """(R - mean) / (std + 1e-4) over one group's rewards [group]. Dr. GRPO does not divide."""
    if is_flat(rewards):
        return torch.zeros_like(rewards)
    centred = rewards - rewards.mean()
    return centred if loss_type == "dr_grpo" else centred / (rewards.std() + STD_EPSILON)


def k3(log_probs: Tensor, reference_log_probs: Tensor) -> Tensor:
    """The KL estimate exp(d) - d - 1, with d = log p_ref - log p.

    Past MAX_LOG_RATIO it follows its tangent, so it stays finite and still pulls towards the reference.
    """
    d = reference_log_probs - log_probs
    bounded = d.clamp(max=MAX_LOG_RATIO)
    return bounded.expm1() * (1 + (d - bounded)) - bounded


def token_losses(
    log_probs: Tensor,
    old_log_probs: Tensor,
    reference_log_probs: Tensor,
    advantages: Tensor,
    *,
    beta: float,
    clip_low: float,
    clip_high: float,
) -> TokenLosses:
    """Each token's negated clipped surrogate, plus beta times its KL."""
    ratio = (log_probs - old_log_probs).clamp(max=MAX_LOG_RATIO).exp()
    free = ratio * advantages
    bounded = ratio.clamp(1 - clip_low, 1 + clip_high) * advantages
    kl = k3(log_probs, reference_log_probs)
    return TokenLosses(beta * kl - torch.minimum(free, bounded), kl, bounded < free)


def importance_weights(log_probs: Tensor, sampler_log_probs: Tensor, cap: float) -> Tensor:
    """Truncated importance sampling, min(p / q, cap), for tokens that a sampler q drew in place of the policy p."""
    return (log_probs - sampler_log_probs).clamp(max=math.log(cap)).exp()


def loss_numerator(losses: Tensor, lengths: Tensor, loss_type: LossType) -> Tensor:
    """The summed loss, which is additive over micro-batches. `lengths` is [completions]."""
    return (losses / lengths.repeat_interleave(lengths) if loss_type == "grpo" else losses).sum()


def loss_denominator(lengths: Tensor, loss_type: LossType, max_new_tokens: int) -> int:
    """What a step's numerators are divided by: its sequences, its tokens, or its token budget."""
    counts = {"grpo": len(lengths), "dapo": int(lengths.sum()), "dr_grpo": len(lengths) * max_new_tokens}
    return max(counts[loss_type], 1)
