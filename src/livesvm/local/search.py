"""Brute-force nearest rows. A stream changes the rows at every step, which no tree keeps up with."""

import numpy as np

from livesvm._jit import jit, jit_inline
from livesvm.cluster.distances import squared_distances
from livesvm.store import Store


class Columns:
    """A store's features, feature by feature, as `squared_distances` wants them."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.values = store.features.rows.values.reshape(-1, store.features.rows.width).T.copy()

    def follows(self, store: Store, changed: np.ndarray) -> bool:
        """Copy the changed slots, unless the store has been rebuilt or has grown."""
        if store is not self.store or store.size > self.values.shape[1]:
            return False
        self.values[:, changed] = store.features.take(changed).T
        return True


@jit_inline
def offer(value: float, item: int, values: np.ndarray, items: np.ndarray, count: int) -> int:
    """Insert into the first `count` of a sorted short list, pushing out its largest if it is full."""
    at, one = np.uintp(min(count, len(values) - 1)), np.uintp(1)
    while at > 0 and values[at - one] > value:
        values[at], items[at], at = values[at - one], items[at - one], at - one
    values[at], items[at] = value, item
    return min(count + 1, len(values))


@jit
def nearest_known(
    X: np.ndarray,
    own: np.ndarray,
    ends: np.ndarray,
    columns: np.ndarray,
    alive: np.ndarray,
    squares: np.ndarray,
    slots: np.ndarray,
) -> None:
    """For each row, the nearest live slots below its `ends`, other than its `own`. The rest stay as given."""
    distances = np.empty(len(alive))
    for row in range(len(X)):
        squared_distances(X[row], columns, distances[: ends[row]])
        count, worst = 0, np.inf
        for slot in range(ends[row] - 1, -1, -1):  # newest first: in a series they tend to be the nearest
            if distances[slot] < worst and alive[slot] and slot != own[row]:
                count = offer(distances[slot], slot, squares[row], slots[row], count)
                worst = squares[row, -1]
