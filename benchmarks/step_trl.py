"""TRL's side of grpo_step.py."""

import time
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import torch
import transformers as hf
from datasets import Dataset, Image
from peft import LoraConfig
from step_work import BETA, GROUP_SIZE, LEARNING_RATE, SMOLVLM, TEMPERATURE, Work, stand_in_reward
from trl import GRPOConfig, GRPOTrainer

from focus_pl.focus import GENERAL
from focus_pl.modules import LoRA
from focus_pl.utils.allocator import keep_freed_memory
from focus_pl.utils.stats import PhaseTimer


def train(work: Work, folder: Path, settings: dict[str, Any]) -> tuple[list[dict[str, float]], int]:
    """Each step's figures, and the number of weights that learn."""
    trainer = _trainer(work, folder, settings)
    torch.backends.cuda.enable_cudnn_sdp(False)  # our side does these two for itself
    if trainer.accelerator.device.type == "cpu":
        keep_freed_memory()
    clock, steps = PhaseTimer(trainer.accelerator.device), list[dict[str, float]]()

    def timed(phase: str, method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
            with clock(phase):
                return method(*arguments, **options)

        return call

    class Watch(hf.TrainerCallback):
        def on_train_begin(self, *_: Any, **__: Any) -> None:
            self._since, self._seen = time.perf_counter(), 0.0

        def on_log(self, *_: Any, logs: dict[str, float], **__: Any) -> None:
            if "completions/mean_length" not in logs:
                return
            start, self._since = self._since, time.perf_counter()
            seen, self._seen = logs["num_tokens"] - self._seen, logs["num_tokens"]
            sampling, rollout, passes = (
                clock.seconds.pop(f"time/{name}") for name in ("sampling", "rollout", "passes")
            )
            tokens = logs["completions/mean_length"]
            phases = {"sampling": sampling, "reference": rollout - sampling, "policy": passes - rollout}
            counts = {"prompt_tokens": seen / (work.prompts * GROUP_SIZE) - tokens, "tokens": tokens}
            steps.append(phases | counts | {"seconds": self._since - start})

    # Each of these calls the one before.
    trainer._generate = timed("sampling", trainer._generate)
    trainer._generate_and_score_completions = timed("rollout", trainer._generate_and_score_completions)
    trainer.training_step = timed("passes", trainer.training_step)
    trainer.add_callback(Watch())
    trainer.train()
    return steps, sum(weight.numel() for weight in trainer.model.parameters() if weight.requires_grad)


def _trainer(work: Work, folder: Path, settings: dict[str, Any]) -> Any:
    source, samples = work.source(folder), work.prompts * GROUP_SIZE
    ends = work.eos_ids(hf.AutoConfig.from_pretrained(source))
    # transformers is renaming this option.
    is_renamed = "activation_checkpointing" in {field.name for field in fields(GRPOConfig)}
    checkpointing: Any = "activation_checkpointing" if is_renamed else "gradient_checkpointing"
    arguments = GRPOConfig(
        output_dir=str(folder / "logs"),
        use_cpu=not torch.cuda.is_available(),
        bf16=work.bf16,
        model_init_kwargs={"dtype": torch.bfloat16 if work.bf16 else torch.float32},
        **{checkpointing: settings.get("activation_checkpointing", False)},
        per_device_train_batch_size=settings["micro_batch_size"],
        gradient_accumulation_steps=samples // settings["micro_batch_size"],
        max_steps=work.warmup + work.steps,
        learning_rate=LEARNING_RATE,
        num_generations=GROUP_SIZE,
        max_completion_length=work.tokens,
        generation_kwargs={"eos_token_id": ends},
        temperature=TEMPERATURE,
        beta=BETA,
        loss_type="grpo",
        use_bias_correction_kl=False,
        disable_dropout=True,
        logging_steps=1,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    prompt = [{"role": "user", "content": GENERAL.prompt}]
    rows = Dataset.from_list([{"prompt": prompt, "image": str(path)} for path in work.images(folder)])
    one_tile = {"do_image_splitting": False, "size": {"longest_edge": work.side}} if work.model == SMOLVLM else {}
    lora = LoRA()
    targets = rf".*(text_model|language_model).*\.({'|'.join(lora.targets)})"
    trainer: Any = GRPOTrainer(
        source,
        lambda completions, **_: [stand_in_reward(turns[0]["content"]) for turns in completions],
        arguments,
        train_dataset=rows.cast_column("image", Image()),
        processing_class=hf.AutoProcessor.from_pretrained(source, padding_side="left", **one_tile),
        peft_config=LoraConfig(r=lora.rank, lora_alpha=lora.alpha, target_modules=targets) if work.lora else None,
    )
    trainer.eos_token_ids = ends
    if not work.lora:
        trainer.model.model.visual.requires_grad_(False)
    return trainer
