"""Rewards of your own, on a bare folder of images: python examples/own_reward.py FOLDER [MODEL]"""

import sys
from pathlib import Path

from lightning import Trainer

from focus_pl.datamodules import CompreCapDataModule
from focus_pl.modules import GRPO, Checkpointer, LoRA
from focus_pl.rewards import RewardScorer

COLOURS = {"red", "green", "blue", "yellow", "black", "white", "brown", "orange"}


def concise(caption: str) -> float:
    """0 up to 12 words, and less for each further word."""
    return -max(len(caption.split()) - 12, 0) / 12


def colours(caption: str, focus: str) -> float:
    """Colour words are wanted under the attribute focus, and unwanted under the others."""
    count = len(COLOURS & set(caption.lower().split()))
    return count if focus == "attribute" else -count


source = sys.argv[2] if len(sys.argv) > 2 else "HuggingFaceTB/SmolVLM-256M-Instruct"

scorer = RewardScorer(
    None, extra_rewards={"concise": {"function": concise, "weight": 0.5}, "colours": {"function": colours}}
)
model = GRPO(source, lora=LoRA(rank=16), learning_rate=4e-4, group_size=4, max_new_tokens=24)
data = CompreCapDataModule(images=Path(sys.argv[1]), held_out=0, prompts_per_step=2)
Trainer(devices=1, max_steps=2, log_every_n_steps=1, callbacks=[scorer, Checkpointer()]).fit(model, data)
