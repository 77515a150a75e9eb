"""What was known when each row came."""

import numpy as np

from livesvm.forecast.backtest import is_bulk
from livesvm.forecast.committee.order import LONGEST_REPEAT
from livesvm.forecast.step import FIT, Log
from livesvm.lssvm.kernel import Points

_BULK_AMONG = 900  # rows. However long the history, over a third of so many at once are a backlog


def usual_gap(delay: int, batch: int) -> int:
    """In rows, between a row and the last known result."""
    return delay + batch // 2


def known_before(positions: np.ndarray, gap: int) -> np.ndarray:
    """For each of the ascending `positions`, how many are over `gap` before it."""
    return positions.searchsorted(positions - gap)


def known_before_repeats(points: Points) -> np.ndarray:
    """In a table, neighbours with the same inputs are tests of one sample, so none may be predicted from another."""
    assert points.norms is not None
    is_repeat = (np.diff(points.norms, prepend=np.nan) == 0) & ~np.diff(points.categories, axis=0, prepend=0).any(
        axis=1
    )
    places = np.arange(len(points))
    return np.maximum(np.maximum.accumulate(np.where(is_repeat, 0, places)), places - LONGEST_REPEAT)


def has_new_category(points: Points, known: np.ndarray) -> np.ndarray:
    """For each of the last points, whether one of its categories is not among the first `known`."""
    is_new = np.zeros(len(known), bool)
    for cells in points.categories.T:
        categories, firsts = np.unique(cells, return_index=True)
        is_new |= firsts[categories.searchsorted(cells[len(cells) - len(known) :])] >= known
    return is_new


def known_when_added(
    rows: np.ndarray, usual: np.ndarray, log: Log, delay: int, batch: int
) -> tuple[np.ndarray, np.ndarray]:
    """For the last of `rows`: how many had their results then, and how many came before each in the same change.

    Rows that came in bulk were not predicted as they came, so they keep their `usual` count.
    """
    first = len(rows) - len(usual)
    added_in = log.added_in[rows[first:]]
    places = np.arange(len(added_in))
    starts = np.maximum.accumulate(np.where(np.diff(added_in, prepend=0) != 0, places, 0))
    sizes = np.bincount(starts)[starts]
    is_predicted = (added_in > FIT) & ~is_bulk(sizes, np.minimum(first + starts + sizes, _BULK_AMONG))
    # The factor can leave out only the latest rows, so one very late result is taken to have been there.
    earliest_from = np.minimum.accumulate(log.result_in[rows][::-1])[::-1]
    known = np.minimum(earliest_from.searchsorted(added_in), known_before(rows, delay)[first:])
    return np.where(is_predicted, known, usual), np.where(is_predicted, places - starts, batch // 2)
