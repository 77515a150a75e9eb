"""Lets a caller that must stay responsive hear of work that takes seconds, before it starts."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_is_refused: ContextVar[bool] = ContextVar("is_slow_work_refused", default=False)


class SlowWorkRefused(BaseException):
    """Not an `Exception`, so that no handler on the way takes it for a failure of the work."""


def announce_slow_work() -> None:
    """Call in the caller's thread, where an `Undo` can still take back all that has been done."""
    if _is_refused.get():
        raise SlowWorkRefused


@contextmanager
def refusing_slow_work() -> Iterator[None]:
    outer = _is_refused.set(True)
    try:
        yield
    finally:
        _is_refused.reset(outer)
