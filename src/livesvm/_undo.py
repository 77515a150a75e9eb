"""Rollback, so that a call that fails or is interrupted changes nothing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

_innermost: ContextVar["Undo | None"] = ContextVar("undo", default=None)


class Undo:
    """Collects the way back from each change, and takes it if the `with` block raises, or one around it does."""

    def __init__(self) -> None:
        self._steps: list[Callable[[], object]] = []

    def __enter__(self) -> "Undo":
        self._outer = _innermost.get()
        _innermost.set(self)
        return self

    def __exit__(self, failure: type[BaseException] | None, error: BaseException | None, _: object) -> None:
        _innermost.set(self._outer)
        if failure is not None:
            self.roll_back()
            _unwrap_interrupt(error)
        elif self._outer is not None:
            self._outer._steps += self._steps
        self._steps.clear()

    def roll_back(self) -> None:
        while self._steps:
            self._steps.pop()()

    def call(self, step: Callable[[], object]) -> None:
        self._steps.append(step)

    def attributes(self, owner: object) -> None:
        """Call before rebinding attributes of `owner`."""
        before = owner.__dict__.copy()
        self._steps.append(lambda: setattr(owner, "__dict__", before))

    def items(self, array: np.ndarray, index: Any) -> None:
        """Call before writing to `array[index]`."""
        before = array[index].copy()
        self._steps.append(lambda: array.__setitem__(index, before))


def _unwrap_interrupt(error: BaseException | None) -> None:
    """A Ctrl-C that comes while Numba is returning arrays reaches us under a SystemError for each."""
    cause = error
    while isinstance(cause, SystemError):
        cause = cause.__cause__
    if cause is not error and isinstance(cause, KeyboardInterrupt):
        raise cause from None


@contextmanager
def unrecorded() -> Iterator[None]:
    """For work on throwaway objects, whose way back an enclosing `Undo` should not keep in memory."""
    outer = _innermost.set(None)
    try:
        yield
    finally:
        _innermost.reset(outer)
