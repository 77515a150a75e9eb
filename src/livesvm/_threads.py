"""A thread pool for GIL-free functions that survives forks, nesting and Ctrl-C."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from copy import copy
from functools import cache
from typing import TypeVar

import joblib
import numpy as np

from livesvm._queue import NO_FLAG, Queue

Item = TypeVar("Item")

# Costs are in multiply-adds. Waking a thread takes about as long as the first; the second bounds Ctrl-C's wait.
_WORTH_A_THREAD = 6e6
_LONGEST_PIECE = 1e9
_WORTH_A_GPU = 2e8
_LEAST_SHARE = 64  # items; fewer would not repay reading the data that they share


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max_workers=max(32, os.cpu_count() or 1), thread_name_prefix="livesvm")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)

_cores = cache(joblib.cpu_count)
_spared: ContextVar[int] = ContextVar("spared_cores", default=0)


@contextmanager
def sparing_a_core() -> Iterator[None]:
    """For long work beside a thread that must stay quick."""
    outer = _spared.set(1)
    try:
        yield
    finally:
        _spared.reset(outer)


def thread_count(n_jobs: int | None) -> int:
    """Resolve `n_jobs`. None is every core that the process may use, within OMP_NUM_THREADS."""
    if n_jobs is None:
        limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]
        cores = _cores() - _spared.get()
        return max(1, min(cores, int(limit)) if limit.isdigit() else cores)
    return n_jobs if n_jobs > 0 else max(1, _cores() + 1 + n_jobs)


class Workers:
    """The threads of one call into the library, the calling thread among them, and any GPU that it may use."""

    def __init__(self, count: int, has_gpu: bool = False) -> None:
        self.count, self.has_gpu, self._in_python = count, has_gpu, NO_FLAG
        self._failures: list[BaseException] = []

    def gives_to_gpu(self, cost: float) -> bool:
        """Whether work of this cost should go to the GPU. Less is done here before the GPU could answer."""
        return self.has_gpu and cost >= _WORTH_A_GPU

    def stop_if_cancelled(self) -> None:
        if self._failures:
            raise CancelledError

    def each_alone(self, function: Callable[[Item, "Workers"], object], items: Sequence[Item]) -> None:
        """`each`, for items that need workers of their own: one thread, which stops when any of the others fails."""
        alone = copy(self)
        alone.count, alone._in_python = 1, np.zeros(1, np.int64) if self.count > 1 else NO_FLAG
        self.each(lambda item: function(item, alone), items)

    def each(self, function: Callable[[Item], object], items: Sequence[Item]) -> None:
        """Call `function` on every item. No thread is still working when this returns or raises."""
        remaining = iter(items)

        def drain() -> None:
            try:
                for item in remaining:
                    self.stop_if_cancelled()
                    function(item)
            except BaseException as failure:
                self._failures.append(failure)
                raise

        if self.count == 1 or len(items) == 1:
            return drain()
        helpers = []
        try:
            for _ in range(min(self.count, len(items)) - 1):
                helpers.append(_pool().submit(drain))
            drain()
            for helper in helpers:
                if not helper.cancel():
                    helper.result()
        except BaseException as failure:
            self._failures.append(failure)
            wait([helper for helper in helpers if not helper.cancel()])
            raise self._failures[0] from self._failures[0].__cause__

    def split(self, function: Callable[[slice], object], length: int, cost_each: float) -> None:
        """Call `function` on slices that cover range(length), on as many threads as the cost repays."""
        threads, rounds = self._plan(length * cost_each)
        step = max(1, -(-length // (threads * rounds)))
        self.each(function, [slice(start, start + step) for start in range(0, length, step)])

    def share(self, function: Callable[[slice, Queue], object], length: int, cost_each: float, grain: int) -> None:
        """Like `split`, but every thread gets the same slice, and a queue to `claim` up to `grain` items from.

        A thread that wakes late, or runs on a slower core, then takes less instead of keeping the others waiting.
        """
        threads, rounds = self._plan(length * cost_each)
        step = max(-(-length // rounds), min(length, _LEAST_SHARE * threads), 1)
        for start in range(0, length, step):
            queue = np.array((0, min(grain, -(-step // threads)))), self._in_python
            self.each(lambda part: function(part, queue), [slice(start, start + step)] * threads)  # noqa: B023

    def _plan(self, cost: float) -> tuple[int, int]:
        """How many threads to use, and how many times each should come back to Python."""
        threads = max(1, min(self.count, int(cost / _WORTH_A_THREAD)))
        return threads, 1 + int(cost / threads / _LONGEST_PIECE)
