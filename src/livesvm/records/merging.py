"""Works out what a table does to the records: each line adds a row, completes one, corrects one, or does nothing."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from livesvm.notes import Note, counted, listed
from livesvm.reading.batch import Batch
from livesvm.records.history import LOG, Change
from livesvm.records.matching import Match, Matcher
from livesvm.records.records import UNMATCHED, Records, Retest, Rows, Tests, order_of
from livesvm.records.spellings import pointed_to

_FEWEST_REPLACED = 3  # inputs, before a correction of most of them is worth a note


class TableUpdate(NamedTuple):
    """What became of a table's rows."""

    added: int = 0
    labelled: int = 0  # were waiting for a label
    corrected: int = 0
    unchanged: int = 0
    aged_out: int = 0  # were let go by livesvm 0.1, and so were skipped


class Merge(NamedTuple):
    """The arguments for `Records.replace`, and an account of them."""

    gone: np.ndarray
    new: Rows
    counts: TableUpdate
    notes: list[Note]


def spelled_cells(batch: Batch, records: Records) -> np.ndarray:
    """The batch's cells, with the records' numbers for its spellings."""
    cells = np.array(batch.cells, order="C")
    for at, spellings in batch.spellings.items():
        cells[:, at] = pointed_to(records.spellings[at].numbers(spellings), cells[:, at])
    return cells


def stamp_results(fields: np.ndarray, inputs: int, change: Change) -> None:
    """Say when results came. A correction keeps the stamp of what it corrects."""
    is_new = ~np.isnan(fields["cells"][:, inputs:]) & (fields["result_in"] == 0)
    fields["result_in"][is_new] = change.number
    fields["result_at"][is_new] = change.at


class Merger:
    """An empty cell erases nothing, and a table that is applied twice changes nothing."""

    def __init__(
        self, records: Records, batch: Batch, change: Change, retest: str | None, own_rule: str | None = None
    ) -> None:
        """`retest` is the model's rule, and `own_rule` any that was given for this table."""
        self._records = records
        self._batch = batch
        self._retest = own_rule or retest
        self._own_rule = None if own_rule == retest else own_rule
        self._change = change
        self._inputs = batch.schema.input_count
        self._cells = spelled_cells(batch, records)
        self._matcher = Matcher(records, batch, self._cells)
        self._notes: list[Note] = []

    def merge(self) -> Merge:
        records = self._records
        match = self._matcher.match()
        if self._matcher.dates and match.is_lab.any():
            waits_by_time = (self._batch.ids is None) & ((match.rows < 0) | (match.rows >= records.matched))
            self._cells[np.flatnonzero(match.is_lab & ~waits_by_time)[:, None], self._matcher.dates] = np.nan
        lines, results = self._first_lines(match)
        rows = match.rows[lines]
        is_held = rows >= 0
        fields = records.blank(len(lines))
        fields[is_held] = records.fields[rows[is_held]]
        had_inputs = is_held & (fields["order"] != UNMATCHED)
        is_added = ~had_inputs & ~match.is_lab[lines]
        self._matcher.require_inputs(lines[is_added])

        old = fields["cells"].copy()
        differs = self._differences(self._cells[lines], old)
        if (time := records.schema.time) is not None:
            differs[had_inputs & np.isnan(old[:, time]), time] = False  # a row from format 1 keeps its place
        if self._change.kind == LOG:  # or logging a file again would take back the corrections since
            is_kept = differs & ~np.isnan(old)
            self._note("not_logged", "The model holds other values, and keeps them", lines[is_kept.any(axis=1)])
            differs &= ~is_kept
        fields["cells"] = np.where(differs, self._cells[lines], old)
        tests = self._merged_tests(fields, old, differs, results, lines)
        is_changed = differs.any(axis=1) | is_added
        gone = fields["key"][is_held & is_changed]
        self._place(fields, had_inputs, is_added, ~is_held & is_changed)

        if (issued := self._batch.issued) is not None:
            fields["predicted"][is_added], fields["margin"][is_added] = issued[:, lines[is_added]]

        overwrites = differs & ~np.isnan(old)
        is_corrected = had_inputs & (overwrites.any(axis=1) | differs[:, : self._inputs].any(axis=1))
        fields["is_confirmed"][is_corrected] = 0
        is_labelled = had_inputs & is_changed & ~is_corrected
        outcomes = is_added, is_labelled, is_corrected, ~is_changed, match.is_aged_out
        counts = TableUpdate(*(int(np.count_nonzero(each)) for each in outcomes))
        self._note_doubtful_ids(lines, match, ~had_inputs & ~is_added & is_changed, overwrites)
        ids = self._ids(lines[is_changed])
        keyed_tests = {int(fields["key"][at]): each for at, each in tests.items() if is_changed[at] and each}
        return Merge(gone, Rows(fields[is_changed], ids, keyed_tests), counts, self._notes)

    def _ids(self, lines: np.ndarray) -> list[str] | None:
        ids = self._batch.ids
        return None if ids is None else [ids[line] for line in lines.tolist()]

    def _first_lines(self, match: Match) -> tuple[np.ndarray, dict[int, np.ndarray]]:
        """A line for each row. Later lines about it are folded in, and all their results are returned by line."""
        is_void = match.is_lab & np.isnan(self._cells[:, self._inputs :]).all(axis=1) & (match.rows < 0)
        lines = (~match.is_aged_out & ~(is_void & (self._batch.ids is None))).nonzero()[0]
        if len(lines) < 2 or (self._batch.ids is None and not match.is_lab.any()):
            return lines, {}
        _, first, row_of = np.unique(match.rows[lines], return_index=True, return_inverse=True)
        firsts = lines[first[row_of]]
        repeats = firsts != lines
        if not repeats.any():
            return lines, {}
        if self._retest is None and self._batch.ids is not None:
            self._matcher.refuse_repeats(lines[repeats])
        results: dict[int, list[np.ndarray]] = {}
        disagreeing = []
        for line, later in zip(firsts[repeats].tolist(), lines[repeats].tolist(), strict=True):
            cells, added = self._cells[line], self._cells[later]
            results.setdefault(line, [cells[self._inputs :].copy()]).append(added[self._inputs :])
            if (np.abs(added - cells)[self._matcher.telling] > 0).any():
                disagreeing.append(line)
            np.copyto(cells, added, where=~np.isnan(added))
        self._note("retest_inputs", "Retests have other inputs than the first test, and the last are kept", disagreeing)
        if self._retest == "last":
            self._note("last_test", "Only the last of several results is kept", list(results))
        if self._retest is None:
            self._average_samples(results)
            return lines[~repeats], {}
        return lines[~repeats], {line: np.array(each) for line, each in results.items()}

    def _average_samples(self, results: dict[int, list[np.ndarray]]) -> None:
        """Samples that fall to one row by their times are no slip, as an id that stands twice may be."""
        is_number = np.array([not column.is_category for column in self._batch.schema.targets])
        for line, each in results.items():
            means = np.ma.masked_invalid(each).mean(axis=0).filled(np.nan)
            np.copyto(self._cells[line, self._inputs :], means, where=is_number)
        self._note(
            "shared_row", "Several samples fall to one row, which gets their mean or the last class", list(results)
        )

    def _differences(self, given: np.ndarray, old: np.ndarray) -> np.ndarray:
        differs = ~np.isnan(given) & (given != old)
        for at in self._batch.spellings:
            if len(rows := (differs[:, at] & ~np.isnan(old[:, at])).nonzero()[0]):
                spellings = self._records.spellings[at]
                differs[rows, at] = spellings.categories(given[rows, at]) != spellings.categories(old[rows, at])
        return differs

    def _merged_tests(
        self,
        fields: np.ndarray,
        old: np.ndarray,
        differs: np.ndarray,
        results: dict[int, np.ndarray],
        lines: np.ndarray,
    ) -> dict[int, Tests]:
        """Every result of the rows that have several. It corrects `fields` and `differs` to match."""
        held_tests = self._records.tests
        keeps_all = self._retest not in (None, "last")
        if not (keeps_all or held_tests):
            return {}
        inputs = self._inputs
        has_tests = (fields["added_in"] > 0) & np.isin(fields["key"], list(held_tests))
        concerned = has_tests | (differs & ~np.isnan(old))[:, inputs:].any(axis=1) | np.isin(lines, list(results))
        merged: dict[int, Tests] = {}
        retested = []
        for at in concerned.nonzero()[0].tolist():
            tests = merged[at] = dict(held_tests[int(fields["key"][at])]) if has_tests[at] else {}
            given = results.get(int(lines[at]), self._cells[lines[at : at + 1], inputs:])
            for target, column in enumerate(self._batch.schema.targets):
                values = _present(given[:, target])
                if column.is_category or not values:
                    continue
                before = tests.pop(target, None) or Retest(_present(old[at, [inputs + target]]), None)
                after = self._with_results(before, values) if keeps_all else Retest(values[-1:], None)
                fields["cells"][at, inputs + target] = after.results[-1]
                differs[at, inputs + target] = after != before
                if len(after.results) > 1:
                    tests[target] = after
                    retested += [int(lines[at])] * (after != before)
        self._note("retest", f"The {self._retest} of several results is learned", retested)
        return merged

    def _with_results(self, before: Retest, values: tuple[float, ...]) -> Retest:
        """A result that is already held is the same test, sent again."""
        results = (*before.results, *(Counter(values) - Counter(before.results)).elements())
        return Retest(results, self._own_rule if len(results) > 1 else None)

    def _place(self, fields: np.ndarray, had_inputs: np.ndarray, is_added: np.ndarray, is_new: np.ndarray) -> None:
        """Give new rows their keys and stamps, and every row its place in the series."""
        time = self._batch.schema.time
        arrivals = (is_added | is_new).nonzero()[0]
        if time is not None:
            arrivals = arrivals[np.argsort(fields["cells"][arrivals, time], kind="stable")]
        fields["key"][arrivals] = self._records.next_key + np.arange(len(arrivals))
        fields["added_in"][arrivals] = self._change.number
        fields["added_at"][arrivals] = self._change.at
        fields["result_in"][arrivals] = 0  # a result counts from when it has a row
        stamp_results(fields, self._inputs, self._change)
        fields["order"] = order_of(fields, had_inputs | is_added, self._batch.schema)

    def _note_doubtful_ids(
        self, lines: np.ndarray, match: Match, is_unmatched: np.ndarray, overwrites: np.ndarray
    ) -> None:
        if self._batch.ids is None:
            return
        self._note("unmatched_result", "No row has the id yet, so the result waits for it", lines[is_unmatched])
        finding = "The id is in use, with another time and other inputs, so a new row is added"
        self._note("reused_id", finding, lines[match.is_reused[lines]])
        telling = self._matcher.telling
        replaced = overwrites[:, telling].sum(axis=1) >= max(len(telling) // 2 + 1, _FEWEST_REPLACED)
        self._note(
            "replaced_inputs", "Most inputs of a held row are replaced, and it keeps its results", lines[replaced]
        )

    def _note(self, kind: str, finding: str, lines: np.ndarray | list[int]) -> None:
        if len(lines) == 0:
            return
        ids = list(dict.fromkeys(self._ids(np.asarray(lines)) or [self._batch.place(line) for line in lines]))
        which = "this table's" if self._batch.ids is None else f"{counted(len(ids), 'id')}:"
        self._notes.append(Note(kind, f"{finding}, for {which} {listed(ids)}.", None, tuple(ids)))


def _present(cells: np.ndarray) -> tuple[float, ...]:
    return tuple(cells[~np.isnan(cells)].tolist())
