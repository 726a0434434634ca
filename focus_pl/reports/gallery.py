"""The report's gallery: a card for each image and focus, with every run's caption."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, zip_longest
from statistics import mode

from focus_pl.artifacts.results import JsonDict
from focus_pl.metrics.bootstrap import Scores
from focus_pl.reports.runs import Run, by_name, mean_scores
from focus_pl.utils.seeds import shuffled

_MARKS = {
    "include": {"stated": "covered", "absent": "missed", "contradicted": "contradicted"},
    "avoid": {"stated": "violated", "absent": "avoided", "contradicted": "avoided"},
}
_FACT_LEGEND = {
    "covered": "a fact to include, which the caption states",
    "missed": "a fact to include, which it leaves out",
    "contradicted": "a fact to include, which it gets wrong",
    "avoided": "an off-topic fact, which it leaves out",
    "violated": "an off-topic fact, which it states",
    "invented": "objects that it names, and that are not in the image",
    "unasked": "objects that it names, and that the request leaves out",
    "failed": "the judge gave no answer",
}
_QUESTION_LEGEND = {"covered": "answered rightly from the caption", "missed": "answered wrongly", "failed": "no answer"}


def gallery(runs: Sequence[Run], limit: int) -> JsonDict:
    """Of runs on one scale, with at most `limit` images."""
    images = {record["image"] for run in runs for record in run.records}
    shown = set([*dict.fromkeys([*_extremes(runs)[: (limit + 1) // 2], *shuffled(images, "gallery")])][:limit])
    cards = _cards(runs, shown)
    marks = {mark for card in cards for entry in card["entries"] for mark, _ in entry["facts"]}
    legend = _QUESTION_LEGEND if "questions" in runs[0].summary else _FACT_LEGEND
    return {
        "title": runs[0].title,
        "cards": cards,
        "shown": len(shown),
        "images": len(images),
        "legend": {mark: meaning for mark, meaning in legend.items() if mark in marks},
    }


def _extremes(runs: Sequence[Run]) -> list[str]:
    """Images, from both ends of every order that the page can sort by. The worst of each order come first."""
    groups = [*by_name(runs).values(), runs]
    rankings = [_lowest_first(mean_scores(group, runs[0].headline)) for group in groups]
    focuses = dict.fromkeys(focus for ranking in rankings for _, focus in ranking)
    within_focus = [[key for key in ranking if key[1] == focus] for ranking in rankings for focus in focuses]
    orders = [*rankings, *(ranking[::-1] for ranking in rankings), *within_focus]
    return list(dict.fromkeys(key[0] for key in chain.from_iterable(zip_longest(*orders)) if key))


def _lowest_first(scores: Scores) -> list[tuple[str, str]]:
    return sorted(scores, key=scores.__getitem__)


def _cards(runs: Sequence[Run], shown: set[str]) -> list[JsonDict]:
    items: dict[tuple[str, str], list[JsonDict]] = defaultdict(list)
    for name, seeds in by_name(runs).items():
        for run in seeds:
            names = {"run": name, "heading": name if len(seeds) == 1 else f"{name} ({run.folder})"}
            for record in run.records:
                if record["image"] in shown:
                    key = record["image"], record["focus"]
                    items[key].append(record | names | {"score": run.scores.get(key), "facts": _facts(record)})
    return [
        {
            "image": image,
            "focus": focus,
            "path": next((entry["path"] for entry in entries if entry["path"]), None),
            "entries": entries,
        }
        for (image, focus), entries in items.items()
    ]


def _facts(record: JsonDict) -> list[tuple[str, str]]:
    listed = ((marks, fact) for kind, marks in _MARKS.items() for fact in record.get(kind, ()))
    facts = [(marks.get(fact["verdict"], "failed"), fact["fact"]) for marks, fact in listed]
    for mark, field in (("invented", "invented"), ("unasked", "leaks")):
        facts += [(mark, ", ".join(names))] if (names := (record.get("controls") or {}).get(field)) else []
    for asked in record.get("questions", ()):
        mark = "failed" if asked["answer"] is None else "covered" if asked["nli"] else "missed"
        facts.append((mark, f"{asked['question']} {asked['answer'] or '-'} (true: {mode(asked['truths'])})"))
    return facts
