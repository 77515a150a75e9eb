"""The linear kernel's short cut: a sum over source rows is one weight vector."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from livesvm._jit import jit, jit_inline, jit_sums
from livesvm._threads import Workers
from livesvm.kernels.expansion import Expansion, Group
from livesvm.kernels.panels import central_point
from livesvm.kernels.rows import Matrix, Rows
from livesvm.kernels.sweep import entry_cost

_MEMORY_COST = 16  # these loops are bound by memory, not arithmetic
_MOST_WEIGHTS_AN_ENTRY = 16  # beyond this, sparse rows get weights for their own columns only
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_VACANT = -1


def linear_expansion(rows: Rows, groups: Sequence[Group], outputs: int, zero_sum: bool, passing: int) -> "Linear":
    """`passing` is how many rows it will be evaluated on, if it is then thrown away."""
    if rows.is_sparse:
        entries = sum(_count_entries(rows, group.slots) * len(group.outputs) for group in groups)
        entries += passing * len(rows.values) // max(len(rows.spans), 1)
        if outputs * rows.width > _MOST_WEIGHTS_AN_ENTRY * entries:
            return HashedLinear(rows, groups, outputs)
    return FullLinear(rows, groups, outputs, zero_sum)


class Linear(Expansion):
    def weights(self) -> Matrix:
        """Of shape (outputs, features)."""
        raise NotImplementedError


class FullLinear(Linear):
    """A weight for every output and column."""

    def __init__(self, rows: Rows, groups: Sequence[Group], outputs: int, zero_sum: bool) -> None:
        self.outputs = outputs
        self._weights = np.zeros((outputs, rows.width))
        # Centring keeps a huge common offset from multiplying the rounding error in the coefficients' sum.
        near = max((group.slots for group in groups), key=len)
        centre = np.empty(0) if rows.is_sparse else central_point(rows, near if zero_sum else near[:0])
        for group in groups:
            _collapse(rows, group.slots, np.ascontiguousarray(group.coefs), group.outputs, centre, self._weights)

    def weights(self) -> np.ndarray:
        return self._weights

    def add_to(self, out: np.ndarray, rows: Rows, index: np.ndarray, workers: Workers) -> None:
        cost = _MEMORY_COST * entry_cost(rows) * self.outputs
        workers.split(lambda part: _project(rows, index[part], self._weights, out[part]), len(index), cost)


class HashedLinear(Linear):
    """For each group of sparse rows, weights for the columns that it uses, found through a hash table."""

    def __init__(self, rows: Rows, groups: Sequence[Group], outputs: int) -> None:
        self.outputs = outputs
        self._width = rows.width
        self._tables = [
            (*_collapse_hashed(rows, group.slots, np.ascontiguousarray(group.coefs)), group.outputs) for group in groups
        ]

    def weights(self) -> sparse.csr_matrix:
        values, outputs, columns = [], [], []
        for table, weights, own_outputs in self._tables:
            used, lines = table[table[:, 0] != _VACANT].T
            values.append(weights[lines].ravel())
            outputs.append(np.tile(own_outputs, len(used)))
            columns.append(used.repeat(len(own_outputs)))
        places = np.concatenate(outputs), np.concatenate(columns)
        return sparse.csr_matrix((np.concatenate(values), places), shape=(self.outputs, self._width))

    def add_to(self, out: np.ndarray, rows: Rows, index: np.ndarray, workers: Workers) -> None:
        def add(part: slice) -> None:
            for table in self._tables:
                _project_hashed(rows, index[part], *table, out[part])

        workers.split(add, len(index), _MEMORY_COST * entry_cost(rows) * self.outputs)


@jit
def _count_entries(rows: Rows, index: np.ndarray) -> int:
    count = 0
    for row in index:
        count += rows.spans[row, 1] - rows.spans[row, 0]
    return count


@jit
def _collapse(
    rows: Rows, index: np.ndarray, coefs: np.ndarray, outputs: np.ndarray, centre: np.ndarray, weights: np.ndarray
) -> None:
    """Add coefs @ (rows[index] − centre) to weights[outputs]. Sparse rows are not centred."""
    for term, output in enumerate(outputs):
        for position, row in enumerate(index):
            coef = coefs[term, position]
            if rows.is_sparse:
                for entry in range(rows.spans[row, 0], rows.spans[row, 1]):
                    weights[output, rows.columns[entry]] += coef * rows.values[entry]
            else:
                for feature in range(np.uintp(rows.width)):
                    weights[output, feature] += coef * (
                        rows.values[np.uintp(row * rows.width) + feature] - centre[feature]
                    )


@jit_sums
def _project(rows: Rows, index: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """Add rows[index] @ weights.T to `out`."""
    for position, row in enumerate(index):
        for output in range(len(weights)):
            product = 0.0
            if rows.is_sparse:
                for entry in range(rows.spans[row, 0], rows.spans[row, 1]):
                    product += rows.values[entry] * weights[output, rows.columns[entry]]
            else:
                for feature in range(np.uintp(rows.width)):
                    product += rows.values[np.uintp(row * rows.width) + feature] * weights[output, feature]
            out[position, output] += product


@jit_inline
def _place(table: np.ndarray, column: int) -> int:
    """Where `column` is in `table`, or would go. The table's length is a power of two, and it is never full."""
    last = len(table) - 1
    place = np.intp(np.uint64(column) * _HASH_MULTIPLIER >> np.uint64(32)) & last
    while table[place, 0] != column and table[place, 0] != _VACANT:
        place = (place + 1) & last
    return place  # type: ignore[return-value]


@jit
def _collapse_hashed(rows: Rows, index: np.ndarray, coefs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A hash table of (column, line), and a line of (coefs @ rows[index]).T for each column in use."""
    size = 2
    for _ in range(int(np.log2(1 + min(_count_entries(rows, index), rows.width))) + 1):
        size *= 2
    table = np.full((size, 2), _VACANT, np.int32)
    used = 0
    for row in index:
        for column in rows.columns[rows.spans[row, 0] : rows.spans[row, 1]]:
            place = _place(table, column)
            if table[place, 0] == _VACANT:
                table[place, 0] = column
                table[place, 1] = used
                used += 1
    weights = np.zeros((used, len(coefs)))
    for position, row in enumerate(index):
        for entry in range(rows.spans[row, 0], rows.spans[row, 1]):
            line = table[_place(table, rows.columns[entry]), 1]
            for term in range(len(coefs)):
                weights[line, term] += coefs[term, position] * rows.values[entry]
    return table, weights


@jit
def _project_hashed(
    rows: Rows, index: np.ndarray, table: np.ndarray, weights: np.ndarray, outputs: np.ndarray, out: np.ndarray
) -> None:
    for position, row in enumerate(index):
        for entry in range(rows.spans[row, 0], rows.spans[row, 1]):
            line = table[_place(table, rows.columns[entry]), 1]
            if line != _VACANT:
                for term, output in enumerate(outputs):
                    out[position, output] += rows.values[entry] * weights[line, term]
