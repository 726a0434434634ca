"""All that a scene's annotations say, and how far it supports a caption's proposition."""

import functools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from focus_pl.language.attributes import attribute_kind, conflicts, follows, normal_attribute
from focus_pl.language.grammar import is_plural
from focus_pl.language.lexicon import COMPATIBLE, CONVERSES, IMPLIED, NUMBERS, OPPOSITES, UNCOUNTED
from focus_pl.language.nouns import is_same, is_visible, normal_name, referents
from focus_pl.language.pipelines import load_pipeline
from focus_pl.language.propositions import Proposition, parse_propositions
from focus_pl.rewards.claims import Finding, Support
from focus_pl.scene import REGIONS, Region, Scene


class SceneEvidence:
    is_lacking = False  # annotations are incomplete

    def __init__(self, scene: Scene, spacy_model: str) -> None:
        self.facts: list[Proposition] = []
        self._objects: dict[str, Support] = {}
        self._values: dict[tuple[str, str], dict[str, Support]] = defaultdict(dict)  # by subject and target
        self._regions: dict[str, Region | None] = {}
        self._referents: dict[str, list[str]] = {}
        for item in (*scene.others, *scene.objects):
            self._objects[name := normal_name(item.category)] = Support.TRUE
            words = (word for attribute in item.attributes for word in attribute.replace("-", " ").split())
            self._values[name, ""] |= dict.fromkeys(map(normal_attribute, words), Support.TRUE)
        statements = [text for item in scene.objects for text in (item.description, *item.relations) if text]
        texts = [*statements, *(text for _, text in scene.captions)]
        parsed = parse_propositions(load_pipeline(spacy_model), texts)
        self._add(Proposition("object", normal_name(item.category)) for item in scene.objects)
        self._add(proposition for own in parsed for proposition in own)
        for (focus, _), own in zip(scene.captions, parsed[len(statements) :], strict=True):
            for name in {proposition.subject for proposition in own} if focus in REGIONS else ():
                self._regions[name] = None if name in self._regions else focus  # type: ignore[assignment]
        self._regions |= {normal_name(item.category): item.region for item in reversed(scene.objects) if item.region}
        # A graph has one object for each instance. A list of visible names does not, and a plural has no count.
        self._instances = Counter(normal_name(item.category) for item in scene.objects)
        self._instances += Counter(
            name for item in scene.others if (name := normal_name(item.category)) in self._instances
        )
        spelt = [item.category for item in (*scene.objects, *scene.others)]
        spelt += [
            text[said.start : said.end]
            for text, own in zip(texts, parsed, strict=True)
            for said in own
            if said.kind == "object"
        ]
        self._plurals = {normal_name(name) for name in spelt if is_plural(name.lower())} | UNCOUNTED

    def check(self, said: Proposition) -> Finding:
        if said.is_denied:
            is_true = self.check(said._replace(is_denied=False)).support in (Support.ANNOTATED, Support.TRUE)
            return Finding(Support.CONTRADICTED if is_true else Support.PLAUSIBLE, ("not", *said.content))
        if said.kind == "object":
            return self._check_object(said.subject)
        if attribute_kind(said.value) == "number":
            return self._check_count(said.subject, said.value)
        # What is on a "bench arm" is on the bench.
        targets = (self._meant(said.target) or self._meant(said.target.rpartition(" ")[0])) if said.target else [""]
        pairs = [(subject, target) for subject in self._meant(said.subject) for target in targets]
        if found := [finding for pair in pairs for finding in self._supporting(said, *pair)]:
            return min(found, key=lambda finding: finding.support is not Support.ANNOTATED)
        known = [value for pair in pairs for value in self._values.get(pair, ())]
        if said.kind == "attribute":
            is_wrong = any(conflicts(said.value, value) for value in known)
        else:  # "a ball chases a dog" is as wrong as the opposite position
            is_reversed = any(self._values.get(pair[::-1], {}).get(said.value) is Support.ANNOTATED for pair in pairs)
            is_wrong = (is_reversed and said.value != "have") or any(
                {said.value, value} in OPPOSITES for value in known
            )
        if is_wrong:
            return Finding(Support.CONTRADICTED, said.content)
        is_compatible = any(value in COMPATIBLE.get(said.value, ()) for value in known)
        return Finding(Support.PLAUSIBLE if is_compatible else Support.UNSUPPORTED, said.content)

    def knows(self, name: str) -> bool:
        return bool(self._meant(name))

    def region(self, name: str) -> Region | None:
        """None if the annotations do not say, or put what the name may mean on both sides."""
        if name in self._regions:
            return self._regions[name]
        regions = {self._regions.get(other) for other in self._meant(name)} - {None}
        return regions.pop() if len(regions) == 1 else "background" if name == "background" else None

    def _add(self, propositions: Iterable[Proposition]) -> None:
        for said in propositions:
            self.facts.append(said)
            if said.kind == "object":
                self._objects[said.subject] = Support.ANNOTATED
                continue
            if said.kind == "relation":
                for predicate in IMPLIED.get(said.value, ()):
                    self._values[said.subject, said.target].setdefault(predicate, Support.TRUE)
                for predicate in CONVERSES.get(said.value, ()):
                    self._values[said.target, said.subject].setdefault(predicate, Support.TRUE)
            self._values[said.subject, said.target][said.value] = Support.ANNOTATED

    def _meant(self, name: str) -> list[str]:
        if name not in self._referents:
            self._referents[name] = referents(name, self._objects)
        return self._referents[name]

    def _supporting(self, said: Proposition, subject: str, target: str) -> Iterator[Finding]:
        # Where a child and a person are both known, what is said of one is only perhaps true of the other.
        names = ((said.subject, subject), (said.target, target))
        is_other = any(name in self._objects and not is_same(name, meant) for name, meant in names)
        for value, support in self._values.get((subject, target), {}).items():
            if value == said.value or (not target and follows(said.value, value)):
                is_exact = value == said.value and not is_other
                # A relation is one fact in both directions, and under any predicate.
                fact = (*sorted((subject, target)), "related") if target else (subject, value)
                yield Finding(support if is_exact else Support.TRUE, fact)

    def _check_object(self, name: str) -> Finding:
        meant = self._meant(name)
        if same := [other for other in meant if self._objects[other] is Support.ANNOTATED and is_same(name, other)]:
            return Finding(Support.ANNOTATED, (min(same),))
        if meant:
            return Finding(Support.TRUE, (name if name in meant else meant[0],))
        return Finding(Support.PLAUSIBLE if is_visible(name, self._objects) else Support.INVENTED, (name,))

    def _check_count(self, name: str, number: str) -> Finding:
        meant, fact = self._meant(name), (name, number)
        stated = {
            value: (other, support)
            for other in meant
            for value, support in self._values.get((other, ""), {}).items()
            if attribute_kind(value) == "number"
        }
        if number in stated:
            return Finding(stated[number][1], (stated[number][0], number))
        is_plural = not self._plurals.isdisjoint(meant)
        if number == "one":  # "one dog sleeps" allows others
            return Finding(Support.UNSUPPORTED if is_plural else Support.PLAUSIBLE, fact)
        instances = 0 if is_plural else sum(self._instances[other] for other in meant)
        if number == "several":
            return Finding(
                Support.CONTRADICTED
                if instances == 1
                else Support.PLAUSIBLE
                if is_plural or instances
                else Support.UNSUPPORTED,
                fact,
            )
        count = NUMBERS.index(number) if number in NUMBERS else len(NUMBERS)
        if count == instances:
            return Finding(Support.TRUE, (meant[0], number))
        is_counted = len(stated.keys() - {"several"}) == 1 and all(is_same(name, other) for other in meant)
        return Finding(Support.CONTRADICTED if is_counted or 0 < instances < count else Support.UNSUPPORTED, fact)


evidence_of = functools.lru_cache(4096)(SceneEvidence)
