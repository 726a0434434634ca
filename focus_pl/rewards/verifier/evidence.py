"""What a verifier says of one image, about the propositions that it was asked."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import product

from focus_pl.focus import GENERAL, Focus
from focus_pl.judges.verifiers import HOLDS, PRESENT, SURE
from focus_pl.language.attributes import attribute_kind
from focus_pl.language.grammar import be, existence
from focus_pl.language.lexicon import ACTIONS
from focus_pl.language.nouns import is_kind, is_same
from focus_pl.language.propositions import Proposition
from focus_pl.language.selection import selection_of, things_asked_for
from focus_pl.language.statements import claim
from focus_pl.rewards.claims import CREDITS, Finding, Support
from focus_pl.scene import REGIONS, Region

Ask = Callable[[Iterable[str]], Mapping[str, float]]

VAGUE = ("plain", "colorful")  # and all attributes of no known kind
EASY = ("near", "standing")  # and all sizes
WIDE = frozenset(["person", "animal", "vehicle", "furniture", "food", "clothing", "surface", "ground"])
# Of eight ways to ask, these told the regions apart best on GQA's training photographs. A wall is seldom "far away".
PLACES = {"foreground": "close to the camera", "background": "in the background"}
# By which each must be the likelier. A small model leans to the foreground.
MARGINS = {"foreground": 0.1, "background": 0.02}


def placement(name: str, region: Region) -> str:
    return f"The {name} {be(name)} {PLACES[region]}."


def names_in(said: Proposition) -> list[str]:
    return [name for name in (said.subject, said.target) if name]


def _is_vague(said: Proposition) -> bool:
    """A verifier seldom denies that a thing is pale or plain, so a model that is paid for that says nothing else."""
    is_concrete = (attribute_kind(said.value) or said.value in ACTIONS.values()) and said.value not in VAGUE
    is_painted = attribute_kind(said.value) == "color" and said.value != "blond" and is_kind(said.subject, "person")
    is_empty = is_painted or not is_concrete or said.value == said.subject  # "The wood is wood"
    return "background" in names_in(said) or (said.kind == "attribute" and is_empty)


def _is_easy(said: Proposition) -> bool:
    """It is true more often than a closer claim would be, and tells less."""
    return said.value in EASY or attribute_kind(said.value) == "size" or not WIDE.isdisjoint(names_in(said))


class VerifiedEvidence:
    """Objects are asked for first, and then what is said of those that are there.

    An object whose region the verifier cannot tell is taken to be in the one that the focus asks for.
    """

    def __init__(
        self, ask: Ask, propositions: Sequence[Proposition], focus: Focus = GENERAL, sure: float = SURE
    ) -> None:
        names, wanted = list(dict.fromkeys(n for said in propositions for n in names_in(said))), things_asked_for(focus)
        self._answers, self._sure = dict(ask(map(existence, [*wanted, *names]))), sure
        self._names = sorted(filter(self.knows, names))
        questions = [claim(said) for said in propositions if all(map(self.knows, names_in(said)))]
        weights = {region: focus.weights.get(region, 0.0) for region in REGIONS}
        if any(weights.values()):
            questions += [placement(name, region) for name in self._names for region in REGIONS]
        self._answers |= ask(questions)
        asked = max(REGIONS, key=weights.__getitem__)
        self._asked = asked if weights[asked] > 0 else None
        self.facts = [said for said in propositions if self.check(said).support in CREDITS]
        has_one = any(map(selection_of(focus).only.names, self._names))
        self.is_lacking = bool(wanted) and not has_one and all(self._answers[existence(w)] < PRESENT for w in wanted)

    def probability(self, said: Proposition) -> float:
        """No higher than that of its objects, which alone decide if one of them is not there."""
        least = min(self._answers.get(existence(name), 0.0) for name in names_in(said))
        return least if least < HOLDS else min(least, self._answers.get(claim(said), 0.0))

    def check(self, said: Proposition) -> Finding:
        probability = self.probability(said)
        if said.is_denied:
            has_one = said.kind == "object" and bool(self._meant(said.subject))
            is_wrong = has_one or probability >= PRESENT
            return Finding(Support.CONTRADICTED if is_wrong else Support.PLAUSIBLE, ("not", *said.content))
        if probability < HOLDS:
            if all(map(self.knows, names_in(said))):
                return Finding(Support.CONTRADICTED, said.content)
            # An invented object is charged once, however much is said of it.
            return Finding(Support.INVENTED if said.kind == "object" else Support.UNSUPPORTED, said.content)
        if _is_vague(said):
            return Finding(Support.PLAUSIBLE, said.content)
        first, *others = self._facts(said)
        is_sure = probability >= self._sure and not _is_easy(said)
        return Finding(Support.VERIFIED if is_sure else Support.LIKELY, first, tuple(others))

    def knows(self, name: str) -> bool:
        return self._answers.get(existence(name), 0.0) >= HOLDS

    def region(self, name: str) -> Region | None:
        front, back = (self._answers.get(placement(name, region), 0.0) for region in REGIONS)
        if name == "background" or back - front >= MARGINS["background"]:
            return "background"
        return "foreground" if front - back >= MARGINS["foreground"] else self._asked

    def _facts(self, said: Proposition) -> list[tuple[str, ...]]:
        """A verifier agrees with any number of rewordings, so a claim uses up all that it could be one of.

        That is each thing that a wide name may mean, an attribute's whole kind, a pair of objects under any predicate,
        and a predicate of one subject with any target.
        """
        subjects = self._meant(said.subject)
        if said.kind == "relation":
            pairs = [(*sorted(pair), "related") for pair in product(subjects, self._meant(said.target))]
            return [*pairs, *((name, "placed", said.value) for name in subjects)]
        kind = attribute_kind(said.value) or "action"
        return [(name, kind) if said.value else (name,) for name in subjects]

    def _meant(self, name: str) -> list[str]:
        """The names that are there, and are this one or a kind of it."""
        return [other for other in self._names if is_same(name, other) or is_kind(other, name)]
