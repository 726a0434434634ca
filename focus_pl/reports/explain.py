"""A caption's reward, step by step."""

from collections.abc import Iterator, Mapping

from focus_pl.focus import COMPONENTS, Focus
from focus_pl.judges import Question
from focus_pl.language.nouns import normal_name
from focus_pl.language.selection import selection_of
from focus_pl.reports.display import paragraph, printable, table
from focus_pl.rewards.base import Score
from focus_pl.rewards.claims import ClaimScore
from focus_pl.rewards.scene.match import Match
from focus_pl.rewards.scene.reward import LEFT_OUT, SceneScore
from focus_pl.rewards.sum import SumScore
from focus_pl.rewards.verifier.reward import VerifierScore
from focus_pl.scene import REGIONS, Scene


def explain(scene: Scene, focus: Focus, score: Score) -> str:
    heading = printable(f"== {scene.image} under the focus {focus.name}")
    if not isinstance(score, SceneScore | ClaimScore):
        return f"{heading}\nThe verifier failed"
    steps = _propositions(score) if isinstance(score, ClaimScore) else _matching(scene, score)
    selected = _selected(scene, focus) if focus.is_by_content and scene.objects else ()
    return "\n".join([heading, *selected, *steps, _terms(score)])


def explain_sum(score: SumScore, weights: Mapping[str, float]) -> str:
    rows = [["With the extra rewards", "score", "weight", "term"]]
    for name, value in score.parts.items():
        shown, term = ("failed", "") if value is None else (f"{value:.3f}", f"{weights[name] * value:+.3f}")
        rows.append([f"  {name}", shown, f"{weights[name]:+.2f}", term])
    return table([*rows, ["Total", "", "", "failed" if score.reward is None else f"{score.reward:+.3f}"]])


def component_names(score: Score) -> list[str]:
    weighted = score.weights if isinstance(score, SceneScore | ClaimScore) else ()
    return list(dict.fromkeys([*(COMPONENTS if isinstance(score, SceneScore) else ()), *weighted]))


def _selected(scene: Scene, focus: Focus) -> Iterator[str]:
    names = list(dict.fromkeys(item.category for item in scene.objects))
    selected = [name for name in names if selection_of(focus).has_object(normal_name(name))]
    for title, own in (("Selected", selected), ("Left out", [name for name in names if name not in selected])):
        yield title
        yield paragraph("", ", ".join(own) or "no object")


def _propositions(score: ClaimScore) -> Iterator[str]:
    yield "Caption"
    yield paragraph("", score.text or "none")
    yield "Propositions"
    for entry in score.entries:
        notes = [
            entry.support,
            *([f"{score.probabilities[entry.proposition]:.0%} likely"] if isinstance(score, VerifierScore) else ()),
            *(name.replace("_", " ") for name in ("off_focus", "repetition") if name in entry.terms),
        ]
        yield paragraph(f"{score.value(entry) + 0.0:+.3f}  ", f"({entry.proposition}): {', '.join(notes)}")
    if score.faults:
        yield "Wording"
    for cost, start, end, amount in score.faults:
        words = score.text[start:end].lstrip(".!? ")
        yield paragraph(f"{score.weights[cost] * amount + 0.0:+.3f}  ", f'"{words}": {cost.replace("_", " ")}')


def _matching(scene: Scene, score: SceneScore) -> Iterator[str]:
    alignment = score.parts["scene"]
    yield "Sentences"
    yield from [paragraph(f"[{n}] ", text) for n, text in enumerate(score.caption.sentences, 1)] or ["  none"]
    yield "Nouns"
    yield paragraph("", ", ".join(score.caption.nouns) or "none")
    yield "Matches"
    for category in dict.fromkeys(item.category for item in scene.objects):
        yield paragraph("", _match(category, alignment.matches))
    for title, questions in (("Attributes", alignment.attributes), ("Relations", alignment.relations)):
        yield title
        yield from [line for question in questions for line in _verdict(question, score)] or ["  none"]
    for region in REGIONS:
        # Matching again within a region can find other nouns, and so ask other questions.
        part = score.parts[region]
        matches = [name for name, match in part.matches.items() if alignment.matches.get(name) != match]
        questions = [q for q in part.attributes + part.relations if q not in alignment.attributes + alignment.relations]
        if matches or questions:
            yield f"Matched again within the {region}"
            yield from (paragraph("", _match(name, part.matches)) for name in matches)
            yield from (line for question in questions for line in _verdict(question, score))
    if rest := score.parts.get(LEFT_OUT):
        yield "Attributes and relations of what is left out"
        yield from [line for q in rest.attributes + rest.relations for line in _verdict(q, score)] or ["  none"]


def _match(category: str, matches: Mapping[str, Match]) -> str:
    match = matches.get(category)
    return f"{category} <- {match.noun} (cosine {match.similarity:.2f})" if match else f"{category}: not matched"


def _verdict(question: Question, score: SceneScore) -> Iterator[str]:
    if not question.evidence:
        yield paragraph("0/5  ", f"{question.statement} (no evidence)")
        return
    grade = score.grades.get(question)
    numbers = (f"[{n}]" for n, text in enumerate(score.caption.sentences, 1) if text in question.evidence)
    yield paragraph(f"{grade.score if grade else '?'}/5  ", f"{question.statement} (evidence: {' '.join(numbers)})")
    if reason := grade.reason if grade else "the judge failed":
        yield paragraph("", reason, indent=7)


def _terms(score: SceneScore | ClaimScore) -> str:
    rows = [["Terms", "score", "weight", "term"]]
    for name in component_names(score):
        value, weight = score.components.get(name), score.weights.get(name, 0.0)
        term = "" if value is None or not weight else f"{weight * value + 0.0:+.3f}"
        rows.append(
            [f"  {name}", "failed" if value is None else f"{value:.3f}", f"{weight:+.2f}" if weight else "", term]
        )
    rows.append(["Reward", "", "", "failed" if score.reward is None else f"{score.reward:+.3f}"])
    return table(rows)
