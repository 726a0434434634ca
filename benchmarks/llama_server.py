"""llama.cpp as a peer: its own converter from an export to GGUF, and its server on a loopback port."""

import base64
import io
import json
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from PIL.Image import Image


def convert(converter: Path, export: Path, folder: Path) -> list[str]:
    """The steps of docs/captioning.md, in fp32. It gives the server's options for the two files."""
    model, vision = str(folder / "model.gguf"), str(folder / "mmproj.gguf")
    for words in (
        [converter, export, "--outtype=f32", "--outfile", model],
        [converter, export, "--outtype=f32", "--outfile", vision, "--mmproj"],
        ["-m", "gguf.scripts.gguf_set_metadata", "--force", vision, "clip.vision.preproc_image_size", "0"],
    ):
        subprocess.run([sys.executable, *map(str, words)], check=True, stdout=subprocess.DEVNULL)
    return ["--model", model, "--mmproj", vision, "--jinja"]


@contextmanager
def serving(command: Sequence[object], log: Path, patience: float = 600) -> Iterator[str]:
    """Any server that takes --host and --port. It gives the URL of its OpenAI-compatible API."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    with log.open("w") as output:
        words = [*map(str, command), "--host", "127.0.0.1", "--port", str(port)]
        server = subprocess.Popen(words, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + patience
        while not _is_up(f"http://127.0.0.1:{port}/health"):
            if server.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(log.read_text()[-3000:])
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        server.terminate()
        server.wait()


def greedy_reply(url: str, image: Image, prompt: str, **settings: Any) -> dict[str, Any]:
    """The whole reply. The image is sent as a PNG, so that its pixels arrive unchanged."""
    image.save(file := io.BytesIO(), "PNG", compress_level=1)
    picture = {"url": f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"}
    content = [{"type": "image_url", "image_url": picture}, {"type": "text", "text": prompt}]
    body = json.dumps({"messages": [{"role": "user", "content": content}], "temperature": 0, **settings}).encode()
    request = urllib.request.Request(f"{url}/chat/completions", body, {"Content-Type": "application/json"})
    with urllib.request.urlopen(request) as reply:
        return json.load(reply)


def _is_up(url: str) -> bool:
    try:
        with urllib.request.urlopen(url, timeout=5):
            return True
    except OSError:
        return False
