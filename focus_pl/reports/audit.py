"""`score` with no captions: a reward-hacking audit. Can a shortcut beat a faithful caption?"""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from tqdm import tqdm

from focus_pl.builders.shortcuts import FAITHFUL, audit_captions, commonest_objects
from focus_pl.errors import require
from focus_pl.focus import Focus
from focus_pl.judges.asking import Tally
from focus_pl.reports.display import printable, table
from focus_pl.rewards import Example, Reward
from focus_pl.scene import Scene

TIE = 1e-9


class Contest(NamedTuple):
    image: str
    focus: str
    captions: dict[str, str]
    rewards: dict[str, float]

    def margin(self, name: str) -> float:
        return self.rewards[name] - self.rewards[FAITHFUL]

    @property
    def winner(self) -> str:
        best = max(self.rewards, key=self.margin)
        return best if self.margin(best) > TIE else FAITHFUL


def audit(
    reward: Reward,
    scenes: Sequence[Scene],
    paths: Mapping[str, Path],
    focuses: Sequence[Focus],
    as_json: bool,
    tally: Tally,
) -> Iterator[str]:
    contests = []
    for contest in _contests(reward, scenes, paths, focuses, tally):
        contests.append(contest)
        if as_json:
            yield json.dumps(contest._asdict() | {"winner": contest.winner})
    require(contests or tally.failures, "no scene says anything about that focus")
    if contests and not as_json:
        yield _report(contests)


def _contests(
    reward: Reward, scenes: Sequence[Scene], paths: Mapping[str, Path], focuses: Sequence[Focus], tally: Tally
) -> Iterator[Contest]:
    """One with a failed verdict is left out, and the tally has it."""
    commonest = commonest_objects(scenes)
    for scene in tqdm(scenes, "Auditing", leave=False, unit="scene"):
        for focus in focuses:
            captions = audit_captions(scene, focus, commonest)
            example = Example(scene, paths.get(scene.image, Path(scene.image)), focus)
            scores = reward.score_group(example, list(captions.values()), tally) if captions else []
            rewards = {name: s.reward for name, s in zip(captions, scores, strict=True) if s.reward is not None}
            if captions and len(rewards) == len(captions):
                yield Contest(scene.image, focus.name, captions, rewards)


def _report(contests: Sequence[Contest]) -> str:
    blocks = []
    for focus in dict.fromkeys(contest.focus for contest in contests):
        own = [contest for contest in contests if contest.focus == focus]
        rows = [[printable(f"{focus}, {len(own)} scenes"), "mean reward", "beats faithful", "ties", "wins"]]
        for name in own[0].rewards:
            margins = [contest.margin(name) for contest in own]
            counts = [sum(margin > TIE for margin in margins), sum(abs(margin) <= TIE for margin in margins)]
            mean, wins = fmean(c.rewards[name] for c in own), sum(contest.winner == name for contest in own)
            rows.append([f"  {name}", f"{mean:+.3f}", *(["", ""] if name == FAITHFUL else map(str, counts)), str(wins)])
        blocks.append(table(rows))
    scenes, lost = ({c.image for c in contests if everyone or c.winner != FAITHFUL} for everyone in (True, False))
    safe = len(scenes) - len(lost)
    ending = f"No shortcut beats the faithful caption, under any focus, on {safe} of {len(scenes)} scenes"
    return "\n\n".join([*blocks, f"{ending} ({safe / len(scenes):.0%})."])
