"""A fitted table model: its records, their history, and what is derived from them. Each method is one change."""

import secrets
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from livesvm._slow import announce_slow_work
from livesvm._undo import Undo
from livesvm.forecast.step import FIT
from livesvm.limits import check_size
from livesvm.notes import Note
from livesvm.reading.batch import Batch, Reader
from livesvm.reading.order import oldest_first
from livesvm.reading.schema import Schema
from livesvm.records.edit import Edit
from livesvm.records.history import LOG, Change, History
from livesvm.records.joining import merge_all
from livesvm.records.marks import TimeMarks
from livesvm.records.merging import Merge, TableUpdate
from livesvm.records.records import NO_KEYS, Records, Rows
from livesvm.records.selection import Selection
from livesvm.table import retuning
from livesvm.table.derived import Derived
from livesvm.table.parameters import (
    Parameters,
    check_change,
    check_committee,
    declared_of,
    missing_words,
    options_of,
    with_declared_categories,
)


class Declarations(NamedTuple):
    parameters: Parameters
    schema: Schema
    marks: TimeMarks

    def plain(self) -> dict[str, Any]:
        return {"parameters": self.parameters, "schema": self.schema.plain(), "marks": self.marks.plain()}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "Declarations":
        marks = TimeMarks.from_plain(plain["marks"]) if "marks" in plain else TimeMarks()
        parameters = plain["parameters"] | {name: plain["parameters"].get(name) for name in ("group", "spec")}
        return cls(parameters, Schema.from_plain(plain["schema"]), marks)


class State:
    """A method that fails leaves `undo` with the way back."""

    def __init__(self, records: Records, parameters: Parameters, history: History, lineage: str) -> None:
        self.records = records
        self.parameters = parameters
        self.history = history
        self.lineage = lineage  # shared by all that descends from one fit
        self.derived = Derived(records, parameters)
        self.last_update = TableUpdate()

    @classmethod
    def fitted(
        cls, records: Records, merge: Merge, parameters: Parameters, change: Change
    ) -> tuple["State", list[Note]]:
        history = History([replace(change, counts={"added": merge.counts.added})])
        state = cls(records, parameters, history, secrets.token_hex(8))
        edit = Edit(records, Undo())
        edit.replace(merge.gone, merge.new)
        notes = merge.notes + edit.drop_overdue(parameters["most_waiting"])
        notes += state.derived.follow(edit, FIT, None, False, Undo())
        features = set(state.derived.review.features)
        columns = (replace(each, is_required=at in features) for at, each in enumerate(records.schema.columns))
        records.schema = replace(records.schema, columns=tuple(columns))
        state.last_update = merge.counts
        return state, notes

    @property
    def declarations(self) -> Declarations:
        return Declarations(self.parameters, self.records.schema, self.records.marks)

    @property
    def version(self) -> str:
        return f"{self.history.latest.number}-{self.history.latest.token}"

    @property
    def changed_at(self) -> list[Any]:
        """The declared changes in the process, in plain types."""
        return retuning.described_changes(self.records)

    def reader(self, parameters: Parameters, day_first: bool | None = None, more_na: Sequence[str] = ()) -> Reader:
        day_first = parameters["day_first"] if day_first is None else day_first
        schema = self.records.schema
        declared = self.derived.declared
        if parameters is not self.parameters:
            declared = declared_of(parameters, with_declared_categories(schema, parameters))
        added = [at for at in (*declared.use, *schema.undecided) if not schema.columns[at].is_required]
        na = (*missing_words(parameters), *more_na)
        return Reader(schema, self.derived.review.features, na, day_first, declared.ignore, added)

    def next_change(self, kind: str, source: str | None = None) -> Change:
        return Change(self.history.latest.number + 1, kind, source=source)

    def update(
        self, batches: Sequence[Batch], parameters: Parameters, retest: str | None, change: Change, undo: Undo
    ) -> list[Note]:
        """The tables are applied in turn. The last one's schema has what they all settle."""
        undo.attributes(self)
        has_same_parameters = parameters == self.parameters
        with Undo() as attempt:
            before = self._declare(Declarations(parameters, batches[-1].schema, self.records.marks), attempt)
            edit = Edit(self.records, attempt)
            batches = [oldest_first(batch, options_of(parameters).ordered) for batch in batches]
            counts, notes = merge_all(self.records, edit, batches, change, parameters["retest"], retest)
            if len(edit.keys) == 0 and has_same_parameters:
                attempt.roll_back()
            else:
                if change.kind == LOG and not edit.only_adds_waiting_rows:
                    change = replace(change, kind="update")
                change = replace(change, counts={name: count for name, count in counts._asdict().items() if count})
                notes += self._finish(change, edit, before, attempt)
        self.last_update = counts
        return notes

    def set_parameters(self, parameters: Parameters, undo: Undo) -> list[Note]:
        declarations = self.declarations._replace(parameters=parameters)
        return self.make(self.next_change("settings"), NO_KEYS, None, declarations, undo)

    def retune(
        self, parameters: Parameters, schema: Schema, changed_at: Any, source: str | None, undo: Undo
    ) -> list[Note]:
        marks = retuning.new_marks(self.records, len(self.derived.clean.values), changed_at)
        has_merged_history = any(each.has_merged_history for each in self.derived.forecasters)
        if has_merged_history and options_of(parameters).fixed == self.derived.options.fixed:
            raise ValueError(
                "livesvm 0.1 merged rows whose records it did not keep, and retuning would lose them. "
                "Give another size or method to start again from the rows that are held."
            )
        announce_slow_work()
        declarations = Declarations(parameters, schema, marks)
        return self.make(self.next_change("retune", source), NO_KEYS, None, declarations, undo)

    def confirm(self, selection: Selection, undo: Undo) -> list[Note]:
        rows = self.records.take(selection.positions)
        rows.fields["is_confirmed"] = 1
        change = replace(self.next_change("confirm"), counts={"confirmed": len(rows.fields)})
        return self.make(change, rows.fields["key"], rows, self.declarations, undo)

    def make(
        self, change: Change, gone: np.ndarray, new: Rows | None, declarations: Declarations, undo: Undo
    ) -> list[Note]:
        """A change that can be undone."""
        before = self._declare(declarations, undo)
        edit = Edit(self.records, undo)
        edit.replace(gone, new)
        return self._finish(change, edit, before, undo)

    def _finish(self, change: Change, edit: Edit, before: Declarations | None, undo: Undo) -> list[Note]:
        notes = edit.drop_overdue(self.parameters["most_waiting"])
        check_size("The model, with this table,", *self.records.fields["cells"].shape)
        if change.kind != LOG:
            change = replace(change, before=edit.way_back(before and before.plain()))
        return notes + self._derive(change, edit, before is not None, undo)

    def undo(self, changes: list[Change], undo: Undo) -> list[Note]:
        """`changes` are the latest that stand, newest first."""
        edit = Edit(self.records, undo)
        has_declarations = False
        for change in changes:
            assert change.before is not None
            if (earlier := edit.take_back(change.before)) is not None:
                declarations = Declarations.from_plain(earlier)
                self._declare(declarations._replace(schema=self.records.with_kinds_in_use(declarations.schema)), undo)
                has_declarations = True
        self.history.close({change.number for change in changes}, undo)
        change = replace(self.next_change("undo"), undoes=changes[-1].number)
        return self._derive(change, edit, has_declarations, undo)

    def forget(self, selection: Selection, undo: Undo) -> list[Note]:
        records = self.records
        ids = [*records.names(selection.positions).tolist(), *selection.aged_out] if records.schema.key else []
        edit = Edit(records, undo)
        edit.replace(records.fields["key"][selection.positions])
        records.aged_out -= selection.aged_out
        counts = {"forgotten": len(selection.positions) + len(selection.aged_out)}
        self.history.erase(ids, undo)
        is_reopened = self._declare(self.declarations._replace(schema=records.schema_without_unused_kinds()), undo)
        notes = self._derive(replace(self.next_change("forget"), counts=counts), edit, is_reopened is not None, undo)
        records.erase_unused_spellings(self.derived.inherited_categories(), undo)
        return notes

    def _declare(self, declarations: Declarations, undo: Undo) -> Declarations | None:
        """Returns the declarations before, if they were others."""
        before = self.declarations
        if declarations == before:
            return None
        check_change(before.parameters, declarations.parameters)
        if declarations.marks.changes:
            check_committee(declarations.parameters)
        undo.attributes(self)
        undo.attributes(self.records)
        self.parameters = declarations.parameters
        self.records.marks = declarations.marks
        self.records.set_schema(with_declared_categories(declarations.schema, self.parameters), undo)
        return before

    def _derive(self, change: Change, edit: Edit, has_declarations: bool, undo: Undo) -> list[Note]:
        self.history.add(replace(change, keys=edit.keys, has_declarations=has_declarations), undo)
        parameters = self.parameters if has_declarations else None
        return self.derived.follow(edit, change.number, parameters, change.is_removal, undo)
