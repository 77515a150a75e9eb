"""The rows before those that are asked about, for members that look back."""

from typing import NamedTuple

import numpy as np

from livesvm.features.layout import Series
from livesvm.forecast.queries import Queries

_USUAL_LEVEL = 0.95
_LEAST_ROOM, _ROOM = 0.1, 1.5  # of the usual span; and of how far the learned rows' spans are from it
_NONE = np.empty(0, np.int64)


def appended(past: Series, values: np.ndarray, reach: int) -> Queries:
    """The rows continue the series, of which `reach` rows are kept."""
    stop = len(past.values)
    first = max(stop - reach, 0)
    labels = np.append(past.labels[first:], np.full(len(values), np.nan))
    known = past.known[past.known.searchsorted(first) :] - first
    counts = np.arange(len(values))
    return Queries(
        Series(_NONE, np.vstack((past.values[first:], values)), labels, known), stop - first + counts, stop + counts
    )


def by_time(past: Series, values: np.ndarray, reach: int, column: int, last_known: int) -> Queries:
    """The rows go among the held ones by their times in `column`, each in the place of any that has its time."""
    times, held = values[:, column], past.values[:, column]
    if times[0] > held[-1] and (np.diff(times) >= 0).all():
        return appended(past, values, reach)
    start, stop = (int(np.append(is_past, True).argmax()) for is_past in (held >= times.min(), held > times.max()))
    first = max(start - reach, 0)
    kept = np.append(np.arange(first, start), start + np.isin(held[start:stop], times, invert=True).nonzero()[0])
    order = np.append(
        np.arange(start - first), start - first + np.append(held[kept[start - first :]], times).argsort(kind="stable")
    )
    labels = np.append(np.where(np.isin(kept, past.known), past.labels[kept], np.nan), np.full(len(values), np.nan))[
        order
    ]
    series = Series(_NONE, np.vstack((past.values[kept], values))[order], labels, (~np.isnan(labels)).nonzero()[0])
    rows = order.argsort()[len(kept) :]
    # Rows among the learned ones lack their neighbours' results, as rows far ahead do.
    return Queries(series, rows, first + rows if start > last_known else len(held) + rows - rows.min())


class Spans(NamedTuple):
    """How long the `lags` rows before a row usually took. If they took another time, its dead times are all wrong."""

    column: int
    lags: int
    usual: float
    room: float

    @classmethod
    def of(cls, values: np.ndarray, rows: np.ndarray, column: int, lags: int) -> "Spans":
        spans = np.nan_to_num(_spans(values[:, column], rows, lags))
        usual = float(np.median(spans))
        return cls(
            column,
            lags,
            usual,
            max(_LEAST_ROOM * usual, _ROOM * float(np.quantile(np.abs(spans - usual), _USUAL_LEVEL))),
        )

    def are_broken(self, queries: Queries) -> np.ndarray:
        spans = _spans(queries.series.values[:, self.column], queries.rows, self.lags)
        return (np.abs(spans - self.usual) > self.room) & (not queries.is_settled)


def _spans(times: np.ndarray, rows: np.ndarray, lags: int) -> np.ndarray:
    return times[rows] - times[np.maximum(rows - lags, 0)]
