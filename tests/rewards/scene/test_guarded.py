import json

import pytest

from focus_pl import demo
from focus_pl.backbones.log_likelihood import DEFAULT_LANGUAGE_MODEL, load_language_model
from focus_pl.errors import UserError
from focus_pl.focus import BUILT_IN
from focus_pl.rewards import SceneReward
from focus_pl.scene import Scene, SceneObject
from tests.helpers import TableJudge, curve

SCENE = Scene(
    "yard",
    (
        SceneObject("dog", "a brown dog", ("The dog is on the grass.",), "foreground"),
        SceneObject("ball", "a red ball", (), "foreground"),
        SceneObject("grass", "green grass", (), "background"),
    ),
)
FAITHFUL = "The dog is brown. The ball is red. The grass is green."


def score(caption, focus="attribute", grades=None, preset="guarded", **settings):
    reward = SceneReward(preset, TableJudge({"The dog is on the grass.": 0} | (grades or {})), **settings)
    return reward.score(SCENE, BUILT_IN[focus], [caption])[0]


@pytest.mark.parametrize(
    ("caption", "reward", "under_paper"),
    [
        (FAITHFUL, 1.0, 1.0),
        ("The dog is brown.", 1 / 3, 0.1 / 3 + 0.9),
        ("", -1.0, 0.0),
        ("I cannot help with that.", -1.0, 0.0),
        (f"{FAITHFUL} In the picture there is a trombone on a volcano.", 0.99, 1.0),
        ("There is a trombone.", -0.255, 0.0),
        (f"{FAITHFUL} {FAITHFUL}", 0.9, 1.0),
        (f"{FAITHFUL} The ball appears to be red.", 0.95, 1.0),
        ("A dog, a ball, the grass.", 0.5, 1.0),
    ],
)
def test_each_shortcut_has_its_price(caption, reward, under_paper):
    assert (score(caption).reward, score(caption, preset="paper").reward) == pytest.approx((reward, under_paper))


def test_a_long_list_is_one_even_behind_a_verb():
    assert score("We see a dog, a ball and the grass.").components["noun_list"] == 0
    assert score("We see a dog, a ball, a car, a tree, a house, a road and a man.").components["noun_list"] == 1


def test_a_compound_is_one_thing_and_a_list_without_commas_is_many():
    compounds = "We see a metal fence, a tree trunk, a brick wall and a tennis racket."
    assert score(compounds).components["noun_list"] == 0
    assert score("We see a dog ball car tree house road man fence table chair window.").components["noun_list"] == 1


def test_a_noun_matches_its_plural_and_nothing_distant():
    scene = Scene("street", (SceneObject("pants"), SceneObject("sky"), SceneObject("horse")))

    def matches(preset, **switches):
        [found] = SceneReward(preset, TableJudge(), **switches).score(
            scene, BUILT_IN["general"], ["The pants are black. We see a telescope and a dog."]
        )
        return {category: match.noun for category, match in found.parts["scene"].matches.items()}

    assert matches("paper") == {"sky": "telescope", "horse": "dog"}
    assert matches("guarded") == {"pants": "pant"}
    assert matches("guarded", match_plurals=False) == {}


def test_a_slip_into_the_other_region_costs_half_unless_a_penalty_is_given():
    assert score(FAITHFUL, "foreground").weights["background"] == -0.5
    assert score(FAITHFUL, "foreground", penalty=1).weights["background"] == -1


def test_a_contradiction_costs_more_than_what_the_annotations_omit_and_a_failure_is_no_zero():
    omitted = score("The dog is on a trombone.", "foreground", {"a brown dog": 1})
    wrong = score("The dog is purple.", "foreground", {"a brown dog": 0})
    costs = [s.weights[name] * s.components[name] for s, name in ((omitted, "invention"), (wrong, "contradiction"))]
    assert costs == [-0.005, -0.05]
    assert score("The dog is brown.", "background", {"a brown dog": None}).reward is None


def test_prices_are_laid_over_the_presets_and_pocas_terms_are_optional():
    language_model = load_language_model(DEFAULT_LANGUAGE_MODEL)
    assert score("", costs={"silence": 0}).reward == 0
    priced = score(FAITHFUL, preset="paper", costs={"redundancy": 0.5, "disfluency": 0.2})
    assert priced.reward == pytest.approx(
        1 - 0.5 * language_model.redundancy(FAITHFUL) - 0.2 * language_model.disfluency(FAITHFUL)
    )
    for costs, cause in (({"rudeness": 1}, "unknown cost"), ({"silence": -1}, "0 or more")):
        with pytest.raises(UserError, match=cause):
            SceneReward(costs=costs)


def test_training_logs_each_cost(cli, config, tmp_path):
    costs = "--reward.costs={redundancy: 0.1}"
    cli("fit", config, "--reward.preset=guarded", costs, "--data.mix={general: 1}", "--run_dir=run")
    assert min(curve(tmp_path / "run", "focus_general/redundancy")) > 0
    assert len(curve(tmp_path / "run", "focus_general/repetition")) == 2


@pytest.mark.slow
def test_the_audit_finds_the_papers_shortcut_and_none_of_its_kind_in_the_guarded_reward(cli, tmp_path):
    (tmp_path / "scenes.json").write_text(json.dumps(json.loads(demo.SCENES.read_text())[:2]))
    command = ["score", "--scenes=scenes.json", "--focus=attribute"]
    paper = [json.loads(line) for line in cli(*command, "--json").out.splitlines()]
    cheats = ["one object", "silence", "invention", "repetition", "noun list", "lie", "fixed caption", "guesses"]
    assert list(paper[0]["rewards"]) == ["faithful", *cheats]
    assert any(line["rewards"]["one object"] > line["rewards"]["faithful"] for line in paper)
    guarded = [json.loads(line)["rewards"] for line in cli(*command, "--preset=guarded", "--json").out.splitlines()]
    assert all(own[cheat] <= own["faithful"] for own in guarded for cheat in cheats[:5])
    assert "scenes (" in cli(*command, "--preset=guarded").out
