"""The page of `serve`. Captions and errors go into text boxes, so that they stay text."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import gradio as gr

from focus_pl.captioner import Captioner
from focus_pl.errors import UserError
from focus_pl.files.images import open_image
from focus_pl.poca import Pyramid

PREVIEW = (1024, 1024)
KEEP_UPLOADS = 3600  # seconds

Updates = Iterator[dict[Any, Any]]


def page(models: Mapping[str, Captioner], pyramid: Pyramid | None, max_upload_mb: int) -> gr.Blocks:
    """The last model is the one on trial. One request runs at a time."""
    model = list(models.values())[-1]
    with gr.Blocks(title="focus_pl", analytics_enabled=False, delete_cache=(KEEP_UPLOADS, KEEP_UPLOADS)) as app:
        gr.Markdown("# focus_pl\nDrop a photograph, and read its caption under each focus.")
        with gr.Row(equal_height=True):
            upload = gr.File(label=f"A photograph, up to {max_upload_mb} MB", height=260)
            preview = gr.Image(show_label=False, interactive=False, height=260, buttons=[])
        problem = gr.Textbox(label="Problem", interactive=False, visible="hidden")
        cells = {}
        for focus in model.focuses:
            with gr.Row(equal_height=True):
                for name in models:
                    cells[focus, name] = gr.Textbox(label=f"{focus} · {name}", interactive=False, lines=2)

        def captions(file: str | None) -> Updates:
            yield {preview: None, problem: _problem(None)} | dict.fromkeys(cells.values(), "")
            try:
                if file:
                    image = open_image(Path(file))
                    image.thumbnail(PREVIEW)
                    yield {preview: image}
                    for (focus, name), cell in cells.items():
                        yield {cell: models[name].caption(file, focus) or "(empty)"}
            except UserError as error:
                yield {problem: _problem(error, file)}

        upload.change(captions, upload, [preview, problem, *cells.values()], **_EVENT)
        if pyramid:
            _pyramid_section(model, pyramid, upload)
    return app


# A file that is dropped during a run waits its turn, or the page would keep the captions of the one before.
_EVENT: dict[str, Any] = {"concurrency_id": "model", "trigger_mode": "always_last", "show_progress": "minimal"}


def _pyramid_section(model: Captioner, pyramid: Pyramid, upload: gr.File) -> None:
    with gr.Row(equal_height=True):
        focus = gr.Dropdown(list(model.focuses), label="The pyramid's focus")
        button = gr.Button("Build the pyramid")
    problem = gr.Textbox(label="The pyramid's problem", interactive=False, visible="hidden")
    merged = gr.Textbox(label=f"Merged: {pyramid.name}", interactive=False, lines=2)
    with gr.Row():
        crops = gr.Gallery(label="Patches", columns=pyramid.columns, interactive=False, buttons=[])
        parts = gr.Textbox(label="Each patch alone", interactive=False, lines=8)
    outputs, cleared = [problem, merged, crops, parts], {problem: _problem(None), merged: "", crops: [], parts: ""}

    def build(file: str | None, name: str) -> Updates:
        yield dict(cleared)
        try:
            if not file:
                raise UserError("drop a photograph first")
            root, image = model.pyramid(file, name, pyramid), open_image(Path(file))
        except UserError as error:
            yield {problem: _problem(error, file)}
            return
        named = [(" > ".join(path) or patch.position, patch) for path, patch in root.walk()]
        yield {
            merged: root.caption,
            crops: [(image.crop(patch.box), place) for place, patch in named[1:]],
            parts: "\n\n".join(f"{place}: {patch.own}" for place, patch in named),
        }

    button.click(build, [upload, focus], outputs, **_EVENT)
    upload.change(lambda: dict(cleared), None, outputs, **_EVENT)


def _problem(error: UserError | None, file: str | None = None) -> dict[str, Any]:
    """The user knows the file by its name, and not by the place of its upload."""
    text = str(error).replace(file, Path(file).name) if file else str(error or "")
    return gr.update(value=text, visible=bool(error) or "hidden")
