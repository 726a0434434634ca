import json

import pytest
import torch
from PIL import Image

from focus_pl.backbones.loading import load_policy
from focus_pl.backbones.policy import Policy
from focus_pl.captioner import Caption, Captioner, Verification, patches
from focus_pl.captioner.bans import Bans
from focus_pl.captioner.caption import Sentence, marked
from focus_pl.captioner.verification import absence, caption_of, check
from focus_pl.chat import ServerChat
from focus_pl.data.captions import read_captions
from focus_pl.datamodules import COCOSFTDataModule
from focus_pl.engines import Sampler, Sampling
from focus_pl.focus import GENERAL, NO, YES, claim_prompt, content_focus
from focus_pl.poca import Pyramid
from focus_pl.poca.patches import split
from tests.helpers import plain_log_probs, read_lines, write_json
from tests.judges.mock import prompt, says
from tests.tiny import MAX_PIXELS


def doubting(*words, level=0.1):
    return lambda claims: [level if any(word in claim for word in words) else 0.9 for claim in claims]


def candidates(drafts, verify, focus=GENERAL):
    return check([d if isinstance(d, Caption) else Caption(d) for d in drafts], focus, Bans((), focus.without), verify)


def written(drafts, verify, focus=GENERAL, min_words=0):
    return caption_of(Verification(min_words=min_words).choose(candidates(drafts, verify, focus))).text


@pytest.mark.parametrize(
    ("drafts", "false", "expected"),
    [
        (["A dog sits on a sofa, and a cat sleeps."], [], "A dog sits on a sofa, and a cat sleeps."),
        (["A dog sits on a sofa, and a cat sleeps."], ["cat"], "A dog sits on a sofa."),
        (["A dog sits on a red sofa."], ["red"], "A dog sits on a sofa."),
        (["A dog sits under a table. A lamp is lit."], ["under"], "A lamp is lit."),
        (["A man waves. He wears a hat. A tree is tall."], ["waves"], "A tree is tall."),
        (
            ["A dog sits on a sofa.", "A puppy sits on a couch. A lamp is tall."],
            [],
            "A dog sits on a sofa. A lamp is tall.",
        ),
        (["A red car is on a road.", "The car is blue."], [], "A red car is on a road."),
        (["The bus is red, the sky is blue and the road is wet."], ["wet"], "The bus is red, and the sky is blue."),
        ([Caption("A dog sits. A cat lies on a", finished=False)], [], "A dog sits."),
        (["A dog sits. There is no cat."], [], "A dog sits."),
        (["Three dogs run."], ["three"], "Dogs run."),
        (["A bowl is on a desk. A dog is behind the dog."], [], "A bowl is on a desk."),
        (["Hills line a shore.", "Hills rise behind a lake."], [], "Hills line a shore."),
        (["A cat sleeps. A tree is tall.", "A dog sleeps."], ["cat"], "A dog sleeps. A tree is tall."),
    ],
)
def test_the_caption_is_what_holds_said_once(drafts, false, expected):
    assert written(drafts, doubting(*false)) == expected


def test_a_short_caption_takes_doubtful_clauses_but_not_false_ones():
    drafts = ["A dog sits. A lamp is under a shelf."]
    assert written(drafts, doubting("under", level=0.65)) == "A dog sits."
    assert written(drafts, doubting("under", level=0.65), min_words=5) == drafts[0]
    assert written(drafts, doubting("under", level=0.01), min_words=5) == "A dog sits."


def test_if_nothing_holds_the_likeliest_clause_shows_its_doubt():
    caption = caption_of(Verification().choose(candidates(["A dog sits. A cat sits."], doubting("dog", "cat"))))
    assert len(caption.sentences) == 1
    assert caption.confidence < 0.2
    assert marked("A b. C d.", [Sentence("A b.", 0.9), Sentence("C d.", 0.42)]) == "A b. C d. [doubtful: 42%]"


def test_a_request_keeps_only_the_clauses_that_answer_it():
    drafts = ["A baby sits on a bed. The shirt is red. A lamp is tall."]
    assert written(drafts, doubting(), content_focus(without=["people"])) == "The shirt is red. A lamp is tall."
    assert written(drafts, doubting(), content_focus(only=["clothing"])) == "The shirt is red."


def test_only_keeps_a_things_parts():
    drafts, focus = ["A bus is red. The wheels are black. The sky is blue."], content_focus(only=["vehicles"])
    assert written(drafts, doubting(), focus) == "A bus is red. The wheels are black."


def test_a_patch_that_lacks_a_thing_does_not_deny_it_of_the_image(talker, monkeypatch):
    captioner, focus = Captioner(talker, verify=True), content_focus(only=["dogs"])
    texts = ["A dog sits.", "There are no dogs.", "A dog is brown.", "There are no dogs.", "There are no dogs."]
    monkeypatch.setattr("focus_pl.captioner.captioner.verified", lambda *_: map(Caption, texts))
    whole = captioner.pyramid(Image.new("RGB", (64, 64)), focus, Pyramid(merge="local", merger=None))
    assert "A dog is brown." in whole.caption
    assert "no dogs" not in whole.caption


def test_nor_does_a_patch_of_the_same_size_as_another_image(talker, monkeypatch):
    captioner, focus = Captioner(talker, verify=True), content_focus(only=["dogs"])
    texts = ["A dog sits.", "A dog is brown.", *["There are no dogs."] * 8]
    monkeypatch.setattr("focus_pl.captioner.captioner.verified", lambda *_: map(Caption, texts))
    images = [Image.new("RGB", (side, side)) for side in (64, 32)]
    large, small = captioner.replies(images, focus, Pyramid(merge="global_local"))
    assert "no dogs" not in large.text
    assert "no dogs" in small.text


def test_only_says_none_when_there_is_none():
    both = content_focus(only=["animals", "clothing"])
    assert absence(both, doubting("animals", "clothing")).text == "There are no animals and no clothing."
    assert absence(both, doubting("animals")) is None
    assert absence(content_focus(only=["colors"]), doubting("colors")) is None
    assert absence(GENERAL, doubting("")) is None


def test_patches_add_what_is_new_and_true_of_the_whole():
    texts = ["A dog sits on a sofa.", "A dog sits on a sofa. A lamp is tall.", "A cup is on the left. Two cats sleep."]
    root = split((0, 0, 8, 8), 1, 2, 1)
    caption = patches.merged(root, [candidates([text], doubting()) for text in texts], Verification())
    assert caption.text == root.caption == "A dog sits on a sofa. A lamp is tall."
    assert [patch.own for _, patch in root.walk()] == texts


def test_packed_questions_have_the_answers_of_one_at_a_time(source, images, monkeypatch):
    monkeypatch.setattr("focus_pl.backbones.fast.QUESTION_TOKENS", 70)  # several passes
    policy = load_policy(source, MAX_PIXELS).policy
    texts = [claim_prompt(text) for text in ("A.", "A dog sits on the grass.", "The sky.", "A dog.")]
    shared, tokens = policy.template.first_difference([YES, NO])
    with torch.no_grad():
        found = policy.answer_log_probs(policy.encoded(images[0]), texts, [YES, NO])
        plain = [[plain_log_probs(policy, images[0], text, [*shared, t], 1.0)[-1] for t in tokens] for text in texts]
        torch.testing.assert_close(found, torch.tensor(plain), atol=1e-4, rtol=0)
        torch.testing.assert_close(
            found, Policy.answer_log_probs(policy, images[0], texts, [YES, NO]), atol=1e-4, rtol=0
        )
    assert len(set(tokens)) == 2


@pytest.mark.parametrize("family", ["smolvlm", "llava"])
def test_the_first_draft_is_the_greedy_caption(tiny_model, family, images):
    policy = load_policy(tiny_model(family), MAX_PIXELS).policy
    sampler, prompts = Sampler(policy), [policy.prompt(image, "Describe") for image in images[:2]]
    groups = sampler(prompts, Sampling(8, 3, 2.0, first_is_greedy=True))
    assert [group[0].ids for group in groups] == [group[0].ids for group in sampler(prompts, Sampling(8))]
    assert all(group[0].ids != group[1].ids for group in groups)


def test_an_image_is_encoded_once_and_a_batch_changes_nothing(talker, images, monkeypatch):
    monkeypatch.setenv("FOCUS_PL_FEATURE_CACHE_GIB", "0")
    captioner = Captioner(talker, verify=True, max_new_tokens=12, max_pixels=32 * 32)
    policy, encoded = captioner.model._policy, []
    monkeypatch.setattr(policy, "encode", lambda pixels, encode=policy.encode: encoded.append(1) or encode(pixels))
    together = list(captioner.replies(map(Image.open, images[:4])))
    assert len(encoded) == 4
    assert any(caption.sentences for caption in together)
    assert [caption.text for caption in together] == [captioner.caption(image) for image in images[:4]]


@pytest.fixture
def chat(mock, images):
    """It doubts the cat. Each image of the folder gets a caption of its own."""

    def answer(body):
        return says(NO if "cat" in prompt(body) else YES) if "Is this true?" in prompt(body) else next(drafts)

    drafts = iter(map(says, ["A dog sits. A cat sleeps.", "A cat sleeps."] * 9))
    mock.answer = answer
    return f"--chat={json.dumps(mock.chat_config())}", "--batch_size=1", *images[:2]


def test_a_folder_is_reviewed_least_sure_first_also_from_its_output(cli, refused, chat, images, tmp_path, mock):
    expected = [f"{images[1]}: A cat sleeps. [doubtful: 0%]", f"{images[0]}: A dog sits."]
    assert cli("caption", *chat, "--review", "--output=all.jsonl").out.splitlines() == expected
    asked = len(mock.asked)
    assert cli("caption", *chat, "--review", "--output=all.jsonl").out.splitlines() == expected
    assert len(mock.asked) == asked
    first = read_lines(tmp_path / "all.jsonl")[0]
    assert (first["confidence"], first["sentences"]) == (1, [{"text": "A dog sits.", "confidence": 1}])
    assert "another verify" in refused("caption", *chat, "--output=all.jsonl")
    assert "--no_verify" in refused("caption", *chat, "--no_verify", "--drafts=2")


def test_a_chat_verifies_a_local_model_and_its_failure_is_no_verdict(talker, images, mock):
    verification = Verification(verifier=ServerChat("mock", mock.url))
    captioner = Captioner(talker, verify=verification, max_new_tokens=12, max_pixels=32 * 32)
    mock.script(says("No."))
    assert captioner.caption(images[0], "only animals") == "There are no animals."
    mock.script(says("Perhaps."))
    [failure] = captioner.caption_all(images[:1], "only animals")
    assert "the verifier answered 'Perhaps.'" in str(failure)


def test_test_scores_what_caption_prints_when_both_verify(cli, refused, talker, benchmark, images, tmp_path):
    own = f"--model.source={talker}", "--model.max_new_tokens=12", "--run_dir=run"
    cli("test", benchmark, *own, "--model.verify={}", "--model.ban=[car]")
    scored = {
        line["image"]: line for line in read_lines(tmp_path / "run/captions.jsonl") if line["focus"] == "background"
    }
    options = f"--model={talker}", "--max_new_tokens=12", "--focus=background", "--verify", "--ban=car", "--json"
    printed = [json.loads(line) for line in cli("caption", *images[5:], *options).out.splitlines()]
    fields = ("caption", "sentences")
    assert [[*map(line.get, fields)] for line in printed] == [[*map(scored[i.name].get, fields)] for i in images[5:]]
    assert any(line.get("sentences") for line in printed)
    assert "another verify" in refused("test", benchmark, *own, "--model.ban=[car]")


def test_a_verified_pyramid_needs_no_merger(cli, chat, images):
    line = json.loads(
        cli("caption", *chat[:3], "--pyramid=1", "--grid=1x2", "--merge=verified", "--json", "--patches").out
    )
    assert line["caption"] == "A dog sits."
    assert len(line["patches"]) == 3


def test_training_asks_the_claims_of_labels_apart_from_the_captions(tmp_path, images):
    record = {"image": "0", "objects": ["dog"], "captions": {"general": "A dog."}}
    path = write_json(
        tmp_path / "labels.json", [record | {"claims": {"true": ["A dog sits."], "false": ["A cat sits."]}}]
    )
    assert [each.text for each in read_captions(path)] == ["A dog."]
    asked = [(each.prompt, each.text) for each in read_captions(path, for_training=True)[1:]]
    assert asked == [("Is this true? A dog sits.", "Yes"), ("Is this true? A cat sits.", "No")]
    examples = COCOSFTDataModule(path, images[0].parent)._images
    assert [list(each.pairs) for each in examples] == [[(GENERAL.prompt, "A dog.")], asked]
