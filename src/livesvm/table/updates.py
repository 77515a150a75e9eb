"""Applies a table to a stream: each row is new, completes a row, corrects one, or changes nothing."""

from typing import NamedTuple

import numpy as np

from livesvm._undo import Undo
from livesvm.table.rows import GONE
from livesvm.table.schema import Converted
from livesvm.table.stream import Stream

_NEW = GONE - 1


class TableUpdate(NamedTuple):
    """What became of a table's rows."""

    added: int = 0
    labelled: int = 0  # were waiting for a label
    corrected: int = 0
    unchanged: int = 0
    aged_out: int = 0  # were applied before and have since left the model, so they were skipped


def apply_table(stream: Stream, table: Converted, undo: Undo) -> tuple[TableUpdate, np.ndarray]:
    """Returns the counts, and the keys of the rows concerned. An empty cell erases nothing."""
    rows = stream.rows
    positions = np.full(len(table.labels), _NEW)
    if table.ids is not None:
        positions[:] = [rows.position_of.get(each, _NEW) for each in table.ids]
    is_new, is_held = positions == _NEW, positions >= 0
    held, labels = positions[is_held], table.labels[is_held]

    moved = np.zeros(len(held), bool)
    if table.values is not None:
        values = np.where(np.isnan(table.values[is_held]), rows.values[held], table.values[is_held])
        moved = (~np.isnan(values) & (values != rows.values[held])).any(axis=1)
        stream.correct(held[moved], values[moved], undo)
        positions[is_new] = stream.arrive(table.values[is_new], table.take(is_new).ids, undo)
    elif table.ids is not None and is_new.any():
        raise ValueError(f"The id {table.ids[is_new.argmax()]!r} is new, but the table has no inputs for it.")

    relabelled = ~np.isnan(labels) & (labels != rows.labels[held])
    corrected = moved | (relabelled & ~np.isnan(rows.labels[held])).any(axis=1)
    completed = relabelled.any(axis=1) & ~corrected
    present = positions != GONE
    outcomes = is_new, completed, corrected, ~(completed | corrected), ~present
    counts = TableUpdate(*(int(each.sum()) for each in outcomes))
    keys = rows.keys[positions[present]]
    if counts.added or counts.labelled or counts.corrected:
        stream.label(positions[present], table.labels[present], undo, moved=held[moved], fresh=positions[is_new])
    return counts, keys
