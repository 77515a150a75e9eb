"""Whether results have stopped coming, by how they came before."""

from typing import NamedTuple

import numpy as np

from livesvm.forecast.step import FIT

_NEWEST = 1000  # results, that say what is usual
_USUAL_LEVEL = 0.95
_PATIENCE = 3  # times the usual wait
_FEWEST_ROWS = 30
_LEAST_SECONDS = 3 * 86_400  # where no delay in time is declared: a long weekend


class Arrivals(NamedTuple):
    """By row: the change that brought it or its result, and when that was. A result's is 0 until it comes."""

    added_in: np.ndarray
    added_at: np.ndarray
    result_in: np.ndarray
    result_at: np.ndarray


def overdue_rows(arrivals: Arrivals, delay_rows: int, delay_seconds: float | None, now: float) -> int:
    """How many rows have come since the newest that has a result, if that is too many or too long ago. Else 0."""
    added_in, added_at, result_in, result_at = arrivals
    labelled = (result_in > 0).nonzero()[0][-_NEWEST:]
    first = int(labelled[-1]) + 1 if len(labelled) else len(added_in)
    waiting = len(added_in) - first
    spacing = _usual(np.diff(labelled)) or 1.0
    if waiting < spacing:
        return 0
    late = labelled[(result_in[labelled] > added_in[labelled]) & (added_in[labelled] > FIT)]
    # The rows that had come after each by the time that its result did.
    lateness = _usual(np.maximum.accumulate(added_in).searchsorted(result_in[late]) - late)
    usual = max(delay_rows, lateness)
    # With nothing to go by, the latest rows' results may be on their way.
    counted = waiting if usual else int(np.count_nonzero(added_in[first:] < added_in[first:].max()))
    if counted > max(_PATIENCE * (usual + spacing), _FEWEST_ROWS):
        return waiting
    seconds = _PATIENCE * max(_usual(result_at[late] - added_at[late]), delay_seconds or 0.0)
    due = first + int(spacing) - 1
    return waiting if now - added_at[due] > max(seconds, 0 if delay_seconds else _LEAST_SECONDS) else 0


def _usual(values: np.ndarray) -> float:
    return float(np.quantile(values, _USUAL_LEVEL)) if len(values) else 0.0
