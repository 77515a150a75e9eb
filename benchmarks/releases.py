"""Runs a benchmark's function in a process of its own, on this source or on that of an earlier commit."""

import importlib
import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
RELEASED = "becd521"


@contextmanager
def source_of(commit: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.run(["git", "archive", commit, "src"], cwd=ROOT, capture_output=True, check=True).stdout
        with tarfile.open(fileobj=io.BytesIO(archive)) as source:
            source.extractall(folder, filter="data")
        yield Path(folder)


def run_on(home: Path, function: Callable[..., Any], *arguments: Any, **environment: str) -> Any:
    """Arguments and result travel as JSON."""
    module = Path(function.__code__.co_filename).stem
    command = [sys.executable, "-m", "benchmarks.releases", module, function.__name__, json.dumps(arguments)]
    environment = os.environ | environment | {"PYTHONPATH": str(home / "src")}
    return json.loads(subprocess.run(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, check=True).stdout)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    _, module_name, function_name, given = sys.argv
    print(json.dumps(getattr(importlib.import_module(f"benchmarks.{module_name}"), function_name)(*json.loads(given))))
