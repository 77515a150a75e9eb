"""Finds the row that each line of a table is about: one that is held, or a new one."""

from collections import Counter, defaultdict
from itertools import count
from typing import NamedTuple

import numpy as np

from livesvm._digest import row_digests
from livesvm.notes import counted, listed
from livesvm.reading.batch import Batch
from livesvm.reading.clocks import DAY
from livesvm.reading.names import absence, absent_input
from livesvm.records import samples
from livesvm.records.records import UNMATCHED, Records

_LONGEST_LAB_DELAY = 30 * DAY
_FEWEST_DIFFERENCES = 2  # among the inputs, for a line with a known id and another time to be another row


class Match(NamedTuple):
    """By line. A row is a position in the records, or for a new one, −1 less its first line."""

    rows: np.ndarray
    is_lab: np.ndarray  # it brings results, and too few inputs to be a row
    is_reused: np.ndarray  # it is a new row under an id that another has
    is_aged_out: np.ndarray


class Matcher:
    """`cells` are the batch's, with the records' numbers for spellings."""

    def __init__(self, records: Records, batch: Batch, cells: np.ndarray) -> None:
        self._records = records
        self._batch = batch
        self._cells = cells
        schema = batch.schema
        self.dates = [at for at, column in enumerate(schema.columns) if column.kind == "date" or at == schema.time]
        self._stamp = schema.time if schema.time is not None else next(iter(self.dates), None)
        self._slack = DAY if self._stamp in schema.dates else 0.0
        inputs = (at for at in range(schema.input_count) if at not in batch.retired)
        self._required = [at for at in inputs if schema.columns[at].is_required]
        # Lab results have dates too, so dates are not what makes a line a row.
        self.telling = [at for at in self._required if at not in self.dates] or self._required or [*batch.features]

    def match(self) -> Match:
        batch = self._batch
        lines = np.arange(len(self._cells))
        has_results = np.any(batch.has[:, batch.schema.input_count :], axis=1)
        nowhere = np.zeros(len(lines), bool)
        if batch.ids is None:
            return self._match_by_time(has_results)

        is_lab = has_results & (2 * batch.has[:, self.telling].sum(axis=1) <= len(self.telling))
        match = Match(-1 - lines, is_lab, nowhere, nowhere.copy())
        keys_of = self._records.keys_of
        if self._records.aged_out:
            match.is_aged_out[:] = [each in self._records.aged_out and each not in keys_of for each in batch.ids]
        is_unique = len(set(batch.ids)) == len(lines)
        if is_unique and keys_of.keys().isdisjoint(batch.ids):
            return match
        keys = [keys_of.get(each, ()) for each in batch.ids]
        counts = np.fromiter(map(len, keys), np.int64, len(keys))
        single = (counts == 1).nonzero()[0]
        match.rows[single] = self._records.positions(np.array([keys[line][0] for line in single], np.int64))
        needs_care = counts > 1
        if self._stamp is not None:
            held = self._records.fields["cells"][match.rows[single], self._stamp]
            times = self._cells[single, self._stamp]
            needs_care[single] = np.where(is_lab[single], times - held > _LONGEST_LAB_DELAY, held != times)
        if not is_unique:
            repeats = Counter(batch.ids)
            needs_care |= [repeats[each] > 1 for each in batch.ids]
        self._match_one_by_one(needs_care.nonzero()[0], keys, match)
        return match

    def require_inputs(self, lines: np.ndarray) -> None:
        """For lines that make new rows."""
        batch = self._batch
        time = batch.schema.time
        for at in self._required if time is None else [*self._required, time]:
            if not (has := batch.has[lines, at]).all():
                line = int(lines[has.argmin()])
                new = "" if batch.ids is None else f" The new id {batch.ids[line]!r} needs it."
                raise ValueError((absence if at == time else absent_input)(batch.schema.names[at], batch.others) + new)
        if time is not None and (is_missing := np.isnan(self._cells[lines, time])).any():
            where = batch.place(int(lines[is_missing.argmax()]))
            raise ValueError(f"{where}, column {batch.schema.names[time]!r}: the time is missing.")

    def refuse_repeats(self, lines: np.ndarray) -> None:
        """For lines about the same row as an earlier line."""
        batch = self._batch
        assert batch.ids is not None
        ids = list(dict.fromkeys(batch.ids[line] for line in lines))
        by_time = "by time with --time, or " * (batch.schema.time is None)
        raise ValueError(
            f"{batch.place(int(lines[0]))}: the id {ids[0]!r} stands twice. In all, {counted(len(ids), 'id')} "
            f"{'repeats' if len(ids) == 1 else 'repeat'}: {listed(ids)}. If they are different rows, tell them apart "
            f"{by_time}with a wider key (--id, given once for each column). If they are retests, "
            "give --retest last, mean, min or max."
        )

    def _match_by_time(self, has_results: np.ndarray) -> Match:
        """A line that has a time and results, and no input, is a lab sample."""
        batch, time = self._batch, self._batch.schema.time
        nowhere = np.zeros(len(has_results), bool)
        if time is None and not has_results.all():
            advice = "Rows can wait for their labels only in a model that was fitted with --id or --time."
            raise ValueError(f"There is no column named {batch.schema.targets[0].name!r}. {advice}")
        rows = self._identical_rows()
        if time is None:
            return Match(rows, nowhere, nowhere, nowhere)
        inputs = [at for at in self.telling if at != time]
        is_lab = has_results & ~np.isnan(self._cells[:, time]) & ~batch.has[:, inputs].any(axis=1) & bool(inputs)
        if len(lines := is_lab.nonzero()[0]):
            rows[lines] = samples.matches(self._records, self._cells[lines, time], lines)
        return Match(rows, is_lab, nowhere, nowhere)

    def _identical_rows(self) -> np.ndarray:
        """Without ids, a line is a held row if it has that row's very time and cells."""
        rows = -1 - np.arange(len(self._cells))
        time = self._batch.schema.time
        if time is None:
            return rows
        fields = self._records.fields
        first = int(fields["order"].searchsorted(np.fmin.reduce(self._cells[:, time], initial=np.inf)))
        position_of = dict(zip(row_digests(fields["cells"][first : self._records.matched]).tolist(), count(first)))
        if position_of:
            rows[:] = [
                position_of.get(each, row) for each, row in zip(row_digests(self._cells).tolist(), rows, strict=True)
            ]
            if (rows < 0).any():
                self._match_on_lasting_columns(rows, first)
        return rows

    def _match_on_lasting_columns(self, rows: np.ndarray, first: int) -> None:
        """A row that is sent again may have lost a retired column or its result, or gained an added one or a result."""
        schema = self._batch.schema
        targets = list(range(schema.input_count, len(schema.columns)))
        passing = [at for at in (*self._batch.retired, *self._batch.added, *targets) if at != schema.time]
        held = self._records.fields["cells"]
        free = np.setdiff1d(np.arange(first, self._records.matched), rows)
        positions_of = defaultdict(list)
        for position, digest in zip(free, row_digests(np.delete(held[free], passing, axis=1)), strict=True):
            positions_of[digest].append(position)
        lines = (rows < 0).nonzero()[0]
        for line, digest in zip(lines, row_digests(np.delete(self._cells[lines], passing, axis=1)), strict=True):
            for position in positions_of.get(digest, ()):
                if not (
                    np.abs(held[position, targets] - self._cells[line, targets]) > 0
                ).any():  # or it is a second test
                    rows[line] = position
                    positions_of[digest].remove(position)
                    break

    def _match_one_by_one(self, lines: np.ndarray, keys: list[tuple[int, ...]], match: Match) -> None:
        ids = self._batch.ids
        assert ids is not None
        rows_of: dict[str, list[int]] = {}  # oldest first
        at_time: dict[tuple[str, float], int] = {}
        time = self._batch.schema.time
        if time is not None:
            lines = lines[np.argsort(self._cells[lines, time], kind="stable")]
        for line in lines.tolist():
            name = ids[line]
            if name not in rows_of:
                rows_of[name] = sorted(self._records.positions(np.array(keys[line], np.int64)).tolist())
                at_time |= {(name, self._time_of(row)): row for row in rows_of[name]}
            rows = rows_of[name]
            row = at_time.get((name, self._time_of(-1 - line)))
            if row is None and rows:
                # Without --time, a date tells a line from held rows, but not from other lines of its table.
                may_differ = not match.is_lab[line] and (time is not None or rows[-1] >= 0)
                match.is_reused[line] = may_differ and self._is_other_row(line, rows[-1])
                tested = self._last_before(line, rows) if match.is_lab[line] else rows[-1]
                is_early = match.is_lab[line] and self._is_other_result(line, tested)
                row = None if match.is_reused[line] or is_early else tested
            if row is None:
                row = at_time[name, self._time_of(-1 - line)] = -1 - line
                rows.append(row)
            match.rows[line] = row

    def _last_before(self, line: int, rows: list[int]) -> int:
        """Of the rows that share an id, the one that a result is for. Its date may have no clock."""
        return next(
            (row for row in reversed(rows) if not self._time_of(row) > self._time_of(-1 - line) + self._slack), rows[-1]
        )

    def _cells_of(self, row: int) -> np.ndarray:
        return self._records.fields["cells"][row] if row >= 0 else self._cells[-1 - row]

    def _time_of(self, row: int) -> float:
        """NaN, which equals nothing, if there is none."""
        return float("nan") if self._stamp is None else float(self._cells_of(row)[self._stamp])

    def _is_other_result(self, line: int, row: int) -> bool:
        """It is dated long after a row that has its result, so it is for a row to come."""
        if self._stamp is None or self._batch.schema.columns[self._stamp].kind != "date":
            return False
        results = slice(self._batch.schema.input_count, None)
        would_overwrite = (np.abs(self._cells[line, results] - self._cells_of(row)[results]) > 0).any()
        return bool(would_overwrite and self._time_of(-1 - line) - self._time_of(row) > _LONGEST_LAB_DELAY)

    def _is_other_row(self, line: int, row: int) -> bool:
        if np.isnan(self._time_of(-1 - line) - self._time_of(row)) or not self._batch.has[line, self._required].all():
            return False
        if row >= 0 and self._records.fields["order"][row] == UNMATCHED:
            return False
        differences = np.abs(self._cells[line, self.telling] - self._cells_of(row)[self.telling])
        compared = int(np.count_nonzero(~np.isnan(differences)))
        return bool(np.count_nonzero(differences > 0) >= max(min(_FEWEST_DIFFERENCES, compared), 1))
