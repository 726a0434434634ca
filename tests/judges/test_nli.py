"""The real cross-encoder."""

import pytest

from focus_pl.backbones.embeddings import DEFAULT_EMBEDDER
from focus_pl.errors import UserError
from focus_pl.judges import Claim, NLIJudge, Question, Verdict
from focus_pl.judges.entailment import DEFAULT_NLI, load_cross_encoder

FILLER = " ".join(f"A {thing} number {n} stands nearby." for n in range(40) for thing in ("lamp", "box", "chair"))


@pytest.mark.parametrize(
    ("caption", "fact", "verdict"),
    [
        ("A red car is parked outside.", "The car is red.", "stated"),
        ("A red car is parked outside.", "The car is blue.", "contradicted"),
        ("A car is parked outside.", "The car is blue.", "absent"),
        ("Two dogs play in the snow.", "Three dogs play in the snow.", "contradicted"),
        ("The cat is under the table.", "The cat is on the table.", "contradicted"),
        ("A man in a white shirt holds a racket.", "The fence is green.", "absent"),
        ("A white cup stands on a saucer.", "The saucer is red.", "absent"),
        ("There is a bus. It is yellow.", "The bus is yellow.", "stated"),
        ("", "The car is red.", "absent"),
        ("A man stands behind an old wall.", "A yellow and black signpost stands by the wall.", "absent"),
        ("A lawn runs up to an old brick wall with arches.", "Tiny cracks dot the wall.", "absent"),
        ("A batter waits behind a chain-link fence.", "The fence has metal poles.", "absent"),
        ("A kitten walks beside a bike.", "A cat is beside a bicycle.", "stated"),
        ("She holds a surf board.", "A person holds a surfboard.", "stated"),
        pytest.param(f"{FILLER} The kite is purple.", "The kite is purple.", "stated", id="last of many sentences"),
        pytest.param("a lamp and a box and " * 150 + "a purple kite", "There is a kite.", "stated", id="run-on"),
    ],
)
def test_verdicts(caption, fact, verdict):
    assert NLIJudge().verify([Claim(caption, fact)]) == [verdict]


@pytest.mark.parametrize(
    ("evidence", "score"),
    [
        ("A black fridge.", 0),
        ("There is no fridge and no oven.", 0),
        ("There is a refrigerator.", 1),
        ("A white refrigerator.", 3),
        ("The white fridge has side-by-side doors.", 5),
    ],
)
def test_attributes_earn_partial_credit(evidence, score):
    question = Question("attribute", "fridge", "a white fridge with side-by-side doors", (evidence,))
    assert NLIJudge().grade([question])[0].score == score


@pytest.mark.parametrize(
    ("evidence", "score"),
    [("A cup sits on top of a book.", 5), ("The cup is under the book.", 0), ("There is a cup and a book.", 0)],
)
def test_relations(evidence, score):
    assert NLIJudge().grade([Question("relation", "cup", "The cup is on the book.", (evidence,))])[0].score == score


def test_a_model_that_is_not_for_nli_is_refused():
    with pytest.raises(UserError, match="is not an NLI model"):
        NLIJudge(DEFAULT_EMBEDDER).load()


def test_no_pair_is_judged_twice_across_runs(monkeypatch):
    pairs, encoder = [("A kettle is red.", "There is a kettle.")], load_cross_encoder(DEFAULT_NLI, "cpu", "float32")
    first = encoder.infer(pairs)
    encoder._known.clear()
    monkeypatch.setattr(encoder, "_tokenizer", None)  # so that judging again would fail
    assert encoder.infer(pairs) == first
    assert first[0].entailment > 0.9


def test_distant_sentences_can_be_skipped():
    claims = [
        Claim("A red kettle is on the stove.", "The kettle is red."),
        Claim("A poodle barks.", "An animal is there."),
    ]
    assert NLIJudge().verify(claims) == [Verdict.STATED] * 2
    assert NLIJudge(min_similarity=0.6).verify(claims) == [Verdict.STATED, Verdict.ABSENT]
    assert NLIJudge(min_similarity=0.6).name != NLIJudge().name


def test_other_sentences_are_tested_only_if_the_nearest_does_not_state_the_fact(monkeypatch):
    encoder, asked = load_cross_encoder(DEFAULT_NLI, "cpu", "float32"), set()
    monkeypatch.setattr(encoder, "infer", lambda pairs, infer=encoder.infer: (asked.update(pairs), infer(pairs))[1])
    sentences = ["A tree stands by the road.", "The car is parked.", "Two men wash a red car and a van."]
    facts = ["A car is parked.", "The car is red.", "The tree is tall."]
    found = NLIJudge().verify([Claim(" ".join(sentences), fact) for fact in facts])
    assert [sum(fact == own for _, own in asked) for fact in facts] == [1, 3, 3]
    plain = [max(own.entailment for own in encoder.infer([(text, fact) for text in sentences])) for fact in facts]
    assert [verdict == "stated" for verdict in found] == [value >= 0.9 for value in plain] == [True, True, False]
