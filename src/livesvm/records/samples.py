"""Joins lab samples to process rows by time. A sample belongs to the last row at or before its time."""

import numpy as np

from livesvm.records.records import Records

NO_ROW = -1

_NEAR_ROWS = 16  # before a sample, whose spacing says what is usual
_MOST_JITTER = 1.25  # times that spacing
_LONGEST_WAIT = 5  # likewise, among uneven rows. A sample that is further from its row fell in a gap


def rows_at(records: Records, times: np.ndarray) -> np.ndarray:
    """Positions, or `NO_ROW`. A sample after the last row has none yet, since a nearer one may still come."""
    order = records.fields["order"][: records.matched]
    if len(order) == 0:
        return np.full(len(times), NO_ROW)
    rows = order.searchsorted(times, "right") - 1
    near = np.clip(
        rows[:, None] - np.arange(_NEAR_ROWS, -2, -1) + np.maximum(_NEAR_ROWS - rows, 0)[:, None], 0, len(order) - 1
    )
    steps = np.diff(order[near])
    steps = np.sort(np.where(steps > 0, steps, np.inf), axis=1)
    counts = np.isfinite(steps).sum(axis=1)
    short, usual, long = (steps[np.arange(len(rows)), counts * quarter // 4] for quarter in (1, 2, 3))
    waits = times - order[rows]
    has_next = order[np.minimum(rows + 1, len(order) - 1)] - order[rows] <= _MOST_JITTER * usual
    # Where rows come like clockwork, a missing one may yet be sent, and the sample is that row's.
    is_near = np.where(long <= _MOST_JITTER * short, has_next | (waits < usual), waits <= _LONGEST_WAIT * usual)
    is_joined = (rows >= 0) & (times <= order[-1]) & is_near
    return np.where(is_joined, rows, NO_ROW)


def matches(records: Records, times: np.ndarray, lines: np.ndarray) -> np.ndarray:
    """As `Match.rows` has them. Samples that have no row are told apart by their times."""
    assert records.schema.time is not None
    rows = rows_at(records, times)
    waiting = records.fields["cells"][records.matched :, records.schema.time]
    row_of = dict(zip(waiting.tolist(), range(records.matched, len(records.fields)), strict=True))
    for at in (rows == NO_ROW).nonzero()[0]:
        rows[at] = row_of.setdefault(times[at], -1 - lines[at])
    return rows
