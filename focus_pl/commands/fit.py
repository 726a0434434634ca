"""`fit`: train."""

from collections.abc import Sequence
from typing import Any, ClassVar

from lightning import Callback

from focus_pl.commands.options import add_reward, with_configs_read
from focus_pl.commands.trainer import TrainerCLI, lightning_errors
from focus_pl.datamodules import COCOSFTDataModule, CompreCapDataModule
from focus_pl.errors import UserError, require
from focus_pl.modules import GRPO, SFT, Checkpointer
from focus_pl.rewards.scorer import RewardScorer


class FitCLI(TrainerCLI):
    """Train a captioner. `--model.help GRPO` or `SFT`, and `--data.help CLASS`, list a class's settings."""

    command = "fit"
    default_model: ClassVar = {"class_path": "focus_pl.modules.GRPO"}
    default_data = "focus_pl.datamodules.CompreCapDataModule"
    checkpoint_help = "A checkpoint to resume from."

    def add_arguments_to_parser(self, parser: Any) -> None:
        super().add_arguments_to_parser(parser)
        add_reward(parser)
        parser.add_class_arguments(RewardScorer, "scorer", skip={"reward", "extra_rewards"}, instantiate=False)
        parser.add_class_arguments(Checkpointer, "checkpoint")
        parser.link_arguments("focuses", "data.init_args.focuses")

    def before_instantiate_classes(self) -> None:
        super().before_instantiate_classes()
        trainer = self.config.trainer
        require(
            trainer.max_steps > 0 or (trainer.max_epochs or 0) > 0 or trainer.fast_dev_run,
            "the run has no length: give a --config, such as configs/demo.yaml, or set --trainer.max_steps",
        )

    def own_callbacks(self) -> list[Callback]:
        kinds = {GRPO: CompreCapDataModule, SFT: COCOSFTDataModule}
        data = next((data for model, data in kinds.items() if isinstance(self.model, model)), None)
        if data is None:
            raise UserError(f"fit trains with GRPO or SFT, not {type(self.model).__name__}")
        require(isinstance(self.datamodule, data), f"{type(self.model).__name__} needs the data class {data.__name__}")
        built = self.config_init
        require(isinstance(self.model, GRPO) or not built.extra_rewards, "SFT takes no extra_rewards")
        rewards = {"reward": built.get("reward"), "extra_rewards": built.extra_rewards}
        scorer = [RewardScorer(**rewards, **built.scorer)] if isinstance(self.model, GRPO) else []
        saves = self.config.trainer.enable_checkpointing is not False
        return scorer + ([self.config_init.checkpoint] if saves else [])

    def resumes_in_place(self) -> bool:
        return bool(self.checkpoint) and self.checkpoint.resolve().is_relative_to(self.run_dir.resolve())


def run(argv: Sequence[str]) -> None:
    with lightning_errors():
        cli = FitCLI(with_configs_read(argv))
        with cli.running():
            cli.trainer.fit(cli.model, datamodule=cli.datamodule, ckpt_path=cli.checkpoint, weights_only=True)
    if cli.trainer.is_global_zero:
        saved = cli.run_dir / "checkpoints" / "last.ckpt"
        print(f"Checkpoint: {saved if saved.exists() else cli.checkpoint or 'none'}")
        print(f"Curves:     tensorboard --logdir {cli.run_dir}")
