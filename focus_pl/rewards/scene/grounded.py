"""The grounded reward: a caption's propositions, checked against the annotations."""

from collections.abc import Sequence

from focus_pl.example import Example
from focus_pl.focus import GENERAL, Focus
from focus_pl.judges.asking import Tally
from focus_pl.language.pipelines import DEFAULT_PIPELINE, NLP_LOCK, load_pipeline
from focus_pl.language.propositions import parse_propositions
from focus_pl.rewards.base import Reward
from focus_pl.rewards.claims import COSTS, ClaimScore, score_claims, weights_of
from focus_pl.rewards.scene.evidence import evidence_of
from focus_pl.rewards.weights import Weighting, checked_costs, checked_penalty
from focus_pl.scene import Scene
from focus_pl.utils.seeds import shuffled

OTHER_SCENES = 64  # on which a proposition's chance is measured


class GroundedReward(Reward):
    """Checks what a caption asserts against all that is known of the image. It needs no judge.

    Args:
        weighting: signed (each focus's own weights), fixed (the general ones for all) or upweighted (no
            negative weights).
        penalty: Multiplies the cost of what is off focus.
        costs: Changed weights of chance, invention, contradiction, unsupported, off_focus, repetition, too_short
            and unfinished. One true fact earns 0.1.
        spacy_model: The spaCy pipeline that tags the words: a name or a folder.
    """

    needs_scene = True

    def __init__(
        self,
        *,
        weighting: Weighting = "signed",
        penalty: float = 1.0,
        costs: dict[str, float] | None = None,
        spacy_model: str = DEFAULT_PIPELINE,
    ) -> None:
        self._weights = weights_of(COSTS | checked_costs(costs, COSTS), checked_penalty(penalty, weighting))
        self._fixed = weighting == "fixed"
        self._spacy_model = spacy_model
        self._others: list[Scene] = []

    @property
    def judge_name(self) -> str:
        return "none (propositions are checked against the annotations)"

    def load(self) -> None:
        load_pipeline(self._spacy_model)

    def set_scenes(self, scenes: Sequence[Scene]) -> None:
        self._others = shuffled(scenes, "chance", name=lambda scene: scene.image)[: OTHER_SCENES + 1]

    def score_group(self, example: Example, captions: Sequence[str], tally: Tally) -> list[ClaimScore]:
        return self.score(example.scene, example.focus, captions)

    def score(self, scene: Scene, focus: Focus, captions: Sequence[str]) -> list[ClaimScore]:
        focus = GENERAL if self._fixed else focus
        with NLP_LOCK:
            evidence = evidence_of(scene, self._spacy_model)
            others = [evidence_of(other, self._spacy_model) for other in self._others if other.image != scene.image]
            parsed = parse_propositions(load_pipeline(self._spacy_model), captions, denials=True)
        return score_claims(captions, parsed, focus, evidence, others, self._weights)
