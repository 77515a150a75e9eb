"""Gives a table's rows and results to a model in the order in which they came. A row's key is its place in time."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from livesvm._undo import Undo
from livesvm.evaluate import Schedule
from livesvm.forecast.committee.recipes import SAMPLED_SPACING
from livesvm.notes import Note
from livesvm.reading.batch import Batch, Reader
from livesvm.reading.lab import latest_times
from livesvm.records import samples
from livesvm.records.history import Change
from livesvm.records.matching import Matcher
from livesvm.records.merging import spelled_cells, stamp_results
from livesvm.records.records import NO_KEYS, UNMATCHED, Records, Rows
from livesvm.table.delay import seconds_of
from livesvm.table.state import State

_LONGEST_STEP = 256  # rows between two samples, that are predicted together


def times_known(records: Records, lab: pd.DataFrame, batch: Batch, reader: Reader, delay: int | str) -> np.ndarray:
    """By key, the time before which the lab file shows that a row's results were not known, or NaN."""
    known = np.full(records.next_key, np.nan)
    time = records.schema.time
    if time is None:
        return known
    times = latest_times(lab, reader) if time in records.schema.dates else batch.cells[:, time]
    if batch.ids is None:  # the delay runs from the sample, which may be later than its row
        rows = samples.rows_at(records, batch.cells[:, time])
        times = np.fmax(times, batch.cells[:, time] + (seconds_of(delay) or 0.0))
    else:
        rows = Matcher(records, batch, spelled_cells(batch, records)).match().rows
    np.fmax.at(known, records.fields["key"][rows[rows >= 0]], times[rows >= 0])
    return known


class Past:
    """`due` has, for each row, the first row that may be predicted with its results known."""

    def __init__(self, rows: Rows, inputs: int, delay: int | str, known_at: np.ndarray | None) -> None:
        order = rows.fields["key"].argsort()
        order = order[rows.fields["order"][order] != UNMATCHED]
        self.fields = rows.fields[order]
        self._ids = rows.ids and [rows.ids[at] for at in order]
        self._tests = rows.tests
        self._inputs = inputs
        self._labelled = (~np.isnan(self.fields["cells"][:, inputs:])).any(axis=1).nonzero()[0]
        self.spacing = int(np.median(np.diff(self._labelled))) if len(self._labelled) > 1 else 1
        times, seconds = self.fields["order"], seconds_of(delay)
        due = np.arange(len(order)) + 1 + (int(delay) if seconds is None else 0)
        earliest = times + (seconds or 0.0)
        self.due = np.maximum(
            due, times.searchsorted(earliest if known_at is None else np.fmax(earliest, known_at[: len(order)]))
        )

    def __len__(self) -> int:
        return len(self.fields)

    def arrivals(self, rows: np.ndarray) -> np.ndarray:
        """Some rows, in the order in which their results came."""
        return rows[self.due[rows].argsort(kind="stable")]

    def steps(self, schedule: Schedule, has_times: bool) -> Iterator[tuple[slice, np.ndarray]]:
        """The rows to predict, and the rows whose results come just after. The last step brings all that are left."""
        arrivals = self.arrivals(self._labelled)
        edges = np.append(np.arange(schedule.start, len(self), schedule.batch), len(self))
        counts = self.due[arrivals].searchsorted(edges, "right")
        counts[-1] = len(arrivals)
        if has_times and self.spacing >= SAMPLED_SPACING:  # nothing is learned between two results
            is_edge = np.diff(counts, prepend=-1) > 0
            is_edge[:: max(_LONGEST_STEP // schedule.batch, 1)] = is_edge[-1] = True
            edges, counts = edges[is_edge], counts[is_edge]
        for at in range(len(edges) - 1):
            yield slice(int(edges[at]), int(edges[at + 1])), np.sort(arrivals[counts[at] : counts[at + 1]])

    def rows(self, span: slice, next_row: int, change: Change) -> Rows:
        """With the results that are known by the row `next_row`."""
        fields = self.fields[span].copy()
        is_known = self.due[span] <= next_row
        fields["cells"][~is_known, self._inputs :] = np.nan
        fields["added_in"] = change.number
        fields["result_in"] = fields["result_at"] = 0
        stamp_results(fields, self._inputs, change)
        tests = {key: self._tests[key] for key in fields["key"][is_known].tolist() if key in self._tests}
        return Rows(fields, self._ids and self._ids[span], tests)

    def play(self, state: State, coming: slice, labelled: np.ndarray) -> list[Note]:
        """A row is predicted as it is added. Its result comes with it only if no other row could then quote that."""
        is_prompt = coming.stop - coming.start == 1 and labelled.tolist() == [coming.start]
        is_prompt = is_prompt and self.due[coming.start] <= coming.stop
        change = state.next_change("update")
        rows = self.rows(coming, coming.stop if is_prompt else 0, change)
        notes = state.make(change, NO_KEYS, rows, state.declarations, Undo())
        return notes if is_prompt else notes + self._give_results(state, labelled)

    def _give_results(self, state: State, keys: np.ndarray) -> list[Note]:
        rows = state.records.take(state.records.positions(keys))
        keys = rows.fields["key"]
        if len(keys) == 0:
            return []
        change = state.next_change("update")
        rows.fields["cells"][:, self._inputs :] = self.fields["cells"][keys, self._inputs :]
        stamp_results(rows.fields, self._inputs, change)
        tests = {key: self._tests[key] for key in keys.tolist() if key in self._tests}
        return state.make(change, keys, rows._replace(tests=tests), state.declarations, Undo())
