"""The report's plots, as data URLs."""

import base64
import io
from collections.abc import Mapping

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from focus_pl.files.text import one_line
from focus_pl.reports.comparison import Table
from focus_pl.reports.runs import Curves

# A name with dollar signs stays text, and the browser's fonts draw it.
_STYLE = rc_context(
    {"text.parse_math": False, "svg.fonttype": "none", "axes.spines.top": False, "axes.spines.right": False}
)


@_STYLE
def score_against_length(table: Table, measure: str) -> str | None:
    """FoCUS Figure 4. The length is in tokens where every run has them."""
    rows = {name: row for name, row in table.rows.items() if measure in row and row[measure].value is not None}
    unit = "words" if any(row["tokens"].value is None for row in rows.values()) else "tokens"
    figure = Figure((6.4, 3.6), layout="constrained")
    axes = figure.subplots()
    for name, row in rows.items():
        length, score = row[unit].value or 0, row[measure].value or 0
        [point] = axes.plot(length, score, "o")
        axes.plot([length] * 2, row[measure].interval or [score] * 2, color=point.get_color(), alpha=0.5)
        axes.annotate(_label(name), (length, score), (6, 4), textcoords="offset points")
    axes.set(xlabel=f"mean caption length, in {unit}", ylabel=measure, xmargin=0.3, ymargin=0.15)
    return _as_url(figure) if rows else None


@_STYLE
def reward_curves(trainings: Mapping[str, Curves]) -> str | None:
    focuses = list(dict.fromkeys(focus for curves in trainings.values() for focus in curves))
    if not focuses:
        return None
    figure = Figure((2.4 * len(focuses), 2.8), layout="constrained")
    lines = {}
    for axes, focus in zip(figure.subplots(1, len(focuses), squeeze=False, sharex=True)[0], focuses, strict=True):
        for number, (name, curves) in enumerate(trainings.items()):
            curve = curves.get(focus, {})
            [lines[name]] = axes.plot(list(curve), list(curve.values()), ".-", color=f"C{number}")
        axes.set(title=_label(focus), xlabel="step")
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    figure.legend(list(lines.values()), [*map(_label, lines)], loc="outside lower center", ncols=3, frameon=False)
    figure.supylabel("mean reward", size="medium")
    return _as_url(figure)


def _label(name: str) -> str:
    text = one_line(name)
    return text if len(text) <= 40 else f"...{text[-37:]}"


def _as_url(figure: Figure) -> str:
    file = io.BytesIO()
    figure.savefig(file, format="svg", metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(file.getvalue()).decode()}"
