"""Results for the classes that have rows, spread out over a longer list of classes."""

import numpy as np
from scipy import sparse


class Declared:
    """`places` are those of the classes held, among `count`. A class with no rows loses to any other by a margin."""

    def __init__(self, places: np.ndarray, count: int) -> None:
        self._places = places
        self._count = count
        is_held = np.isin(np.arange(count), places)
        first, second = np.triu_indices(count, 1)
        self._pairs = (is_held[first] & is_held[second]).nonzero()[0]
        self._constants = 1.0 * is_held[first] - is_held[second]

    def by_class(self, values: np.ndarray) -> np.ndarray:
        spread = np.zeros((*values.shape[:-1], self._count), values.dtype)
        spread[..., self._places] = values
        return spread

    def by_pair(self, decisions: np.ndarray) -> np.ndarray:
        spread = np.tile(self._constants, (*decisions.shape[:-1], 1))
        spread[..., self._pairs] = decisions
        return spread

    def placing(self) -> sparse.csr_matrix:
        """The matrix that takes the pairs held to their places."""
        return sparse.eye(len(self._constants), format="csr")[:, self._pairs]

    def dual_coefs(self, coefs: list[np.ndarray]) -> np.ndarray:
        """In LIBSVM's layout, from each held class's own block."""
        blocks = []
        for place, own in zip(self._places, coefs, strict=True):
            others = self._places[self._places != place]
            block = np.zeros((self._count - 1, own.shape[1]))
            block[others - (others > place)] = own
            blocks.append(block)
        return np.hstack(blocks)
