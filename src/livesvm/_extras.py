"""Imports from an optional extra."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ImportError as cause:
        command = f'pip install ".[{extra}]"'
        raise ImportError(
            f"This needs livesvm's {extra} extra ({cause}). In livesvm's folder, run: {command}"
        ) from cause
