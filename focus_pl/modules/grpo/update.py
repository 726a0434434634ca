"""The gradient of one GRPO update."""

from collections import ChainMap, Counter
from collections.abc import Callable, Sequence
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
from focus_pl.modules.grpo.rollouts import Group, MicroBatch
from focus_pl.modules.runtime.optimizer import backward, divide_gradient
from focus_pl.modules.runtime.passes import accumulating, plan_passes
from focus_pl.utils.distributed import gather, world_size
from focus_pl.utils.stats import PhaseTimer

Pass = list[MicroBatch]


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
    center_spans: bool = True
    mask_cut_off: bool = False


def pack_groups(policy: Policy, groups: Sequence[Group], loss: LossConfig, budget: int) -> list[Pass]:
    """By their lengths alone, so that the result does not depend on when the rewards come."""
    batches = []
    for group in groups:
        size = loss.micro_batch_size or len(group.completions)
        batches += [MicroBatch(group, slice(start, start + size)) for start in range(0, len(group.completions), size)]
    return plan_passes(batches, [policy.length(*batch.sequence) for batch in batches], budget)


def log_probs(policy: Policy, batches: Pass, loss: LossConfig) -> Sequence[Tensor]:
    """One tensor [tokens] for each micro-batch."""
    found = policy.log_probs([batch.sequence for batch in batches], loss.temperature)
    return found.split([sum(batch.lengths) for batch in batches])


def score_reference(reference: Policy, batches: Pass, loss: LossConfig) -> None:
    for batch, own in zip(batches, log_probs(reference, batches, loss), strict=True):
        batch.reference_log_probs = own


@torch.no_grad()
def score_old(policy: Policy, batches: Pass, loss: LossConfig) -> None:
    """For samples whose first update comes after the policy has moved."""
    for batch, own in zip(batches, log_probs(policy, batches, loss), strict=True):
        batch.old_log_probs = own


def accumulate_gradient(
    policy: Policy,
    passes: Sequence[Pass],
    loss: LossConfig,
    timer: PhaseTimer,
    wait_for: Callable[[Sequence[Group]], None] = lambda _: None,
) -> dict[str, float]:
    """Leave the loss's gradient on the policy's weights, and return the loss's statistics.

    Each pass runs as soon as its own rewards have come. The divisor depends on how many samples
    failed in all groups and on all ranks, so it is applied last, to the summed gradient.
    """
    sums: list[dict[str, Tensor]] = []
    lengths: list[int] = []
    for batches in accumulating(policy, passes):
        wait_for([batch.group for batch in batches])
        lengths += [length for batch in batches for length in _trained_lengths(batch, loss) if length is not None]
        with timer("policy"):
            pairs = [(batch, _advantages(policy, batch, loss)) for batch in batches]
            if needed := [(batch, advantages) for batch, advantages in pairs if not _can_skip(advantages, loss)]:
                sums.append(_backward(policy, needed, loss))
    if not sums:  # AdamW skips a weight with no gradient, but not one whose gradient is 0
        with timer("policy"):
            sums.append(_backward(policy, pairs[-1:], loss))

    lengths = gather(lengths)
    divisor = sum(loss.normalizer(length, loss.max_new_tokens)[1] for length in lengths) or 1
    divide_gradient(policy, divisor)
    total: Counter[str] = Counter()
    for own in gather({name: value.item() for name, value in own.items()} for own in sums):
        total.update(own)
    tokens, passed = max(sum(lengths), 1), max(total.pop("passed"), 1)
    divisors = {"loss": divisor, "kl": tokens, "clipped": tokens}
    return {name: value / divisors.get(name, passed) for name, value in total.items()}


def _trained_lengths(batch: MicroBatch, loss: LossConfig) -> list[int | None]:
    """Each sample's tokens in the loss. A failed sample has None, and counts as if it had not been drawn."""
    return [
        None if reward is None else 0 if loss.mask_cut_off and completion.cut_off else len(completion.ids)
        for completion, reward in zip(batch.completions, batch.group.rewards()[batch.samples], strict=True)
    ]


def _advantages(policy: Policy, batch: MicroBatch, loss: LossConfig) -> Tensor:
    found = batch.group.token_advantages(policy, loss.advantage, loss.span_weight, loss.center_spans)
    return torch.cat(found[batch.samples])


def _can_skip(advantages: Tensor, loss: LossConfig) -> bool:
    """Whether a micro-batch's gradient is known to be 0, and no other rank waits for its passes."""
    needs_advantage = not loss.beta and loss.surrogate in (ppo, gspo, cispo)
    return world_size() == 1 and needs_advantage and not advantages.any()


def _backward(policy: Policy, pairs: Sequence[tuple[MicroBatch, Tensor]], loss: LossConfig) -> dict[str, Tensor]:
    """One pass, over micro-batches with their advantages."""
    current = log_probs(policy, [batch for batch, _ in pairs], loss)
    terms = [_loss_terms(batch, own, advantages, loss) for (batch, advantages), own in zip(pairs, current, strict=True)]
    sums = {name: torch.stack([own[name] for own in terms if name in own]).sum() for name in ChainMap(*terms)}
    backward(sums["loss"])
    return {name: value.detach() for name, value in sums.items()}


def _loss_terms(batch: MicroBatch, current: Tensor, advantages: Tensor, loss: LossConfig) -> dict[str, Tensor]:
    """Sums over the tokens. A failed sample is masked, not skipped, since all ranks must run the same passes."""
    if batch.old_log_probs is None:  # the first update, whose policy is the one that sampled
        batch.old_log_probs = current.detach()
    old = batch.old_log_probs  # [tokens], as are all tensors here but `lengths`
    lengths = torch.tensor(batch.lengths, device=current.device)
    sampled = current.new_tensor([value for completion in batch.completions for value in completion.log_probs])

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
        assert batch.reference_log_probs is not None
        logged["kl"] = k3(current, batch.reference_log_probs)
        gain = gain - loss.beta * logged["kl"]

    trained = _trained_lengths(batch, loss)
    weights = current.new_tensor([loss.normalizer(n, loss.max_new_tokens)[0] if n else 0 for n in trained])
    numerator = -(gain * weights.repeat_interleave(lengths)).sum()
    kept = current.new_tensor([bool(length) for length in trained]).repeat_interleave(lengths)
    return {"loss": numerator} | {name: (values.detach() * kept).sum() for name, values in logged.items()}
