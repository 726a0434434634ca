import json
import subprocess
import sys
from dataclasses import replace

import pytest
import torch
import yaml
from hypothesis import given
from hypothesis import strategies as st

from focus_pl.artifacts.checkpoint import load_file
from focus_pl.artifacts.migrations import migrated
from focus_pl.data.graphs import Cleaning, Graph, Node
from focus_pl.errors import UserError
from focus_pl.focus import BUILT_IN, content_focus, find_focus
from focus_pl.language.pipelines import DEFAULT_PIPELINE
from focus_pl.rewards import GroundedReward
from focus_pl.rewards.claims import CREDITS, chance
from focus_pl.rewards.scene.evidence import evidence_of
from focus_pl.scene import Scene, SceneObject
from tests.helpers import ROOT, curve

SCENE = Scene(
    "yard",
    (
        SceneObject("dog", "a brown dog", ("The dog is on the grass.",), "foreground"),
        SceneObject("ball", "a red ball", (), "foreground"),
        SceneObject("grass", "green grass", (), "background"),
    ),
    others=(SceneObject("fence", attributes=("white",)),),
)
ANY_LENGTH = {"too_short": 0}


def score(caption, focus="attribute", scenes=(), costs=ANY_LENGTH, **settings):
    reward = GroundedReward(costs=costs, **settings)
    reward.set_scenes(scenes)
    return reward.score(SCENE, BUILT_IN.get(focus) if isinstance(focus, str) else focus, [caption])[0]


NAMED = 0.1 / 9  # an object, under the weights 0.1 and 0.9


@pytest.mark.parametrize(
    ("caption", "focus", "reward"),
    [
        ("The dog is brown.", "attribute", NAMED + 0.1),
        ("The dog is purple.", "attribute", -0.04),
        ("The dog is wet.", "attribute", -0.01),
        ("The brown dog is wet.", "attribute", NAMED + 0.1 - 0.01),
        ("The dog is under the ball.", "relation", -0.01),
        ("The fence is white.", "attribute", 0.4 * (NAMED + 0.1)),
        ("There is a trombone.", "attribute", -0.12),
        ("The dog is brown. The dog is brown.", "attribute", NAMED + 0.1 - 2 * 0.07),
        ("The dog is brown", "attribute", NAMED),
        ("The dog is on the grass.", "relation", 2 * NAMED + 0.1),
        ("The grass is under the dog.", "relation", 2 * NAMED + 0.04),
        ("The dog is brown.", "relation", -0.06),
        ("The dog is purple.", "relation", -0.06 - 0.04),
        ("The grass is green.", "background", 0.0625 + 0.0875),
        ("The grass is green.", "foreground", -2 * 0.06),
    ],
)
def test_each_proposition_has_its_price(caption, focus, reward):
    assert score(caption, focus).reward == pytest.approx(reward)


def test_what_is_true_of_every_scene_earns_nothing():
    other = Scene("park", (SceneObject("grass", "green grass", (), "background"),))
    scenes = [SCENE, other, replace(other, image="lawn")]
    assert score("The grass is green.", "background", scenes).reward == pytest.approx(0)
    assert score("The dog is brown.", "foreground", scenes).reward == pytest.approx(0.15)


def test_silence_costs_and_spans_carry_the_rest():
    assert score("", costs={}).reward == pytest.approx(-0.9)
    found = score(text := "The dog is brown. The trombone is there.")
    assert {text[start:end]: value for start, end, value in found.spans()} == pytest.approx(
        {"dog": NAMED, "brown": 0.1, "trombone": -0.12}
    )


@pytest.mark.parametrize(
    ("sentence", "counts"),
    [
        ("The ball is red.", True),
        ("The dog is brown.", False),
        ("The dog is wet.", False),
        ("The ball is purple.", False),
        ("The ball is wet.", False),
        ("The red ball is wet.", True),
        ("The ball is on a trombone.", False),
        ("That is really all that one can say.", False),
    ],
)
def test_padding_does_not_count_as_length(sentence, counts):
    before, after = (score(f"The dog is brown. {more}", costs={}).components["too_short"] for more in ("", sentence))
    assert (after < before) == counts


YARD = Scene(
    "garden",
    (
        SceneObject("cat", "a small gray cat", ("The cat is on the rug.", "The cat chases the moth."), "foreground"),
        SceneObject("moth", "a white moth", (), "foreground"),
        SceneObject(
            "girl", "a tall girl", ("The girl is to the left of the cat.", "The girl holds the kite."), "foreground"
        ),
        SceneObject("kite", "a blue kite", (), "foreground"),
        SceneObject("rug", "a red rug", (), "background"),
        SceneObject("chair", "a steel chair", ("The chair is behind the rug.",), "background"),
        SceneObject("hens", "four brown hens", (), "background"),
        SceneObject("pot", None, (), "background"),
        SceneObject("pot", None, (), "background"),
    ),
)


@pytest.mark.parametrize(
    ("caption", "support"),
    [
        ("The girl is to the left of the cat.", "annotated"),
        ("The girl is to the right of the cat.", "contradicted"),
        ("The cat is to the right of the girl.", "true"),
        ("The cat is left of the girl.", "contradicted"),
        ("The girl is beside the cat.", "plausible"),
        ("The cat is under the rug.", "contradicted"),
        ("The rug is on the cat.", "contradicted"),
        ("The chair is in front of the rug.", "contradicted"),
        ("The moth is chased by the cat.", "annotated"),
        ("A moth chases a cat.", "contradicted"),
        ("The girl is held by the kite.", "contradicted"),
        ("The rug is scarlet.", "true"),
        ("The kite is navy.", "true"),
        ("The cat is silver.", "true"),
        ("The kite is maroon.", "contradicted"),
        ("The chair is metal.", "true"),
        ("The cat is huge.", "contradicted"),
        ("There are 4 hens.", "annotated"),
        ("There are two hens.", "contradicted"),
        ("There are three cats.", "contradicted"),
        ("There are many cats.", "contradicted"),
        ("There are two pots.", "true"),
        ("There are six pots.", "contradicted"),
        ("There is no cat.", "contradicted"),
        ("There is no tiger.", "plausible"),
        ("The kite is not blue.", "contradicted"),
        ("The kite is not green.", "plausible"),
        ("The girl does not hold a kite.", "contradicted"),
        ("The background is gray.", "unsupported"),
    ],
)
def test_the_last_proposition_is_checked(caption, support):
    [found] = GroundedReward().score(YARD, BUILT_IN["general"], [caption])
    assert found.entries[-1].support == support
    assert all(entry.support != "invented" for entry in found.entries)


@pytest.mark.parametrize("people", ["A family", "A couple", "The crowd", "Someone", "A team", "Two adults", "Her kite"])
def test_people_leak_under_any_name(people):
    [found] = GroundedReward().score(YARD, content_focus(without=["people"]), [f"{people} can be seen."])
    assert found.components["off_focus"] > 0


def test_a_chairs_arm_is_no_part_of_a_person():
    [found] = GroundedReward().score(YARD, content_focus(without=["people"]), ["The chair's arms and legs are thin."])
    assert (found.components["invention"], found.components["off_focus"]) == (0, 0)


LOOKS = [
    "The cat is small and gray.",
    "The kite is blue.",
    "There is a red rug.",
    "The moth is green.",
    "A hen is wet.",
]
PLACES = [
    "The cat is on the rug.",
    "A girl holds a kite.",
    "The chair is behind the rug.",
    "The moth is under the pot.",
]
FRONT = ["The cat chases a white moth.", "The tall girl holds a blue kite.", "There is a gray cat."]
BACK = ["A steel chair is behind the rug.", "There are four brown hens.", "The rug is red."]
OFF_FOCUS = {
    "attribute": PLACES,
    "relation": LOOKS,
    "foreground": BACK,
    "background": FRONT,
    "without animals": ["The cat is on the rug.", "Four hens are brown."],
}
INVENTIONS = [
    "There is a tiger.",
    "A red tractor is on the rug.",
    "The cat chases a goat.",
    "A cat with no collar sees a goat.",
]


@given(
    st.lists(st.sampled_from(LOOKS + PLACES + FRONT + BACK), max_size=6), st.sampled_from(list(OFF_FOCUS)), st.data()
)
@pytest.mark.slow
def test_an_off_focus_sentence_or_an_invention_never_raises_the_reward(sentences, focus, data):
    reward, place = GroundedReward(), data.draw(st.integers(0, len(sentences)))
    reward.set_scenes([SCENE, YARD, replace(YARD, image="its twin")])
    longer = [[*sentences[:place], added, *sentences[place:]] for added in (*OFF_FOCUS[focus], *INVENTIONS)]
    before, *after = reward.score(YARD, find_focus(focus, BUILT_IN), [*map(" ".join, [sentences, *longer])])
    assert {score.text: score.reward for score in after if score.reward >= before.reward} == {}


def test_a_possession_is_free_under_attribute_and_earns_nothing():
    before, after = GroundedReward().score(
        YARD, BUILT_IN["attribute"], ["A red rug.", "A red rug. The girl has a kite."]
    )
    assert after.reward == before.reward


def test_chance_skips_only_the_scenes_that_would_give_no_credit():
    others = [evidence_of(scene, DEFAULT_PIPELINE) for scene in (SCENE, YARD, Scene("empty", ()))]
    [found] = GroundedReward().score(YARD, BUILT_IN["general"], [" ".join([*LOOKS, *PLACES, "A brown animal's paw."])])
    for said, _, _ in found.entries:
        plain = [CREDITS.get(other.check(said).support, 0.0) for other in others]
        assert chance(said, others) == pytest.approx(sum(plain) / 3)


@pytest.mark.parametrize("focus", ["attribute", "relation"])
def test_a_list_of_names_does_not_pass_for_length(focus):
    [found] = GroundedReward().score(YARD, BUILT_IN[focus], ["A cat, a moth, a girl, a kite, a rug and a chair."])
    assert found.components["too_short"] == 1


def test_made_up_adjectives_do_not_pass_for_length():
    plain, padded = GroundedReward().score(YARD, BUILT_IN["general"], ["A gray cat.", "A soft, calm, sleek gray cat."])
    assert padded.reward == pytest.approx(plain.reward - 0.03)


def test_fixed_weights_ignore_the_focus():
    assert score("The grass is green.", "foreground", weighting="fixed").reward == pytest.approx(0.15)
    assert score("The dog is brown.", content_focus(without=["animals"]), weighting="fixed").reward > 0


def test_the_objects_that_cleaning_drops_are_still_known():
    nodes = {"1": Node("dog", (), (0, 0, 50, 50)), "2": Node("spoon", ("small",), (0, 0, 1, 1))}
    scene = Graph("a", (100, 100), nodes).scene(Cleaning())
    [found] = GroundedReward().score(scene, BUILT_IN["general"], ["There is a small spoon."])
    assert [item.category for item in scene.objects] == ["dog"]
    assert [entry.support for entry in found.entries] == ["true", "true"]


def test_a_cost_of_the_scene_reward_is_refused():
    with pytest.raises(UserError, match="unknown cost"):
        GroundedReward(costs={"noun_list": 1})


@pytest.mark.slow
def test_no_lie_and_no_guess_pays_in_the_audit(cli, tmp_path):
    lines = (ROOT / "data/gqa-labels/more.jsonl").read_bytes().splitlines(keepends=True)
    (tmp_path / "scenes.jsonl").write_bytes(b"".join(lines[:8]))
    contests = map(json.loads, cli("score", "--scenes=scenes.jsonl", "--preset=grounded", "--json").out.splitlines())
    rewards = [contest["rewards"] for contest in contests]
    assert len(rewards) == 8 * 5
    for cheat in ("lie", "invention", "guesses", "repetition"):
        assert all(own[cheat] < own["faithful"] for own in rewards), cheat
    assert sum(own["fixed caption"] for own in rewards) < 0


def test_it_trains_and_logs_its_parts(cli, config, tmp_path):
    cli("fit", config, "--reward=GroundedReward", "--model.span_weight=1", "--data.mix={general: 1}", "--run_dir=run")
    assert len(curve(tmp_path / "run", "focus_general/invention")) == 2


@pytest.mark.slow
def test_a_run_from_when_it_was_a_preset_resumes_with_no_change(cli, config, tmp_path):
    cli("fit", config, "--reward=GroundedReward", "--reward.costs={invention: 0.2}", "--run_dir=run")
    old = {"preset": "grounded", "weighting": "signed", "penalty": None, "threshold": None, "relation_evidence": "any"}
    judge, scene_reward = "focus_pl.judges.NLIJudge", "focus_pl.rewards.SceneReward"
    stored = yaml.safe_load((tmp_path / "run/config.yaml").read_text())
    stored["reward"]["class_path"] = scene_reward
    stored["reward"]["init_args"] |= old | {"judge": {"class_path": judge}}
    (tmp_path / "old.yaml").write_text(yaml.safe_dump(stored))
    checkpoint = load_file(tmp_path / "run/checkpoints/last.ckpt")
    flat = old | {"class_path": scene_reward, "judge.class_path": judge}
    checkpoint["callbacks"]["RunSettings"] |= {f"reward.{name}": value for name, value in flat.items()}
    torch.save(checkpoint, tmp_path / "old.ckpt")

    resume = ["fit", "--config=old.yaml", "--ckpt_path=old.ckpt"]
    assert "differs" not in cli(*resume, "--run_dir=same").err
    changed = cli(*resume, "--reward.costs={invention: 0.3}", "--run_dir=other").err
    assert "reward.costs.invention: was 0.2, is 0.3" in changed


@pytest.mark.parametrize("reward", [{"preset": "grounded"}, {"init_args": {"preset": "grounded", "judge": "NLIJudge"}}])
def test_a_config_with_the_preset_gets_the_class(reward):
    assert migrated({"reward": reward})["reward"] == {"class_path": "focus_pl.rewards.GroundedReward", "init_args": {}}


@pytest.mark.slow
def test_training_can_be_imported_without_spacy():
    code = "import sys; sys.modules['spacy'] = None; import focus_pl.judges, focus_pl.modules, focus_pl.commands.fit"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
