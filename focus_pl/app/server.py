"""Serves the page, to this machine alone."""

import os
import socket
from typing import TYPE_CHECKING, Any

from focus_pl.errors import UserError
from focus_pl.focus import FocusTable
from focus_pl.utils.hub import split_revision

if TYPE_CHECKING:
    import gradio as gr

    from focus_pl.poca import Pyramid

HOST = "127.0.0.1"


def free_port(port: int) -> int:
    """Asked before the models load."""
    try:
        with socket.create_server((HOST, port)) as probe:
            return probe.getsockname()[1]
    except (OSError, OverflowError) as error:
        raise UserError(f"cannot listen on port {port} ({error}); choose another --port") from error


def launch(
    source: str | None,
    base: str | None,
    focuses: FocusTable,
    pyramid: "Pyramid | None",
    port: int,
    max_upload_mb: int,
    **captioning: Any,
) -> "gr.Blocks":
    """A model beside its base. It returns once the page is up."""
    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"  # it is read on import

    from focus_pl.app.page import page
    from focus_pl.backbones.loading import DEFAULT_CAPTIONER, first_source, is_checkpoint, trained_from
    from focus_pl.captioner import Captioner

    if source and not base:
        base = trained_from(source) if is_checkpoint(source) else first_source(source)
    base = base or DEFAULT_CAPTIONER
    source = source or DEFAULT_CAPTIONER
    model = Captioner(source, focuses=focuses, **captioning)
    captioning |= {"verify": False, "ban": (), "constrain": False}  # the base is shown as it writes
    label = f"Base: {split_revision(base)[0]}"
    models = {label: Captioner(base, focuses=model.focuses, **captioning)} if base != source else {}
    app = page(models | {f"Model: {source}": model}, pyramid, max_upload_mb)
    app.launch(
        server_name=HOST,
        server_port=port,
        max_file_size=f"{max_upload_mb}mb",
        footer_links=[],
        quiet=True,
        prevent_thread_lock=True,
        # These are given outright, since Gradio would otherwise take them from the environment.
        share=False,
        ssr_mode=False,
        mcp_server=False,
        enable_monitoring=False,
    )
    return app
