"""Replay history as a stream: predict each row before its label is known, and score beside simple baselines."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone, is_classifier, is_regressor

Progress = Callable[[int, int], object]  # hears the rows done and the rows in all


@dataclass(frozen=True)
class Schedule:
    """When each row is predicted and when its label is known. A label comes `delay` rows after its row."""

    rows: int
    start: int
    batch: int = 1
    delay: int = 0

    def __post_init__(self) -> None:
        for name, least in (("start", 1), ("batch", 1), ("delay", 0)):
            if not isinstance(value := getattr(self, name), Integral) or int(value) < least:
                raise ValueError(f"{name} must be a whole number, {least} or more, but is {value!r}.")
        if self.start >= self.rows:
            raise ValueError(f"start is {self.start}, which leaves none of the {self.rows} rows to predict.")
        if self.delay >= self.start:
            raise ValueError(f"With a delay of {self.delay}, no label is known at the start, row {self.start}.")

    @property
    def training(self) -> slice:
        """The rows whose labels are known before the first prediction."""
        return slice(0, self.start - self.delay)

    def __iter__(self) -> Iterator[tuple[slice, slice]]:
        """The rows to predict, and the rows whose labels arrive just after."""
        for first in range(self.start, self.rows, self.batch):
            last = min(first + self.batch, self.rows)
            yield slice(first, last), slice(first - self.delay, last - self.delay)

    def last_known(self) -> np.ndarray:
        """For each predicted row, the newest row whose label is known."""
        return self.start + np.arange(self.rows - self.start) // self.batch * self.batch - self.delay - 1


@dataclass(frozen=True)
class Replay:
    """The true values of the scored rows, and what the model and each baseline predicted for them."""

    actual: np.ndarray
    predictions: dict[str, np.ndarray]
    is_classification: bool
    model: Any

    @property
    def rows_scored(self) -> int:
        return len(self.actual)

    @property
    def scores(self) -> dict[str, dict[str, float]]:
        return {name: score(self.actual, guess, self.is_classification) for name, guess in self.predictions.items()}


def score(actual: np.ndarray, predicted: np.ndarray, is_classification: bool) -> dict[str, float]:
    if not is_classification:
        errors = predicted - actual
        return {"mse": float(np.mean(errors**2)), "mae": float(np.mean(np.abs(errors)))}
    right = predicted == actual
    recalls = [right[actual == label].mean() for label in np.unique(actual)]
    return {"accuracy": float(right.mean()), "balanced_accuracy": float(np.mean(recalls))}


def replay(
    model: Any, X: Any, y: Any, *, start: int, batch: int = 1, delay: int = 0, progress: Progress | None = None
) -> Replay:
    """Train a clone of `model` on the first rows, then predict each later batch before learning it.

    The baselines are "static", the same model never updated, and "persistence", the last known label.

    >>> from livesvm import IncrementalSVR
    >>> time = np.arange(300.0)
    >>> result = replay(IncrementalSVR(gamma=0.01, epsilon=0.01), time[:, None], np.sin(time / 20), start=100)
    >>> result.scores["model"]["mse"] < result.scores["static"]["mse"] / 10
    True
    """
    if not (is_classifier(model) or is_regressor(model)):
        raise ValueError("replay scores classifiers and regressors only.")
    X, y = X.iloc if hasattr(X, "iloc") else X.tocsr() if sparse.issparse(X) else np.asarray(X), np.asarray(y)
    if y.shape != X[:].shape[:1]:
        raise ValueError(f"X has {X[:].shape[0]} rows but y has shape {y.shape}.")
    schedule = Schedule(len(y), start, batch, delay)
    model = clone(model).fit(X[schedule.training], y[schedule.training])
    static, predictions = model.predict(X[start:]), []
    for coming, labelled in schedule:
        predictions.append(model.predict(X[coming]))
        model.partial_fit(X[labelled], y[labelled])
        if progress is not None:
            progress(coming.stop - start, len(y) - start)
    guesses = {"model": np.concatenate(predictions), "static": static, "persistence": y[schedule.last_known()]}
    return Replay(y[start:], guesses, is_classifier(model), model)
