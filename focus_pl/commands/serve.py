"""`serve`: try a model in the browser."""

import logging
import sys
from collections.abc import Sequence
from pathlib import Path

from focus_pl.app.server import HOST, free_port, launch
from focus_pl.commands import pyramid_options
from focus_pl.commands.options import (
    Parser,
    add_dtype,
    add_focuses,
    entries,
    focuses_only,
    quiet_libraries,
    with_configs_read,
)
from focus_pl.commands.verify_options import add_verification, verification_of
from focus_pl.errors import require
from focus_pl.utils.extras import require_extra

log = logging.getLogger(__name__)


def _parser() -> Parser:
    parser = Parser(prog=f"{Path(sys.argv[0]).name} serve", description=f"Try a model in the browser, on {HOST}.")
    parser.add_argument("--model", type=str, help="A Hugging Face id, a folder or a checkpoint. Null is focus-medium.")
    parser.add_argument("--base", type=str, help="A model to show beside it. Null is the base of --model.")
    parser.add_argument("--port", type=int, default=7860, help="0 picks a free port.")
    parser.add_argument("--max_upload_mb", type=int, default=20, help="A larger file is refused.")
    parser.add_argument("--max_new_tokens", type=int, default=128, help="A caption is cut off at this length.")
    parser.add_argument("--repetition_penalty", type=float, default=1.0, help="Above 1, repeats less. Try 1.15.")
    parser.add_argument("--device", type=str, help="Null is a CUDA GPU if there is one, and otherwise the CPU.")
    add_dtype(parser)
    parser.add_argument("-c", "--config", action="config", help="These options, or a training config for its focuses.")
    add_focuses(parser)
    add_verification(parser)
    pyramid_options.add_pyramid(parser, depth=1)
    return parser


def run(argv: Sequence[str]) -> None:
    options = _parser().parse_args(list(with_configs_read(argv, focuses_only)))
    require(options.max_upload_mb >= 1, f"--max_upload_mb must be at least 1, not {options.max_upload_mb}")
    require_extra("serve", "serve")
    port, pyramid = free_port(options.port), pyramid_options.pyramid_of(options)
    quiet_libraries()
    captioning = {name: options[name] for name in ("max_new_tokens", "repetition_penalty", "device", "dtype")}
    captioning |= {"verify": verification_of(options), "ban": entries(options.ban)}
    app = launch(options.model, options.base, options.focuses, pyramid, port, options.max_upload_mb, **captioning)
    print(f"http://{HOST}:{port}", flush=True)
    log.info("Open that address. Ctrl-C stops the server.")
    app.block_thread()
