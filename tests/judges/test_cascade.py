"""Who answers what in the cascade, and the counts of its benchmark."""

import importlib
import json

import pytest

from focus_pl.errors import UserError
from focus_pl.judges import CascadeJudge, Claim, Grade, Question, Verdict
from focus_pl.judges.asking import Tally, ask_verdicts
from focus_pl.judges.entailment import CrossEncoder, Inference
from tests.helpers import ROOT, TableJudge

CAPTION = "A red dog runs."
INFERENCES = {
    "The dog is red.": Inference(0.995, 0),
    "The dog is blue.": Inference(0.001, 0.99),
    "The fence is tall.": Inference(0.001, 0.99),
    "The dog is fast.": Inference(0.95, 0),
    "The dog is happy.": Inference(0.05, 0),
}


@pytest.fixture
def set_inferences(monkeypatch):
    monkeypatch.setattr(CrossEncoder, "infer", lambda _, pairs: [INFERENCES[fact] for _, fact in pairs])


def test_only_what_is_unsure_reaches_the_fallback(set_inferences):
    fallback, tally = TableJudge({"The dog is fast.": 1, "The dog is happy.": None}), Tally()
    verdicts = ask_verdicts(CascadeJudge(fallback), [Claim(CAPTION, fact) for fact in INFERENCES], tally)
    assert {claim.fact for claim in fallback.asked} == {"The dog is fast.", "The dog is happy."}
    assert list(verdicts.values()) == [Verdict.STATED, Verdict.CONTRADICTED, Verdict.ABSENT, Verdict.ABSENT]
    assert tally.failures == 1  # a failure is never filled in with the embedded judge's guess


def test_a_lower_confidence_settles_more_and_is_another_judge(set_inferences):
    fallback = TableJudge()
    judge = CascadeJudge(fallback, confidence=0.9)
    assert judge.verify([Claim(CAPTION, "The dog is fast.")]) == [Verdict.STATED]
    assert (fallback.asked, judge.name == CascadeJudge(fallback).name) == ([], False)
    with pytest.raises(UserError, match="confidence"):
        CascadeJudge(fallback, confidence=0.5)


def test_the_real_model_settles_clear_grades_and_passes_partial_credit_on():
    statements = ["a red dog", "a red dog with a leather collar"]
    fallback = TableJudge(default=2)
    whole, partial = CascadeJudge(fallback, confidence=0.9).grade(
        [Question("attribute", "dog", statement, (CAPTION,)) for statement in statements]
    )
    assert (whole.score, partial, len(fallback.asked)) == (5, Grade(2), 1)


def test_the_benchmark_leaves_unchecked_what_a_label_cannot_decide(set_inferences, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    benchmark = importlib.import_module("cascade")
    labels = dict.fromkeys(INFERENCES, 1)
    (tmp_path / "annotation.jsonl").write_text(json.dumps({"id": "1", "answer": CAPTION, "stage 2": labels}))
    (tmp_path / "coco_references.jsonl").write_text(json.dumps({"id": "1", "captions": [CAPTION]}))
    counts = [
        benchmark.tally(cases, benchmark.Screen(0.99).verify([case.claim for case in cases]))
        for cases in benchmark.faithscore_cases(tmp_path, 9).values()
    ]
    assert counts == [(5, 3, 2, 1), (5, 3, 3, 1)]
