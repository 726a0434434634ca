import pytest
import torch
from PIL import Image

from focus_pl.backbones import fast
from focus_pl.backbones.loading import load_policy
from focus_pl.backbones.precision import store_in_bf16
from focus_pl.backbones.tuning import LoRA, make_trainable, trainable_weights
from focus_pl.engines import Sampler, Sampling
from focus_pl.errors import UserError
from tests.helpers import assert_same_gradient, chat_inputs, moved_policy, take_gradient
from tests.tiny import MAX_PIXELS

COMPLETIONS = [[5, 6, 7, 8], [9], [10, 11, 12, 3, 4, 5]]


def count_calls(module):
    calls = []
    module.register_forward_pre_hook(lambda _, inputs: calls.append(inputs))
    return calls


def test_the_prompt_is_the_processors_own(fast_source, images):
    policy, _ = moved_policy(fast_source)
    for image in images[:3]:
        expected = chat_inputs(policy.processor, image, "Describe this image.")["input_ids"][0]
        assert policy.prompt(image, "Describe this image.").ids.tolist() == expected.tolist()


def test_a_prompt_that_spells_special_tokens_stays_text(fast_source, images):
    policy, _ = moved_policy(fast_source)
    special = [policy.model.config.image_token_id, *policy.eos_ids]
    plain, tricky = (policy.prompt(images[0], text).ids for text in ("Go", policy.tokenizer.decode(special)))
    assert [(tricky == token).sum() for token in special] == [(plain == token).sum() for token in special]


def test_scores_depend_on_their_own_image_alone(source, images):
    policy, _ = moved_policy(source)
    first, other, again = (policy(policy.prompt(images[n], "Go"), COMPLETIONS, 1.0) for n in (1, 5, 1))
    assert torch.equal(first, again)
    assert not torch.allclose(first, other, atol=1e-3)


def test_a_large_image_is_scaled_down(fast_source, tmp_path):
    Image.new("RGB", (3000, 2000), "red").save(tmp_path / "large.jpg")
    small, large = (
        load_policy(fast_source, n).policy.prompt(tmp_path / "large.jpg", "") for n in (1024, 4 * MAX_PIXELS)
    )
    assert len(small.features) < len(large.features) <= 256


def test_an_image_is_encoded_once_and_a_prompt_prefilled_once(fast_source, images):
    policy, reference = moved_policy(fast_source, LoRA(rank=2))
    sampler = Sampler(policy)
    sampler([policy.prompt(images[1], "")], Sampling(1))  # its first call checks the fused layers
    encoded, projected = count_calls(policy.vision[0]), count_calls(policy.decoder.rotary_emb)  # once in each pass
    prompt = [policy.prompt(images[0], text) for text in ("One", "Two")][-1]
    sampler([prompt], Sampling(1, 8, 1.0))
    with reference() as frozen:
        frozen(prompt, COMPLETIONS, 1.0)
    policy(prompt, COMPLETIONS, 1.0)
    assert len(encoded) == 1
    assert [inputs[0].shape[:2] for inputs in projected] == [(1, len(prompt))] + [(1, len(prompt) + 11)] * 2


def test_the_feature_cache_is_bounded(talker, images, monkeypatch):
    monkeypatch.setattr(fast, "FEATURE_CACHE_BYTES", 1000)
    monkeypatch.setenv("FOCUS_PL_FEATURE_CACHE_GIB", "0")  # the one on disk would answer instead
    policy = load_policy(talker, 1024).policy
    encoded = count_calls(policy.vision[0])
    for n in (0, 0, 1, 0):
        policy.prompt(images[n], "")
    assert len(encoded) == 3


def test_features_cached_in_inference_mode_serve_training(talker, images):
    policy, _ = moved_policy(talker)
    with torch.inference_mode():
        policy.prompt(images[0], "")
    policy(policy.prompt(images[0], ""), COMPLETIONS, 1.0).sum().backward()
    assert take_gradient(policy).norm() > 0


def test_head_chunks_and_activation_checkpointing_leave_the_gradient(fast_source, images, monkeypatch):
    policy, _ = moved_policy(fast_source, LoRA(rank=2))
    prompt = policy.prompt(images[0], "Go")
    expected_samples = Sampler(policy)([prompt], Sampling(5, 2, 1.0))
    policy(prompt, COMPLETIONS, 0.9).sum().backward()
    expected = take_gradient(policy)

    monkeypatch.setattr(fast, "HEAD_CHUNK", 4)
    monkeypatch.setattr(fast, "HEAD_LOGITS", 0)
    policy.checkpoint_activations()
    assert Sampler(policy)([prompt], Sampling(5, 2, 1.0)) == expected_samples
    layer, head = count_calls(policy.decoder.layers[0].mlp), count_calls(policy.model.get_output_embeddings())
    policy(prompt, COMPLETIONS, 0.9).sum().backward()
    assert_same_gradient(take_gradient(policy), expected)
    assert len(layer) == 2  # computed again in the backward pass
    assert max(len(inputs[0]) for inputs in head) == 4


@pytest.mark.parametrize("lora", [None, LoRA(rank=2)], ids=["full", "lora"])
@pytest.mark.parametrize("train_vision", [False, True])
def test_the_reference_stays_the_starting_model(source, images, lora, train_vision):
    start = load_policy(source, MAX_PIXELS).policy
    expected = start(start.prompt(images[0], "Go"), COMPLETIONS, 1.0)
    policy, reference = moved_policy(source, lora, train_vision)
    trainable, prompt = set(trainable_weights(policy)), policy.prompt(images[0], "Go")
    with reference() as frozen:
        torch.testing.assert_close(frozen(prompt, COMPLETIONS, 1.0), expected)
    assert not torch.allclose(policy(prompt, COMPLETIONS, 1.0), expected, atol=1e-3)
    assert set(trainable_weights(policy)) == trainable


def test_a_lora_target_may_have_wildcards(talker):
    policy = load_policy(talker).policy
    make_trainable(policy, LoRA(targets=["layers.1.*", "layers.[1-9].mlp.up_proj"]), False)
    names = list(trainable_weights(policy))
    assert len(names) == 2 * 7
    assert all(".layers.1." in name and "vision" not in name for name in names)


def test_a_lora_target_that_matches_nothing_is_an_error(talker):
    with pytest.raises(UserError, match=r"'qkv' matches no layer; the model has .*q_proj"):
        make_trainable(load_policy(talker).policy, LoRA(targets=["q_proj", "qkv"]), False)


@pytest.mark.parametrize(("family", "expected"), [("smolvlm", {3, 5}), ("internvl", {1, 4, 5})])
def test_the_test_images_span_several_tile_counts(tiny_model, images, family, expected):
    policy, _ = moved_policy(tiny_model(family))
    assert {len(policy.prompt(image, "").features) // 4 for image in images[:4]} >= expected


def test_the_plain_path_says_so_and_refuses_special_tokens(tiny_model, images, monkeypatch):
    warnings = []
    monkeypatch.setattr("focus_pl.backbones.loading.log.warning", lambda text, *values: warnings.append(text % values))
    policy = load_policy(tiny_model("llava")).policy
    assert "llava models have no fast path" in warnings[0]
    with pytest.raises(UserError, match="special token <image>"):
        policy.prompt(images[0], "What is <image>?")


def test_bf16_storage_changes_no_result_under_autocast(source, images):
    policy, _ = moved_policy(source, LoRA(rank=2))
    with torch.autocast("cpu", torch.bfloat16):
        prompt = policy.prompt(images[0], "Go")
        expected = policy(prompt, COMPLETIONS, 1.0)
        store_in_bf16(policy)
        assert torch.equal(policy(prompt, COMPLETIONS, 1.0), expected)
    assert policy.model.get_output_embeddings().weight.dtype == torch.bfloat16
    assert {weight.dtype for weight in trainable_weights(policy).values()} == {torch.float32}


@pytest.mark.parametrize(
    ("family", "decoder", "vision"),
    [
        ("smolvlm", "text_model", ["vision_model", "connector"]),
        ("qwen", "language_model", ["visual"]),
        ("qwen3", "language_model", ["visual"]),
        ("internvl", "language_model", ["vision_tower", "multi_modal_projector"]),
    ],
)
def test_a_familys_decoder_and_vision_are_found(tiny_model, family, decoder, vision):
    policy = load_policy(tiny_model(family), MAX_PIXELS).policy
    assert policy.decoder is policy.model.model.get_submodule(decoder)
    assert policy.vision == [policy.model.model.get_submodule(name) for name in vision]
