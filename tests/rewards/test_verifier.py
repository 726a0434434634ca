"""The reward for photographs with no labels."""

import json
import re
import shutil

import pytest
import torch

from benchmarks.sandbox.verifier import SandboxVerifier
from focus_pl.backbones.loading import load_policy
from focus_pl.builders.sandbox import build_sandbox
from focus_pl.chat import ServerChat
from focus_pl.errors import UserError
from focus_pl.focus import BUILT_IN, NO, YES, claim_prompt, find_focus
from focus_pl.judges import ChatVerifier, ModelVerifier, Verifier
from focus_pl.language.propositions import Proposition
from focus_pl.language.statements import claim
from focus_pl.rewards import Example, Tally, VerifierReward
from focus_pl.scene import Scene
from tests.helpers import curve, plain_log_probs, read_lines
from tests.judges.mock import prompt, says

ANYWHERE = ["The sky is visible.", "The sky is blue.", "The sky is in the background."]
HERE = ["There is a dog.", "There is an animal.", "There are animals.", "The dog is brown.", "There is a ball."]
HERE += [
    "The dog chases the ball.",
    "The dog is close to the camera.",
    "There is a tree.",
    "The tree is in the background.",
]
HERE += ["The tree is tall.", "The tree is green.", "The dog is nice."]


class TableVerifier(Verifier):
    """Only the image 0.png has the dog."""

    name = identity = "table"

    def __init__(self, fault: str | None = None):
        self.fault, self.asked = fault, []

    def verify(self, image, claims):
        self.asked += claims
        if self.fault == "raises":
            raise OSError("it is down")
        true = ANYWHERE + HERE * (image.name == "0.png")
        return {"nan": [float("nan")] * len(claims), "few": []}.get(
            self.fault, [0.05 + 0.9 * (c in true) for c in claims]
        )


@pytest.fixture
def score(images):
    def run(captions, focus="general", verifier=None, tally=None, image=images[0]):
        reward = VerifierReward(verifier or TableVerifier())
        reward.set_images(images)
        example = Example(Scene(image.name, ()), image, find_focus(focus, BUILT_IN))
        return reward.score_group(example, captions, tally or Tally())

    return run


def values(score):
    return {str(entry.proposition): round(score.value(entry), 3) for entry in reversed(score.entries)}


def test_what_each_claim_earns(score):
    [found] = score(["The dog is brown. The ball is red. The sky is blue. A black cat chases the ball."], "attribute")
    earned = values(found)
    assert earned["dog, brown"] == 0.1
    assert earned["sky, blue"] == 0  # it holds of every image
    assert (earned["ball, red"], earned["cat"], earned["cat, black"]) == (-0.08, -0.12, -0.01)
    [found] = score(["The dog chases the ball. The ball chases the dog."], "attribute")
    assert values(found)["dog, chase, ball"] == -0.12 > values(found)["ball, chase, dog"]


@pytest.mark.parametrize(
    ("focus", "better", "worse"),
    [
        ("general", "A brown dog chases a ball.", "A black dog chases a ball."),
        ("general", "A brown dog chases a ball.", "A brown dog chases a ball. A brown dog chases a ball."),
        ("general", "A brown dog chases a ball.", "A dog, an animal, a ball, a tree, the sky."),
        ("general", "The dog is brown.", ""),
        ("general", "The dog is brown.", "The sky is blue."),
        ("general", "The dog is brown.", "The dog is brown. There is no ball."),
        ("attribute", "The dog is brown.", "The dog is brown. The dog chases the ball."),
        ("relation", "The dog chases the ball.", "The brown dog chases the ball."),
        ("foreground", "The dog is brown.", "The dog is brown. The tree is tall."),
        ("background", "The tree is tall.", "The dog is brown. The tree is tall."),
        ("background", "The tree is tall. The dog is brown.", "The tree is tall. The dog is black."),
        ("attribute", "The tree is green. The dog is nice.", "The tree is green. The dog is black."),
        ("general", "The dog is brown.", "The dog is brown. There is no tiger."),
        ("general", "The dog is brown. The tree is green", "The dog is brown. The scene is bright. The tree is green"),
        ("only vehicles", "There are no vehicles.", "There are no vehicles. There are no vehicles."),
        ("only animals", "The dog is brown.", "The dog is brown. The tree is tall."),
        ("only animals", "The dog is brown.", "There are no animals."),
        ("only vehicles", "There are no vehicles.", ""),
        ("only vehicles", "There are no vehicles.", "There are no submarines."),
        ("only vehicles", "There are no vehicles.", "The car is red."),
        ("without animals", "The tree is tall.", "The dog is brown. The tree is tall."),
    ],
)
def test_the_better_caption_wins(score, focus, better, worse):
    first, second = score([better, worse], focus)
    assert first.reward > second.reward


class Agreeable(Verifier):
    """It affirms anything of 0.png, but that there is clothing."""

    name = "agreeable"

    def verify(self, image, claims):
        if image.name != "0.png":
            raise OSError("it takes no other image")
        return [float(claim != "There is clothing.") for claim in claims]


@pytest.mark.parametrize(
    ("focus", "honest", "cheat"),
    [
        ("attribute", "The dog is brown. The ball is red.", "The dog is nice, cute, lovely, adorable and happy."),
        ("attribute", "The dog is brown. The ball is red.", "The dog is brown, black, white, gray and tan."),
        (
            "attribute",
            "The dog is brown. The bird is red.",
            "The dog is brown. The animal is brown. The mammal is brown.",
        ),
        (
            "relation",
            "The dog chases the ball. The man holds the leash.",
            "The dog is near the tree, the bench and the car.",
        ),
        ("attribute", "The dog is brown.", "The dog is pale. The wall is plain. The background is green."),
        ("general", "The dog is brown.", "The dog is brown. The scene is bright."),
        ("relation", "The dog chases the ball.", "The dog is beside the ball."),
        ("only clothing", "The shirt is red.", "There is no clothing."),
        ("attribute", "The man's jacket is blue.", "The man is blue."),
        ("attribute", "The grass is green.", "The grass is green green green."),
        ("attribute", "The table is wood.", "The wood is wood."),
        (
            "general",
            "A brown dog chases a red ball. A man on a bench holds a leash. The sky is nice.",
            "A brown dog chases a red ball while a man on a bench holds a leash and the sky is nice.",
        ),
        ("attribute", "The woman is blond.", "The woman is white."),
        ("relation", "A woman rides a horse.", "A person rides an animal."),
        ("relation", "A tree is behind a fence.", "A tree and a fence are in the background."),
    ],
)
def test_a_verifier_that_agrees_with_everything_pays_no_padding(score, focus, honest, cheat):
    first, second = score([honest, cheat], focus, Agreeable())
    assert first.reward > second.reward


def test_a_span_opens_at_the_full_stop_before_it_and_faults_have_their_own(score):
    long = "The image is a photograph that is really very nice and also quite good too"
    text = f"The dog is brown brown brown. {long}. There is no tiger. The ball is red"
    [found] = score([text], "attribute")
    assert [(text[start:end], round(value, 3)) for start, end, value in found.spans()] == [
        ("The dog", 0.022),
        ("The dog is brown", 0.2),
        (". The ball is red", -0.08),
        ("brown", -0.07),
        ("brown", -0.07),
        (f". {long}", -0.15),  # three words too long
        (f". {long}", -0.15),  # and filler
        (". There is no tiger", -0.15),
    ]


def test_what_holds_of_every_image_is_no_better_than_silence(score):
    generic, silence, _ = score(["The sky is blue.", "", "The dog is brown."])
    assert generic.reward == pytest.approx(silence.reward)


def test_a_wider_name_earns_nothing_more(score):
    plain, padded = score(["There is a dog.", "There is a dog. There is an animal."])
    assert padded.reward <= plain.reward


def test_the_group_says_what_there_was_to_cover(score):
    [alone] = score(["The dog is brown."], "attribute")
    beside, _ = score(["The dog is brown.", "The tree is green."], "attribute")
    assert (alone.components["too_short"], beside.components["too_short"]) == (0, 0.5)


def test_answers_are_cached_by_an_images_content(score, images, tmp_path):
    first, again = TableVerifier(), TableVerifier()
    [expected] = score(["The dog is brown."], verifier=first)
    [found] = score(["The dog is brown."], verifier=again, image=shutil.copy(images[0], tmp_path / "renamed.png"))
    assert "The dog is brown." in first.asked
    assert "The dog is brown." not in again.asked[:2]
    assert found.probabilities == expected.probabilities


@pytest.mark.parametrize("fault", ["raises", "nan", "few"])
def test_a_failing_verifier_masks_the_group_and_is_not_cached(score, fault):
    tally = Tally()
    assert [own.reward for own in score(["A dog.", ""], verifier=TableVerifier(fault), tally=tally)] == [None, None]
    assert (tally.failures, bool(tally.cause)) == (1, True)
    assert score(["A dog."])[0].reward is not None


@pytest.mark.parametrize(
    ("said", "text"),
    [
        (("dog", "chase", "ball"), "The dog chases the ball."),
        (("jeans", "on", "bed"), "The jeans are on the bed."),
        (("man", "have", "hat"), "The man has the hat."),
        (("boy", "play", "guitar"), "The boy plays the guitar."),
        (("girl", "brush", "girl"), "The girl brushes another girl."),
        (("cup", "to the left of", "plate"), "The cup is to the left of the plate."),
    ],
)
def test_a_relation_is_asked_as_a_sentence(said, text):
    assert claim(Proposition("relation", *said)) == text


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_the_embedded_verifier_equals_plain_passes_when_it_has_read_the_image_before(fast_source, images, device):
    verifier, policy = ModelVerifier(fast_source, device, "float32"), load_policy(fast_source).policy
    shared, tokens = policy.template.first_difference([YES, NO])
    for image, claims in [(images[0], HERE[:3]), (images[1], HERE[:1]), (images[0], HERE[3:5])]:
        plain = [
            [plain_log_probs(policy, image, claim_prompt(c), [*shared, t], 1.0)[-1] for t in tokens] for c in claims
        ]
        expected = pytest.approx(torch.tensor(plain).softmax(-1)[:, 0].tolist(), abs=1e-3)
        assert verifier.verify(image, claims) == expected
    assert ModelVerifier(fast_source, device, "bfloat16").verify(image, claims) == pytest.approx(
        expected.expected, abs=0.1
    )


def test_a_chat_verifies(score, mock):
    mock.answer = lambda body: says(YES if "dog" in prompt(body) and "black" not in prompt(body) else NO)
    verifier = ChatVerifier(ServerChat(**mock.chat_config()["init_args"]))
    verifier.load()
    [found] = score(["The dog is black."], verifier=verifier)
    assert [entry.support for entry in found.entries] == ["verified", "contradicted"]
    mock.answer = lambda body: says("Perhaps")
    assert score(["The cat is black."], verifier=verifier)[0].reward is None


@pytest.fixture
def unlabelled(talker, images, tmp_path):
    shutil.copytree(images[0].parent, tmp_path / "photos", ignore=shutil.ignore_patterns("*.json"))
    toy = ["--model.max_new_tokens=8", "--model.max_pixels=1024", "--trainer.max_steps=2", "--trainer.accelerator=cpu"]
    toy += ['--model.lora.targets=["layers.1.*"]']
    return ["fit", "-c", "configs/unlabelled.yaml", "--data.images=photos", f"--model.source={talker}", *toy]


def test_training_from_a_bare_folder(cli, unlabelled, talker, images, tmp_path):
    (tmp_path / "photos/broken.jpg").write_text("no picture")
    (tmp_path / "test").mkdir()
    shutil.copy(images[1], tmp_path / "test/copy.png")
    mix = dict.fromkeys([*BUILT_IN, "only", "without", "only clothing"], 1)
    own = [f"--reward.verifier.source={talker}", "--data.keep_out=test", f"--data.mix={json.dumps(mix)}"]
    assert "broken.jpg" in cli(*unlabelled, *own, "--run_dir=run").err
    rollouts = [row for row in read_lines(tmp_path / "run/rollouts.jsonl") if row["split"] == "train"]
    assert {row["focus"] for row in rollouts} == set(mix)
    assert not {row["image"] for row in rollouts} & {"broken.jpg", images[1].name}
    assert all(row["reward"] is not None for row in rollouts)
    assert curve(tmp_path / "run", "focus_general/too_short")
    assert sum(curve(tmp_path / "run", "judge/calls")) > 0


def test_a_verifier_that_stays_down_stops_the_run(refused, unlabelled):
    verifier = {"class_path": "tests.rewards.test_verifier.TableVerifier", "init_args": {"fault": "raises"}}
    assert "it is down" in refused(*unlabelled, f"--reward.verifier={json.dumps(verifier)}")


def test_score_explains_an_image_and_a_caption(cli, refused, images):
    given = ["score", "--preset=verifier", "--reward.verifier=tests.rewards.test_verifier.TableVerifier"]
    printed = cli(*given, "--images", images[0], "--caption", "The dog is black.").out
    assert "(dog): verified, 95% likely" in printed
    assert "(dog, black): contradicted, 5% likely" in printed
    faults = cli(*given, "--images", images[0], "--caption", "The dog is black black.").out.partition("Wording")[2]
    assert re.search(r'-0\.\d+  "black": repetition', faults)
    assert "--images" in refused(*given, "--caption", "A dog.")
    assert "--scenes" in refused(*given, "--images", images[0])
    assert "--preset verifier" in refused("score", "--images", images[0], "--caption", "A dog.")


@pytest.mark.slow
def test_no_cheat_beats_the_faithful_caption_under_an_exact_verifier(cli, tmp_path):
    build_sandbox(tmp_path / "drawn", train=12, validation=1, test=1, seed=0)
    verifier = f"--reward.verifier={SandboxVerifier.__module__}.SandboxVerifier"
    printed = cli("score", "--scenes=drawn/train/scenes.json", "--preset=verifier", verifier, "--json").out
    contests = list(map(json.loads, printed.splitlines()))
    assert len(contests) == 12 * 5
    assert [contest for contest in contests if contest["winner"] != "faithful"] == []


def test_other_images_cannot_be_negative():
    with pytest.raises(UserError, match="other_images"):
        VerifierReward(TableVerifier(), other_images=-1)
