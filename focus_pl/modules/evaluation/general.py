"""General captioning against reference captions, FoCUS appendix I.6."""

from collections.abc import Sequence
from typing import Any

from focus_pl.artifacts.results import JsonDict, Summary
from focus_pl.datamodules.benchmark import Item
from focus_pl.datamodules.references import ReferenceDataModule
from focus_pl.judges.asking import Tally
from focus_pl.metrics.general import Corpus, Metrics
from focus_pl.metrics.scope import OVERALL
from focus_pl.modules.evaluation.base import Evaluation

References = tuple[str, ...]


class CaptionEvaluation(Evaluation[References]):
    """Captions each image under the general focus, and computes CIDEr-D, METEOR, ROUGE-L, CLIPScore and CAPTURE.

    Args:
        metrics: Which of them, and with which models. Null is all, with their usual models.
    """

    benchmark, data_class = "Captioning", ReferenceDataModule

    def __init__(self, *args: Any, metrics: Metrics | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._metrics = metrics or Metrics()

    def prepare(self) -> JsonDict:
        return {}

    def score(self, pairs: Sequence[tuple[Item[References], str]], tally: Tally) -> list[JsonDict]:
        """The metrics wait for the whole set, from which CIDEr takes its document frequencies."""
        return [{"references": item.truth, "scores": {}} for item, _ in pairs]

    def summarize(self, records: Sequence[JsonDict]) -> Summary:
        captions, references = ([record[name] for record in records] for name in ("caption", "references"))
        paths = [self.paths[record["image"]] for record in records] if self.paths else []
        outcome = Corpus(captions, references, paths, str(self.device)).measure(self._metrics)
        for record, scores in zip(records, outcome.each, strict=True):
            record["scores"] = scores
        notes: Summary = {"implementations": outcome.implementations, "not_computed": outcome.not_computed}
        return {"scores": {OVERALL: outcome.values}, **notes}
