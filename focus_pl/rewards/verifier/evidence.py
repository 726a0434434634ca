"""What a verifier says of one image, about the propositions that it was asked."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from focus_pl.focus import GENERAL, Focus
from focus_pl.judges.verifiers import HOLDS, PRESENT, SURE
from focus_pl.language.grammar import be, existence
from focus_pl.language.nouns import is_kind, is_same
from focus_pl.language.propositions import Proposition
from focus_pl.language.selection import selection_of
from focus_pl.language.statements import claim
from focus_pl.rewards.claims import Finding, Support
from focus_pl.scene import REGIONS, Region

Ask = Callable[[Iterable[str]], Mapping[str, float]]

MARGIN = 0.1  # by which one region must be likelier than the other
PLACES = {"foreground": "close to the camera", "background": "far away"}  # small models know these words better


def placement(name: str, region: Region) -> str:
    return f"The {name} {be(name)} {PLACES[region]}."


def names_in(said: Proposition) -> list[str]:
    return [name for name in (said.subject, said.target) if name]


class VerifiedEvidence:
    """Objects are asked for first, and then what is said of those that are there.

    An object whose region the verifier cannot tell is taken to be in the one that the focus asks for.
    """

    def __init__(self, ask: Ask, propositions: Sequence[Proposition], focus: Focus = GENERAL) -> None:
        names = list(dict.fromkeys(name for said in propositions for name in names_in(said)))
        self._answers = dict(ask(map(existence, [*selection_of(focus).only.objects, *names])))
        self._names = sorted(filter(self.knows, names))
        questions = [claim(said) for said in propositions if all(map(self.knows, names_in(said)))]
        weights = {region: focus.weights.get(region, 0.0) for region in REGIONS}
        if any(weights.values()):
            questions += [placement(name, region) for name in self._names for region in REGIONS]
        self._answers |= ask(questions)
        asked = max(REGIONS, key=weights.__getitem__)
        self._asked = asked if weights[asked] > 0 else None
        self.facts = [said for said in propositions if self.check(said).support is Support.VERIFIED]

    def probability(self, said: Proposition) -> float:
        """No higher than that of its objects, which alone decide if one of them is not there."""
        least = min(self._answers.get(existence(name), 0.0) for name in names_in(said))
        return least if least < HOLDS else min(least, self._answers.get(claim(said), 0.0))

    def check(self, said: Proposition) -> Finding:
        probability = self.probability(said)
        if said.is_denied:
            return Finding(
                Support.CONTRADICTED if probability >= PRESENT else Support.PLAUSIBLE, ("not", *said.content)
            )
        names = [*map(self._narrowest, names_in(said))]
        # A relation is one fact in both directions, and under any predicate.
        fact = (*sorted(names), "related") if said.target else (*names, said.value)
        if probability >= HOLDS:
            return Finding(Support.VERIFIED if probability >= SURE else Support.UNSUPPORTED, fact)
        if all(map(self.knows, names_in(said))):
            return Finding(Support.CONTRADICTED, said.content)
        # An invented object is charged once, however much is said of it.
        return Finding(Support.INVENTED if said.kind == "object" else Support.UNSUPPORTED, said.content)

    def knows(self, name: str) -> bool:
        return self._answers.get(existence(name), 0.0) >= HOLDS

    def lacks(self, names: Sequence[str]) -> bool:
        return bool(names) and all(self._answers[existence(name)] < PRESENT for name in names)

    def region(self, name: str) -> Region | None:
        front, back = (self._answers.get(placement(name, region), 0.0) for region in REGIONS)
        if name == "background" or back - front >= MARGIN:
            return "background"
        return "foreground" if front - back >= MARGIN else self._asked

    def _narrowest(self, name: str) -> str:
        """A dog that is also called a puppy and an animal is one thing."""
        meant = [other for other in self._names if is_same(name, other) or is_kind(other, name)]
        narrow = [one for one in meant if not any(is_kind(two, one) and not is_same(one, two) for two in meant)]
        return min(narrow or meant, default=name)
