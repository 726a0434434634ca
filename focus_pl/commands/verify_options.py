"""The options of verification on the command line. They load no model library until they are used."""

from typing import TYPE_CHECKING, Any

from jsonargparse import ActionYesNo, ArgumentParser, Namespace

from focus_pl.commands.pyramid_options import ChatChoice, chat_of
from focus_pl.errors import require

if TYPE_CHECKING:
    from focus_pl.captioner import Verification

_SETTINGS = ("drafts", "threshold", "min_words", "verifier")


def add_verification(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("Checking claims against the image. Any of the last four turns it on")
    group.add_argument(
        "--ban", action="append", default=[], help="A word that no caption may hold. Repeat it, or use commas."
    )
    group.add_argument("--verify", action=ActionYesNo, default=None, help="It is on for the default model alone.")
    group.add_argument("--drafts", type=int, help="How many to write and check. Null is 4.")
    group.add_argument("--threshold", type=float, help="Keep the clauses that are this likely to be true. Null is 0.8.")
    group.add_argument("--min_words", type=int, help="A shorter caption takes less likely clauses too. Null is 25.")
    group.add_argument(
        "--verifier", type=ChatChoice, help="A vision model to ask, as for --chat. Null is the captioner."
    )


def verification_of(options: Namespace) -> "Verification | bool | None":
    given: dict[str, Any] = {name: options[name] for name in _SETTINGS if options[name] is not None}
    if not given:
        return options.verify
    require(options.verify is not False, f"--{next(iter(given))} is for verification, which --no_verify turns off")

    from focus_pl.captioner import Verification

    given["verifier"] = chat_of("verifier", options.verifier)
    return Verification(**given)
