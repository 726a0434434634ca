"""GRPO with a plain Lightning Trainer, on the demo's photographs: python examples/train.py [MODEL]"""

import sys

from lightning import Trainer, seed_everything

from focus_pl.datamodules import CompreCapDataModule
from focus_pl.modules import GRPO, Checkpointer, LoRA
from focus_pl.rewards import RewardScorer, SceneReward

source = sys.argv[1] if len(sys.argv) > 1 else "HuggingFaceTB/SmolVLM-256M-Instruct"

seed_everything(0)
model = GRPO(source, lora=LoRA(rank=16), learning_rate=4e-4, group_size=4, max_new_tokens=24)
data = CompreCapDataModule(held_out=0.2, prompts_per_step=2)
checkpointer = Checkpointer(monitor="val/reward")
trainer = Trainer(
    devices=1,
    max_steps=2,
    num_sanity_val_steps=-1,  # a whole validation before the first update
    val_check_interval=2,
    check_val_every_n_epoch=None,
    log_every_n_steps=1,
    callbacks=[RewardScorer(SceneReward()), checkpointer],
)
trainer.fit(model, data)
print(f"The best checkpoint is {checkpointer.best_path}, with val/reward {checkpointer.best_value:.3f}")
