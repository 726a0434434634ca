"""`report`: runs side by side."""

import logging
import sys
from collections.abc import Sequence
from pathlib import Path

from focus_pl.commands.options import Parser
from focus_pl.errors import require
from focus_pl.utils.extras import require_extra

log = logging.getLogger(__name__)


def run(argv: Sequence[str]) -> None:
    parser = Parser(prog=f"{Path(sys.argv[0]).name} report", description="Compare runs. The first is the baseline.")
    parser.add_argument("runs", type=str, nargs="+", help="FOLDER or NAME=FOLDER. Runs of one name are seeds.")
    parser.add_argument(
        "--output", type=Path, default=Path("report.html"), help="The page. .md, .tex and .csv go beside it."
    )
    parser.add_argument("--rankings", type=Path, help="People's rankings: records of image, focus, run and rank.")
    parser.add_argument(
        "--gallery", type=int, default=200, help="Images in the gallery. Of more, it shows the extremes and a sample."
    )
    options = parser.parse_args(list(argv))
    output = options.output.expanduser()
    require(output.suffix.lower() == ".html", f"--output must end in .html, and is {output}")
    require(options.gallery >= 0, f"--gallery must be 0 or more, not {options.gallery}")
    require_extra("report", "report")

    from focus_pl.reports.write import write_report

    print(tables := write_report(options.runs, output, options.rankings, options.gallery), end="")
    if tables.strip():
        log.info("Wrote %s, and its tables as .md, .tex and .csv", output)
    else:
        log.info("Wrote %s, with curves alone. For scores and captions, give it the folders of `test` runs", output)
