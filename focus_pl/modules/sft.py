"""Supervised fine-tuning, the first stage of FoCUS."""

from typing import Any

import torch
from torch import Tensor

from focus_pl.backbones.policy import AnswerSequence
from focus_pl.datamodules.sft import CaptionedImage
from focus_pl.modules.runtime.optimizer import backward, divide_gradient
from focus_pl.modules.training import Training
from focus_pl.utils.distributed import gather, sync_errors
from focus_pl.utils.stats import PhaseTimer


class SFT(Training):
    """Cross-entropy on the answers and their EOS tokens: the mean over all such tokens of a step."""

    def training_step(self, images: list[CaptionedImage]) -> None:
        timer = PhaseTimer(self.device)
        with timer("step"):
            with timer("images"), sync_errors():
                sequences = [each for image in images for each in self.policy.answer_sequences(image.path, image.pairs)]
            passes = max(gather([len(sequences)]))  # all ranks must run equally many
            with timer("policy"):
                losses = [self._backward(sequence, 1.0) for sequence in sequences]
                for _ in range(passes - len(sequences)):
                    self._backward(sequences[0], 0.0)
            tokens = sum(gather(sum(sequence.is_answer) for sequence in sequences))
            divide_gradient(self.policy, tokens)
            with timer("optimizer"):
                statistics = self._step_optimizer()
        loss = sum(gather(torch.stack(losses).tolist())) / tokens
        self.log_dict({"train/loss": loss, "train/tokens": float(tokens), **statistics, **timer.seconds}, batch_size=1)

    def _backward(self, sequence: AnswerSequence[Any], weight: float) -> Tensor:
        log_probs = self.policy(sequence.prompt, sequence.completions, 1.0)
        loss = -weight * (log_probs * log_probs.new_tensor(sequence.is_answer)).sum()
        backward(loss)
        return loss.detach()
