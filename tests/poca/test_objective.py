import math

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from focus_pl.backbones.log_likelihood import DEFAULT_LANGUAGE_MODEL, load_language_model
from focus_pl.judges import Verdict
from focus_pl.poca import CaptionObjective, Objective
from focus_pl.poca.objective import caption_objective, fact_shares
from tests.helpers import results, write_json

FLUENT, SALAD = "A brown dog is lying on the grass.", "Grass the on a lying is dog brown."


@pytest.fixture
def language_model():
    return load_language_model(DEFAULT_LANGUAGE_MODEL)


def test_both_prices_lower_the_objective():
    assert caption_objective(0.8, 0.5, 1.0, beta=0.2, gamma=0.3) == pytest.approx(0.4)


def test_the_two_signs_of_the_error_are_kept_apart():
    verdicts = [Verdict.STATED, Verdict.ABSENT, Verdict.ABSENT, Verdict.CONTRADICTED]
    assert fact_shares(verdicts) == (0.25, 0.5, 0.25)
    assert fact_shares(verdicts, [1, 0, 0.25, 0.75]) == (0.5, 0.125, 0.375)


def test_the_code_length_is_the_models_own_loss(language_model):
    ids = AutoTokenizer.from_pretrained(DEFAULT_LANGUAGE_MODEL)(
        f"<|endoftext|>{FLUENT}\n", return_tensors="pt"
    ).input_ids
    with torch.no_grad():
        loss = AutoModelForCausalLM.from_pretrained(DEFAULT_LANGUAGE_MODEL)(ids, labels=ids).loss
    assert 1000 * language_model.redundancy(FLUENT) == pytest.approx(
        float(loss) * (ids.shape[1] - 1) / math.log(2), 1e-4
    )


def test_neither_repetition_nor_silence_passes_for_fluency(language_model):
    assert language_model.disfluency(f"{FLUENT} " * 4) == pytest.approx(language_model.disfluency(FLUENT))
    assert language_model.disfluency(FLUENT) < language_model.disfluency(SALAD) < language_model.disfluency("")
    assert (
        language_model.redundancy("")
        < language_model.redundancy(FLUENT)
        < language_model.redundancy(f"{FLUENT} The sky is blue.")
    )


def test_a_text_beyond_the_window_keeps_its_end(language_model, monkeypatch):
    monkeypatch.setattr("focus_pl.backbones.log_likelihood.WINDOW", 4)
    assert language_model.redundancy("one two three four five six zebra quartz") > language_model.redundancy(
        "one two three four five six"
    )


def test_the_metric_is_the_mean_over_captions():
    metric, objective = CaptionObjective(beta=2, gamma=0), Objective(beta=2, gamma=0)
    metric.update(FLUENT, 1.0)
    metric.update(SALAD, 0.5)
    expected = (objective.measure(FLUENT, 1)["objective"] + objective.measure(SALAD, 0.5)["objective"]) / 2
    assert {name: float(value) for name, value in metric.compute().items()}["objective"] == pytest.approx(expected)


def test_scope_reports_it_by_importance_and_new_prices_need_no_new_run(
    cli, refused, benchmark, language_model, tmp_path
):
    facts = ["There is a dog.", "The dog is red.", "There is a tree."]  # stated, contradicted and absent
    record = {"image": "5.png", "focus": "foreground", "include": facts, "avoid": [], "importance": [1, 0.25, 0.75]}
    captions = write_json(tmp_path / "captions.json", {"5.png": FLUENT})
    command = ["test", benchmark, f"--data.facts={write_json(tmp_path / 'facts.json', [record])}"]
    command += [f"--model.captions={captions}", "--run_dir=run"]
    assert "hallucination" in cli(*command, "--model.objective={}").out
    cli(*command, "--model.objective={beta: 1, gamma: 0}")
    terms = results(tmp_path / "run")[0]["objective"]["terms"]
    assert [terms[name] for name in ("sufficiency", "hallucination", "under_coverage")] == [0.5, 0.125, 0.375]
    assert terms["objective"] == pytest.approx(0.5 - language_model.redundancy(FLUENT))
    write_json(tmp_path / "facts.json", [record | {"importance": [0, 0, 0]}])
    assert "'importance' must hold numbers from 0 to 1" in refused(*command)
