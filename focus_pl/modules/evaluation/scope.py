"""SCoPE, FoCUS section 4."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from focus_pl.artifacts.results import JsonDict, ScoreTable, Summary
from focus_pl.datamodules.benchmark import Item
from focus_pl.datamodules.scope import SCoPEDataModule
from focus_pl.judges import Claim, Verdict
from focus_pl.judges.asking import Tally, ask_verdicts
from focus_pl.metrics.scope import Counts, SCoPE, measures
from focus_pl.modules.evaluation.judged import JudgedEvaluation
from focus_pl.modules.evaluation.summary import with_objective
from focus_pl.poca.objective import Objective, fact_shares
from focus_pl.scene import FactLists


class SCoPEEvaluation(JudgedEvaluation[FactLists]):
    """Captions each image greedily under each focus, and has a judge verify its Include and Avoid facts.

    Args:
        objective: Also report PoCa's objective, with the Include facts' coverage as sufficiency. {} takes its defaults.
    """

    benchmark, data_class = "SCoPE", SCoPEDataModule

    def __init__(self, *args: Any, objective: Objective | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._objective = objective

    def prepare(self) -> JsonDict:
        if self._objective:
            self._objective.load()
        return super().prepare()

    def summarize(self, records: Sequence[JsonDict]) -> Summary:
        importance = {item.key: item.truth.importance for item in self.data.items}

        def shares(record: JsonDict) -> dict[str, float]:
            return fact_shares(_verdicts(record["include"]), importance[record["image"], record["focus"]])._asdict()

        return super().summarize(records) | with_objective(records, self._objective, shares)

    def score(self, pairs: Sequence[tuple[Item[FactLists], str]], tally: Tally) -> list[JsonDict]:
        claims = (Claim(text, fact) for item, text in pairs if text for fact in item.truth.include + item.truth.avoid)
        verdicts = ask_verdicts(self.judge, claims, tally)
        return [{"judge": self.judge.name} | _record(item.truth, text, verdicts) for item, text in pairs]

    def table(self, records: Sequence[JsonDict]) -> ScoreTable:
        metric = SCoPE(self.data.categories, sync_on_compute=False)  # these are all ranks' records
        for record in records:
            metric.update(record["focus"], _verdicts(record["include"]), _verdicts(record["avoid"]))
        table: ScoreTable = {}
        for key, value in metric.compute().items():
            category, _, measure = key.rpartition("/")
            table.setdefault(category, {})[measure] = None if math.isnan(value) else float(value)
        return table


def _record(lists: FactLists, caption: str, verdicts: Mapping[Claim, Verdict]) -> JsonDict:
    def judged(facts: tuple[str, ...]) -> list[JsonDict]:
        fallback = None if caption else Verdict.ABSENT
        return [{"fact": fact, "verdict": verdicts.get(Claim(caption, fact), fallback)} for fact in facts]

    include, avoid = judged(lists.include), judged(lists.avoid)
    counts = None if None in _verdicts(include + avoid) else Counts.of(_verdicts(include), _verdicts(avoid))
    return {
        "include": include,
        "avoid": avoid,
        "counts": counts and counts._asdict(),
        "scores": counts and measures(counts),
    }


def _verdicts(facts: list[JsonDict]) -> list[Verdict]:
    return [fact["verdict"] for fact in facts]
