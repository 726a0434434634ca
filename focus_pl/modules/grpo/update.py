"""The gradient of one GRPO update."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from focus_pl.backbones.policy import Policy
from focus_pl.modules.grpo.objective import LossType, importance_weights, loss_denominator, loss_numerator, token_losses
from focus_pl.modules.grpo.rollouts import Group
from focus_pl.modules.runtime.optimizer import backward, divide_gradient
from focus_pl.utils.distributed import gather, sync_errors
from focus_pl.utils.stats import PhaseTimer


@dataclass(frozen=True)
class LossConfig:
    loss_type: LossType
    beta: float
    clip_low: float
    clip_high: float
    temperature: float
    max_new_tokens: int
    micro_batch_size: int | None
    importance_cap: float | None = None  # None trusts the sampler to have drawn from the policy


def log_probs(policy: Policy, group: Group, micro_batch: slice, loss: LossConfig) -> Tensor:
    return policy(group.prompt, [completion.ids for completion in group.completions[micro_batch]], loss.temperature)


def score_reference(reference: Policy, group: Group, loss: LossConfig) -> None:
    micro_batches = group.micro_batches(loss.micro_batch_size)
    group.reference_log_probs = [log_probs(reference, group, micro_batch, loss) for micro_batch in micro_batches]


def accumulate_gradient(
    policy: Policy, groups: Sequence[Group], loss: LossConfig, timer: PhaseTimer
) -> dict[str, float]:
    """Leave the loss's gradient on the policy's weights, and return the loss's statistics.

    Each group is trained on as soon as its rewards come. The divisor depends on how many samples
    failed in all groups and on all ranks, so it is applied last, to the summed gradient.
    """
    sums, lengths = [], []
    for group in groups:
        with timer("waiting_for_rewards"), sync_errors():
            advantages = group.advantages(loss.loss_type)
        with timer("policy"):
            for index, micro_batch in enumerate(group.micro_batches(loss.micro_batch_size)):
                sums.append(_backward(policy, group, index, micro_batch, advantages[micro_batch], loss))
        lengths += [len(c.ids) for c, kept in zip(group.completions, advantages, strict=True) if kept is not None]

    counted = torch.tensor(gather(lengths))
    denominator = loss_denominator(counted, loss.loss_type, loss.max_new_tokens)
    divide_gradient(policy, denominator)
    total, kl, clipped, mismatch, weight = torch.tensor(gather(torch.stack(sums).tolist())).sum(0).tolist()
    tokens = max(int(counted.sum()), 1)
    statistics = {"loss": total / denominator, "clipped": clipped / tokens, "sampler_mismatch": mismatch / tokens}
    statistics |= {"kl": kl / tokens} if loss.beta else {}
    return statistics | ({"importance_weight": weight / tokens} if loss.importance_cap else {})


def _backward(
    policy: Policy, group: Group, index: int, micro_batch: slice, advantages: Sequence[float | None], loss: LossConfig
) -> Tensor:
    """One micro-batch. A failed sample is masked, not skipped, since all ranks must run equally many passes."""
    current = log_probs(policy, group, micro_batch, loss)  # [tokens], as are old, kept and sampled
    if index == len(group.old_log_probs):  # the first update, whose policy is the one that sampled
        group.old_log_probs.append(current.detach())
    old = group.old_log_probs[index]
    completions = group.completions[micro_batch]
    lengths = torch.tensor([len(completion.ids) for completion in completions], device=current.device)
    kept = current.new_tensor([advantage is not None for advantage in advantages]).repeat_interleave(lengths)
    sampled = current.new_tensor([value for completion in completions for value in completion.log_probs])
    weights = importance_weights(old, sampled, loss.importance_cap) if loss.importance_cap else 1.0
    tokens = token_losses(
        current,
        old,
        group.reference_log_probs[index] if loss.beta else old,
        weights * current.new_tensor([advantage or 0.0 for advantage in advantages]).repeat_interleave(lengths),
        beta=loss.beta,
        clip_low=loss.clip_low,
        clip_high=loss.clip_high,
    )
    numerator = loss_numerator(tokens.loss * kept, lengths, loss.loss_type)
    backward(numerator)
    sums = [(values * kept).sum() for values in (tokens.kl, tokens.clipped, (old - sampled).abs(), weights)]
    return torch.stack([numerator, *sums]).detach()
