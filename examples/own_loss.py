"""A loss of your own, here RLOO: python examples/own_loss.py [MODEL]"""

import sys

from lightning import Trainer
from torch import Tensor

from focus_pl.datamodules import CompreCapDataModule
from focus_pl.modules import GRPO, Checkpointer, LoRA
from focus_pl.modules.grpo import Tokens, token_mean
from focus_pl.rewards import RewardScorer, SceneReward


def leave_one_out(rewards: Tensor) -> Tensor:
    """Each reward less the mean of the group's others."""
    return (rewards - rewards.mean()) * len(rewards) / max(len(rewards) - 1, 1)


def reinforce(tokens: Tokens) -> Tensor:
    return tokens.advantages * tokens.log_probs


source = sys.argv[1] if len(sys.argv) > 1 else "HuggingFaceTB/SmolVLM-256M-Instruct"

model = GRPO(
    source,
    advantage=leave_one_out,
    surrogate=reinforce,
    normalizer=token_mean,
    lora=LoRA(rank=16),
    learning_rate=4e-4,
    group_size=4,
    max_new_tokens=24,
)
callbacks = [RewardScorer(SceneReward()), Checkpointer()]
trainer = Trainer(devices=1, max_steps=2, log_every_n_steps=1, callbacks=callbacks)
trainer.fit(model, CompreCapDataModule(held_out=0, prompts_per_step=2))
