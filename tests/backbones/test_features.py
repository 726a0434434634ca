import pytest
import torch

from focus_pl.backbones.loading import load_policy
from tests.tiny import MAX_PIXELS


@pytest.fixture
def features(fast_source, images, monkeypatch):
    """An image's features from a newly loaded model, and whether its vision tower ran."""

    def compute(image=images[0], change=0.0):
        policy, ran = load_policy(fast_source, MAX_PIXELS).policy, []
        next(policy.vision[0].parameters()).add_(change)
        encode = policy.image_features
        monkeypatch.setattr(policy, "image_features", lambda pixels: ran.append(1) or encode(pixels))
        return policy.prompt(image, "Describe it.").features, bool(ran)

    return compute


def test_a_second_process_reads_what_the_first_computed(features, images):
    (first, ran), (second, ran_again) = features(), features()
    assert (ran, ran_again, torch.equal(first, second)) == (True, False, True)
    assert features(images[1])[1]
    assert features(change=0.1)[1]


def test_it_can_be_turned_off(features, monkeypatch):
    monkeypatch.setenv("FOCUS_PL_FEATURE_CACHE_GIB", "0")
    assert [features()[1], features()[1]] == [True, True]


def test_a_broken_cache_costs_only_time(features, cache_file, warned):
    (cache_file.parent / "features-1").mkdir(parents=True)
    (cache_file.parent / "features-1/cache.db").write_text("no database" * 100)
    assert features()[1]
    assert "Going on without the cache" in warned.text
