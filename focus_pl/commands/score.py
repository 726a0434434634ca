"""`score`: the reward of given captions, explained, or with none, an audit of its shortcuts."""

import argparse
import sys
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from tqdm import tqdm

from focus_pl.commands.options import (
    Parser,
    Settings,
    add_focuses,
    add_reward,
    quiet_libraries,
    unwrapped_errors,
    with_configs_read,
)
from focus_pl.data.graphs import Cleaning
from focus_pl.errors import require, require_known
from focus_pl.focus import resolve_focuses
from focus_pl.reports.scoring import AnyReward, score_report
from focus_pl.rewards.scene.presets import PRESETS

_REWARDS = {name: ["--reward=focus_pl.rewards.SceneReward", f"--reward.preset={name}"] for name in PRESETS}
_REWARDS["grounded"] = ["--reward=focus_pl.rewards.GroundedReward"]
_REWARDS["verifier"] = ["--reward=focus_pl.rewards.VerifierReward"]


def _parser() -> Parser:
    parser = Parser(prog=f"{Path(sys.argv[0]).name} score", description="Explain the reward of given captions.")
    parser.add_argument(
        "--scenes", type=Path, help="Scene graphs. The verifier's reward needs them only to be audited."
    )
    parser.add_argument("--images", type=Path, help="A folder, or one image, for a reward that looks at the images.")
    parser.add_argument("--captions", type=Path, help="JSON, JSON Lines or CSV. Null audits the reward's shortcuts.")
    parser.add_argument("--caption", type=str, help="In place of --captions: one text, for each image.")
    parser.add_argument("--focus", type=str, help="The focus for all captions. Null is each one's own, or general.")
    parser.add_argument("--preset", type=str, help=f"Chooses the reward: {', '.join(_REWARDS)}.")
    parser.add_argument("--json", action="store_true", help="Print one line of JSON a caption.")
    parser.add_argument("--cleaning", type=Cleaning, default=Cleaning(), help="For GQA, Visual Genome and COCO.")
    parser.add_argument("-c", "--config", action="config", help="A training config, for its reward and its focuses.")
    add_focuses(parser)
    add_reward(parser)
    return parser


def run(argv: Sequence[str]) -> None:
    parser = _parser()
    options = parser.parse_args(_with_preset(list(with_configs_read(argv, _for_scoring))))
    require(options.captions is None or options.caption is None, "give --captions or --caption, and not both")
    quiet_libraries()
    with unwrapped_errors():
        built = parser.instantiate(options)
    explained = "SceneReward, GroundedReward and VerifierReward"
    require(isinstance(built.get("reward"), AnyReward), f"score explains {explained}, and no other")
    report = score_report(
        built.reward,
        built.extra_rewards,
        scenes_path=options.scenes,
        cleaning=Cleaning(**options.cleaning),
        images=options.images,
        captions=options.captions or options.caption,
        focuses=resolve_focuses(options.focuses),
        focus=options.focus,
        as_json=options.json,
    )
    with closing(report):
        for block in report:
            tqdm.write(block)
            sys.stdout.flush()


def _with_preset(argv: list[str]) -> list[str]:
    """The preset overrides the configs. It precedes the other settings, so that one which does not apply is refused."""
    finder = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    finder.add_argument("--preset", nargs="?")
    if (preset := finder.parse_known_args(argv)[0].preset) is None:
        return argv
    require_known("preset", preset, _REWARDS)
    place = max((index + 1 for index, word in enumerate(argv) if word.startswith("--config=")), default=0)
    return [*argv[:place], *_REWARDS[preset], *argv[place:]]


def _for_scoring(settings: Settings) -> Settings:
    of_training = ("seed_everything", "trainer", "model", "data", "scorer", "checkpoint", "ckpt_path", "run_dir")
    own = {name: value for name, value in settings.items() if name not in of_training}
    data = settings.get("data")
    cleaning = (data.get("init_args") or data).get("cleaning") if isinstance(data, dict) else None
    return own | ({"cleaning": cleaning} if cleaning else {})
