import pytest

from focus_pl.errors import UserError
from focus_pl.language import wordnet
from focus_pl.language.claims import split_claims
from focus_pl.language.pipelines import DEFAULT_PIPELINE, load_pipeline
from focus_pl.rewards.scene.parse import parse_captions


@pytest.fixture
def nlp():
    return load_pipeline(DEFAULT_PIPELINE)


def test_markdown_goes_and_a_line_break_ends_a_sentence(nlp):
    caption = "## The *scene*\n\n- **A dog** is 2.5 m long. It has a [collar](x.html)\n2. Two `dogs` see _Paris_\n---"
    [parsed] = parse_captions(nlp, [caption])
    assert parsed.sentences == ("The scene", "A dog is 2.5 m long.", "It has a collar", "Two dogs see Paris")
    assert (parsed.nouns["dog"], parsed.nouns["paris"]) == ({1, 3}, {3})


@pytest.mark.parametrize(
    ("category", "description", "claims"),
    [
        ("fridge", "a white fridge with side-by-side doors", ["is white", "has side-by-side doors"]),
        (
            "man",
            "The man is wearing a shirt and a cap, and has hair.",
            ["is wearing a shirt", "is wearing a cap", "has hair"],
        ),
        ("table", "The table is brown, wooden and scratched.", ["is brown", "is wooden", "is scratched"]),
        ("coffee table", "a low coffee table made of glass", ["is low", "is made of glass"]),
        ("dog", "There is a small dog that wears a collar.", ["is small", "wears a collar"]),
        ("dog", "brown and fluffy", ["is brown", "is fluffy"]),
        ("dog", "a dog", []),
    ],
)
def test_a_description_splits_into_single_claims(nlp, category, description, claims):
    assert split_claims(nlp(description)[:], category) == [f"The {category} {claim}." for claim in claims]


def test_a_pipeline_is_fetched_once_into_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FOCUS_PL_CACHE", str(tmp_path))
    monkeypatch.setattr("spacy.util.is_package", lambda name: False)
    load = load_pipeline.__wrapped__
    assert load(DEFAULT_PIPELINE)("Two dogs ran.")[1].lemma_ == "dog"
    monkeypatch.setattr("rattler.Gateway", None)
    assert load(DEFAULT_PIPELINE).meta["name"] == "core_web_sm"
    with pytest.raises(UserError, match=r"cannot load the spaCy pipeline 'en_core_web_md'.*spacy download"):
        load("en_core_web_md")


def test_the_table_of_nouns_carries_wordnets_licence_whole():
    assert wordnet._table()["license"].startswith("This software and database is being provided to you")
