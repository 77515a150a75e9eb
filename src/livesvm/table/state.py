"""A fitted table model: its records, their history, and what is derived from them. Each method is one change."""

import secrets
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from livesvm._slow import announce_slow_work
from livesvm._undo import Undo
from livesvm.forecast.step import FIT
from livesvm.limits import check_size
from livesvm.notes import Note
from livesvm.reading.batch import Batch, Reader
from livesvm.reading.inference import infer_schema
from livesvm.reading.names import with_tidy_names
from livesvm.reading.schema import Schema
from livesvm.records.edit import Edit
from livesvm.records.history import Change, History
from livesvm.records.marks import TimeMarks
from livesvm.records.merging import Merge, Merger, TableUpdate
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
    names,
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
        parameters = plain["parameters"] | {"group": plain["parameters"].get("group")}
        return cls(parameters, Schema.from_plain(plain["schema"]), marks)


def first_rows(table: pd.DataFrame, parameters: Parameters, change: Change) -> tuple[Records, Merge]:
    """Empty records for a first table, and its rows."""
    options_of(parameters)  # a clash of settings is refused before a long read
    if not names(parameters["target"]):
        raise ValueError("Name at least one target column.")
    batch = first_batch(table, parameters)
    records = Records(batch.schema)
    return records, Merger(records, batch, change, parameters["retest"]).merge()


def first_batch(table: pd.DataFrame, parameters: Parameters) -> Batch:
    if len(table := with_tidy_names(table)) == 0:
        raise ValueError("The table has no rows.")
    check_size("The table", *table.shape)
    words = missing_words(parameters)
    schema = infer_schema(
        table,
        names(parameters["target"]),
        key=names(parameters["id"]),
        time=parameters["time"],
        group=parameters["group"],
        ignore=names(parameters["ignore"]),
        categorical=names(parameters["categorical"]),
        task=parameters["task"],
        na=words,
    )
    return Reader(schema, range(schema.input_count), words, parameters["day_first"]).for_learning(table)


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
        self, batch: Batch, parameters: Parameters, retest: str | None, source: str | None, undo: Undo
    ) -> list[Note]:
        undo.attributes(self)
        change = self.next_change("update", source)
        merge = Merger(self.records, batch, change, parameters["retest"], retest).merge()
        self.last_update = merge.counts
        notes = batch.notes + merge.notes
        if len(merge.new.fields) == 0 and parameters == self.parameters:
            return notes
        change = replace(change, counts={name: count for name, count in merge.counts._asdict().items() if count})
        declarations = Declarations(parameters, batch.schema, self.records.marks)
        return notes + self.make(change, merge.gone, merge.new, declarations, undo)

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
        notes = edit.drop_overdue(self.parameters["most_waiting"])
        check_size("The model, with this table,", *self.records.fields["cells"].shape)
        change = replace(change, before=edit.way_back(before and before.plain()))
        return notes + self._derive(change, edit, before is not None, undo)

    def undo(self, changes: list[Change], undo: Undo) -> list[Note]:
        """`changes` are the latest that stand, newest first."""
        edit = Edit(self.records, undo)
        has_declarations = False
        for change in changes:
            assert change.before is not None
            if (earlier := edit.take_back(change.before)) is not None:
                self._declare(Declarations.from_plain(earlier), undo)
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
