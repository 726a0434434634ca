"""What `doctor` does: builds a config part by part, so that each fails alone, and then runs it at tiny size."""

import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from jsonargparse import Namespace
from lightning import Callback, LightningModule, Trainer

from focus_pl.backbones.fast import FastPolicy
from focus_pl.backbones.loading import load_policy
from focus_pl.backbones.tuning import LoRA, make_trainable
from focus_pl.doctor import fast_paths, machine
from focus_pl.doctor.checks import Checks, Fault
from focus_pl.doctor.memory import Load, Shape, checkpoint_bytes, memory_bytes
from focus_pl.judges.asking import Tally
from focus_pl.modules.runtime.sharding import device_memory
from focus_pl.rewards.sum import RewardSum

ALONE = ["--trainer.devices=1", "--trainer.num_nodes=1", "--trainer.strategy=auto", "--trainer.callbacks=null"]
QUIET = ["--trainer.logger=false", "--trainer.enable_progress_bar=false", "--trainer.enable_checkpointing=false"]
ONE_STEP = ["--trainer.max_steps=1", "--trainer.limit_val_batches=0", "--ckpt_path=null"]
TINY_GRPO = ["--data.prompts_per_step=1", "--model.minibatches=1", "--model.group_size=4", "--model.max_new_tokens=8"]
SFT_TOKENS = 5 * 256  # an image's five captions
CHECKPOINTS = 3  # on the disk at once: the last, the one before it, and one that is being written

CONFIG_REMEDY = "Correct it. `fit --help` and `test --help` list the options."
DATA_REMEDY = "Correct the paths under `data`. `check FILE` lists a file's faults, and docs/data.md has the downloads."
JUDGE_REMEDY = "Start the judge's server, or correct its base_url, model or key. See docs/reward.md."
MODEL_REMEDY = "Correct model.source. A checkpoint must exist, so run its stage first; a gated model needs $HF_TOKEN."
STEP_REMEDY = "The run would stop in the same way. Correct what the message names, or report it."


class _Unbuilt:
    """Has a command parse and check its options, and build nothing."""

    def instantiate_classes(self) -> None:
        pass

    def after_instantiate_classes(self) -> None:
        pass


class Trial(ABC):
    """`command` is the LightningCLI of `fit` or of `test`."""

    def __init__(self, command: type[Any], argv: Sequence[str], scratch: Path) -> None:
        self.command, self.argv, self.scratch, self.checks = command, argv, scratch, Checks()

    @abstractmethod
    def run_checks(self) -> None: ...

    def run(self) -> list[str]:
        """The names of the checks that failed."""
        if self.checks.run("Config", self._parse, CONFIG_REMEDY):
            self.checks.run("Devices", self._check_devices, "Set --trainer.devices to what this machine has.")
            self.run_checks()
        return self.checks.failed

    def build(self, *names: str) -> Any:
        """Only these parts of the config."""
        return self.parser.instantiate(Namespace({name: self.config[name] for name in names}))

    def tiny(self, *options: str) -> Any:
        """The command itself, on one device and in a scratch folder."""
        return self.command([*self.argv, *ALONE, *QUIET, *options, f"--run_dir={self.scratch / 'run'}"])

    def _parse(self) -> str:
        parsed = type("Unbuilt", (_Unbuilt, self.command), {})(self.argv)
        self.parser, self.config, self.run_dir = parsed.parser, parsed.config, parsed.run_dir
        model, data = (self.config[part].class_path.rpartition(".")[2] for part in ("model", "data"))
        return f"{model} on {data}"

    def _check_devices(self) -> str:
        given = {name: self.config.trainer[name] for name in ("accelerator", "devices", "precision")}
        asked = given["devices"]  # for the estimates, if this machine lacks them
        count = len(asked) if isinstance(asked, list) else int(asked) if str(asked).isdigit() else 1
        self.processes = max(count, 1) * self.config.trainer.num_nodes
        trainer = Trainer(**given, barebones=True)
        self.devices = [torch.device(trainer.strategy.root_device.type, index) for index in trainer.device_ids]
        self.processes = len(self.devices) * self.config.trainer.num_nodes
        found = machine.check_devices(self.devices, given["accelerator"], str(trainer.precision))
        for name in ("prompts_per_step", "images_per_step"):
            if (size := self.config.data.init_args.get(name, 0)) % self.processes and isinstance(self, TrainingTrial):
                raise Fault(
                    f"a step of {size} cannot be split evenly between {self.processes} processes",
                    f"Make data.{name} a multiple of {self.processes}.",
                )
        return found


class TrainingTrial(Trial):
    def run_checks(self) -> None:
        checks, self._model = self.checks, self.config.model.init_args
        self._is_grpo, self._is_bf16 = "group_size" in self._model, self.config.trainer.precision == "bf16-mixed"
        checks.run("Data", self._check_data, DATA_REMEDY)
        if self._is_grpo:
            checks.run("Reward", self._check_reward, JUDGE_REMEDY)
        checks.run("Model", self._check_model, MODEL_REMEDY)
        if "Model" in checks.failed:
            for name in ("Memory", "Disk"):
                checks.skip(name, "it needs the model. Give --model.source its base model, which has the same size")
        else:
            shape, load = self._shape, self._load()
            devices = () if "Devices" in checks.failed else self.devices
            need = memory_bytes(shape, load, min(map(device_memory, devices), default=0))
            saved = CHECKPOINTS * checkpoint_bytes(shape, load)
            checks.run("Memory", lambda: machine.check_memory(need, devices))
            checks.run("Disk", lambda: machine.check_disk(self.run_dir, saved))
        if checks.failed:
            checks.skip("Step", "it needs the checks above to pass")
        elif checks.run("Step", self._step, STEP_REMEDY):
            checks.run("Fast paths", self._comparison.check, STEP_REMEDY)

    def _check_data(self) -> str:
        self._data = data = self.build("data").data
        data.setup("fit")
        return f"{len(data.trained_on)} training images"

    def _check_reward(self) -> str:
        built = self.build("reward", "extra_rewards")
        reward = RewardSum(built.get("reward"), built.extra_rewards)
        reward.load()
        if "Data" in self.checks.failed:
            return f"{reward.judge_name} is ready"
        example, tally = self._data.example(0), Tally()
        caption = " ".join(f"There is a {item.category}." for item in example.scene.objects[:2]) or "There is a dog."
        [score] = reward.score_group(example, [caption], tally)
        if score.reward is None:
            raise Fault(f"a caption got no reward: {tally.cause}", JUDGE_REMEDY)
        return f"{reward.judge_name} answered {tally.calls} questions about a test caption"

    def _check_model(self) -> str:
        """Loading compares the family's fast path with plain transformers, and warns if it falls back."""
        policy = load_policy(self._model.source, self._model.max_pixels, dtype=None).policy
        make_trainable(policy, LoRA(**self._model.lora) if self._model.lora else None, self._model.train_vision)
        self._shape = shape = Shape.of(policy)
        path = "fast" if isinstance(policy, FastPolicy) else "generic"
        return (
            f"{self._model.source}, on the {path} path; {shape.trainable:,} weights train, and {shape.frozen:,} do not"
        )

    def _load(self) -> Load:
        model = self._model
        shared = (self.processes, self._is_bf16, model.bf16_weights, model.activation_checkpointing)
        if not self._is_grpo:
            return Load(*shared, max(SFT_TOKENS, model.tokens_per_pass or 0))
        captions = self.config.data.init_args.prompts_per_step * model.group_size // self.processes
        at_once = min(captions, max(model.sampling_batch_size, model.group_size))
        trained = min(model.micro_batch_size or model.group_size, model.group_size)
        length = model.max_new_tokens
        in_pass = max(trained * length, model.tokens_per_pass or 0)
        return Load(*shared, in_pass, at_once * length, copies_reference=model.beta > 0 and not model.lora)

    def _step(self) -> str:
        # Weights that the run would shard may not fit on one device.
        adapters = self.processes > 1 and not self._model.lora
        options = TINY_GRPO if self._is_grpo else ["--data.images_per_step=1"]
        cli = self.tiny(*ONE_STEP, *options, *(["--model.lora={}"] if adapters else []))
        self._comparison = _Comparison(self._is_bf16)
        cli.trainer.callbacks.append(self._comparison)
        cli.trainer.fit(cli.model, datamodule=cli.datamodule)
        seconds = float(cli.trainer.callback_metrics["time/step"])
        return (
            f"one tiny step took {seconds:.1f} s on one device{', with LoRA in place of sharding' if adapters else ''}"
        )


class _Comparison(Callback):
    """Measures after the step, while the policy is still on its device."""

    def __init__(self, bf16: bool) -> None:
        self._bf16 = bf16

    def on_train_batch_start(self, trainer: Trainer, pl_module: LightningModule, batch: Any, *_: Any) -> None:
        self._image = batch[0].path

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        with trainer.precision_plugin.train_step_context():
            self._found = fast_paths.measure(pl_module.policy, self._image)  # type: ignore[arg-type]

    def check(self) -> str:
        return fast_paths.check_differences(self._found, self._bf16)


class TestTrial(Trial):
    def run_checks(self) -> None:
        self.checks.run("Data", self._check_data, DATA_REMEDY)
        if "judge" in self.config.model.init_args:
            self.checks.run("Judge", self._check_judge, JUDGE_REMEDY)
        if {"Devices", "Data"} & set(self.checks.failed):
            self.checks.skip("Captions", "it needs the devices and the data")
        else:
            self.checks.run("Captions", self._caption, MODEL_REMEDY)

    def _check_data(self) -> str:
        data = self.build("data").data
        images = "" if self.config.model.init_args.captions else f" of {len(data.locate())} images"
        return f"{len(data.items)} captions{images} to score"

    def _check_judge(self) -> str:
        judge = self.build("model").model.judge
        judge.load()
        return f"{judge.name} is ready"

    def _caption(self) -> str:
        cli = self.tiny("--model.caption_only=true", "--model.max_new_tokens=8", "--trainer.limit_test_batches=1")
        cli.datamodule.batch_size, start = 1, time.monotonic()
        cli.trainer.test(cli.model, cli.datamodule, ckpt_path=cli.checkpoint, verbose=False, weights_only=True)
        return f"the first caption was ready after {time.monotonic() - start:.1f} s"
