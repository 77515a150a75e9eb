"""One target's estimator, behind a scaler that follows the data."""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from livesvm._undo import Undo
from livesvm.table.design import DRIFT, Layout, Scale, Series, lagged
from livesvm.table.settings import Settings

_SCALE_SAMPLE = 5000


class Guess(NamedTuple):
    """For classes, `value` is a class's number, and `scores` has a column for each of the estimator's classes."""

    value: np.ndarray
    scores: np.ndarray | None = None


class Learner:
    """`classes` is how many classes the lags can quote, and 0 for regression."""

    def __init__(self, settings: Settings, classes: int, delay: int) -> None:
        self.settings, self.classes, self.delay = settings, classes, delay
        self.estimator = settings.estimator(classes > 0)
        self.scale: Scale | None = None  # None until a row has been learned
        self.label_shift, self.label_unit = 0.0, 1.0

    @property
    def can_predict(self) -> bool:
        return self.scale is not None and self.estimator.shape_fit_[0] > 0

    @property
    def support_vectors(self) -> int:
        return self.estimator.count_support() if self.can_predict else 0

    def guess(self, series: Series, rows: np.ndarray, gap: np.ndarray | int, layout: Layout) -> Guess:
        X, anchors = self._encode(series, rows, gap, layout)
        if not self.classes:
            return Guess(anchors + self.label_shift + self.label_unit * self.estimator.predict(X))
        classes = self.estimator.classes_
        scores = np.full((len(rows), len(classes)), np.inf if len(classes) > 1 else 0.0)
        if len(classes) > 1:  # a class's score is its narrowest margin against another
            margins = self.estimator.pair_decisions(X)
            for margin, (first, second) in zip(margins.T, combinations(range(len(classes)), 2), strict=True):
                scores[:, first] = np.minimum(scores[:, first], margin)
                scores[:, second] = np.minimum(scores[:, second], -margin)
            # With no class that beats all the others, the vote decides, as it does in the estimator and in exports.
            if len(circular := (scores.max(axis=1) <= 0).nonzero()[0]):
                scores[circular, classes.searchsorted(self.estimator.predict(X[circular]))] = 1e-9
        return Guess(classes[scores.argmax(axis=1)].astype(np.float64), scores)

    def learn(self, series: Series, rows: np.ndarray, keys: np.ndarray, layout: Layout, undo: Undo) -> None:
        if self.scale is None:
            self.rescale(series, layout, undo)
        X, anchors = self._encode(series, rows, self.delay, layout)
        labels = series.labels[rows]
        if self.classes:
            self.estimator.partial_fit(X, labels.astype(np.int64), ids=keys)
        else:  # the first rows of a series have nothing before them, and so no change
            changes = np.nan_to_num(labels - anchors)
            self.estimator.partial_fit(X, (changes - self.label_shift) / self.label_unit, ids=keys)

    def is_startled_by(self, values: np.ndarray, layout: Layout) -> bool:
        """True if a column that was constant has moved."""
        if self.scale is None or self.scale.factor.all():
            return False
        width = (measured := layout.measured(values)).shape[1]
        shift, factor = self.scale.shift[:width], self.scale.factor[:width]
        return bool(((np.abs(measured - shift) > 1e-9 * np.abs(shift)) & (factor == 0)).any())

    def rescale(self, series: Series, layout: Layout, undo: Undo) -> None:
        """Measure the scales again. If they have drifted, or a category has come, encode the held rows anew."""
        rows = series.trusted.nonzero()[0]
        if len(rows) == 0:
            if self.scale is None:
                return
            rows = np.arange(len(series.trusted))
        step = 1 + len(rows) // _SCALE_SAMPLE
        rows = rows[(len(rows) - 1) % step :: step]
        features, anchors = lagged(series, rows, self.settings.lags, self.delay, layout, self.classes)
        scale, labels = Scale.of(features), Scale.of((series.labels[rows] - anchors)[:, None])
        shift, unit = (0.0, 1.0) if self.classes else (float(labels.shift[0]), 1 / float(labels.factor[0] or 1))
        old, old_shift, old_unit = self.scale, self.label_shift, self.label_unit
        width = len(scale.shift) + len(layout.indicators)
        is_near = old is not None and old.is_near(scale) and 1 / DRIFT <= unit / old_unit <= DRIFT
        if is_near and max(width, 1) == self.estimator.n_features_in_:
            return
        undo.attributes(self)
        self.scale, self.label_shift, self.label_unit = scale, shift, unit

        def features_anew(X: np.ndarray) -> np.ndarray:
            assert old is not None
            anew = np.zeros((len(X), max(width, 1)))
            anew[:, : X.shape[1]] = X
            anew[:, : len(old.shift)] = scale.apply(old.restore(X[:, : len(old.shift)]))
            return anew

        if old is not None:
            self.estimator.reencode(features_anew, lambda y: (y * old_unit + old_shift - shift) / unit)

    def state(self) -> dict[str, Any]:
        learned = self.scale is not None
        return vars(self) | {"settings": self.settings._asdict(), "estimator": self.estimator if learned else None}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Learner":
        learner = cls(Settings(**state["settings"]), state["classes"], state["delay"])
        learner.label_shift, learner.label_unit = state["label_shift"], state["label_unit"]
        if state["scale"] is not None:
            learner.estimator, learner.scale = state["estimator"], Scale(*state["scale"])
        return learner

    def _encode(
        self, series: Series, rows: np.ndarray, gap: np.ndarray | int, layout: Layout
    ) -> tuple[np.ndarray, np.ndarray]:
        assert self.scale is not None
        features, anchors = lagged(series, rows, self.settings.lags, gap, layout, self.classes)
        return layout.with_indicators(self.scale.apply(features), series.values, rows), anchors
