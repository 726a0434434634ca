"""The verifier reward: a caption's propositions, checked against the image itself."""

from bisect import bisect
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from focus_pl.errors import UserError, require
from focus_pl.example import Example
from focus_pl.judges.asking import Tally
from focus_pl.judges.verifiers import HOLDS, ModelVerifier, Verifier
from focus_pl.language.pipelines import DEFAULT_PIPELINE, NLP_LOCK, load_pipeline
from focus_pl.language.propositions import Proposition, parse_propositions
from focus_pl.rewards import claims
from focus_pl.rewards.base import Reward, Score
from focus_pl.rewards.verifier.answers import Answers, NoAnswerError
from focus_pl.rewards.verifier.evidence import VerifiedEvidence
from focus_pl.rewards.weights import checked_costs, checked_penalty
from focus_pl.rewards.wording import sentences
from focus_pl.utils.seeds import shuffled

# A verifier has looked, where annotations may merely be silent, so what it rejects costs more. The easiest way to
# please it is to say little, so that costs more too.
COSTS = claims.COSTS | {"contradiction": 0.08, "off_focus": 0.12, "too_short": 1.8, "filler": 0.15, "run_on": 0.05}
VOIDING = ("repetition",)  # if one false claim also voided its sentence's true ones, short bland ones would win
GAIN = 2.0  # in its span, a claim that earns counts this many times, since it also lowers `too_short`


@dataclass(frozen=True)
class VerifierScore(claims.ClaimScore):
    probabilities: Mapping[Proposition, float]

    def spans(self) -> list[tuple[int, int, float]]:
        """A claim's span opens at the full stop before it. Filler has a span where no claim has one.

        If only a claim's own word were charged, words that assert nothing would be safest: "The image is a photograph".
        If the full stop earned nothing, any word that goes on to a further claim would beat it.
        """
        starts = [start for start, _ in sentences(self.text)]
        spans = [(starts[bisect(starts, at) - 1], end, max(own, GAIN * own)) for at, end, own in self._claim_spans()]
        opened = {start for start, *_ in spans}
        return spans + self._fault_spans(f for f in self.faults if f.cost != "filler" or f.start not in opened)

    def diagnostics(self) -> dict[str, float]:
        own = [probability for said, probability in self.probabilities.items() if not said.is_denied]
        return super().diagnostics() | ({"probability": fmean(own)} if own else {})

    def details(self) -> dict[str, Any]:
        entries = ((said, support, self.probabilities[said]) for said, support, _ in self.entries)
        return {"propositions": [[str(said), support.value, round(own, 3)] for said, support, own in entries]}


class VerifierReward(Reward):
    """Has a frozen vision model check what a caption asserts. It needs no labels.

    Args:
        verifier: The model to ask. Null is the embedded ModelVerifier.
        other_images: A claim that also holds of this many other training images earns nothing, and one that holds of
            some earns less.
        penalty: Multiplies the cost of what is off focus.
        costs: Changed weights of chance, invention, contradiction, unsupported, off_focus, repetition, too_short,
            unfinished, filler and run_on. One true fact earns 0.1.
        spacy_model: The spaCy pipeline that tags the words: a name or a folder.
    """

    def __init__(
        self,
        verifier: Verifier | None = None,
        *,
        other_images: int = 4,
        penalty: float = 1.0,
        costs: dict[str, float] | None = None,
        spacy_model: str = DEFAULT_PIPELINE,
    ) -> None:
        require(other_images >= 0, f"other_images must be 0 or more, not {other_images}")
        self.verifier = verifier or ModelVerifier()
        self.concurrent = self.verifier.concurrent
        self._weights = claims.weights_of(COSTS | checked_costs(costs, COSTS), checked_penalty(penalty, "signed"))
        self._answers, self._spacy_model = Answers(self.verifier), spacy_model
        self._count, self._others = other_images, list[Path]()

    @property
    def judge_name(self) -> str:
        return self.verifier.name

    def load(self) -> None:
        load_pipeline(self._spacy_model)
        self.verifier.load()

    def set_images(self, paths: Sequence[Path]) -> None:
        self._others = shuffled(paths, "chance", name=lambda path: path.name)[: self._count + 1]

    def abort(self) -> None:
        self.verifier.abort()

    def score_group(self, example: Example, captions: Sequence[str], tally: Tally) -> Sequence[Score]:
        """The captions are scored against each other's claims, so one missing answer leaves all without a reward."""
        try:
            return self._score(example, captions, tally)
        except NoAnswerError:
            return [Score(None, {})] * len(captions)

    def _score(self, example: Example, captions: Sequence[str], tally: Tally) -> list[VerifierScore]:
        with NLP_LOCK:
            parsed = parse_propositions(load_pipeline(self._spacy_model), captions, denials=True)
        focus, pooled = example.focus, [said for own in parsed for said in own]
        evidence = VerifiedEvidence(partial(self._answers, example.path, tally=tally), pooled, focus)
        earning = [said for said in evidence.facts if claims.relevance(said, focus, evidence) > 0]
        others = list(self._on_others(earning, example.path, tally))
        return [
            VerifierScore(**vars(score), probabilities={said: evidence.probability(said) for said in own})
            for score, own in zip(
                claims.score_claims(captions, parsed, focus, evidence, others, self._weights, VOIDING),
                parsed,
                strict=True,
            )
        ]

    def _on_others(self, earning: Sequence[Proposition], own: Path, tally: Tally) -> Iterator[VerifiedEvidence]:
        """Every group asks about the same few images, so one that the verifier cannot take must not fail them all."""
        for path in [path for path in self._others if path != own][: self._count]:
            with suppress(NoAnswerError, UserError):
                evidence = VerifiedEvidence(partial(self._answers, path, tally=(asked := Tally())), earning, sure=HOLDS)
                tally.add(asked)
                yield evidence
