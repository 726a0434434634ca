"""The gradient of one GRPO update."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from focus_pl.backbones.policy import Policy
from focus_pl.errors import require
from focus_pl.modules.grpo.objective import (
    Advantage,
    Normalizer,
    Surrogate,
    Tokens,
    cispo,
    gspo,
    importance_weights,
    k3,
    ppo,
)
from focus_pl.modules.grpo.rollouts import Group
from focus_pl.modules.runtime.optimizer import backward, divide_gradient
from focus_pl.utils.distributed import gather, world_size
from focus_pl.utils.stats import PhaseTimer


@dataclass(frozen=True)
class LossConfig:
    advantage: Advantage
    surrogate: Surrogate
    normalizer: Normalizer
    beta: float
    clip_low: float
    clip_high: float
    temperature: float
    max_new_tokens: int
    micro_batch_size: int | None
    importance_cap: float | None = None  # None trusts the sampler to have drawn from the policy
    span_weight: float = 0.0
    mask_cut_off: bool = False


def log_probs(policy: Policy, group: Group, micro_batch: slice, loss: LossConfig) -> Tensor:
    return policy(group.prompt, [completion.ids for completion in group.completions[micro_batch]], loss.temperature)


def score_reference(reference: Policy, group: Group, loss: LossConfig) -> None:
    micro_batches = group.micro_batches(loss.micro_batch_size)
    group.reference_log_probs = [log_probs(reference, group, micro_batch, loss) for micro_batch in micro_batches]


@torch.no_grad()
def score_old(policy: Policy, group: Group, loss: LossConfig) -> None:
    """For a group whose first update comes after the policy has moved."""
    micro_batches = group.micro_batches(loss.micro_batch_size)
    group.old_log_probs = [log_probs(policy, group, micro_batch, loss) for micro_batch in micro_batches]


def accumulate_gradient(
    policy: Policy, groups: Iterable[Group], loss: LossConfig, timer: PhaseTimer
) -> dict[str, float]:
    """Leave the loss's gradient on the policy's weights, and return the loss's statistics.

    Each group is trained on as soon as it comes. The divisor depends on how many samples
    failed in all groups and on all ranks, so it is applied last, to the summed gradient.
    """
    sums: list[dict[str, Tensor]] = []
    lengths: list[int] = []
    for group in groups:
        lengths += [length for length in _trained_lengths(group, loss) if length is not None]
        with timer("policy"):
            advantages = group.token_advantages(policy, loss.advantage, loss.span_weight)
            sums += [] if _can_skip(advantages, loss) else _train_on(policy, group, advantages, loss)
    if not sums:  # AdamW skips a weight with no gradient, but not one whose gradient is 0
        with timer("policy"):
            sums = _train_on(policy, group, advantages, loss)

    lengths = gather(lengths)
    divisor = sum(loss.normalizer(length, loss.max_new_tokens)[1] for length in lengths) or 1
    divide_gradient(policy, divisor)
    total: Counter[str] = Counter()
    for own in gather({name: value.item() for name, value in own.items()} for own in sums):
        total.update(own)
    tokens, passed = max(sum(lengths), 1), max(total.pop("passed"), 1)
    divisors = {"loss": divisor, "kl": tokens, "clipped": tokens}
    return {name: value / divisors.get(name, passed) for name, value in total.items()}


def _trained_lengths(group: Group, loss: LossConfig) -> list[int | None]:
    """Each sample's tokens in the loss. A failed sample has None, and counts as if it had not been drawn."""
    return [
        None if reward is None else 0 if loss.mask_cut_off and completion.cut_off else len(completion.ids)
        for completion, reward in zip(group.completions, group.rewards(), strict=True)
    ]


def _can_skip(advantages: Sequence[Tensor], loss: LossConfig) -> bool:
    """Whether a group's gradient is known to be 0, and no other rank waits for its passes."""
    needs_advantage = not loss.beta and loss.surrogate in (ppo, gspo, cispo)
    return world_size() == 1 and needs_advantage and not any(own.any() for own in advantages)


def _train_on(policy: Policy, group: Group, advantages: list[Tensor], loss: LossConfig) -> list[dict[str, Tensor]]:
    micro_batches = enumerate(group.micro_batches(loss.micro_batch_size))
    return [_backward(policy, group, index, part, torch.cat(advantages[part]), loss) for index, part in micro_batches]


def _backward(
    policy: Policy, group: Group, index: int, micro_batch: slice, advantages: Tensor, loss: LossConfig
) -> dict[str, Tensor]:
    """One micro-batch. A failed sample is masked, not skipped, since all ranks must run equally many passes."""
    current = log_probs(policy, group, micro_batch, loss)  # [tokens], as are all tensors here but `lengths`
    if index == len(group.old_log_probs):  # the first update, whose policy is the one that sampled
        group.old_log_probs.append(current.detach())
    old = group.old_log_probs[index]
    completions = group.completions[micro_batch]
    lengths = torch.tensor([len(completion.ids) for completion in completions], device=current.device)
    sampled = current.new_tensor([value for completion in completions for value in completion.log_probs])

    terms = loss.surrogate(Tokens(current, old, advantages.to(current), lengths, loss.clip_low, loss.clip_high))
    gain, clipped = terms if isinstance(terms, tuple) else (terms, None)
    require(getattr(gain, "shape", None) == current.shape, "model.surrogate must return one value for each token")
    logged = {"passed": torch.ones_like(old), "sampler_mismatch": (old - sampled).abs()}
    if clipped is not None:
        logged["clipped"] = clipped
    if loss.importance_cap:
        logged["importance_weight"] = importance_weights(old, sampled, loss.importance_cap)
        gain = gain * logged["importance_weight"]
    if loss.beta:
        logged["kl"] = k3(current, group.reference_log_probs[index])
        gain = gain - loss.beta * logged["kl"]

    trained = _trained_lengths(group, loss)[micro_batch]
    weights = current.new_tensor([loss.normalizer(n, loss.max_new_tokens)[0] if n else 0 for n in trained])
    numerator = -(gain * weights.repeat_interleave(lengths)).sum()
    backward(numerator)
    kept = current.new_tensor([bool(length) for length in trained]).repeat_interleave(lengths)
    return {"loss": numerator.detach()} | {name: (values.detach() * kept).sum() for name, values in logged.items()}
