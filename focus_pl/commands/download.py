"""`download`: fetch all that a config needs."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from focus_pl.commands.doctor import DEMO, configs_of, is_for_testing, show_help
from focus_pl.commands.options import Settings, quiet_libraries, with_configs_read
from focus_pl.errors import require, short_list
from focus_pl.utils.hub import only_fetching


def run(argv: Sequence[str]) -> None:
    show_help("download", "Fetch all that a run needs, so that it can run with no network.", argv)
    configs = configs_of(argv)
    with only_fetching():
        failed = _for_caption(argv) if any(map(_is_for_caption, configs)) else _for_trainer(argv, configs)
    require(not failed, f"these parts are missing: {short_list(failed, 9)}")


def _for_trainer(argv: Sequence[str], configs: Sequence[Settings]) -> list[str]:
    from focus_pl.commands.fit import FitCLI
    from focus_pl.commands.test import TestCLI
    from focus_pl.doctor.download import Download

    with tempfile.TemporaryDirectory() as folder:
        words = [*([] if configs else ["-c", DEMO]), *argv, f"--run_dir={folder}"]  # its own may hold a run already
        if any(map(is_for_testing, configs)):
            return Download(TestCLI, list(with_configs_read(words)), Path(folder)).run()
        return Download(FitCLI, words, Path(folder)).run()


def _for_caption(argv: Sequence[str]) -> list[str]:
    from focus_pl.backbones.loading import DEFAULT_CAPTIONER
    from focus_pl.commands.caption import parse
    from focus_pl.commands.pyramid_options import chat_of, pyramid_of
    from focus_pl.doctor.checks import Checks
    from focus_pl.doctor.download import download_captioner

    options = parse([".", *argv])
    chat, pyramid, checks = chat_of("chat", options.chat), pyramid_of(options), Checks()
    quiet_libraries()
    source = None if chat else options.model or DEFAULT_CAPTIONER
    download_captioner(
        checks, source, [chat, pyramid.merger if pyramid else None, chat_of("verifier", options.verifier)]
    )
    return checks.failed


def _is_for_caption(settings: Settings) -> bool:
    names_a_model = isinstance(settings.get("model"), str) and not settings.keys() & {"data", "trainer"}
    return names_a_model or bool(settings.keys() & {"chat", "pyramid"})
