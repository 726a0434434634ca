"""Enough English to word a scene graph's names, attributes and predicates as sentences."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby

from focus_pl.language import lexicon
from focus_pl.language.attributes import kind_of_word

_PLURAL_ENDINGS = {"y": "ies", "f": "ves", "fe": "ves", "man": "men", "child": "children", "person": "people"}
_AGREEING = {"is": ("is", "are"), "are": ("is", "are"), "of": ("is part of", "are part of")}
_AGREEING |= dict.fromkeys(("has", "have", "with"), ("has", "have"))


@lru_cache(1 << 16)
def is_plural(name: str) -> bool:
    head = name.partition(" of ")[0].rpartition(" ")[2]
    return head in lexicon.PLURALS or (
        head.endswith("s") and not head.endswith(("ss", "us", "is")) and head not in lexicon.SINGULAR_IN_S
    )


def noun_forms(name: str) -> list[str]:
    """The name, and whatever its plural might be."""
    plural = name + ("es" if name.endswith(("s", "x", "z", "ch", "sh")) else "s")
    irregular = [name.removesuffix(end) + new for end, new in _PLURAL_ENDINGS.items() if name.endswith(end)]
    return [name, plural, *irregular]


def plural(name: str) -> str:
    if is_plural(name) or name.endswith(("sheep", "deer", "fish")):
        return name
    regular, *irregular = noun_forms(name)[1:]
    return irregular[-1] if irregular and not name.endswith(("ay", "ey", "oy", "uy", "ffe", "roof")) else regular


def be(name: str) -> str:
    return "are" if is_plural(name) else "is"


@lru_cache(1 << 16)
def noun_phrase(name: str, attributes: tuple[str, ...] = ()) -> str:
    """As a first mention: "an old, dirty red car", "green trees", "tall grass", "the sky"."""
    before = sorted((attribute for attribute in attributes if attribute not in name.split()), key=place)
    phrase = " ".join([*(", ".join(alike) for _, alike in groupby(before, place)), name])
    head = name.rpartition(" ")[2]
    if is_plural(name) or (head in lexicon.UNCOUNTED and " of " not in name):
        return phrase
    if head in lexicon.UNIQUE and not before:
        return f"the {phrase}"
    return f"{indefinite(phrase)} {phrase}"


def indefinite(phrase: str) -> str:
    has_vowel = phrase.startswith((*"aeiou", "hour")) and not phrase.startswith(("uni", "use", "ute", "one", "eu"))
    return "an" if has_vowel else "a"


def existence(name: str) -> str:
    """Such as "There is a dog.", "There are trees." or "The sky is visible."."""
    phrase = noun_phrase(name)
    return sentence(f"{phrase} is visible" if phrase.startswith("the ") else f"there {be(name)} {phrase}")


def place(attribute: str) -> int:
    """Before a noun, materials stand last and colors before them."""
    return 2 if attribute in lexicon.MADE_OF else int(kind_of_word(attribute.rpartition(" ")[2]) == "color")


def complement(attribute: str) -> str:
    """What follows "is"."""
    return f"made of {attribute}" if attribute in lexicon.MADE_OF else attribute


@lru_cache(1 << 18)
def relation_sentence(subject: str, predicate: str, target: str, is_verb: bool = False) -> str:
    """`is_verb` says that the predicate opens with a bare verb. Otherwise only the common ones are known."""
    parts = predicate.split()
    if len(parts) > 1 and parts[-1] in ("a", "an", "the"):
        parts.pop()
    other = "the" if subject != target else "other" if is_plural(target) else "another"
    return " ".join(["The", subject, _agreeing(parts[0], is_plural(subject), is_verb), *parts[1:], other, target]) + "."


def listed(parts: Sequence[str]) -> str:
    """With semicolons, where the parts have commas of their own."""
    if len(parts) < 3:
        return " and ".join(parts)
    mark = ";" if any("," in part for part in parts) else ","
    return f"{mark} ".join(parts[:-1]) + f"{mark if mark == ';' else ''} and {parts[-1]}"


def sentence(text: str) -> str:
    text = text.strip()
    return text[:1].upper() + text[1:] + ("" if text.endswith((".", "!", "?")) else ".")


def _agreeing(word: str, plural: bool, is_verb: bool) -> str:
    """A predicate's first word as a verb, or after one."""
    if word in _AGREEING:
        return _AGREEING[word][plural]
    if is_verb or word in lexicon.PREDICATE_VERBS:
        return word if plural else _third_person(word)
    if word.endswith("s") and not word.endswith("ss") and word not in lexicon.NOT_VERBS:
        return (
            next((verb for verb in lexicon.PREDICATE_VERBS if _third_person(verb) == word), word[:-1])
            if plural
            else word
        )
    return f"{'are' if plural else 'is'} {word}"


def _third_person(verb: str) -> str:
    if verb.endswith("y") and verb[-2:-1] not in "aeou":
        return verb[:-1] + "ies"
    return verb + ("es" if verb.endswith(("ch", "sh", "s", "x", "o")) else "s")
