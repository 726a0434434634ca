"""Starts and stops a real server on a free loopback port."""

import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
VISION_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"


@contextmanager
def serving(command, log, patience=600):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    with log.open("w") as output:
        words = [*map(str, command), "--host", "127.0.0.1", "--port", str(port)]
        server = subprocess.Popen(words, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + patience
        while not _is_up(f"http://127.0.0.1:{port}/health"):
            assert server.poll() is None, log.read_text()[-3000:]
            assert time.monotonic() < deadline, log.read_text()[-3000:]
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        server.terminate()
        server.wait()


def _is_up(url):
    try:
        with urllib.request.urlopen(url, timeout=5):
            return True
    except OSError:
        return False
