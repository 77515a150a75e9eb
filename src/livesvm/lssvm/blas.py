"""Keeps BLAS on one thread, so that results do not depend on the number of cores, nor speed on their being idle."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import Lock
from typing import Any

import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, which the controller must find)
from threadpoolctl import ThreadpoolController

_lock = Lock()
_before: list[list[int]] = []  # one for each block in progress, on any thread; the first has the counts to restore


@cache
def _libraries() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


def _set_threads(counts: list[int]) -> None:
    for library, count in zip(_libraries(), counts, strict=False):
        library.set_num_threads(count)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    with _lock:
        _before.append([] if _before else [library.get_num_threads() for library in _libraries()])
        _set_threads([1] * len(_before[-1]))
    try:
        yield
    finally:
        with _lock:
            _set_threads(_before.pop())
