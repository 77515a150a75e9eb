"""Arrays that grow at the end without being copied each time."""

import numpy as np

from livesvm._undo import Undo


def room_for(used: int, needed: int) -> int:
    """A length with some to spare, so that growing row by row seldom copies."""
    return needed + max(needed // 8, used // 2, 16)


def with_room(array: np.ndarray, used: int, needed: int) -> np.ndarray:
    """`array`, or a longer copy of its first `used` entries, with space for `needed`."""
    if needed <= len(array):
        return array
    longer = np.empty((room_for(used, needed), *array.shape[1:]), array.dtype)
    longer[:used] = array[:used]
    return longer


class Growing:
    """An array, `items`, whose tail can be replaced at a cost that follows the tail."""

    def __init__(self, items: np.ndarray) -> None:
        self.items = self._array = items

    def splice(self, start: int, tail: np.ndarray, undo: Undo) -> None:
        """Replace everything from `start` on."""
        size = len(self.items)
        if start == size and len(tail) == 0:
            return
        undo.attributes(self)
        stop = start + len(tail)
        if stop > len(self._array):
            self._array = with_room(self._array, start, stop)
        elif start < size:
            undo.items(self._array, slice(start, size))
        self._array[start:stop] = tail
        self.items = self._array[:stop]
