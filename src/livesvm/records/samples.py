"""Joins lab samples to process rows by time. A sample belongs to the last row at or before its time."""

import numpy as np

from livesvm.records.records import Records

NO_ROW = -1

_NEAR_ROWS = 16  # before a sample, whose spacing says what is usual
_LONGEST_WAIT = 5  # times that spacing. A sample that is further from its row fell in a gap in the process file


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
    usual = np.sort(steps, axis=1)[np.arange(len(rows)), (np.count_nonzero(steps == 0, axis=1) + _NEAR_ROWS) // 2]
    is_joined = (rows >= 0) & (times <= order[-1]) & (times - order[rows] <= _LONGEST_WAIT * usual)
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
