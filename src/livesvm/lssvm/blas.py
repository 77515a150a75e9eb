"""Keeps BLAS on one thread, so that results do not depend on the number of cores, nor speed on their being idle."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import Lock
from typing import Any

import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, which the controller must find)
from threadpoolctl import ThreadpoolController

_lock = Lock()
_limits: list[Any] = []  # one for each block in progress, on any thread; the first restores the old setting


@cache
def _libraries() -> Any:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    with _lock:
        _limits.append(None if _limits else _libraries().limit(limits=1))
    try:
        yield
    finally:
        with _lock:
            if (limit := _limits.pop()) is not None:
                limit.restore_original_limits()
