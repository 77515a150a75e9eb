"""How dict rows become a matrix: a column for each key that some row held has, and 0 where a row lacks it."""

from collections.abc import Hashable, Mapping
from decimal import Decimal
from functools import reduce
from itertools import compress, count
from math import isfinite
from numbers import Real
from operator import or_
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from livesvm.kernels.rows import Matrix
from livesvm.store.ids import Id

Row = dict[Hashable, float]

_MOST_ALWAYS_DENSE = 64  # columns
_LEAST_DENSITY = 0.25  # of wider rows that are kept dense
_GROWTH = 2  # columns for each key, when sparse rows are laid out


def checked_number(value: Any, subject: str) -> float:
    if not isinstance(value, Real | np.bool_ | Decimal):
        advice = " Encode text, as with river's OneHotEncoder." if isinstance(value, str) else ""
        raise ValueError(f"{subject} must be a number, but is {value!r}.{advice}")
    if not isfinite(value):
        raise ValueError(f"{subject} must be finite, but is {value!r}.")
    return float(value)


def checked_row(x: Any) -> Row:
    if not isinstance(x, Mapping):
        raise TypeError(f"A row must be a dict from feature names to numbers, not a {type(x).__name__}.")
    return {
        key: value if type(value) is float and isfinite(value) else checked_number(value, f"The feature {key!r}")
        for key, value in x.items()
    }


class Columns(NamedTuple):
    """Dense rows have just the columns that they need. Sparse rows have spare ones, so most new keys move nothing."""

    places: dict[Hashable, int]
    width: int
    is_sparse: bool
    # A matrix cannot tell a 0 from an absent key, yet only the first keeps a column alive. By row, a bit for each.
    zeros: dict[Id, int]

    @property
    def has_right_width(self) -> bool:
        needed = max(len(self.places), 1)
        return needed <= self.width <= needed * (_GROWTH**2 if self.is_sparse else 1)

    def matrix(self, rows: list[Row]) -> Matrix:
        """Keys that have no column are left out."""
        places = self.places
        entries = [{places[key]: value for key, value in row.items() if value and key in places} for row in rows]
        lengths = [len(row) for row in entries]
        columns = np.array([column for row in entries for column in row], np.int32)
        values = np.array([value for row in entries for value in row.values()])
        if self.is_sparse:
            pointers = np.cumsum([0, *lengths])
            return sparse.csr_matrix((values, columns, pointers), shape=(len(rows), self.width)).sorted_indices()
        X = np.zeros((len(rows), self.width))
        X[np.repeat(np.arange(len(rows)), lengths), columns] = values
        return X

    def with_keys(self, rows: list[Row]) -> "Columns":
        """New keys take the first free places, which may lie beyond the width."""
        new = {key for row in rows for key in row if key not in self.places}
        if not new:
            return self
        taken = set(self.places.values())
        free = (place for place in count() if place not in taken)
        # Sorted, so that the order within a dict changes nothing. Keys of unlike types have no order of their own.
        return self._replace(places=self.places | dict(zip(sorted(new, key=repr), free, strict=False)))

    def with_zeros(self, ids: list[Id], rows: list[Row]) -> "Columns":
        zeros = self.zeros.copy()
        for id, row in zip(ids, rows, strict=True):
            zeros.pop(id, None)
            if places := [self.places[key] for key, value in row.items() if not value]:
                zeros[id] = _bits(places, self.width)
        return self._replace(zeros=zeros)

    def in_use(self, held: Matrix, is_held: np.ndarray) -> "Columns":
        """Without the keys that no row held has. `is_held` has an entry for each id in `zeros`."""
        zeros = dict(compress(self.zeros.items(), is_held.tolist()))
        is_used = _flags(reduce(or_, zeros.values(), 0), self.width)
        is_used[held.any(axis=0) if isinstance(held, np.ndarray) else held.indices] = True
        if np.count_nonzero(is_used) == len(self.places):
            return self._replace(zeros=zeros)
        stays = is_used.tolist()
        return self._replace(places={key: place for key, place in self.places.items() if stays[place]}, zeros=zeros)

    def resized(self, entries_a_row: float, may_be_sparse: bool) -> "Columns":
        """The same keys side by side, in the layout that suits rows with this many entries other than 0."""
        needed = max(len(self.places), 1)
        is_sparse = may_be_sparse and needed > _MOST_ALWAYS_DENSE and entries_a_row < _LEAST_DENSITY * needed
        width = needed * _GROWTH if is_sparse else needed
        old_places = np.array(list(self.places.values()), np.int64)
        old_width = max(self.width, needed)
        zeros = {id: _bits(_flags(bits, old_width)[old_places].nonzero()[0], width) for id, bits in self.zeros.items()}
        return Columns({key: place for place, key in enumerate(self.places)}, width, is_sparse, zeros)

    def moved(self, X: Matrix, old: "Columns") -> Matrix:
        """Rows that were laid out by `old`, in these columns."""
        new_places = np.zeros(X.shape[1], np.int32)
        for key, place in old.places.items():
            if place < X.shape[1]:
                new_places[place] = self.places[key]
        X = sparse.csr_matrix(X)
        X = sparse.csr_matrix((X.data, new_places[X.indices], X.indptr), shape=(X.shape[0], self.width))
        return X if self.is_sparse else X.toarray()


def _bits(places: Any, width: int) -> int:
    flags = np.zeros(width, bool)
    flags[places] = True
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def _flags(bits: int, width: int) -> np.ndarray:
    packed = np.frombuffer(bits.to_bytes(width // 8 + 1, "little"), np.uint8)
    return np.unpackbits(packed, count=width, bitorder="little").astype(bool)
