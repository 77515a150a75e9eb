"""Applies tables to the records in turn, such as a process file and then a lab file, as one edit."""

from collections.abc import Sequence
from operator import add

import numpy as np

from livesvm.notes import Note, counted, listed
from livesvm.reading.batch import Batch
from livesvm.reading.clocks import DAY
from livesvm.reading.dates import spelled_times
from livesvm.records import samples
from livesvm.records.edit import Edit
from livesvm.records.history import Change
from livesvm.records.merging import Merger, TableUpdate
from livesvm.records.records import Records

_SPACED_ROWS = 100


def merge_all(
    records: Records,
    edit: Edit,
    batches: Sequence[Batch],
    change: Change,
    retest: str | None,
    own_rule: str | None = None,
) -> tuple[TableUpdate, list[Note]]:
    """`retest` is the model's rule, and `own_rule` any that was given for these tables."""
    counts, notes = TableUpdate(), []

    def apply(batch: Batch) -> None:
        nonlocal counts
        merge = Merger(records, batch, change, retest, own_rule).merge()
        if len(merge.new.fields):
            edit.replace(merge.gone, merge.new)
        counts = TableUpdate(*map(add, counts, merge.counts))
        notes.extend(batch.notes + merge.notes)

    for batch in batches:
        _require_clock(batch, records)
        apply(with_ids(batch, records))
        if (due := _due_samples(records, batch)) is not None:
            edit.replace(due[0])
            apply(due[1])
    return counts, notes + _about_waiting_samples(records, edit.keys)


def with_ids(batch: Batch, records: Records) -> Batch:
    """A lab file that has only times gets its rows' ids, if they have any. A sample with no row cannot then wait."""
    time = records.schema.time
    if batch.ids is not None or not records.schema.key:
        return batch
    assert time is not None
    rows = samples.rows_at(records, batch.cells[:, time])
    (lines,) = (rows != samples.NO_ROW).nonzero()
    notes = batch.notes
    if left := spelled_times(np.delete(batch.cells[:, time], lines), records.schema.columns[time]):
        finding = f"No row is at the time of {counted(len(left), 'sample')}, which must be sent again when there is"
        notes = [
            *notes,
            Note("unmatched_result", f"{finding}: {listed(left)}.", records.schema.names[time], tuple(left)),
        ]
    cells = batch.cells[lines]
    cells[:, time] = records.fields["order"][rows[lines]]
    ids = records.names(rows[lines]).tolist()
    return batch._replace(
        cells=cells, has=batch.has[lines], ids=ids, place=lambda line: batch.place(lines[line]), notes=notes
    )


def _require_clock(batch: Batch, records: Records) -> None:
    """Samples that have only dates would all fall to the rows at midnight."""
    schema = records.schema
    if (
        batch.ids is not None
        or schema.time not in schema.dates
        or batch.has[:, : schema.input_count].sum(axis=1).max(initial=0) > 1
    ):
        return
    times = batch.cells[:, schema.time] + schema.columns[schema.time].utc_offset
    steps = np.diff(records.fields["order"][: records.matched][-_SPACED_ROWS:])
    if len(np.unique(times)) < len(times) and not (times % DAY).any() and steps.sum() < len(steps) * DAY / 2:
        raise ValueError("The samples have dates but no time of day, so they cannot be joined to rows by time.")


def _due_samples(records: Records, like: Batch) -> tuple[np.ndarray, Batch] | None:
    """The keys of the waiting samples whose rows have now come, and those samples as a table."""
    schema = records.schema
    waiting = records.fields[records.matched :]
    if schema.key or len(waiting) == 0:
        return None
    due = waiting[samples.rows_at(records, waiting["cells"][:, schema.time]) != samples.NO_ROW]
    if len(due) == 0:
        return None
    has = np.zeros(due["cells"].shape, bool)
    has[:, [schema.time or 0, *range(schema.input_count, len(schema.columns))]] = True
    return due["key"], like._replace(cells=due["cells"], spellings={}, has=has, notes=[], issued=None)


def _about_waiting_samples(records: Records, touched: np.ndarray) -> list[Note]:
    schema = records.schema
    if schema.key or schema.time is None or records.matched == len(records.fields):
        return []
    waiting = records.fields[records.matched :]
    times = spelled_times(waiting["cells"][np.isin(waiting["key"], touched), schema.time], schema.columns[schema.time])
    finding = f"No row is yet at the time of {counted(len(times), 'sample')}, so the result waits for it"
    return (
        [Note("unmatched_result", f"{finding}: {listed(times)}.", schema.names[schema.time], tuple(times))]
        if times
        else []
    )
