"""GRPO, FoCUS section 3.3."""

import math
from collections.abc import Sequence
from concurrent.futures import wait
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

from lightning import Callback

from focus_pl.artifacts.results import JsonDict
from focus_pl.backbones.policy import Policy
from focus_pl.engines import Completion, Sampler, Sampling
from focus_pl.engines.with_vllm import VLLM, VLLMEngine
from focus_pl.errors import Stopped, require, require_known
from focus_pl.example import Example
from focus_pl.modules.grpo.objective import LOSSES, Advantage, LossType, Normalizer, Surrogate
from focus_pl.modules.grpo.rollout_log import RolloutLog
from focus_pl.modules.grpo.rollouts import Group, caption_values
from focus_pl.modules.grpo.update import LossConfig, Pass, accumulate_gradient, pack_groups, score_old, score_reference
from focus_pl.modules.runtime.curves import log_once, log_step
from focus_pl.modules.runtime.replicas import Reference, Replica, ShardedReference
from focus_pl.modules.training import Training
from focus_pl.rewards.scorer import RewardScorer
from focus_pl.utils.distributed import gather, sync_errors
from focus_pl.utils.stats import PhaseTimer, means

PATIENCE = 5.0  # seconds that a run which was told to stop still waits for a reward


class GRPO(Training):
    """Trains a captioner on the rewards of the Trainer's RewardScorer.

    Args:
        group_size: Captions sampled for each prompt.
        max_new_tokens: A caption is cut off at this length.
        temperature: The sampling temperature, also applied to every log-probability.
        beta: The weight of the KL penalty to the reference (starting) model. At 0 there is no reference pass.
        loss: grpo (the mean of each caption's token mean), dapo (the mean over all tokens), dr_grpo (a constant
            divisor, and advantages that are not divided by their standard deviation), gspo (one probability
            ratio for a whole caption) or cispo (a capped ratio that keeps every token's gradient).
        advantage: Replaces the loss's function from a group's rewards to its advantages.
        surrogate: Replaces the loss's function from `Tokens` to each token's term to maximize.
        normalizer: Replaces the loss's function that weighs a caption's tokens by its length.
        mask_cut_off: Leave the captions that were cut off out of the loss. Their rewards still count in the mean.
        span_weight: Adds to a token's advantage this many times the rewards of the spans that it lies in,
            standardized over its group's spans. It needs a reward whose scores have spans.
        center_spans: False takes the spans' mean off only where it is negative. A claim that earns then never loses
            to silence, so captions do not shrink as they get better.
        dynamic_sampling: A group whose captions all earn alike teaches nothing. Replace it with another prompt's, up
            to this many times, as DAPO does. Training then waits for all rewards before it starts.
        updates_per_rollout: Clipped passes over each step's samples.
        minibatches: Split a step's groups into this many parts, with an optimizer update for each.
        clip_low: The probability ratio is clipped from below at 1 - clip_low.
        clip_high: The probability ratio is clipped from above at 1 + clip_high.
        micro_batch_size: Captions in one packed training sequence. Null is the whole group. With a number, a
            pass holds one such sequence, unless `tokens_per_pass` is set too.
        sampling_batch_size: Captions decoded at once.
        vllm: Sample the training captions with vLLM. Null is the native sampler.
    """

    def __init__(
        self,
        *args: Any,
        group_size: int = 8,
        max_new_tokens: int = 512,
        temperature: float = 0.9,
        beta: float = 0.04,
        loss: LossType = "grpo",
        advantage: Advantage | None = None,
        surrogate: Surrogate | None = None,
        normalizer: Normalizer | None = None,
        mask_cut_off: bool = False,
        span_weight: float = 0.0,
        center_spans: bool = True,
        dynamic_sampling: int = 0,
        updates_per_rollout: int = 1,
        minibatches: int = 1,
        clip_low: float = 0.2,
        clip_high: float = 0.2,
        micro_batch_size: int | None = None,
        sampling_batch_size: int = 64,
        vllm: VLLM | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        require(
            group_size >= 2,
            f"group_size must be at least 2, not {group_size}: GRPO compares a prompt's captions with each other",
        )
        counts = {
            "max_new_tokens": max_new_tokens,
            "updates_per_rollout": updates_per_rollout,
            "minibatches": minibatches,
            "micro_batch_size": micro_batch_size,
            "sampling_batch_size": sampling_batch_size,
        }
        for name, count in counts.items():
            require(count is None or count >= 1, f"{name} must be at least 1, not {count}")
        require(temperature > 0, f"temperature must be above 0, not {temperature}: a group's captions must differ")
        require(min(beta, clip_low, clip_high) >= 0, "beta, clip_low and clip_high must be 0 or more")
        require(0 <= span_weight < math.inf, f"span_weight must be 0 or more, not {span_weight}")
        require(dynamic_sampling >= 0, f"dynamic_sampling must be 0 or more, not {dynamic_sampling}")
        self._dynamic_sampling = dynamic_sampling
        self._sampling = Sampling(max_new_tokens, group_size, temperature, sampling_batch_size)
        require(not (vllm and self._lora and self._train_vision), "vLLM takes no adapters on the vision tower")
        require_known("loss", loss, LOSSES)
        own_advantage, own_surrogate, own_normalizer = LOSSES[loss]
        self._loss = LossConfig(
            advantage or own_advantage,
            surrogate or own_surrogate,
            normalizer or own_normalizer,
            beta=beta,
            clip_low=clip_low,
            clip_high=clip_high,
            temperature=temperature,
            max_new_tokens=max_new_tokens,
            micro_batch_size=micro_batch_size,
            importance_cap=vllm.importance_cap if vllm else None,
            span_weight=span_weight,
            center_spans=center_spans,
            mask_cut_off=mask_cut_off,
        )
        self._vllm_settings = vllm
        self._vllm: VLLMEngine | None = None
        self._updates, self._minibatches = updates_per_rollout, minibatches
        self._validation_records: list[JsonDict] = []
        passes = {"group_size": group_size, "updates_per_rollout": updates_per_rollout, "minibatches": minibatches}
        self.settings["model"] |= vars(self._loss) | passes | {"dynamic_sampling": dynamic_sampling}

    def configure_callbacks(self) -> list[Callback]:
        return [*super().configure_callbacks(), RolloutLog()]

    def setup(self, stage: str) -> None:
        scorers = [c for c in self.trainer.callbacks if isinstance(c, RewardScorer)]  # type: ignore[attr-defined]
        require(len(scorers) == 1, "GRPO needs one RewardScorer among the Trainer's callbacks")
        self._scorer = scorers[0]
        self._replacement: Any = getattr(self.trainer.datamodule, "replacement", None)  # type: ignore[attr-defined]
        require(self._replacement or not self._dynamic_sampling, "dynamic_sampling needs a CompreCapDataModule")
        super().setup(stage)
        # Both are made before sharding, and before a checkpoint is loaded, so a resumed run keeps its reference.
        # Ranks cannot decode on shards, and autocast would convert full fp32 weights again for every token.
        is_sharded = self._is_sharded
        self._is_fully_sharded = is_sharded and not self._lora
        needs_replica = is_sharded or (self._is_bf16 and not self._lora and not self._bf16_weights)
        self._replica = Replica(self.policy, self._is_bf16, is_sharded) if needs_replica else None
        self._sampling_policy = self._replica.policy if self._replica else self.policy
        self._reference = self._make_reference() if self._loss.beta else None
        with sync_errors():
            self._sampler = Sampler(self._sampling_policy)
            if self._vllm_settings:
                node = self.trainer.node_rank
                self._vllm = VLLMEngine(self._sampling_policy, self._vllm_settings, self._lora, self._is_bf16, node)

    def _make_reference(self) -> Reference | ShardedReference:
        if self._replica and self._is_fully_sharded:
            assert self.device_mesh is not None
            return ShardedReference(self._replica, self.device_mesh["data_parallel"])
        # Adapters are switched off; weights are copied now.
        return Reference(self._sampling_policy if self._lora else self.policy, self._is_bf16)

    def teardown(self, stage: str) -> None:
        if self._vllm:
            self._vllm.close()

    def on_train_start(self) -> None:
        super().on_train_start()
        self._refresh_replica()

    def training_step(self, examples: list[Example]) -> dict[str, Any]:
        size, rest = divmod(len(examples), self._minibatches)
        with sync_errors():
            require(not rest, f"a process's {len(examples)} prompts do not make {self._minibatches} equal minibatches")
        timer = PhaseTimer(self.device)
        with timer("step"):
            groups = self._roll_out(examples, self._sampling, timer)
            replaced = self._replace_zero_variance(groups, timer)
            minibatches = [self._passes(groups[start : start + size]) for start in range(0, len(groups), size)]
            if self._reference:
                with timer("reference"), self._reference() as reference:
                    for batches in chain(*minibatches):
                        score_reference(reference, batches, self._loss)
            if self._replica and self._is_fully_sharded:  # the training pass gathers a copy of its own
                self._sampler.release()
                self._replica.release()
            with timer("policy"):
                for batches in chain(*minibatches[1:]):
                    score_old(self.policy, batches, self._loss)
            parts = minibatches * self._updates
            updates = [self._update(part, groups, timer, n == len(parts)) for n, part in enumerate(parts, 1)]
            with timer("optimizer"):
                self._refresh_replica()
        records = self._records(groups)
        values = [pair for update in updates for pair in update.items()]
        values += [("train/flat_groups", float(own)) for own in gather(group.has_zero_variance() for group in groups)]
        values += [("train/replaced_groups", float(replaced))] if self._dynamic_sampling else []
        values += caption_values(records)
        log_step(self.trainer, means(values) | timer.seconds | self._scorer.take_statistics())
        return {"records": records, "groups": groups}

    def validation_step(self, examples: list[Example]) -> dict[str, Any]:
        greedy = replace(self._sampling, group_size=1, temperature=None)
        timer = PhaseTimer(self.device)
        groups = self._roll_out(examples, greedy, timer)
        self._wait_for(groups, timer)
        records = self._records(groups)
        self._validation_records += records
        return {"records": records, "groups": groups}

    def on_validation_epoch_end(self) -> None:
        self._sampler.release()  # its graphs are those of greedy decoding
        self._scorer.check_failures()
        found = means(caption_values(self._validation_records)) | self._scorer.take_statistics()
        values = {f"val/{name}": value for name, value in found.items()}
        self._validation_records = []
        self.log_dict(values, batch_size=1)
        # Lightning keeps its sanity check from the loggers. One over the whole set is the curves' baseline.
        if self.trainer.sanity_checking and self.trainer.num_sanity_val_steps == math.inf:
            log_once(self.trainer, values)

    def _roll_out(self, examples: Sequence[Example], sampling: Sampling, timer: PhaseTimer) -> list[Group]:
        """Sample a group for each example, and hand it to the scorer while the others are still sampled."""
        groups: dict[int, Group] = {}

        def submit(index: int, completions: list[Completion]) -> None:
            scores = self._scorer.submit(examples[index], [own.text for own in completions])
            groups[index] = Group(examples[index], prompts[index], completions, scores)

        with timer("images"), sync_errors():
            self.policy.read_ahead([example.path for example in examples])
            prompts = [self.policy.prompt(example.path, example.focus.prompt) for example in examples]
        with timer("sampling"), sync_errors():
            if self._vllm and self.trainer.training:
                for index, completions in enumerate(self._vllm.sample(examples, prompts, sampling)):
                    submit(index, completions)
            else:
                self._sampler(prompts, sampling, [example.seed for example in examples], submit)
        is_finite = all(math.isfinite(own.entropy) for group in groups.values() for own in group.completions)
        self._require_finite(is_finite, "the model's probabilities are not finite")
        return [groups[index] for index in range(len(examples))]

    def _replace_zero_variance(self, groups: list[Group], timer: PhaseTimer) -> int:
        """In place. It counts those of all ranks, which take each round together, whether or not they have any."""
        replaced = 0
        for _ in range(self._dynamic_sampling):
            self._wait_for(groups, timer)
            places = [index for index, group in enumerate(groups) if group.has_zero_variance()]
            if not (count := len(gather(places))):
                break
            replaced += count
            examples = [self._replacement(groups[index].example) for index in places]
            for index, group in zip(places, self._roll_out(examples, self._sampling, timer), strict=True):
                groups[index] = group
        return replaced

    def _passes(self, groups: Sequence[Group]) -> list[Pass]:
        budget = self.policy.tokens_per_pass
        if self.device.type != "cpu" and not self._train_vision:  # one group may be this long, so there is room
            budget = max(budget, self._sampling.group_size * self._sampling.max_new_tokens)
        default = 1 if self._loss.micro_batch_size else budget
        return pack_groups(self.policy, groups, self._loss, self._tokens_per_pass or default)

    def _wait_for(self, groups: Sequence[Group], timer: PhaseTimer) -> None:
        with timer("waiting_for_rewards"):
            while (pending := wait([group.scores for group in groups], PATIENCE).not_done) and not self.stop_signal:
                pass
        if signal := max(gather([self.stop_signal if pending else 0])):
            raise Stopped(f"stopped in step {self.global_step + 1}, whose rewards had not come", signal)
        with sync_errors():
            for group in groups:
                group.advantages(self._loss.advantage)  # here, all ranks hear of a fault in one's reward

    def _update(
        self, minibatch: Sequence[Pass], groups: Sequence[Group], timer: PhaseTimer, ends_step: bool
    ) -> dict[str, float]:
        statistics = accumulate_gradient(
            self.policy, minibatch, self._loss, timer, partial(self._wait_for, timer=timer)
        )
        self._wait_for(groups, timer)  # a failing reward must stop the step before any weight changes
        self._scorer.check_failures()
        with timer("optimizer"):
            return {f"train/{name}": value for name, value in statistics.items()} | self._step_optimizer(ends_step)

    def _unsharded(self) -> Policy:
        return self._sampling_policy

    def _refresh_replica(self) -> None:
        if self._replica:
            self._replica.refresh(self.policy)

    def _records(self, groups: Sequence[Group]) -> list[JsonDict]:
        return gather(record for group in groups for record in group.records(self._loss.advantage))
