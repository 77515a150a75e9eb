"""One estimator, kept equal to what the series and the settings describe.

A member does not track what each change implies. It encodes the rows from the first changed position on, compares
their digests with those of the rows that it was given, and passes the difference to its estimator.
"""

from dataclasses import replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from livesvm._digest import row_digests
from livesvm._growing import Growing
from livesvm._undo import Undo
from livesvm.features.checkpoints import rounded_down
from livesvm.features.encoding import Encoding, Numbering, first_appearances, is_sparse
from livesvm.features.layout import Layout, Series
from livesvm.forecast.queries import Queries
from livesvm.forecast.settings import Settings, tolerance

POSITION, KEY, DIGEST = range(3)  # the columns of `Member.given`

_FEWEST_TO_MEASURE = 32  # rows, even if they are not yet reviewed
_LEAST_SPAN = 2000  # rows that a window or a decay is scaled by
_MEASURES_A_SPAN = 4
_SCREENING_METHODS = ("kkt", "error-driven")
_FIRST_SCREENED = 128  # rows, which have no margin to be screened by
_CELLS_A_CHUNK = 4_000_000
_NONE = np.empty(0, np.int64)


class Guess(NamedTuple):
    """For classes, `value` is a category, and `scores` has a column for each of the member's `classes`."""

    value: np.ndarray
    scores: np.ndarray | None = None
    spreads: np.ndarray | None = None  # a committee's idea of each value's error
    lacks_history: np.ndarray | None = None  # a soft sensor's: the rows before are missing, or not spaced as usual

    @property
    def leads(self) -> np.ndarray:
        """Of the winning class over the runner-up."""
        assert self.scores is not None
        return np.ptp(np.sort(self.scores, axis=1)[:, -2:], axis=1)


class Member:
    """`follow` brings it up to date: `measure` the encoding, and then `feed` the estimator."""

    encoding: Encoding

    def __init__(self, settings: Settings, target: int | None, delay: int, **solver_options: Any) -> None:
        """`target` is the column of the classes, and None for regression."""
        self._solver_options = solver_options
        self.settings = settings
        self.estimator: Any = None
        self.given = Growing(np.empty((0, 3), np.int64))
        self.rows_changed = 0  # ever, so that a saved copy's age can be told
        self.is_frozen = False  # it came from format 1, and keeps its scales and its estimator
        self._target = target
        self._delay = delay
        self._sample = slice(0, 0)  # of the known rows
        self._appearances = np.empty((0, 3), np.int64)

    @property
    def has_classes(self) -> bool:
        return self._target is not None

    @property
    def can_predict(self) -> bool:
        return self.estimator is not None and self.estimator.shape_fit_[0] > 0

    @property
    def rows_learned(self) -> int:
        return 0 if self.estimator is None else self.estimator.shape_fit_[0]

    @property
    def last_position(self) -> int:
        return int(self.given.items[-1:, POSITION].max(initial=-1))

    @property
    def support_vectors(self) -> int:
        return self.estimator.count_support() if self.can_predict else 0

    @property
    def classes(self) -> np.ndarray:
        """The categories that it can predict."""
        return self.encoding.classes.pairs[self.estimator.classes_, 1] if self.can_predict else _NONE

    def guess(self, series: Series, rows: np.ndarray, gap: np.ndarray | int, breaks_ties: bool = True) -> Guess:
        step = 1 + _CELLS_A_CHUNK // self.encoding.width
        if len(rows) <= step:
            return self._guess(series, rows, gap, breaks_ties)
        gaps = np.broadcast_to(gap, len(rows))
        parts = (slice(at, at + step) for at in range(0, len(rows), step))
        values, scores, *_ = zip(
            *(self._guess(series, rows[part], gaps[part], breaks_ties) for part in parts), strict=True
        )
        return Guess(np.concatenate(values), None if self._target is None else np.concatenate(scores))

    def continued(self, past: Series, values: np.ndarray) -> Queries:
        """For rows that continue the series."""
        rows = np.arange(len(values))
        series = Series(rows, values, np.full(len(values), np.nan), rows[:0])
        if lags := self.settings.lags:
            quoted = past.known[-lags - 1 :]
            # Only the rows that lags quote are needed, however many wait after them.
            first = max(int(quoted.min(initial=0)) - lags, 0)
            last = int(quoted.max(initial=-1)) + 1
            joined = np.vstack((past.values[first:last], values))
            series = Series(rows, joined, np.append(past.labels[first:last], series.labels), quoted - first)
            rows = rows + last - first
        return Queries(series, rows, rows)

    def varied(self, queries: Queries, values: np.ndarray, is_settled: bool) -> Queries:
        if self.settings.lags:
            return queries.varied(values, self.encoding.layout.numbers, 0, 0, is_settled)
        return Queries.alone(values, queries.positions)

    def answer(self, queries: Queries) -> Guess:
        return self.guess(queries.series, queries.rows, 0)

    def features(self, queries: Queries) -> Any:
        """As the estimator takes them."""
        scaled, hot, _ = self.encoding.encode(queries.series, queries.rows, 0)
        return self._matrix(scaled, hot)

    def is_unlearned(self, values: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """For each cell in those columns of categories, whether no learned row has its like."""
        is_used = among(columns, self.encoding.layout.categories)  # format 1's layout may lack some
        return is_used & (self.encoding.indicators.of(values.take(columns, axis=1), columns) < 0)

    def follow(self, series: Series, layout: Layout, reviewed: int, start: int, undo: Undo) -> None:
        """The series has changed from `start` on."""
        self.feed(series, series.known, self.measure(series, layout, reviewed, start, undo), undo)

    def measure(self, series: Series, layout: Layout, reviewed: int, start: int, undo: Undo) -> int:
        """The series has changed from `start` on. Returns where the encoded rows may have."""
        undo.attributes(self)
        known = series.known
        if self.is_frozen:
            self._add_categories(series, known[known.searchsorted(start) :])
            return start
        sample = self._sample_of(known, reviewed)
        if start == 0 or sample != self._sample or len(known) == 0 or start <= known[sample.stop - 1]:
            has_classes = self._target is not None
            self.encoding = Encoding.measured_on(
                series, known[sample], layout, self.settings.lags, self._delay, has_classes
            )
            if self.settings.scales:
                scale = self.encoding.scale
                self.encoding = replace(self.encoding, scale=scale._replace(factor=scale.factor * self.settings.scales))
            self._sample = sample
            start = 0
        if len(self._appearances) and self._appearances[-1, 0] >= start:
            self._number(self._appearances[self._appearances[:, 0] < start])
        self._add_categories(series, known[max(sample.start, int(known.searchsorted(start))) :])
        return start

    def feed(self, series: Series, rows: np.ndarray, start: int, undo: Undo) -> None:
        """Have the estimator stand for `rows`. Those before `start` are as they were at the last call."""
        undo.attributes(self)
        rows = rows[-self._reach :] if self._reach else rows
        before = self.given.items
        if self._reach and len(rows) and (len(before) == 0 or rows[0] < before[0, POSITION]):
            start = 0  # the window reaches further back than it did
        low = int(before[:, POSITION].searchsorted(min(rows[0], start) if len(rows) else start))
        high = int(before[:, POSITION].searchsorted(start))
        old = np.concatenate((before[:low], before[high:]))
        fresh = rows[rows.searchsorted(start) :]
        scaled, hot, targets, new = self.describe(series, fresh)
        if low:
            self.given.splice(0, np.concatenate((before[low:high], new)), undo)
        else:
            self.given.splice(high, new, undo)
        if np.array_equal(old[:, KEY:], new[:, KEY:]) and self._has_same_form():
            return

        changed = (~among(new[:, DIGEST], old[:, DIGEST])).nonzero()[0]
        leaving = old[~among(old[:, KEY], new[:, KEY]), KEY]
        keys = new[changed, KEY]
        if self._needs_refit(keys, leaving, len(rows)):
            if len(fresh) < len(rows):
                scaled, hot, targets, _ = self.describe(series, rows)
            self._refit(scaled, hot, targets)
            return
        self.rows_changed += len(changed) + len(leaving)
        self._widen()
        self._revise(self._matrix(scaled[changed], hot[changed]), targets[changed], keys, leaving)

    def describe(self, series: Series, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The rows' scaled features, indicators and targets, and their entries for `given`."""
        scaled, hot, anchors = self.encoding.encode(series, rows, self._delay)
        targets = self.encoding.targets(series.labels[rows], anchors)
        entries = np.empty((len(rows), 3), np.int64)
        entries[:, POSITION] = rows
        entries[:, KEY] = series.keys[rows]
        entries[:, DIGEST] = row_digests(scaled, np.column_stack((hot, targets, entries[:, KEY])))
        return scaled, hot, targets, entries

    def _guess(self, series: Series, rows: np.ndarray, gap: np.ndarray | int, breaks_ties: bool) -> Guess:
        encoding = self.encoding
        scaled, hot, anchors = encoding.encode(series, rows, gap)
        X = self._matrix(scaled, hot)
        if self._target is None:
            return Guess(anchors + encoding.label_shift + encoding.label_unit * self.estimator.predict(X))
        numbers = self.estimator.classes_
        scores = np.full((len(rows), len(numbers)), np.inf if len(numbers) > 1 else 0.0)
        if len(numbers) > 1:  # a class's score is its narrowest margin against another
            margins = self.estimator.pair_decisions(X)
            for margin, (first, second) in zip(margins.T, combinations(range(len(numbers)), 2), strict=True):
                scores[:, first] = np.minimum(scores[:, first], margin)
                scores[:, second] = np.minimum(scores[:, second], -margin)
            # With no class that beats all the others, the vote decides, as it does in the estimator and in exports.
            if breaks_ties and len(circular := (scores.max(axis=1) <= 0).nonzero()[0]):
                scores[circular, numbers.searchsorted(self.estimator.predict(X[circular]))] = 1e-9
        return Guess(encoding.classes.pairs[numbers[scores.argmax(axis=1)], 1].astype(np.float64), scores)

    @property
    def _reach(self) -> int | None:
        return None if self.is_frozen else self.settings.reach

    @property
    def _is_sparse(self) -> bool:
        return is_sparse(len(self.encoding.indicators)) and self.settings.method != "clustered" and not self.is_frozen

    def _matrix(self, scaled: np.ndarray, hot: np.ndarray) -> Any:
        return self.encoding.matrix(scaled, hot, self._is_sparse)

    def _sample_of(self, known: np.ndarray, reviewed: int) -> slice:
        """The reviewed rows. A member that looks only at the newest rows is scaled by those."""
        stop = max(int(known.searchsorted(reviewed)), min(len(known), _FEWEST_TO_MEASURE))
        if self._reach is None:
            return slice(0, stop)
        span = max(self._reach, _LEAST_SPAN)
        step = rounded_down(span // _MEASURES_A_SPAN, 1)
        stop = max(stop, len(known) // step * step - step)
        return slice(max(stop - span, 0), stop)

    def _add_categories(self, series: Series, rows: np.ndarray) -> None:
        encoding = self.encoding
        columns = encoding.layout.categories
        found = [np.empty((0, 3), np.int64)]
        if len(columns) and len(rows):
            found.append(first_appearances(series.values[rows[:, None], columns], columns, encoding.indicators))
        if self._target is not None and len(rows):
            found.append(first_appearances(series.labels[rows, None], np.zeros(1), encoding.classes))
            found[-1][:, 1] = self._target
        if any(map(len, found)):
            added = np.concatenate(found)
            added[:, 0] = rows[added[:, 0]]
            self._number(np.concatenate((self._appearances, added[added[:, 0].argsort(kind="stable")])))

    def _number(self, appearances: np.ndarray) -> None:
        """From rows of (position, column, category)."""
        self._appearances = appearances
        is_class = appearances[:, 1] == self._target
        classes = Numbering(appearances[is_class, 1:] * [0, 1])
        self.encoding = replace(self.encoding, indicators=Numbering(appearances[~is_class, 1:]), classes=classes)

    def freeze(self, encoding: Encoding) -> None:
        """Keep this encoding, but for categories and classes that are added to it."""
        self.encoding = encoding
        self.is_frozen = True
        pairs = np.vstack((encoding.indicators.pairs, np.add(encoding.classes.pairs, [self._target or 0, 0])))
        self._appearances = np.column_stack((np.full(len(pairs), -1), pairs))

    def _has_same_form(self) -> bool:
        if self.estimator is None:
            return len(self.given.items) == 0
        return self.estimator.n_features_in_ == self.encoding.width

    def _needs_refit(self, changed: np.ndarray, leaving: np.ndarray, rows: int) -> bool:
        if self.is_frozen:
            return False
        if self.estimator is None or 2 * (len(changed) + len(leaving)) > rows:
            return True
        width = self.estimator.n_features_in_
        was_sparse = is_sparse(width - len(self.encoding.scale.shift))
        if width > self.encoding.width or was_sparse != is_sparse(len(self.encoding.indicators)):
            return True
        return not self.settings.is_exact and bool(self.estimator.has_merged(np.append(changed, leaving)).any())

    def _refit(self, scaled: np.ndarray, hot: np.ndarray, targets: np.ndarray) -> None:
        keys = self.given.items[:, KEY]
        self.rows_changed += self.rows_learned + len(keys)
        self.estimator = None
        if len(keys) == 0:
            return
        estimator = self.settings.estimator(self._target is not None, **self._options_now())
        X = self._matrix(scaled, hot)
        if self.settings.method == "decay":
            # Weights follow ages, which only `revise` can change for every row at once.
            estimator.fit(X[:1], targets[:1], ids=keys[:1])
            self.estimator = estimator.revise(X[1:], targets[1:], ids=keys[1:], forget=(), weigh=self._decayed)
            return
        # A filter that only screens arrivals would admit the whole of a single batch.
        stop = _FIRST_SCREENED if self.settings.method in _SCREENING_METHODS else len(keys)
        start = 0
        while start < len(keys):
            estimator.partial_fit(X[start:stop], targets[start:stop], ids=keys[start:stop])
            start = stop
            stop *= 2
        self.estimator = estimator

    def _widen(self) -> None:
        """A new category's indicator is zero in the rows held."""
        width = self.encoding.width
        if self.estimator.n_features_in_ == width:
            return

        def widened(X: Any) -> Any:
            if sparse.issparse(X):
                return sparse.csr_matrix((X.data, X.indices, X.indptr), (X.shape[0], width))
            return np.pad(X, ((0, 0), (0, width - X.shape[1])))

        self.estimator.reencode(widened)
        self.rows_changed += self.rows_learned

    def _revise(self, X: Any, targets: np.ndarray, keys: np.ndarray, leaving: np.ndarray) -> None:
        estimator = self.estimator
        if self.settings.is_exact and not self.is_frozen:
            estimator.tol = self._options_now()["tol"]
            weigh = self._decayed if self.settings.method == "decay" else None
            estimator.revise(X, targets, ids=keys, forget=leaving, weigh=weigh)
            return
        if len(leaving):
            estimator.forget(leaving[estimator.holds(leaving)])
        if self.is_frozen:
            is_apart = ~estimator.has_merged(keys)
            X, targets, keys = X[is_apart], targets[is_apart], keys[is_apart]
        if len(keys):
            estimator.partial_fit(X, targets, ids=keys)

    def _options_now(self) -> dict[str, Any]:
        return ({"tol": tolerance(len(self.given.items))} if self.settings.is_exact else {}) | self._solver_options

    def _decayed(self, keys: np.ndarray) -> np.ndarray:
        given = self.given.items[:, KEY]
        order = given.argsort(kind="stable")
        ages = len(given) - 1 - order[given[order].searchsorted(keys)]
        return np.exp2(-ages / (self.settings.size or 1))


def among(items: np.ndarray, others: np.ndarray) -> np.ndarray:
    """`np.isin`, without its overhead on a handful of items."""
    if len(items) * len(others) <= 4096:
        return (items[:, None] == others).any(axis=1)
    return np.isin(items, others)
