import pytest

from focus_pl.language.grammar import listed, noun_phrase, relation_sentence


@pytest.mark.parametrize(
    ("name", "attributes", "phrase"),
    [
        ("car", ["old"], "an old car"),
        ("pole", ["metal", "black", "old", "thin"], "an old, thin black metal pole"),
        ("trees", ["green"], "green trees"),
        ("grass", ["tall"], "tall grass"),
        ("bus", [], "a bus"),
        ("people", [], "people"),
        ("slice of bread", [], "a slice of bread"),
        ("uniform", [], "a uniform"),
        ("sky", [], "the sky"),
        ("sky", ["blue"], "a blue sky"),
    ],
)
def test_noun_phrases(name, attributes, phrase):
    assert noun_phrase(name, tuple(attributes)) == phrase


@pytest.mark.parametrize(
    ("triple", "sentence"),
    [
        ("clouds, in, sky", "The clouds are in the sky."),
        ("men, wears, hats", "The men wear the hats."),
        ("men, carries, bag", "The men carry the bag."),
        ("man, watch, dog", "The man watches the dog."),
        ("cars, has a, wheel", "The cars have the wheel."),
        ("tail, of, cat", "The tail is part of the cat."),
        ("bridge, across, river", "The bridge is across the river."),
        ("trees, is behind, trees", "The trees are behind other trees."),
    ],
)
def test_relations(triple, sentence):
    assert relation_sentence(*triple.split(", ")) == sentence


def test_lists():
    assert [listed("abc"[:n]) for n in (1, 2, 3)] == ["a", "a and b", "a, b and c"]
    assert listed(["a, b", "c", "d"]) == "a, b; c; and d"
