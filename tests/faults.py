"""Callbacks and judges that a test names in a config, to disturb or watch a real run."""

import os
import signal
import time
from pathlib import Path

import torch
from lightning import Callback

from focus_pl.backbones.tuning import trainable_weights
from focus_pl.errors import UserError
from focus_pl.judges import Grade
from focus_pl.modules.runtime.sharding import full_tensor
from focus_pl.rewards.base import Reward, Score
from tests.helpers import TableJudge


class Signal(Callback):
    """Sends this process a signal in the middle of a step, counted from 1."""

    def __init__(self, name: str, step: int, rank: int = 0):
        self.number, self.step, self.rank = signal.Signals[name], step, rank

    def on_before_optimizer_step(self, trainer, *_):
        if (trainer.global_step + 1, trainer.global_rank) == (self.step, self.rank):
            os.kill(os.getpid(), self.number)


class KillDuringSave(Callback):
    def __init__(self, step: int):
        self.step = step

    def on_save_checkpoint(self, trainer, *_):
        def half_save(checkpoint, file):
            file.write(b"PK half a checkpoint")
            file.flush()
            os.kill(os.getpid(), signal.SIGKILL)

        if trainer.global_step == self.step:
            torch.save = half_save


class FailsWhileTheOtherWaits(Callback):
    def on_train_batch_start(self, trainer, *_):
        if trainer.is_global_zero:
            raise UserError("the disk is full")
        time.sleep(700)  # as in a collective under NCCL


class KillsRankOne(Callback):
    def on_train_batch_start(self, trainer, *_):
        if (trainer.global_step, trainer.global_rank) == (1, 1):
            os.kill(os.getpid(), signal.SIGKILL)


class Values(Callback):
    """Logs the next of these values as `val/mine` at each validation."""

    def __init__(self, values: list[float]):
        self.values = values

    def on_validation_epoch_end(self, trainer, module):
        module.log("val/mine", self.values[trainer.global_step - 1])


class KeepGradient(Callback):
    """Writes each step's whole gradient, and whether the weights were sharded."""

    def on_before_optimizer_step(self, trainer, module, *_):
        weights = trainable_weights(module.policy)
        gradient = torch.cat([full_tensor(w.grad).flatten() for w in weights.values() if w.grad is not None])
        kinds = {type(weight).__name__ for weight in weights.values()}
        if trainer.is_global_zero:
            torch.save((gradient, kinds), Path(trainer.default_root_dir) / f"gradient-{trainer.global_step}.pt")


class TextReward(Reward):
    """A reward that any tiny model's gibberish varies. It can fail short captions, and be flat on one rank."""

    judge_name = "text"

    def __init__(self, fail_below: int = 0, flat_rank: int | None = None):
        self.fail_below, self.flat_rank = fail_below, flat_rank

    def load(self):
        pass

    def score_group(self, example, captions, tally):
        has_zero_variance = torch.distributed.is_initialized() and torch.distributed.get_rank() == self.flat_rank
        values = [0.5 if has_zero_variance else sum(caption.encode()) % 7 / 7 for caption in captions]
        return [Score(None if len(c) < self.fail_below else v, {}) for c, v in zip(captions, values, strict=True)]


class KillsItsProcess(TableJudge):
    """At its second batch, with the signal that $KILL names."""

    def verify(self, claims):
        if self.asked and os.environ.get("KILL"):
            os.kill(os.getpid(), signal.Signals[os.environ["KILL"]])
        return super().verify(claims)


class WordJudge(TableJudge):
    """States a fact whose last word is in the caption, and contradicts one whose last word follows "not"."""

    name = "words"

    def verify(self, claims):
        words = [(claim.caption, claim.fact.rstrip(".").split()[-1]) for claim in claims]
        return ["contradicted" if f"not {w}" in text else "stated" if w in text else "absent" for text, w in words]


class DiesOnRankOne(TableJudge):
    def grade(self, questions):
        return [None if os.environ.get("LOCAL_RANK") == "1" else Grade(3) for _ in questions]


def callback(name, /, **arguments):
    return {"class_path": f"tests.faults.{name}", "init_args": arguments}


class FlatOnSomeImages(TextReward):
    def score_group(self, example, captions, tally):
        is_flat = example.scene.image in ("0.png", "1.png")
        return [Score(0.5 if is_flat else float(n), {}) for n in range(len(captions))]
