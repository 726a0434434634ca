"""Supervised fine-tuning, the first stage of FoCUS."""

from typing import Any

import torch
from torch import Tensor

from focus_pl.backbones.policy import AnswerRow
from focus_pl.datamodules.sft import Captioned
from focus_pl.modules.runtime.optimizer import backward, divide_gradient
from focus_pl.modules.training import Training
from focus_pl.utils.distributed import gather, together
from focus_pl.utils.stats import Stopwatch


class SFT(Training):
    """Cross-entropy on the answers and their end tokens: the mean over all such tokens of a step."""

    def training_step(self, images: list[Captioned]) -> None:
        clock = Stopwatch(self.device)
        with clock("step"):
            with clock("images"), together():
                rows = [row for image in images for row in self.policy.answer_rows(image.path, image.pairs)]
            passes = max(gather([len(rows)]))  # all ranks must run equally many
            with clock("policy"):
                losses = [self._backward(row, 1.0) for row in rows]
                for _ in range(passes - len(rows)):
                    self._backward(rows[0], 0.0)
            tokens = sum(gather(sum(row.is_answer) for row in rows))
            divide_gradient(self.policy, tokens)
            with clock("optimizer"):
                statistics = self._step_optimizer()
        loss = sum(gather(torch.stack(losses).tolist())) / tokens
        self.log_dict({"train/loss": loss, "train/tokens": float(tokens), **statistics, **clock.seconds}, batch_size=1)

    def _backward(self, row: AnswerRow[Any], weight: float) -> Tensor:
        log_probs = self.policy(row.prompt, row.completions, 1.0)
        loss = -weight * (log_probs * log_probs.new_tensor(row.is_answer)).sum()
        backward(loss)
        return loss.detach()
