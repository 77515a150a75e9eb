"""Takes a fitted estimator from one training fold to another, by the rows in which they differ."""

import hashlib
from collections import Counter
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.utils import _safe_indexing, check_array, get_tags

from livesvm.estimators.exact import IncrementalSVM

RowKey = tuple[bytes, Any, Any, int]  # a digest of the features, the target, the weight, and which repeat it is

_LEAST_OVERLAP = 0.5  # the share of a fold's rows that must be held already, or a new fit is less work
_DIGEST_BYTES = 16


class Fold:
    """The arguments of one `fit`. A search does not say which rows they are, so rows are known by their values."""

    def __init__(self, X: Any, y: Any, sample_weight: Any = None) -> None:
        self._arguments = (X, y, sample_weight)
        digests = _row_digests(check_array(X, accept_sparse="csr", dtype=np.float64))
        targets = _as_list(y, len(digests))
        weights = _as_list(sample_weight, len(digests))
        repeats: Counter[Any] = Counter()
        self.keys: list[RowKey] = []
        for row in zip(digests, targets, weights, strict=True):
            self.keys.append((*row, repeats[row]))
            repeats[row] += 1

    def can_follow(self, held: list[RowKey], estimator: IncrementalSVM) -> bool:
        """Whether to start from a model that holds these rows."""
        # `fit` has checks on the classes that an update lacks. With the same classes, they have passed already.
        if is_classifier(estimator) and _classes(held) != _classes(self.keys):
            return False
        return len(set(held).intersection(self.keys)) >= _LEAST_OVERLAP * len(self.keys)

    def move(self, model: IncrementalSVM, held: list[RowKey]) -> list[RowKey]:
        """Make `model` hold this fold's rows in place of `held`. Returns their keys in the order of its `ids_`."""
        wanted = set(self.keys)
        model.forget(model.ids_[[key not in wanted for key in held]])
        staying = [key for key in held if key in wanted]
        wanted.difference_update(staying)
        arriving = [row for row, key in enumerate(self.keys) if key in wanted]
        if arriving:
            model.partial_fit(*(None if each is None else _safe_indexing(each, arriving) for each in self._arguments))
        return staying + [self.keys[row] for row in arriving]


def movable_fold(estimator: Any, X: Any, y: Any, fit_params: dict[str, Any]) -> Fold | None:
    """The fold that these arguments of `fit` make, if `estimator` can be moved to and from it."""
    if not _can_change_folds(estimator, fit_params):
        return None
    try:
        return Fold(X, y, **fit_params)
    except (TypeError, ValueError):  # `fit` will say what is wrong, if anything is
        return None


def _can_change_folds(estimator: Any, fit_params: dict[str, Any]) -> bool:
    """Whether an update can stand for a fit on other rows. A pipeline's transformers would have to change too."""
    if not isinstance(estimator, IncrementalSVM) or not fit_params.keys() <= {"sample_weight"}:
        return False
    parameters = estimator.get_params(deep=False)
    kernel_changes = parameters["gamma"] == "scale" or get_tags(estimator).input_tags.pairwise
    # Calibration may split the rows by their order.
    return not kernel_changes and not parameters.get("probability")


def _row_digests(X: Any) -> list[bytes]:
    if sparse.issparse(X):
        rows = (X.indices[start:stop].tobytes() + X.data[start:stop].tobytes() for start, stop in pairwise(X.indptr))
    else:
        rows = (row.tobytes() for row in X)
    return [hashlib.blake2b(row, digest_size=_DIGEST_BYTES).digest() for row in rows]


def _as_list(values: Any, count: int) -> list[Any]:
    return [None] * count if values is None else np.ravel(values).tolist()


def _classes(keys: list[RowKey]) -> set[tuple[Any, bool]]:
    """Each label, with whether it has rows of no weight, rows with weight, or both."""
    return {(label, weight != 0) for _, label, weight, _ in keys}
