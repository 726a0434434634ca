"""The prompt-conditioned reward R(y | p, z*), FoCUS sections 3.1 and 3.2."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from focus_pl.backbones.embeddings import DEFAULT_EMBEDDER, load_embedder
from focus_pl.backbones.log_likelihood import DEFAULT_LANGUAGE_MODEL, load_language_model
from focus_pl.errors import require, require_known
from focus_pl.example import Example
from focus_pl.focus import COMPONENTS, GENERAL, Focus
from focus_pl.judges import Grade, Judge, NLIJudge, Question
from focus_pl.judges.asking import Tally, ask_grades
from focus_pl.language.pipelines import DEFAULT_PIPELINE, NLP_LOCK, load_pipeline
from focus_pl.rewards.base import Reward, Score
from focus_pl.rewards.scene.align import Alignment, RelationEvidence, align, judged
from focus_pl.rewards.scene.components import weighted_reward
from focus_pl.rewards.scene.costs import COSTS, LANGUAGE_COSTS, language_costs, scene_costs
from focus_pl.rewards.scene.match import match_objects
from focus_pl.rewards.scene.parse import ParsedCaption, parse_captions
from focus_pl.rewards.scene.presets import PRESETS, AttributeMean, NoRelation, ObjectScore, PresetName, RegionMatching
from focus_pl.rewards.scene.selected import Objects, split_objects
from focus_pl.rewards.weights import Weighting, checked_costs, checked_penalty
from focus_pl.scene import REGIONS, Scene

LEFT_OUT = "left_out"  # the component for all that a focus by content does not select


@dataclass(frozen=True)
class SceneScore(Score):
    """A caption's reward, and all that led to it."""

    weights: Mapping[str, float]
    caption: ParsedCaption
    parts: dict[str, Alignment]  # "scene", "foreground", "background" and, for a focus by content, "left_out"
    grades: Mapping[Question, Grade]

    def diagnostics(self) -> dict[str, float]:
        matched = len(self.parts["scene"].matches)
        return {"matched_objects": matched, "unmatched_nouns": len(self.caption.nouns) - matched}

    def details(self) -> dict[str, Any]:
        return {"matches": {category: match.noun for category, match in self.parts["scene"].matches.items()}}


class SceneReward(Reward):
    """Scores captions against a scene graph, under a focus's signed weights.

    A switch that is left at null takes the preset's value.

    Args:
        preset: paper (its equations), released (the authors' public code), comprecap (the baseline) or guarded
            (the paper's, with penalties against reward hacking).
        judge: Grades attributes and relations. Null is the embedded NLIJudge.
        weighting: signed (each focus's own weights), fixed (the general ones for all) or upweighted (no
            negative weights).
        penalty: Multiplies every negative weight.
        threshold: The cosine that a match must reach, tau. -1 turns it off.
        match_plurals: A noun matches its own plural, whatever their cosine.
        object_score: Whether a matched object counts 1 (share) or its cosine (similarity).
        object_scale: Multiplies the object score.
        attribute_mean: Average the attribute grades over the matched objects, or all described ones.
        region_matching: Match once for the scene, or again within each region.
        region_without_relation: Count its relation term as zero, or rescale the other two weights.
        reasoning: Whether a judge that can reason does so before it grades.
        relation_evidence: Show the judge the sentences that mention any object of a relation, or all.
        costs: The weight of each penalty, overriding the preset's: silence, invention, contradiction,
            repetition, noun_list, and PoCa's redundancy and disfluency.
        language_model: Measures redundancy and disfluency, if they have a weight.
        spacy_model: The spaCy pipeline that finds sentences and nouns: a name or a folder.
        embedder: The Sentence-BERT model that matches nouns to categories.
    """

    needs_scene = True

    def __init__(
        self,
        preset: PresetName = "paper",
        judge: Judge | None = None,
        *,
        weighting: Weighting = "signed",
        penalty: float | None = None,
        threshold: float | None = None,
        match_plurals: bool | None = None,
        object_score: ObjectScore | None = None,
        object_scale: float | None = None,
        attribute_mean: AttributeMean | None = None,
        region_matching: RegionMatching | None = None,
        region_without_relation: NoRelation | None = None,
        reasoning: bool | None = None,
        relation_evidence: RelationEvidence = "any",
        costs: dict[str, float] | None = None,
        language_model: str = DEFAULT_LANGUAGE_MODEL,
        spacy_model: str = DEFAULT_PIPELINE,
        embedder: str = DEFAULT_EMBEDDER,
    ) -> None:
        require_known("preset", preset, PRESETS)
        given: dict[str, Any] = {
            "penalty": penalty,
            "threshold": threshold,
            "match_plurals": match_plurals,
            "object_score": object_score,
            "object_scale": object_scale,
            "attribute_mean": attribute_mean,
            "region_matching": region_matching,
            "region_without_relation": region_without_relation,
            "reasoning": reasoning,
        }
        self._switches = replace(PRESETS[preset], **{k: v for k, v in given.items() if v is not None})
        require(-1 <= self._switches.threshold <= 1, f"threshold is a cosine, from -1 to 1, not {threshold}")
        require(0 <= self._switches.object_scale <= 1, f"object_scale must be from 0 to 1, not {object_scale}")
        weights = {**self._switches.costs, **checked_costs(costs, COSTS)}
        self._cost_weights = {name: weight for name, weight in weights.items() if weight}
        self.judge = judge or NLIJudge()
        self.concurrent = self.judge.concurrent
        self._fixed = weighting == "fixed"
        self._penalty = checked_penalty(self._switches.penalty, weighting)
        self._relation_evidence = relation_evidence
        self._spacy_model, self._embedder, self._language_model = spacy_model, embedder, language_model

    @property
    def judge_name(self) -> str:
        return self.judge.name

    def load(self) -> None:
        load_pipeline(self._spacy_model)
        load_embedder(self._embedder)
        if self._cost_weights.keys() & LANGUAGE_COSTS:
            load_language_model(self._language_model)
        self.judge.load()

    def abort(self) -> None:
        self.judge.abort()

    def score_group(self, example: Example, captions: Sequence[str], tally: Tally) -> Sequence[SceneScore]:
        return self.score(example.scene, example.focus, captions, tally=tally)

    def score(
        self,
        scene: Scene,
        focus: Focus,
        captions: Sequence[str],
        *,
        every_component: bool = False,
        tally: Tally | None = None,
    ) -> Sequence[SceneScore]:
        """Score captions of one scene. A component of weight 0 costs no judge call, unless all are wanted."""
        focus = GENERAL if self._fixed else focus
        weights = self._weights(focus)
        wanted = (*COMPONENTS, *weights) if every_component else [name for name, weight in weights.items() if weight]
        with NLP_LOCK:  # judge calls stay outside it, and run concurrently
            parsed = parse_captions(load_pipeline(self._spacy_model), captions)
            load_embedder(self._embedder).embed([noun for caption in parsed for noun in caption.nouns])  # in one batch
            split = split_objects(scene, focus, self._spacy_model) if focus.is_by_content else None
            aligned = [self._align(caption, scene, split) for caption in parsed]
            language_terms = [language_costs(text, self._cost_weights, self._language_model) for text in captions]
        questions = (question for parts in aligned for question in _questions(parts, wanted) if question.evidence)
        grades = ask_grades(self.judge, questions, tally or Tally())
        scores, known = [], _judged_components(wanted, scene)
        for caption, parts, measured in zip(parsed, aligned, language_terms, strict=True):
            costs = scene_costs(caption, scene, parts["scene"], grades) | measured if self._cost_weights else {}
            components = {name: value for name, value in self._components(parts, grades).items() if name in known}
            components |= {name: value for name in self._cost_weights if (value := costs[name]) is not None}
            scores.append(SceneScore(weighted_reward(weights, components), components, weights, caption, parts, grades))
        return scores

    def _weights(self, focus: Focus) -> dict[str, float]:
        weights = {**focus.weights, **({LEFT_OUT: -1.0} if focus.is_by_content else {})}
        signed = {name: weight * self._penalty if weight < 0 else weight for name, weight in weights.items()}
        return signed | {name: -weight for name, weight in self._cost_weights.items()}

    def _align(
        self, caption: ParsedCaption, scene: Scene, split: tuple[Objects, Objects] | None
    ) -> dict[str, Alignment]:
        embedder, nouns, switches = load_embedder(self._embedder), list(caption.nouns), self._switches
        matches = match_objects(embedder, nouns, scene.objects, switches.threshold, switches.match_plurals)
        selected, rest = split or (scene.objects, None)
        parts = {"scene": align(caption, scene, selected, matches, switches, self._relation_evidence)}
        if rest is not None:
            parts[LEFT_OUT] = align(caption, scene, rest, matches, switches, self._relation_evidence)
        for region in REGIONS:
            objects = tuple(item for item in selected if item.region == region)
            if switches.region_matching == "again":
                matches = match_objects(embedder, nouns, objects, switches.threshold, switches.match_plurals)
            parts[region] = align(caption, scene, objects, matches, switches, self._relation_evidence)
        return parts

    def _components(self, parts: Mapping[str, Alignment], grades: Mapping[Question, Grade]) -> dict[str, float]:
        components = {
            "object": parts["scene"].objects,
            "attribute": judged(parts["scene"].attributes, grades),
            "relation": judged(parts["scene"].relations, grades),
        } | {name: part.region(grades, self._switches) for name, part in parts.items() if name != "scene"}
        return {name: value for name, value in components.items() if value is not None}


def _judged_components(wanted: Collection[str], scene: Scene) -> set[str]:
    """Those whose questions are all asked. Any other is known only where it is 0, so its mean would mislead."""
    known = {"object", *wanted} | ({"attribute"} if "contradiction" in wanted else set())
    if known >= {"attribute", "relation"}:
        known |= set(REGIONS)
    if known >= set(REGIONS) and all(item.region for item in scene.objects):
        known |= {"attribute", "relation"}
    return known


def _questions(parts: Mapping[str, Alignment], components: Collection[str]) -> Iterator[Question]:
    if "attribute" in components or "contradiction" in components:
        yield from parts["scene"].attributes
    if "relation" in components:
        yield from parts["scene"].relations
    for name, part in parts.items():
        if name in components:
            yield from part.attributes + part.relations
