"""The CompreCap evaluation, FoCUS appendix I.5."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from statistics import fmean
from typing import Any

from focus_pl.artifacts.results import JsonDict, ScoreTable
from focus_pl.datamodules.benchmark import Item
from focus_pl.datamodules.comprecap import CompreCapDataModule
from focus_pl.focus import resolve_focuses
from focus_pl.judges.asking import Tally
from focus_pl.language.pipelines import DEFAULT_PIPELINE
from focus_pl.metrics.comprecap import PENALTY, THRESHOLD, scaled
from focus_pl.metrics.scope import OVERALL
from focus_pl.modules.evaluation.judged import JudgedEvaluation
from focus_pl.rewards import SceneReward
from focus_pl.rewards.scene.presets import PresetName
from focus_pl.scene import Scene


class CompreCapEvaluation(JudgedEvaluation[Scene]):
    """Scores captions of the held-out scenes with the scene reward, at a threshold of 0.6 and a penalty of 0.25.

    Args:
        preset: The reward's other switches.
        spacy_model: The spaCy pipeline that finds sentences and nouns.
    """

    benchmark, data_class = "CompreCap", CompreCapDataModule

    def __init__(
        self, *args: Any, preset: PresetName = "paper", spacy_model: str = DEFAULT_PIPELINE, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self._reward = SceneReward(preset, self.judge, threshold=THRESHOLD, penalty=PENALTY, spacy_model=spacy_model)
        self._focuses = resolve_focuses(self._given_focuses)  # a checkpoint brings its prompts, and not its weights
        self._settings = {"preset": preset, "spacy_model": spacy_model}

    def prepare(self) -> JsonDict:
        self._reward.load()
        weights = {name: dict(self._focuses[name].weights) for name in self.data.categories if name in self._focuses}
        return {"judge": self.judge.name, **self._settings, "weights": weights}

    def score(self, pairs: Sequence[tuple[Item[Scene], str]], tally: Tally) -> list[JsonDict]:
        tallies = [Tally() for _ in pairs]
        with ThreadPoolExecutor(self.data.batch_size if self._reward.concurrent else 1) as pool:
            try:
                return list(pool.map(self._record, pairs, tallies))
            except BaseException:
                self._reward.abort()
                raise
            finally:
                tally.add(Tally.sum(tallies))

    def table(self, records: Sequence[JsonDict]) -> ScoreTable:
        each = {name: [r["scores"]["score"] for r in records if r["focus"] == name] for name in self.data.categories}
        means = {name: fmean(scores) if scores else None for name, scores in each.items()}
        means[OVERALL] = fmean(map(fmean, each.values())) if all(each.values()) else None
        return {name: {"score": mean} for name, mean in means.items()}

    def _record(self, pair: tuple[Item[Scene], str], tally: Tally) -> JsonDict:
        item, caption = pair
        [score] = self._reward.score(item.truth, self._focuses[item.focus], [caption], tally=tally)
        scores = None if score.reward is None else {"score": scaled(score.reward, score.weights)}
        return {"judge": self.judge.name, "components": score.components, "scores": scores}
