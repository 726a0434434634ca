"""The gradient of one GRPO update."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from focus_pl.backbones.policy import Policy
from focus_pl.modules.grpo.objective import LossType, importance_weights, loss_denominator, loss_numerator, token_losses
from focus_pl.modules.grpo.rollouts import Group
from focus_pl.modules.runtime.optimizer import backward, divide_gradient
from focus_pl.utils.distributed import gather, sync_errors, world_size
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
    span_weight: float = 0.0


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
    sums: list[Tensor] = []
    lengths = []
    for group in groups:
        with timer("waiting_for_rewards"), sync_errors():
            rewards = group.rewards()
        lengths += [len(c.ids) for c, reward in zip(group.completions, rewards, strict=True) if reward is not None]
        with timer("policy"):
            advantages = group.token_advantages(policy, loss.loss_type, loss.span_weight)
            # A step needs one pass at least: AdamW skips a weight with no gradient, but not one whose gradient is 0.
            if _can_skip(advantages, loss) and (sums or group is not groups[-1]):
                continue
            for index, micro_batch in enumerate(group.micro_batches(loss.micro_batch_size)):
                sums.append(_backward(policy, group, index, micro_batch, advantages[micro_batch], loss))

    counted = torch.tensor(gather(lengths))
    denominator = loss_denominator(counted, loss.loss_type, loss.max_new_tokens)
    divide_gradient(policy, denominator)
    total, kl, clipped, mismatch, weight, passed = torch.tensor(gather(torch.stack(sums).tolist())).sum(0).tolist()
    tokens, passed = max(int(counted.sum()), 1), max(passed, 1)
    statistics = {"loss": total / denominator, "clipped": clipped / tokens, "sampler_mismatch": mismatch / passed}
    statistics |= {"kl": kl / tokens} if loss.beta else {}
    return statistics | ({"importance_weight": weight / passed} if loss.importance_cap else {})


def _can_skip(advantages: Sequence[Tensor], loss: LossConfig) -> bool:
    """Whether a group's gradient is 0, and no other rank waits for its passes."""
    return world_size() == 1 and not loss.beta and not any(own.any() for own in advantages)


def _backward(
    policy: Policy, group: Group, index: int, micro_batch: slice, advantages: Sequence[Tensor], loss: LossConfig
) -> Tensor:
    """One micro-batch. A failed sample is masked, not skipped, since all ranks must run equally many passes."""
    current = log_probs(policy, group, micro_batch, loss)  # [tokens], as are old, kept and sampled
    if index == len(group.old_log_probs):  # the first update, whose policy is the one that sampled
        group.old_log_probs.append(current.detach())
    old = group.old_log_probs[index]
    completions = group.completions[micro_batch]
    lengths = torch.tensor([len(completion.ids) for completion in completions], device=current.device)
    kept = current.new_tensor([reward is not None for reward in group.rewards()[micro_batch]]).repeat_interleave(
        lengths
    )
    sampled = current.new_tensor([value for completion in completions for value in completion.log_probs])
    weights = importance_weights(old, sampled, loss.importance_cap) if loss.importance_cap else 1.0
    tokens = token_losses(
        current,
        old,
        group.reference_log_probs[index] if loss.beta else old,
        weights * torch.cat(list(advantages)).to(current),
        beta=loss.beta,
        clip_low=loss.clip_low,
        clip_high=loss.clip_high,
    )
    numerator = loss_numerator(tokens.loss * kept, lengths, loss.loss_type)
    backward(numerator)
    sums = [(values * kept).sum() for values in (tokens.kl, tokens.clipped, (old - sampled).abs(), weights, 1.0)]
    return torch.stack([numerator, *sums]).detach()
