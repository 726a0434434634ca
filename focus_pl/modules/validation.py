"""SCoPE as validation: the benchmark runs on the policy during training."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer

from focus_pl.backbones.policy import ImageSource
from focus_pl.datamodules.batches import EvaluationBatches
from focus_pl.datamodules.scope import SCoPEDataModule
from focus_pl.engines import Sampling
from focus_pl.errors import require
from focus_pl.judges import Judge
from focus_pl.modules.evaluation.scope import SCoPEEvaluation
from focus_pl.modules.evaluation.sources import CaptionRequest, CaptionSource, Generated, ModelCaptions
from focus_pl.modules.runtime.curves import log_once, show_to_callbacks
from focus_pl.modules.training import Training
from focus_pl.utils.distributed import gather, sync_errors


class SCoPEValidation(Callback):
    """Runs SCoPE before the first update, every few steps and at the end, into the run's scope/step-N.

    Args:
        data: The benchmark's fact lists and images, which must not be training images.
        every_n_steps: Steps between its runs.
        judge: Judges the captions. Null is the embedded NLIJudge.
        max_new_tokens: A caption is cut off at this length.
    """

    def __init__(
        self, data: SCoPEDataModule, every_n_steps: int = 50, judge: Judge | None = None, max_new_tokens: int = 512
    ) -> None:
        require(every_n_steps >= 1, f"every_n_steps must be at least 1, not {every_n_steps}")
        self._every_n_steps = every_n_steps
        self._benchmark = _InTraining(judge=judge, max_new_tokens=max_new_tokens)
        self._benchmark.data = data

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        self._benchmark.trainer = trainer
        self._benchmark.setup(stage)

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._first_step = trainer.global_step

    def on_train_batch_start(self, trainer: Trainer, pl_module: Any, *_: Any) -> None:
        # Not at a step's end, which comes before the Checkpointer has noted that step as whole.
        if trainer.global_step % self._every_n_steps == 0 and not any(gather([pl_module.stop_signal])):
            self._validate(trainer)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._validate(trainer)

    def _validate(self, trainer: Trainer) -> None:
        values = self._benchmark.run()
        if values:
            log_once(trainer, values)
        if (
            trainer.global_step > self._first_step
        ):  # or the next step's weights would be kept as the best, for this value
            show_to_callbacks(trainer, values)


class _InTraining(SCoPEEvaluation):
    """The benchmark's own hooks, called by hand under the Trainer that is fitting another module."""

    def setup(self, stage: str) -> None:
        with sync_errors():
            self._given, self.paths, self._scoring = None, self.data.locate(), self.prepare()

    def run(self) -> dict[str, float]:
        """The scores and the controls, on the first rank."""
        folder = self.results_folder()
        if self.trainer.is_global_zero and folder.exists():
            shutil.rmtree(folder)  # of an abandoned step, or one that a stop interrupted
        self.on_test_start()
        for items in EvaluationBatches(self.data.items, self.data.batch_size, self.trainer):
            self.test_step(items)
        self.on_test_epoch_end()
        del self._caption_source  # with its sampler's memory
        summary: Mapping[str, Any] = self.summary or {}
        tables = [summary.get("scores", {}), summary.get("controls", {}).get("scores", {})]
        named = (
            (f"scope/{row}/{name}", value) for table in tables for row in table for name, value in table[row].items()
        )
        return {name.lower(): value for name, value in named if value is not None}

    def results_folder(self) -> Path:
        return super().results_folder() / "scope" / f"step-{self.trainer.global_step}"

    def log_dict(self, *_: Any, **__: Any) -> None:
        """Lightning lets only the Trainer's own module log."""

    def _find_caption_source(self) -> CaptionSource:
        module = self.trainer.lightning_module
        assert isinstance(module, Training)
        name = f"{self.trainer.default_root_dir} at step {self.trainer.global_step}"
        return _PolicyCaptions(module, name, self._sampling)


class _PolicyCaptions(ModelCaptions):
    def __init__(self, module: Training, name: str, sampling: Sampling) -> None:
        super().__init__(module.as_loaded(), name, sampling, module.device)
        self._precision = module.trainer.precision_plugin

    def generate(self, requests: Sequence[CaptionRequest], paths: Mapping[str, ImageSource]) -> Generated:
        with torch.no_grad(), self._precision.forward_context():
            return super().generate(requests, paths)
