import pytest
from hypothesis import given
from hypothesis import strategies as st

from focus_pl.metrics.bootstrap import interval
from focus_pl.metrics.controls import control, difference, loops
from focus_pl.utils.seeds import derangement


def record(image, focus="attribute", **own):
    return {"image": image, "focus": focus, "controls": {"coverage": 0.0, "violation": 0.0, "loops": False} | own}


@given(st.sets(st.text(max_size=3), min_size=2, max_size=20))
def test_chance_comes_from_a_permutation_with_no_fixed_point(names):
    others = derangement(names, "chance")
    assert set(others) == set(others.values()) == names
    assert all(name != other for name, other in others.items())
    assert others == derangement(sorted(names), "chance")


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("The sky is blue. The grass is green. The sky is blue.", True),
        ("A plate, a fork, a fork, a fork and a knife.", True),
        ("A man stands in front of a tall tree, and a man stands in front of a tall tree again.", True),
        ("A dog is in front of the house. A cat is in front of the house.", False),
        ("1. A dog\n2. A cat", False),
        ("", False),
    ],
)
def test_loops(caption, expected):
    assert loops(caption) is expected


def test_means_weigh_focuses_alike_and_shares_are_pooled():
    records = [
        record("a", coverage=0.5, chance=0.1, violation=0.1, objects=["x"], invented=["x"]),
        record("b", coverage=0.3, chance=0.1, objects=["x", "y", "z"], invented=[]),
        record("a", "relation", coverage=0.1, chance=0.0, objects=[], invented=[]),
    ]
    values = [control(records, name)[0] for name in ("chance", "grounded", "aim", "invented")]
    assert values == pytest.approx([5, 20, 90, 25])


def test_an_undefined_control_is_none():
    assert [control([record("a"), record("b")], name) for name in ("aim", "chance")] == [(None, None)] * 2
    assert control([{"image": "a", "focus": "attribute"}], "loops") == (None, None)


def test_intervals_are_those_of_the_plain_bootstrap_and_differences_are_paired():
    old = [record(str(n), coverage=n / 20, chance=0.0) for n in range(10)]
    new = [record(str(n), coverage=n / 20 + 0.1, chance=0.0) for n in range(12)]
    assert control(old, "grounded")[1] == pytest.approx(interval({(str(n), "attribute"): 5 * n for n in range(10)}))
    change, bounds = difference(new, old, "grounded")
    assert (change, *bounds) == pytest.approx((10, 10, 10))
