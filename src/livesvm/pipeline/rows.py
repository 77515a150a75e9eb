"""Rows as they reach the first step that follows them: an array, a CSR matrix or a DataFrame."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from livesvm.store.ids import checked_ids


class HeldRows(NamedTuple):
    """Oldest first, as in the estimator. Never changed in place, so undoing a call is putting the old one back."""

    X: Any
    ids: list[Any]
    arrivals: np.ndarray
    seen: int  # rows that ever arrived

    @classmethod
    def none_like(cls, X: Any) -> "HeldRows":
        nothing = np.empty(0, np.int64)
        return cls(take(X, nothing), [], nothing, 0)

    @property
    def ages(self) -> np.ndarray:
        return self.seen - 1 - self.arrivals

    def ids_for(self, X: Any, ids: Any) -> list[Any]:
        """The ids that the estimator will give to these new rows."""
        count = X.shape[0]
        ids = list(range(self.seen, self.seen + count)) if ids is None else checked_ids(ids)
        if len(ids) != count:
            raise ValueError(f"X has {count} rows but there are {len(ids)} ids.")
        return ids

    def find(self, ids: list[Any]) -> np.ndarray:
        """The position of each id, or −1."""
        positions = {row_id: at for at, row_id in enumerate(self.ids)}
        return np.array([positions.get(row_id, -1) for row_id in ids], np.int64)

    def take(self, positions: np.ndarray) -> "HeldRows":
        ids = [self.ids[at] for at in positions.tolist()]
        return HeldRows(take(self.X, positions), ids, self.arrivals[positions], self.seen)

    def put(self, X: Any, ids: list[Any]) -> "HeldRows":
        """With these rows added. One whose id is held takes that row's place and age."""
        count = len(self.ids)
        places = self.find(ids)
        corrections = (places >= 0).nonzero()[0]
        new = (places < 0).nonzero()[0]
        sources = np.concatenate((np.arange(count), count + new))
        sources[places[corrections]] = count + corrections
        return HeldRows(
            take(stack(self.X, X), sources),
            self.ids + [ids[at] for at in new.tolist()],
            np.concatenate((self.arrivals, self.seen + np.arange(len(new)))),
            self.seen + len(new),
        )


def as_rows(X: Any) -> Any:
    """`X` in a form that `take` and `stack` know. It may be the caller's own."""
    if sparse.issparse(X):
        return X.tocsr()
    if hasattr(X, "to_pandas"):  # Polars and Arrow
        X = X.to_pandas()
    if isinstance(X, pd.DataFrame):
        return X
    array = np.asarray(X)
    if array.ndim == 0:
        raise ValueError(f"X must be rows, such as a 2D array, but it is {X!r}.")
    # NumPy turns the numbers in a list that also has text into text.
    return np.asarray(X, object) if array.dtype.kind == "U" else array


def take(X: Any, positions: np.ndarray) -> Any:
    """A copy of some rows, with no trace of the others."""
    if not isinstance(X, pd.DataFrame):
        return X[positions]
    X = X.take(positions).reset_index(drop=True)
    for name in X.select_dtypes("category"):
        if not X[name].cat.ordered:  # an order is declared, whereas a plain list usually comes from the rows
            X[name] = X[name].cat.remove_unused_categories()
    return X


def stack(first: Any, second: Any) -> Any:
    """The rows of both, in the form of the first. DataFrames are matched by the names of their columns."""
    if isinstance(first, pd.DataFrame) and isinstance(second, pd.DataFrame):
        if missing := [name for name in first.columns if name not in second.columns]:
            raise ValueError(f"X lacks the columns {missing}, which the rows held have.")
        second = second[first.columns]
    if first.shape[1:] != second.shape[1:]:
        raise ValueError(f"X has shape {second.shape}, which does not go with the rows held, of shape {first.shape}.")
    if sparse.issparse(first):
        return sparse.vstack((first, type(first)(second)), format="csr")
    if sparse.issparse(second):
        second = second.toarray()
    if not isinstance(first, pd.DataFrame):
        return np.concatenate((first, np.asarray(second)))
    second = pd.DataFrame(second, columns=first.columns)
    if len(first) == 0:
        return second
    both = pd.concat((first, second), ignore_index=True)
    # pandas gives up the type where the two lists of categories differ.
    return both.astype(dict.fromkeys(first.select_dtypes("category"), "category"))


def are_equal(first: Any, second: Any) -> bool:
    """Whether two matrices of numbers, in any of the forms, are the same."""
    if first.shape != second.shape:
        return False
    if sparse.issparse(first) or sparse.issparse(second):
        return (sparse.csr_matrix(first) != sparse.csr_matrix(second)).nnz == 0
    return np.array_equal(first, second)
