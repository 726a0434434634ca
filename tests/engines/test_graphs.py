"""What a GPU changes in the sampler, played on a CPU, and on a GPU where there is one."""

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

from focus_pl.engines import Sampling, graphs, native, sample
from tests.engines.test_sampling import TEXTS, favour
from tests.helpers import moved_policy


def drawn(policy, images):
    prompts = [policy.prompt(image, text) for image, text in zip(images, TEXTS, strict=False)]
    settings = Sampling(24, 8, 0.9, repetition_penalty=1.2)
    return [completion for group in sample(policy, prompts, settings) for completion in group]


def assert_same(found, expected):
    assert len({len(completion.ids) for completion in expected}) > 6
    assert [completion.ids for completion in found] == [completion.ids for completion in expected]
    for one, other in zip(found, expected, strict=True):
        assert one.log_probs == pytest.approx(other.log_probs, abs=1e-4)


@pytest.fixture
def policy(fast_source):
    policy, _ = moved_policy(fast_source)
    favour(policy, policy.eos_ids, 3.0)
    return policy


def test_looking_seldom_for_finished_rows_changes_no_sample(policy, images, monkeypatch):
    expected = drawn(policy, images)
    monkeypatch.setattr(native, "CPU_EOS_CHECK_INTERVAL", native.EOS_CHECK_INTERVAL)
    assert_same(drawn(policy, images), expected)


def test_a_recorded_step_replays(policy, images, monkeypatch):
    """Like a capture, make_fx keeps the kernels and their tensors, and refuses a read on the host."""
    recorded = []

    def capture_and_run(step):
        recorded.append(make_fx(step)())
        return recorded[-1]

    expected = drawn(policy, images)
    monkeypatch.setattr(native, "use_graphs", lambda _: True)
    monkeypatch.setattr(graphs, "capture_and_run", capture_and_run)
    assert_same(drawn(policy, images), expected)
    assert 2 <= len(recorded) <= 3  # for 24, 16 and 8 rows


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("with_graphs", ["0", "1"])
def test_a_gpu_draws_what_a_cpu_draws(policy, images, monkeypatch, with_graphs):
    expected = drawn(policy, images)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    monkeypatch.setenv("FOCUS_PL_CUDA_GRAPHS", with_graphs)
    assert_same(drawn(policy.cuda(), images), expected)


def test_buckets():
    assert [graphs.bucket(running, 40) for running in (1, 8, 9, 16, 17, 33, 40)] == [8, 8, 16, 16, 32, 40, 40]
