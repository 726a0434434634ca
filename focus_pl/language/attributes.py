"""Words for how things look: their dictionary form, and their kinds."""

from focus_pl.language.grammar import words

KINDS = {
    "color": words(
        "amber aqua beige black blond blue bronze brown brunette burgundy colorful cream crimson cyan gold gray green "
        "ivory khaki lavender lime magenta maroon navy olive orange peach pink purple red scarlet silver tan teal "
        "turquoise violet white yellow"
    ),
    "material": words(
        "aluminum asphalt bamboo brass brick canvas cardboard cement ceramic chrome cloth concrete copper cotton denim "
        "fabric glass granite iron lace leather marble metal paper plastic porcelain rubber silk stainless steel stone "
        "straw tile velvet vinyl wicker wire wood wool"
    ),
    "size": words("deep high large long low narrow short small tall thick thin wide"),
    "shape": words("arched curved cylindrical flat octagonal oval pointed rectangular round square triangular"),
    "pattern": words("checkered dotted floral patterned plaid plain speckled spotted striped"),
    "number": words("two three four five six seven eight nine ten"),
}
SHADES = words("light dark bright pale deep")  # before a color, they are part of it

_SYNONYMS = {
    **dict.fromkeys(("big", "huge", "giant", "massive"), "large"),
    **dict.fromkeys(("little", "tiny"), "small"),
    **dict.fromkeys(("multicolored", "colourful", "multicoloured"), "colorful"),
    **{
        "grey": "gray",
        "blonde": "blond",
        "golden": "gold",
        "circular": "round",
        "broad": "wide",
        "checked": "checkered",
    },
    **{"wooden": "wood", "metallic": "metal", "tiled": "tile", "woolen": "wool", "overcast": "cloudy"},
    **{"brownish": "brown", "reddish": "red", "grayish": "gray", "greenish": "green", "yellowish": "yellow"},
}


def normal_attribute(word: str) -> str:
    return _SYNONYMS.get(word.lower(), word.lower())


def attribute_kind(attribute: str) -> str | None:
    return next((kind for kind, members in KINDS.items() if attribute in members), None)


def is_attribute(word: str) -> bool:
    return bool(attribute_kind(normal_attribute(word))) or word in ("young", "old", "front", "rear", "open")


def as_attribute_kind(word: str) -> str | None:
    """The kind that a request names: "colours" is "color"."""
    kind = word.lower().replace("colour", "color").removesuffix("s")
    return kind if kind in KINDS else None
