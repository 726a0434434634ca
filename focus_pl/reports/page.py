"""The report as one HTML file that fetches nothing."""

import base64
import io
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean, mode

import jinja2

from focus_pl.artifacts.results import JsonDict
from focus_pl.errors import UserError
from focus_pl.files.images import open_image
from focus_pl.metrics.scope import OVERALL
from focus_pl.reports.comparison import Table
from focus_pl.reports.plots import reward_curves, score_against_length
from focus_pl.reports.runs import Curves, Run
from focus_pl.reports.tables import grid
from focus_pl.utils.seeds import shuffled

THUMBNAIL = 320

_MARKS = {
    "include": {"stated": "covered", "absent": "missed", "contradicted": "contradicted"},
    "avoid": {"stated": "violated", "absent": "avoided", "contradicted": "avoided"},
}


def page(
    groups: Sequence[tuple[Sequence[Run], Table]], tables: Sequence[Table], trainings: Mapping[str, Curves], limit: int
) -> str:
    """`groups` are the runs of each scale, with their comparison. The gallery shows `limit` images of each."""
    galleries: list[JsonDict] = [{"title": runs[0].title, "cards": _cards(runs, limit)} for runs, _ in groups]
    cards = [card for gallery in galleries for card in gallery["cards"]]
    measures = ((table, OVERALL if runs[0].headline == "score" else runs[0].headline) for runs, table in groups)
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True, trim_blocks=True)
    return templates.get_template("page.html").render(
        tables=tables,
        grid=grid,
        plots={table.title: score_against_length(table, measure) for table, measure in measures},
        curves=reward_curves(trainings),
        galleries=galleries,
        focuses=dict.fromkeys(card["focus"] for card in cards),
        names=dict.fromkeys(run.name for runs, _ in groups for run in runs),
        pictures={path: _thumbnail(path) for path in dict.fromkeys(card["path"] for card in cards if card["path"])},
    )


def _cards(runs: Sequence[Run], limit: int) -> list[JsonDict]:
    shown = set(shuffled({record["image"] for run in runs for record in run.records}, "gallery")[:limit])
    items: dict[tuple[str, str], list[JsonDict]] = defaultdict(list)
    for run in runs:
        for record in run.records:
            if record["image"] in shown:
                key = record["image"], record["focus"]
                items[key].append(record | {"run": run.name, "score": run.scores.get(key), "facts": _facts(record)})
    return [
        {
            "image": image,
            "focus": focus,
            "path": next((entry["path"] for entry in entries if entry["path"]), None),
            "score": fmean([entry["score"] for entry in entries if entry["score"] is not None] or [0]),
            "entries": entries,
        }
        for (image, focus), entries in items.items()
    ]


def _facts(record: JsonDict) -> list[tuple[str, str]]:
    listed = ((marks, fact) for kind, marks in _MARKS.items() for fact in record.get(kind, ()))
    facts = [(marks.get(fact["verdict"], "failed"), fact["fact"]) for marks, fact in listed]
    for asked in record.get("questions", ()):
        mark = "failed" if asked["answer"] is None else "covered" if asked["nli"] else "missed"
        facts.append((mark, f"{asked['question']} {asked['answer'] or '-'} (true: {mode(asked['truths'])})"))
    return facts


def _thumbnail(path: str) -> str | None:
    try:
        image = open_image(Path(path), at_least=THUMBNAIL)
    except UserError:  # the run was made on another machine
        return None
    image.thumbnail((THUMBNAIL, THUMBNAIL))
    file = io.BytesIO()
    image.save(file, "JPEG", quality=80)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
