"""A real server on loopback, for the tests and benchmarks."""

import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx


@contextmanager
def running(model: Path, *options: str) -> Iterator[tuple[subprocess.Popen[bytes], httpx.Client]]:
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        port = spare.getsockname()[1]
    command = [sys.executable, "-m", "livesvm", "serve", "--model", str(model), "--port", str(port), *options]
    process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=120) as client:
            for _ in range(4000):
                assert process.poll() is None, "the server ended"
                with suppress(httpx.TransportError):
                    client.get("/health")
                    break
                time.sleep(0.05)
            yield process, client
    finally:
        process.terminate()
        process.wait()
