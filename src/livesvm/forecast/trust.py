"""Which of a target's results are learned. It follows from the rows, so a correction undoes any verdict."""

import numpy as np

from livesvm._digest import row_digests
from livesvm._growing import Growing
from livesvm._undo import Undo
from livesvm.features.layout import Layout, Series
from livesvm.forecast.outliers import Limits, UnitBounds, borne_out_by_inputs

SUSPECT, REPEAT = 1, 2  # reasons to set a result aside

_MOST_REPEATS = 10  # of one row in succession, before it is a standstill
_FLICKER = 24  # rows back that a repeat may be of, since a last digit seldom stands quite still
_FEWEST_SPELLS = 5  # in which results out of `UnitBounds` recur, before they can be a state of the plant
_CONTEXT = 2  # labels before one that `Limits.doubts` looks at
_NONE = np.empty(0, np.int64)


class Trust:
    """Each array holds positions in the series, and is part of the one before."""

    def __init__(self, has_classes: bool) -> None:
        self._has_classes = has_classes
        self._labelled = Growing(_NONE)
        self._plausible = Growing(_NONE)
        self._known = Growing(_NONE)
        self._aside = Growing(np.empty((0, 3), np.int64))
        self._bounds = UnitBounds()
        self._limits = Limits()

    @property
    def known(self) -> np.ndarray:
        return self._known.items

    @property
    def aside(self) -> np.ndarray:
        """Rows of (position, key, reason)."""
        return self._aside.items

    def follow(
        self,
        series: Series,
        is_confirmed: np.ndarray,
        layout: Layout,
        reviewed: int,
        ordered: bool,
        start: int,
        undo: Undo,
    ) -> tuple[int, np.ndarray]:
        """The series has changed from `start` on, which is 0 after a review of the first `reviewed` rows.

        Returns the first position whose verdict may have changed, and the keys from there on that were set aside.
        """
        labelled = start + (~np.isnan(series.labels[start:])).nonzero()[0]
        if self._has_classes:
            _replace_from(self._known, start, labelled, undo)
            return start, _NONE
        if start and len(labelled) == 0 and self._labelled.items[-1:].max(initial=-1) < start:
            return start, _NONE
        _replace_from(self._labelled, start, labelled, undo)
        is_repeat = self._repeats(series, layout, len(labelled))
        distinct = labelled[~is_repeat]
        if start == 0:
            undo.attributes(self)
            self._measure(series, distinct[distinct < reviewed], distinct[is_confirmed[distinct] > 0], layout, ordered)
        is_far = self._bounds.excludes(series.labels[distinct])
        kept = int(self._plausible.items.searchsorted(start))
        self._plausible.splice(kept, distinct[~is_far], undo)

        first = max(kept - 1, 0)  # a label is judged by the next one too
        judged = self._plausible.items[first:]
        is_doubted = self._doubts(series, first, layout, reviewed) & (is_confirmed[judged] == 0)
        verdicts_from = int(judged[0]) if kept else start
        _replace_from(self._known, verdicts_from, judged[~is_doubted], undo)

        suspects = np.append(distinct[is_far], judged[is_doubted])
        return verdicts_from, self._set_aside(series, suspects, labelled[is_repeat], start, verdicts_from, undo)

    def _repeats(self, series: Series, layout: Layout, count: int) -> np.ndarray:
        """For the last `count` labelled rows, whether each ends a long run of rows that repeat a recent one."""
        rows = self._labelled.items[-count - _MOST_REPEATS - _FLICKER :]
        is_repeat = np.zeros(len(rows), bool)
        labels = series.labels[rows]
        if len(rows) - len(set(labels.tolist())) >= _MOST_REPEATS and len(layout.numbers):
            digests = row_digests(labels, series.values[rows[:, None], np.append(layout.numbers, layout.categories)])
            for back in range(1, _FLICKER + 1):
                is_repeat[back:] |= digests[back:] == digests[:-back]
            places = np.arange(len(rows))
            run_starts = np.maximum.accumulate(np.where(is_repeat, 0, places))
            is_repeat = places - run_starts >= _MOST_REPEATS
        return is_repeat[len(rows) - count :]

    def _measure(self, series: Series, rows: np.ndarray, confirmed: np.ndarray, layout: Layout, ordered: bool) -> None:
        labels = series.labels[rows]
        vouched = series.labels[confirmed]
        is_far = UnitBounds.of(labels, np.empty(0)).excludes(labels)
        if np.count_nonzero(np.diff(is_far.astype(int), prepend=0) > 0) >= _FEWEST_SPELLS:
            is_borne_out = borne_out_by_inputs(series, rows[is_far], rows, layout)
            if is_borne_out.mean() > 0.5:
                vouched = np.append(vouched, labels[is_far][is_borne_out])
        self._bounds = UnitBounds.of(labels, vouched)
        self._limits = Limits.of(labels[~self._bounds.excludes(labels)], ordered)

    def _doubts(self, series: Series, first: int, layout: Layout, reviewed: int) -> np.ndarray:
        """For the plausible rows from `first` on. Only rows that are reviewed, or earlier, can bear one out."""
        plausible = self._plausible.items
        context = min(first, _CONTEXT)
        is_doubted = self._limits.doubts(series.labels[plausible[first - context :]])[context:]
        if not is_doubted.any():
            return is_doubted
        doubted = first + is_doubted.nonzero()[0]
        ends = np.maximum(doubted + 1, plausible.searchsorted(reviewed))
        for end in np.unique(ends):
            some = doubted[ends == end]
            is_doubted[some - first] = ~borne_out_by_inputs(series, plausible[some], plausible[:end], layout)
        return is_doubted

    def _set_aside(
        self, series: Series, suspects: np.ndarray, repeats: np.ndarray, start: int, verdicts_from: int, undo: Undo
    ) -> np.ndarray:
        kept = int(self.aside[:, 0].searchsorted(verdicts_from))
        before = self.aside[kept:].copy()
        if len(before) + len(suspects) + len(repeats):
            positions = np.append(suspects, repeats)
            reasons = np.repeat([SUSPECT, REPEAT], [len(suspects), len(repeats)])
            # Between the row that was judged again and the change, there are only far results and repeats.
            between = before[(before[:, 0] > verdicts_from) & (before[:, 0] < start)]
            aside = np.vstack((between, np.column_stack((positions, series.keys[positions], reasons))))
            self._aside.splice(kept, aside[aside[:, 0].argsort()], undo)
        return before[:, 1]


def _replace_from(positions: Growing, start: int, tail: np.ndarray, undo: Undo) -> None:
    positions.splice(int(positions.items.searchsorted(start)), tail, undo)
