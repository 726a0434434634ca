"""`export`: a checkpoint as a Hugging Face folder."""

import sys
from collections.abc import Sequence
from pathlib import Path

from focus_pl.commands.options import Parser, quiet_libraries
from focus_pl.errors import require


def run(argv: Sequence[str]) -> None:
    parser = Parser(
        prog=f"{Path(sys.argv[0]).name} export",
        description="Write a model that transformers, or an adapter that peft, loads without this project.",
    )
    parser.add_argument("checkpoint", type=Path, help="The checkpoint.")
    parser.add_argument("folder", type=Path, help="A new or an empty folder.")
    parser.add_argument("--adapter", action="store_true", help="Write the LoRA adapter, and not the merged model.")
    parser.add_argument("--base", type=str, help="Where the checkpoint's base model has moved to.")
    parser.add_argument("--rank", type=int, help="Cut the adapter down to this rank, by SVD of each layer's update.")
    parser.add_argument("--float16", action="store_true", help="Store the adapter in float16, at half the size.")
    options = parser.parse_args(list(argv))
    require(options.rank is None or options.rank >= 1, f"--rank must be at least 1, not {options.rank}")
    require(options.adapter or not (options.rank or options.float16), "--rank and --float16 need --adapter")

    from focus_pl.backbones.export import export

    quiet_libraries()
    checkpoint, folder = options.checkpoint.expanduser(), options.folder.expanduser()
    kept = export(checkpoint, folder, options.adapter, options.base, rank=options.rank, float16=options.float16)
    if options.rank:
        print(f"Rank {options.rank} keeps {kept:.1%} of the update, by its squared singular values.")
    print(f"Wrote {options.folder}; its README.md shows how to load it.")
