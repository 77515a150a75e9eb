"""How compiled code shares work and the interpreter between threads, without sleeping.

A queue is two int64 arrays. The first has the next item that no thread has taken, and how many to take at a time.
The second is empty, or is a flag that is set while some thread runs Python. A thread that finds the GIL taken
sleeps for far longer than the other needs it, so it waits for that flag first. The flag is only a courtesy.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from livesvm._jit import jit_inline

Queue = tuple[np.ndarray, np.ndarray]
NO_FLAG = np.empty(0, np.int64)
_MOST_TRIES = 50_000  # a few hundred microseconds


def _atomic(operation: str) -> Any:
    """A function that changes array[0] by a value in one step, and returns what it was."""

    @intrinsic
    def change(_: Any, array: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
            first = context.make_array(array)(context, builder, args[0]).data
            return builder.atomic_rmw(operation, first, args[1], "monotonic")

        return types.int64(array, types.int64), emit

    return change


_add, _swap = _atomic("add"), _atomic("xchg")


@jit_inline
def claim(queue: Queue, length: int) -> int:
    """The first of the next items to work on. Call it until it gives `length` or more."""
    counts, flag = queue
    start = _add(counts, counts[1])
    if len(flag) and start == 0:
        _swap(flag, 0)
    for _ in range(_MOST_TRIES if len(flag) and start >= length else 0):
        if _swap(flag, 1) == 0:
            break
    return start
