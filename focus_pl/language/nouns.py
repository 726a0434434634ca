"""Names of things: their dictionary form, and when one name is a synonym, a kind or a part of another."""

import functools
from collections.abc import Collection

from focus_pl.language import wordnet
from focus_pl.language.attributes import is_attribute
from focus_pl.language.grammar import words

# Nouns that speak of the picture, of a place in it or of an amount, and name no object.
_NOT_OBJECTS = words(
    "adult air angle area array atmosphere back backdrop background bit black blue bottom brown bunch center centre "
    "cluster collection color colour composition corner couple design detail direction display distance element end "
    "environment expanse feature focus foreground front gray green grey group half image item kind landscape left lot "
    "material midair middle object one other pair pale part photo photograph picture pink place portion position "
    "profile purple rear red rest right row scene section set setting shade shape side silhouette size space stretch "
    "structure style subject surroundings texture thing tone top type variety view way white yellow"
)
# Parts and marks that almost anything has. Before "of", they are amounts: "a strip of grass".
GENERIC_PARTS = words(
    "band bank bar base block border cover edge flight frame gap grid handle layer line marking panel patch pattern "
    "piece pile print rim ring slat slice spot stack strip stripe surface tip trim tuft underside wedge"
)
# Objects that WordNet lacks, or knows mostly in an abstract sense.
_OBJECTS = words(
    "advertisement blinds buoy flame footprint forest lettering logo longboard newspaper racket ripple signal splash "
    "step tag wave woods"
)
_ANIMAL_PARTS = words("beak feather fur hoof horn mane muzzle paw snout tail tusk whisker wing wool")
_IRREGULAR = {"men": "man", "women": "woman", "children": "child", "feet": "foot", "teeth": "tooth", "mice": "mouse"}
_IRREGULAR |= {"geese": "goose", "leaves": "leaf", "knives": "knife", "shelves": "shelf", "calves": "calf"}
_ALWAYS_PLURAL = words("glasses shorts goggles sunglasses scissors fries stairs bleachers blinds woods gas lens grass")
_ENDINGS = (("s", ""), ("es", ""), ("ies", "y"), ("ves", "f"), ("men", "man"))
# Everyday words that WordNet lacks, or knows in another sense first.
_ALIASES = {
    **dict.fromkeys(("people", "crowd", "individual", "human", "someone"), "person"),
    **dict.fromkeys(("clothes", "outfit", "attire", "apparel"), "clothing"),
    **dict.fromkeys(("vegetation", "greenery"), "plant"),
    **{"pant": "trouser", "hoodie": "sweatshirt", "nightstand": "table", "bike": "bicycle", "plane": "airplane"},
    **{"tv": "television", "remote": "remote control", "smartphone": "phone", "cattle": "cow", "fries": "french fries"},
}
# Kinds that everyday speech draws wider than WordNet does.
_WIDER = {
    "clothing": ("footwear", "footgear", "glasses", "goggles", "jewelry", "wristwatch"),
    "vehicle": ("public transport", "locomotive"),
    "food": ("solid food", "beverage"),
    "plant": ("plant part", "hedge"),
    "building": ("house", "tower"),
}
_ALSO = {
    "clothing": words("watch jersey glove skirt"),
    "furniture": words("shelf cupboard bookshelf"),
    "tableware": words("plate bowl knife glass mug"),
    "person": words("driver"),
}
# In a photograph these are rarely what WordNet's first sense says: a bat is no animal, and a napkin no diaper.
_OTHER_SENSE = words(
    "arch bat coach controller dome feeder game hay hood hose letter lid mast menu mitt mouse mug napkin packet page "
    "palm pasture pile planter poster sack speaker tank wave wrapper"
)
# Names that people use for each other, although WordNet keeps them apart.
_INTERCHANGEABLE = [
    frozenset(group.split(", "))
    for group in (
        "sea, ocean, water",
        "beach, shore, sand, shoreline, coast",
        "grass, lawn, turf, field, meadow, pasture",
        "road, street, pavement, asphalt",
        "sidewalk, pavement, path, walkway",
        "ground, floor, dirt",
        "hill, hillside, slope, mountain",
        "fence, railing, rail",
        "lamp, light",
        "bush, shrub, hedge, brush, plant",
        "forest, woods",
        "table, desk",
        "counter, countertop",
        "cup, mug",
        "plate, dish",
        "pole, post",
        "rug, carpet, mat",
        "evergreen, pine",
        "pillow, cushion",
        "coat, jacket",
        "hat, cap",
        "shoe, sneaker",
        "child, kid",
    )
]
_GENDERS = (words("man boy guy gentleman male"), words("woman girl lady female"))
_NEAR_KIND = 2  # steps in WordNet, as from "sedan" to "car"


@functools.lru_cache(1 << 16)
def normal_name(text: str) -> str:
    """In the singular, and without the words before it that WordNet does not join to it: "red buses" is "bus"."""
    *before, last = text.lower().replace("-", " ").split() or [""]
    for start in range(max(len(before) - 2, 0), len(before)):
        for ending in (_singular(last), last):  # WordNet also lists "blue sky" and "young man"
            if not is_attribute(before[start]) and wordnet.is_listed(name := " ".join([*before[start:], ending])):
                return name
    return _ALIASES.get(last) or _ALIASES.get(_singular(last), _singular(last))


def is_object(name: str) -> bool:
    return name in GENERIC_PARTS or name in _OBJECTS or (name not in _NOT_OBJECTS and wordnet.is_physical(name))


@functools.lru_cache(1 << 18)
def is_kind(name: str, kind: str) -> bool:
    """Whether `name`, in its usual sense, is `kind` or a kind of it: a cardigan is clothing. Both are normal names."""
    if name == kind or name in _ALSO.get(kind, ()):
        return True
    if name in _OTHER_SENSE or (name, kind) == ("grass", "food") or (kind == "plant" and is_kind(name, "food")):
        return False
    roots = {sense for noun in (kind, *_WIDER.get(kind, ())) for sense in wordnet.main_senses(noun)}
    return any(roots & wordnet.hypernyms(sense) for sense in wordnet.main_senses(name))


@functools.lru_cache(1 << 18)
def is_same(name: str, other: str) -> bool:
    """Whether a caption may mean one thing by both: "couch" and "sofa", or "racket" and "tennis racket"."""
    if name == other or any(name in group and other in group for group in _INTERCHANGEABLE):
        return True
    return any(
        one.endswith(f" {two}") or not set(wordnet.main_senses(one)).isdisjoint(wordnet.senses(two))
        for one, two in ((name, other), (other, name))
    )


def referents(name: str, known: Collection[str]) -> list[str]:
    """The known names that a caption may mean by `name`: synonyms, kinds of it, and what it is a kind of."""
    return [
        other
        for other in known
        if is_same(name, other) or is_kind(other, name) or _is_compound(other, name) or _is_narrower(name, other, known)
    ]


def is_visible(name: str, known: Collection[str]) -> bool:
    """Whether the name is one of the known ones, or a synonym, a kind or a part of one."""
    return name in GENERIC_PARTS or bool(referents(name, known)) or is_part(name, known)


def is_body_part(name: str) -> bool:
    senses = () if name in _OTHER_SENSE else wordnet.senses(name)
    return name in _ANIMAL_PARTS or (bool(senses) and wordnet.lexical_class(senses[0]) == "body")


def is_part(name: str, known: Collection[str]) -> bool:
    if is_body_part(name) and any(is_kind(other, "person") or is_kind(other, "animal") for other in known):
        return True
    wholes = frozenset().union(*map(wordnet.wholes, wordnet.senses(name)))
    return any(wholes & wordnet.hypernyms(sense) for other in known for sense in wordnet.main_senses(other))


def _singular(word: str) -> str:
    if word in _ALWAYS_PLURAL or word.endswith(("ss", "us")):
        return word
    stems = (word.removesuffix(end) + new for end, new in _ENDINGS if word.endswith(end))
    return _IRREGULAR.get(word) or next((stem for stem in stems if wordnet.is_listed(stem) or stem in _ALIASES), word)


def _is_compound(name: str, head: str) -> bool:
    """As "surfboard" is of "board"."""
    return len(head) > 3 and len(name) > len(head) + 2 and name.endswith(head)


def _is_narrower(name: str, wider: str, known: Collection[str]) -> bool:
    """A puppy is no invention where a dog is listed. A dog is one where an animal and a cat are."""
    if is_kind(name, "person") and is_kind(wider, "person"):  # one person has many names, and only a gender conflicts
        listed = [gender for gender in _GENDERS if not gender.isdisjoint(known)]
        said = next((gender for gender in _GENDERS if name in gender), None)
        return not said or wider in said or ((said in listed or not listed) and not any(wider in g for g in listed))
    return _is_near_kind(name, wider) and not any(
        is_kind(other, wider) and not is_same(other, wider) for other in known
    )


@functools.lru_cache(1 << 18)
def _is_near_kind(name: str, kind: str) -> bool:
    kinds = wordnet.main_senses(kind)
    return any(not wordnet.hypernyms(sense, _NEAR_KIND).isdisjoint(kinds) for sense in wordnet.main_senses(name))
