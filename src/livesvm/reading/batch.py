"""A whole table as numbers, under a model's schema."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from typing import NamedTuple

import numpy as np
import pandas as pd

from livesvm.notes import Note, listed
from livesvm.reading import cells, clock_columns, dates
from livesvm.reading.convert import Converted, convert, convert_plain
from livesvm.reading.names import absence, absent_input
from livesvm.reading.schema import Column, Schema, joined_id
from livesvm.reading.sheet import Sheet, Table

_NEAR_MISS = 0.8  # of difflib's likeness
_SHORTEST_PART = 4  # letters, for one name inside another to be a near miss
_OUR_OUTPUT = re.compile(
    r".*_(predicted|low|high|in_spec|typical|(probability|from)_.*)|unusual_(input|reason)|similar_(ids|rows)"
)


class Batch(NamedTuple):
    """`cells` has a column for each of the schema's, with NaN for a missing cell."""

    schema: Schema  # with what this table has settled
    cells: np.ndarray
    spellings: dict[int, list[str]]  # for a column of categories, what its cells point to
    has: np.ndarray  # whether the row had that column at all
    ids: list[str] | None
    others: list[str]  # the table's other columns
    place: Callable[[int], str]  # of a row, for messages
    notes: list[Note]
    features: Collection[int] = ()  # these three are the reader's
    retired: Collection[int] = ()
    added: Collection[int] = ()
    issued: np.ndarray | None = None  # for rows that have been predicted: predictions and margins, by line and target


@dataclass(frozen=True)
class Reader:
    """`features` are the inputs in use. A bad cell elsewhere is a note rather than an error.

    The columns `retired` have been ignored since the fit. Those `added` became inputs after it, or are still empty.
    """

    schema: Schema
    features: Collection[int]
    na: Sequence[str]
    day_first: bool | None
    retired: Collection[int] = ()
    added: Collection[int] = ()

    def for_learning(self, table: Table) -> Batch:
        """Any column but the id may be absent. What a row needs depends on whether it is new."""
        schema = self.schema
        sheet = Sheet(table, [*schema.names, *schema.key, *_clocks(schema.columns)], schema.known_names)
        batch = self._converted(sheet, range(len(schema.columns)), sheet.has[:, : len(schema.columns)], True)
        left_out = {name.casefold() for name in schema.left_out}
        unknown = [name for name in sheet.others if name.casefold() not in left_out]
        if unknown := [name for name in unknown if not _OUR_OUTPUT.fullmatch(name)]:
            self._refuse_near_misses(unknown, batch.has)
            finding = f"The model has no column {listed([*map(repr, unknown)])}, so those cells were not read."
            batch.notes.append(Note("unknown_column", finding, unknown[0]))
        return batch._replace(ids=read_ids(sheet, batch.schema, self.day_first) if schema.key else None)

    def for_predicting(self, table: Table) -> Batch:
        """Only the features are read, and the time if it is there. Nothing is settled."""
        wanted = list(self.features)
        if self.schema.time is not None and self.schema.time not in wanted:
            wanted.append(self.schema.time)
        columns = [self.schema.columns[at] for at in wanted]
        sheet = Sheet(table, [*(column.name for column in columns), *_clocks(columns)], self.schema.known_names)
        notes = []
        for at in () if sheet.has.all() else np.flatnonzero(~sheet.has[:, : len(self.features)].all(axis=0)):
            name = columns[at].name
            if columns[at].is_required:
                where = f"{sheet.place(int(sheet.has[:, at].argmin()))}: " * (name in sheet)
                raise ValueError(where + (absence if columns[at].kind == "date" else absent_input)(name, sheet.others))
            notes.append(Note("absent_column", f"{name!r} is now an input, and is taken as missing here.", name))
        batch = self._converted(sheet, wanted, sheet.has[:, : len(wanted)], False)
        batch.notes.extend(notes)
        return self.without_declared_codes(batch) if self.na else batch

    def without_declared_codes(self, batch: Batch) -> Batch:
        """Records keep such cells as they were given, so that a code can be undeclared. A prediction need not."""
        numbers = batch.cells[:, self.schema.numbers]
        batch.cells[:, self.schema.numbers] = np.where(np.isin(numbers, cells.codes_of(self.na)), np.nan, numbers)
        spellings = {at: ["" if each in self.na else each for each in texts] for at, texts in batch.spellings.items()}
        return batch._replace(spellings=spellings)

    def _converted(self, sheet: Sheet, wanted: Collection[int], has: np.ndarray, may_settle: bool) -> Batch:
        schema = self.schema
        marks = sheet.marks if may_settle else sheet.marks._replace(may_settle=False)
        matrix = np.full((len(schema.columns), len(sheet)), np.nan)
        spellings: dict[int, list[str]] = {}
        settled: dict[int, Column] = {}
        notes: list[Note] = []
        for at in wanted:
            column = schema.columns[at]
            if column.name not in sheet:
                continue
            try:
                converted = self._convert(sheet, column, marks)
            except ValueError as error:
                if at in self.features or at == schema.time or at >= schema.input_count:
                    raise
                finding = f"{column.name!r} is not an input, and was not recorded from this table: {error}"
                notes.append(Note("unread_column", finding, column.name))
                continue
            matrix[at] = converted.values
            notes += converted.notes
            if converted.spellings is not None:
                spellings[at] = converted.spellings
            if converted.column is not column and converted.column != column:
                settled[at] = converted.column
                if column.kind == "empty" and converted.spellings and may_settle:
                    finding = (
                        f"{column.name!r} was empty, and is now taken as text, such as {converted.spellings[0]!r}."
                    )
                    notes.append(Note("text_column", finding, column.name))
        if settled and may_settle:
            schema = replace(schema, columns=tuple(settled.get(at, each) for at, each in enumerate(schema.columns)))
        notes = [note for note in notes if schema.names.index(str(note.column)) not in self.retired]
        roles = self.features, self.retired, self.added
        return Batch(schema, matrix.T, spellings, has, None, sheet.others, sheet.place, notes, *roles)

    def _convert(self, sheet: Sheet, column: Column, marks: cells.Marks) -> Converted:
        if column.clock is not None:
            return convert(_with_clock(sheet, column), column, marks, self.na, self.day_first)
        few = sheet.few_cells(column.name)
        plain = None if few is None else convert_plain(few, column)
        return plain or convert(sheet.column(column.name), column, marks, self.na, self.day_first)

    def _refuse_near_misses(self, unknown: list[str], has: np.ndarray) -> None:
        for at, target in enumerate(self.schema.targets, self.schema.input_count):
            for name in () if has[:, at].all() else unknown:
                if _is_near_miss(name, target.name):
                    raise ValueError(
                        f"The model has no column {name!r}. Is its target {target.name!r} meant? "
                        "Rename the column, or remove it if it is something else."
                    )


def _clocks(columns: Sequence[Column]) -> list[str]:
    return [column.clock for column in columns if column.clock is not None]


def _with_clock(sheet: Sheet, column: Column) -> pd.Series:
    """A table may also have the whole time in the one column, as we write it."""
    given, clock = sheet.column(column.name), column.clock or ""
    if clock in sheet:
        return clock_columns.joined(given, sheet.column(clock))
    if not clock_columns.has_own_clocks(given):
        raise ValueError(f"{absence(clock, sheet.others)} It has the time of day for {column.name!r}.")
    return given


def timed_key(schema: Schema) -> dict[str, Column]:
    """By name, the key's columns that are matched as times."""
    columns = [*schema.dated_key, *(schema.columns[at] for at in schema.dates if at == schema.time)]
    return {column.name: column for column in columns if column.name in schema.key}


def as_id_times(given: pd.Series, column: Column, marks: cells.Marks, day_first: bool | None) -> list[str]:
    seconds = dates.read_dates(given, column, marks, (), day_first).seconds
    return [each or "" for each in dates.spelled_times(seconds, column)]


def read_ids(sheet: Sheet, schema: Schema, day_first: bool | None = None) -> list[str]:
    parts = []
    timed = timed_key(schema)
    for name in schema.key:
        if name not in sheet:
            raise ValueError(absence(name, sheet.others))
        few = sheet.few_cells(name)
        if (column := timed.get(name)) is not None:
            given = sheet.column(name) if column.clock is None else _with_clock(sheet, column)
            texts = as_id_times(given, column, sheet.marks, day_first)
        elif few is not None and all(type(cell) in (str, int) for cell in few):
            texts = [str(cell).strip() for cell in few]
        else:
            texts = cells.text(sheet.column(name)).tolist()
        if "" in texts:
            raise ValueError(f"{sheet.place(texts.index(''))}, column {name!r}: the id is missing.")
        parts.append([*map(cells.unguarded, texts)])
    return parts[0] if len(parts) == 1 else [*map(joined_id, zip(*parts, strict=True))]


def _is_near_miss(name: str, target: str) -> bool:
    shorter, longer = sorted((re.sub(r"[\W_]", "", each.casefold()) for each in (name, target)), key=len)
    has_unit = re.sub(r"\s*[(\[].*", "", name).casefold() == target.casefold()
    is_part = len(shorter) >= _SHORTEST_PART and longer.startswith(shorter)
    return has_unit or is_part or SequenceMatcher(None, shorter, longer).ratio() >= _NEAR_MISS
