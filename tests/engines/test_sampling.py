import pytest
import torch
from transformers import RepetitionPenaltyLogitsProcessor

from focus_pl.backbones.loading import DEMO_MODEL, load_policy
from focus_pl.backbones.tuning import LoRA
from focus_pl.demo import photographs
from focus_pl.engines import Sampler, Sampling, cpu
from focus_pl.engines.sampling import TokenSampler, sample_inverse_cdf
from tests.helpers import chat_inputs, moved_policy, plain_log_probs
from tests.tiny import SPARE_IDS

TEXTS = ["Describe this image.", "Go", "Describe the main subjects in the foreground of this image."]


def favour(policy, ids, bonus):
    """Raise some logits, through the weights, so that every path through the model sees it."""
    head = policy.model.get_output_embeddings()
    head.bias = torch.nn.Parameter(torch.zeros(head.out_features).index_fill(0, torch.tensor(sorted(ids)), bonus))


@torch.no_grad()
def assert_three_passes_agree(policy, images, texts, settings):
    prompts = [policy.prompt(image, text) for image, text in zip(images, texts, strict=True)]
    groups = Sampler(policy)(prompts, settings)
    for image, text, prompt, group in zip(images, texts, prompts, groups, strict=True):
        sampled = torch.tensor([value for completion in group for value in completion.log_probs])
        packed = policy(prompt, [completion.ids for completion in group], settings.temperature)
        plain = torch.cat([plain_log_probs(policy, image, text, c.ids, settings.temperature) for c in group])
        torch.testing.assert_close(sampled, plain, atol=1e-4, rtol=0)
        torch.testing.assert_close(packed, plain, atol=1e-4, rtol=0)
    return [completion for group in groups for completion in group]


@pytest.mark.parametrize("lora", [None, LoRA(rank=2)], ids=["full", "lora"])
@pytest.mark.parametrize("group_size", [6, 11], ids=["plain_cache", "shared_prompt"])
def test_sampler_equals_trainer_equals_transformers(source, images, lora, group_size, monkeypatch):
    monkeypatch.setattr(cpu, "SMALL_WEIGHT", 1024)  # some layers are packed, and some are not
    policy, _ = moved_policy(source, lora)
    favour(policy, policy.eos_ids, 3.5)
    completions = assert_three_passes_agree(policy, images[:3], TEXTS, Sampling(10, group_size, 0.9))
    assert len({len(completion.ids) for completion in completions}) > 4  # rows left the batch at many times


@pytest.mark.skipif(not cpu.can_pack(torch.device("cpu"), torch.float32), reason="needs oneDNN")
def test_frozen_weights_are_packed_once_and_a_change_is_still_followed(talker, images, monkeypatch):
    policy, packs = load_policy(talker, 1024).policy, []
    monkeypatch.setattr(cpu, "packed", lambda *layer, real=cpu.packed: packs.append(1) or real(*layer))
    sampler = Sampler(policy)
    first = assert_three_passes_agree(policy, images[:1], ["Go"], Sampling(5, 2, 1.0))
    assert packs
    packs.clear()
    assert sampler([policy.prompt(images[0], "Go")], Sampling(5, 2, 1.0)) == [first]
    assert not packs
    policy.decoder.layers[0].mlp.up_proj.weight.mul_(3)
    assert assert_three_passes_agree(policy, images[:1], ["Go"], Sampling(5, 2, 1.0)) != first


@pytest.mark.slow
def test_sampler_equals_trainer_on_the_real_model():
    paths = list(photographs(["coffee.png", "camera.png"]).values())
    assert_three_passes_agree(load_policy(DEMO_MODEL).policy, paths, TEXTS[:2], Sampling(6, 2, 0.9))


def test_greedy_decoding_equals_generate(source, images):
    policy, _ = moved_policy(source)
    groups = Sampler(policy)([policy.prompt(image, "Go") for image in images[:3]], Sampling(8))
    plain = {"do_sample": False, "repetition_penalty": 1.0, "suppress_tokens": policy.banned.nonzero()[:, 0].tolist()}
    for image, [completion] in zip(images, groups, strict=False):
        inputs = chat_inputs(policy.processor, image, "Go")
        expected = policy.model.generate(**inputs, max_new_tokens=8, **plain)[0, inputs["input_ids"].shape[1] :]
        assert completion.ids == expected.tolist()


def test_a_repetition_penalty_equals_transformers_on_the_captions_own_tokens(source, images):
    policy, _ = moved_policy(source)
    prompts, banned = [policy.prompt(image, "Go") for image in images[:3]], policy.banned.nonzero()[:, 0].tolist()
    favour(policy, [Sampler(policy)(prompts, Sampling(1))[0][0].ids[0]], 1.0)
    groups = Sampler(policy)(prompts, Sampling(8, repetition_penalty=3.0))
    assert [c.ids for [c] in groups] != [c.ids for [c] in Sampler(policy)(prompts, Sampling(8))]
    for image, [completion] in zip(images, groups, strict=False):
        inputs = chat_inputs(policy.processor, image, "Go")
        start = inputs["input_ids"].shape[1]
        plain = {"do_sample": False, "repetition_penalty": 1.0, "suppress_tokens": banned}
        penalty = [RepetitionPenaltyLogitsProcessor(3.0, prompt_ignore_length=start)]
        expected = policy.model.generate(**inputs, max_new_tokens=8, logits_processor=penalty, **plain)[0, start:]
        assert completion.ids == expected.tolist()


def test_a_group_depends_on_its_seed_and_not_on_the_batch(source, images):
    policy, _ = moved_policy(source)
    prompts = [policy.prompt(image, text) for image, text in zip(images, TEXTS, strict=False)]

    def ids(prompts, seeds, batch_size=64):
        return [[c.ids for c in group] for group in Sampler(policy)(prompts, Sampling(8, 3, 1.0, batch_size), seeds)]

    together = ids(prompts, [7, 8, 9])
    assert ids(prompts, [7, 8, 9], batch_size=1) == together
    assert ids(prompts[::-1], [9, 8, 7]) == together[::-1]
    assert ids(prompts, [1, 2, 3]) != together


def test_samples_follow_the_distribution_and_not_the_models_generation_defaults(talker, images):
    policy, _ = moved_policy(talker)
    assert policy.model.generation_config.top_k == 1
    prompt = policy.prompt(images[0], "dog")
    [group] = Sampler(policy)([prompt], Sampling(1, 4000, 0.7))
    tokens = (~policy.banned).nonzero().tolist()
    expected = policy(prompt, tokens, 0.7).exp().detach()
    found = torch.tensor([sum(completion.ids == token for completion in group) for token in tokens]) / len(group)
    torch.testing.assert_close(found, expected, atol=0.025, rtol=0)
    assert group[0].entropy == pytest.approx(-(expected * expected.log()).sum().item(), abs=1e-4)


def test_placeholders_and_ids_beyond_the_tokenizer_are_never_sampled(source, images):
    policy, _ = moved_policy(source)
    beyond = range(len(policy.tokenizer), len(policy.tokenizer) + SPARE_IDS)
    tempting = {policy.model.config.image_token_id, *beyond}
    favour(policy, tempting, 50)
    completions = assert_three_passes_agree(policy, images[:1], TEXTS[:1], Sampling(6, 8, 0.9))
    assert not tempting & {token for completion in completions for token in completion.ids}


def test_every_end_token_ends_a_sample_in_any_slot(source, images):
    policy, _ = moved_policy(source)
    favour(policy, policy.eos_ids, 5)
    [group] = Sampler(policy)([policy.prompt(images[0], "Go")], Sampling(3, 200, 1.0))
    ended = [completion for completion in group if not completion.cut_off]
    assert len(policy.eos_ids) == 2
    assert policy.tokenizer.pad_token_id in policy.eos_ids
    assert {completion.ids[-1] for completion in ended} == policy.eos_ids
    assert {len(completion.ids) for completion in ended} == {1, 2, 3}
    assert {len(completion.ids) for completion in group if completion.cut_off} == {3}
    assert all(not policy.eos_ids & set(c.ids[:-1]) and len(c.log_probs) == len(c.ids) for c in group)
    assert all(completion.text == "" for completion in ended if len(completion.ids) == 1)


def test_pick_never_draws_an_impossible_token():
    probabilities = torch.tensor([0, 0.3, 0, 0.69999, 0]).expand(3, -1)
    assert sample_inverse_cdf(probabilities, torch.tensor([0, 0.5, 1 - 2**-24])).tolist() == [1, 3, 3]


def test_qwen_draws_the_same_on_the_plain_path(tiny_model, images, monkeypatch):
    """Its state between calls, and its token types, are the hardest that the generic path meets."""

    def drawn():
        policy = load_policy(tiny_model("qwen"), 2048).policy
        favour(policy, policy.eos_ids, 3.5)
        return [
            completion.ids for completion in assert_three_passes_agree(policy, images[:3], TEXTS, Sampling(8, 4, 0.9))
        ]

    fast = drawn()
    monkeypatch.setattr("focus_pl.backbones.loading.FAMILIES", {})
    assert drawn() == fast


def test_each_group_is_handed_on_as_soon_as_its_last_caption_ends(talker, images, monkeypatch):
    policy, _ = moved_policy(talker)
    favour(policy, policy.eos_ids, 3.5)
    drawn, handed = [], {}
    monkeypatch.setattr(
        TokenSampler, "sample", lambda *given, real=TokenSampler.sample: drawn.append(1) or real(*given)
    )
    prompts = [policy.prompt(image, "Go") for image in images]
    groups = Sampler(policy)(prompts, Sampling(20, 2, 0.9), on_group=lambda n, _: handed.update({n: len(drawn)}))
    assert handed == {index: max(len(own.ids) for own in group) for index, group in enumerate(groups)}
    assert len(set(handed.values())) > 1
