"""SCoPE, FoCUS section 4."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from focus_pl.artifacts.results import RECORDS, JsonDict, ScoreTable, Summary
from focus_pl.datamodules.benchmark import Item
from focus_pl.datamodules.scope import SCoPEDataModule
from focus_pl.errors import require
from focus_pl.focus import Focus, find_focus, resolve_focuses
from focus_pl.judges import Claim, Verdict
from focus_pl.judges.asking import Tally, ask_verdicts
from focus_pl.language.pipelines import DEFAULT_PIPELINE, load_pipeline
from focus_pl.language.propositions import parse_propositions
from focus_pl.language.selection import selection_of
from focus_pl.metrics.controls import loops, summarize_controls
from focus_pl.metrics.objects import invented_objects, named_objects
from focus_pl.metrics.scope import Counts, SCoPE, adherence, coverage, measures
from focus_pl.modules.evaluation.fixed import fixed_captions
from focus_pl.modules.evaluation.judged import JudgedEvaluation
from focus_pl.modules.evaluation.sources import CaptionSource, GivenCaptions
from focus_pl.modules.evaluation.summary import with_objective
from focus_pl.poca.objective import Objective, fact_shares
from focus_pl.scene import FactLists
from focus_pl.utils.distributed import sync_errors

log = logging.getLogger(__name__)


class SCoPEEvaluation(JudgedEvaluation[FactLists]):
    """Captions each image greedily under each focus, and has a judge verify its Include and Avoid facts.

    Args:
        objective: Also report PoCa's objective, with the Include facts' coverage as sufficiency. {} takes its defaults.
        controls: Also judge each caption against another image's Include list, for the controls chance and grounded.
            That is half as many questions again. The other controls need no judge.
        baseline: In place of a captioner: fixed (the training data's commonest facts, the same for every image) or
            references (the benchmark's own captions, as the ceiling).
        training_data: The fact lists, scene graphs or captions that the fixed caption is built from. Null is
            train.jsonl or train.json beside the benchmark's file.
    """

    benchmark, data_class = "SCoPE", SCoPEDataModule
    data: SCoPEDataModule

    def __init__(
        self,
        *args: Any,
        objective: Objective | None = None,
        controls: bool = True,
        baseline: Literal["fixed", "references"] | None = None,
        training_data: Path | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        require(not (baseline and self._file), "give model.baseline or model.captions, and not both")
        require(not training_data or baseline in (None, "fixed"), "model.training_data is for the baseline fixed")
        self._objective, self._controls, self._training_data = objective, controls, training_data
        self._baseline = baseline or ("fixed" if training_data else None)

    def existing_captions(self) -> CaptionSource | None:
        items = self.data.items
        if self._baseline == "references":
            texts = {item.key: item.truth.reference for item in items if item.truth.reference}
            require(texts, f"{self.data.name} has no reference captions")
            return GivenCaptions("the references", texts, len(items))
        if self._baseline == "fixed":
            known = resolve_focuses(self._given_focuses)
            focuses = [replace(find_focus(name, known), name=name) for name in self.data.categories]
            fixed = fixed_captions(Path(self._training_data or self.data.training_file()), focuses)
            return GivenCaptions("the fixed caption", {item.key: fixed[item.focus] for item in items}, len(items))
        return super().existing_captions()

    def test_step(self, items: list[Item[FactLists]]) -> None:
        super().test_step(items)
        if self._controls and not self._caption_only:
            self._judge_chance(items)

    def prepare(self) -> JsonDict:
        if self._objective:
            self._objective.load()
        return super().prepare()

    def summarize(self, records: Sequence[JsonDict]) -> Summary:
        importance = {item.key: item.truth.importance for item in self.data.items}

        def shares(record: JsonDict) -> dict[str, float]:
            return fact_shares(_verdicts(record["include"]), importance[record["image"], record["focus"]])._asdict()

        truths = {item.key: item.truth for item in self.data.items}
        for record in records:
            record["controls"] = _controls(
                record, truths[record["image"], record["focus"]], self._asked[record["focus"]]
            )
        summary = super().summarize(records) | with_objective(records, self._objective, shares)
        summary["controls"] = summarize_controls(records)
        if self._baseline:
            summary["baseline"] = self._baseline
        return summary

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

    def _judge_chance(self, items: Sequence[Item[FactLists]]) -> None:
        """A step of its own, so that its failures cost SCoPE no caption, and an older test gets it when run again."""
        others = self.data.other_lists
        known = (self._records.get(item.key) for item in items if item.key in others)
        records = [record for record in known if record and record["scores"] and "chance" not in record]
        lists = [others[record["image"], record["focus"]] for record in records]
        claims = (Claim(r["caption"], fact) for r, own in zip(records, lists, strict=True) for fact in own.include)
        with sync_errors():
            verdicts = ask_verdicts(self.judge, (claim for claim in claims if claim.caption), Tally())
        judged = [
            record | {"chance": {"image": other.image, "include": facts}}
            for record, other in zip(records, lists, strict=True)
            if None not in _verdicts(facts := _judged(record["caption"], other.include, verdicts))
        ]
        if failed := len(records) - len(judged):
            log.warning("%d captions have no verdict for the control chance. Run the test again to retry.", failed)
        self._keep(RECORDS, self._records, judged)


def _controls(record: JsonDict, lists: FactLists, focus: Focus) -> JsonDict:
    """One caption's own values, from 0 to 1, and the objects behind them."""
    counts = Counts(**record["counts"])
    own: JsonDict = {
        "coverage": coverage(counts),
        "violation": 1 - adherence(counts),
        "loops": loops(record["caption"]),
    }
    if "chance" in record:
        own["chance"] = coverage(Counts.of(_verdicts(record["chance"]["include"]), []))
    if not lists.visible and not focus.is_by_content:
        return own
    [said] = parse_propositions(load_pipeline(DEFAULT_PIPELINE), [record["caption"]])
    own["objects"], selection = named_objects(said), selection_of(focus)
    if lists.visible:
        own["invented"] = invented_objects(own["objects"], lists.visible)
    if selection.only.objects:
        own["selected"] = list(filter(selection.has_object, own["objects"]))
    if focus.without:
        own["leaks"] = list(dict.fromkeys(map(str, filter(selection.is_leak, said))))
    return own


def _judged(caption: str, facts: Sequence[str], verdicts: Mapping[Claim, Verdict]) -> list[JsonDict]:
    fallback = None if caption else Verdict.ABSENT
    return [{"fact": fact, "verdict": verdicts.get(Claim(caption, fact), fallback)} for fact in facts]


def _record(lists: FactLists, caption: str, verdicts: Mapping[Claim, Verdict]) -> JsonDict:
    include, avoid = _judged(caption, lists.include, verdicts), _judged(caption, lists.avoid, verdicts)
    counts = None if None in _verdicts(include + avoid) else Counts.of(_verdicts(include), _verdicts(avoid))
    return {
        "include": include,
        "avoid": avoid,
        "counts": counts and counts._asdict(),
        "scores": counts and measures(counts),
    }


def _verdicts(facts: list[JsonDict]) -> list[Verdict]:
    return [fact["verdict"] for fact in facts]
