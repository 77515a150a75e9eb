"""A table that has its newest row first."""

import numpy as np

from livesvm.notes import Note
from livesvm.reading.batch import Batch

_FALLING_SHARE = 0.9  # of the steps in time


def falling_column(batch: Batch) -> int | None:
    """The time, or else a column of dates, if it runs backward and no other runs forward."""
    schema = batch.schema
    shares = {}
    for at in schema.dates if schema.time is None else [schema.time]:
        steps = np.diff(batch.cells[:, at][~np.isnan(batch.cells[:, at])])
        if steps.any():
            shares[at] = np.count_nonzero(steps < 0) / np.count_nonzero(steps)
    is_backward = shares and max(shares.values()) >= _FALLING_SHARE and min(shares.values()) > 1 - _FALLING_SHARE
    return max(shares, key=shares.__getitem__) if is_backward else None


def reversed_batch(batch: Batch) -> Batch:
    last = len(batch.cells) - 1
    issued = None if batch.issued is None else batch.issued[:, ::-1]
    return batch._replace(
        cells=batch.cells[::-1],
        has=batch.has[::-1],
        ids=batch.ids and batch.ids[::-1],
        place=lambda row: batch.place(last - row),
        issued=issued,
    )


def oldest_first(batch: Batch, is_series: bool) -> Batch:
    """Rows that have a time column are put in order anyway, but those that share a time keep the table's."""
    if not is_series or len(batch.cells) < 2 or (at := falling_column(batch)) is None:
        return batch
    name = batch.schema.names[at]
    note = Note("newest_first", f"{name!r} runs backward, so the rows are taken from the last to the first.", name)
    return reversed_batch(batch)._replace(notes=batch.notes + [note] * (batch.schema.time is None))
