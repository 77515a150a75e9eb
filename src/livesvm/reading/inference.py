"""Decides from the first table what each column is."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from pandas.api import types

from livesvm.notes import Note
from livesvm.reading import cells, clock_columns, dates
from livesvm.reading.names import find, require
from livesvm.reading.schema import Column, Schema
from livesvm.reading.words import BLANKS

_MOST_NUMBERED_CLASSES = 10
_SAMPLE = 5000
_FEW_WORDS = 5
_HALF_A_DAY = 43_200
_TRUTH_PAIRS = (("false", "true"), ("no", "yes"))


def infer_schema(
    table: pd.DataFrame,
    targets: Sequence[str],
    *,
    key: Sequence[str],
    time: Sequence[str],
    group: str | None,
    ignore: Sequence[str],
    categorical: Sequence[str],
    task: str | None,
    na: Sequence[str],
    day_first: bool | None,
    lab: pd.DataFrame | None = None,
) -> tuple[Schema, list[Note]]:
    """The targets may be in the `lab` file. `time` has no name, one, or a date's and a clock's."""
    names = table.columns.tolist()
    marks = cells.Marks.of(table.attrs)
    lab_names = [] if lab is None else [name for name in lab.columns if find(name, names) is None]
    targets, ignore, categorical = (
        [require(name, names + lab_names) for name in each] for each in (targets, ignore, categorical)
    )
    time_column, notes = _time_column(table, [require(name, names) for name in time], marks, na)
    times = [] if time_column is None else [time_column.name, *filter(None, [time_column.clock])]
    key = [name for name in (require(each, names) for each in key) if name not in times[1:]]
    group = None if group is None else require(group, names)
    roles = [*targets, *key, *(name for name in times if name not in key), *filter(None, [group])]
    if len(set(roles)) < len(roles):
        raise ValueError("One column is given two roles among the targets, the id, the time and the group.")

    def column(name: str, source: pd.DataFrame = table) -> Column:
        if time_column is not None and name == time_column.name:
            return time_column
        given = source[name if name in source else require(name, source.columns)]
        found = column_of(name, given, name in categorical or name == group, na, marks)
        if found.kind == "text" and name not in (*categorical, group):
            notes.extend(_about_numbers_in_text(given, na))
        return found

    def target(name: str) -> Column:
        source = lab if lab is not None and find(name, lab.columns) else table
        return _target(column(name, source), source, task, na)

    left_out = dict.fromkeys((name for name in ignore if name not in roles), "as asked")
    left_out |= dict.fromkeys(times[1:], "part of the time")
    others = {*targets, *key, *left_out} - set(times[:1])
    inputs = [name for name in names if name not in others]
    columns = (*map(column, inputs), *map(target, targets))
    time_at = inputs.index(times[0]) if times else None
    dated_key = [each for name in key if name not in times and (each := _dated_id(name, table[name], marks, day_first))]
    return Schema(
        columns, len(targets), tuple(key), time_at, left_out, tuple(dated_key), table.attrs.get("sheet")
    ), notes


def column_of(name: str, given: pd.Series, is_categorical: bool, na: Sequence[str], marks: cells.Marks) -> Column:
    kind = _kind_of(given, is_categorical, na, marks.time_format)
    return Column(name, kind, utc_offset=dates.utc_offset(given) if kind == "date" else 0)


def _time_column(
    table: pd.DataFrame, names: list[str], marks: cells.Marks, na: Sequence[str]
) -> tuple[Column | None, list[Note]]:
    if not names:
        return None, []
    if len(names) > 2 or len(set(names)) < len(names):
        raise ValueError("The time is one column, or two: a date and a clock.")
    name, *clocks = sorted(names, key=lambda each: clock_columns.holds_clocks(table[each]))
    notes = []
    if not clocks:
        if clock_columns.holds_clocks(table[name]) and (date := clock_columns.date_beside(table, name)):
            name = date
        clocks = [*filter(None, [clock_columns.clock_beside(table, name)])]
        notes += [Note("clock_column", f"The time is made of {name!r} and {each!r}.", name) for each in clocks]
    given = clock_columns.joined(table[name], table[clocks[0]]) if clocks else table[name]
    column = replace(column_of(name, given, False, na, marks), clock=next(iter(clocks), None))
    if column.kind == "number" and (format := dates.counted_format(given, marks, na)):
        column = replace(column, kind="date", time_format=format)
        notes += [dates.guess_note(column, cells.spelled(given.iloc[0]))] * (marks.time_format is None)
    if column.kind == "number" and clock_columns.holds_clocks(given):
        _refuse_midnight(given, marks, na)
    if column.is_category:
        example = cells.text(given)[lambda each: each != ""].iloc[0]
        raise ValueError(
            f"The time column {name!r} holds neither dates nor numbers, but cells such as {example!r}. "
            "For dates, give --time-format."
        )
    return column, notes


def _refuse_midnight(clocks: pd.Series, marks: cells.Marks, na: Sequence[str]) -> None:
    if (is_past := np.diff(cells.numbers(clocks, marks, na).values) < -_HALF_A_DAY).any():
        where = cells.place(clocks, int(is_past.argmax()) + 1)
        raise ValueError(f"{where}: the clock passes midnight. Give --time for the date too, or use --ordered instead.")


def _dated_id(name: str, given: pd.Series, marks: cells.Marks, day_first: bool | None) -> Column | None:
    """Ids that are all dates are matched as times. 24-01-17 may be a heat's number, so the year must be whole."""
    sample = cells.text(given.iloc[:: 1 + len(given) // _SAMPLE])
    if not (sample.str.contains(r"\d{4}\D+\d|\d\D+\d{4}|\d:\d\d").all() and dates.holds_dates(given)):
        return None
    try:
        return dates.read_dates(
            given, Column(name, "date", utc_offset=dates.utc_offset(given)), marks, (), day_first
        ).column
    except ValueError:
        return None


def _kind_of(column: pd.Series, is_categorical: bool, na: Sequence[str], time_format: str | None) -> str:
    if is_categorical or isinstance(column.dtype, pd.CategoricalDtype):
        return "code" if types.is_numeric_dtype(column) and not types.is_bool_dtype(column) else "text"
    sample = column.iloc[:: 1 + len(column) // _SAMPLE]
    if types.is_timedelta64_dtype(column) or cells.are_plain_numbers(sample):
        return "number"
    if types.is_numeric_dtype(column):
        return "number" if column.notna().any() else "empty"
    if dates.holds_dates(sample, na, time_format):
        return "date"
    words = [word for word in na if cells.code_of(word) is None]
    amounts, others = cells.amounts_and_words(sample, words)
    if len(amounts) == len(others) == 0:
        amounts, others = cells.amounts_and_words(column, words)
    if len(amounts) == 0:  # status words alone are a tag that has yet to read, unless they are states of their own
        return (
            "text"
            if len(others) or cells.text(sample, words)[lambda each: ~each.str.lower().isin(list(BLANKS))].nunique() > 1
            else "empty"
        )
    has_readings = amounts.nunique() > _MOST_NUMBERED_CLASSES and others.nunique() <= _FEW_WORDS
    return "number" if len(amounts) >= len(others) or has_readings else "text"


def _about_numbers_in_text(column: pd.Series, na: Sequence[str]) -> list[Note]:
    sample = column.iloc[:: 1 + len(column) // _SAMPLE]
    amounts, others = cells.amounts_and_words(sample, na)
    number_like = others[
        others.str.fullmatch(
            r"\W{0,3}\d+([.,]\d+)?[^\d:]*|\D{1,3}\d+[.,]\d+\D*|\d+([.,]\d+)? ?[-~±] ?[\d.,]+"
        ).to_numpy(bool)
    ]
    if 2 * (len(amounts) + len(number_like)) < len(amounts) + len(others) and not (
        len(amounts) and others.nunique() <= _FEW_WORDS
    ):
        return []
    if len(others) == 0:
        return []
    finding = f"{column.name!r} has numbers, but is read as text for cells such as {others.iloc[0]!r}."
    return [Note("numbers_as_text", finding, str(column.name), value=others.iloc[0])]


def _target(column: Column, table: pd.DataFrame, task: str | None, na: Sequence[str]) -> Column:
    """Text means classes, and so do a few whole numbers that each repeat."""
    given = table[require(column.name, table.columns)]
    if column.kind == "date":
        raise ValueError(f"The target {column.name!r} holds dates, which cannot be predicted.")
    if task == "regression" or column.kind == "empty":
        return replace(column, kind="number")
    if types.is_bool_dtype(given):
        return replace(column, kind="flag", truth=("False", "True"))
    if column.kind == "text":
        found = {cells.folded(each) for each in cells.text(given, na).unique()[:_SAMPLE]} - {""}
        return replace(column, truth=next((pair for pair in _TRUTH_PAIRS if found <= set(pair)), None))
    if column.kind == "code" or task == "classification":
        return replace(column, kind="code")
    read = cells.numbers(given, cells.Marks.of(table.attrs), na)
    if read.unit is not None or any(note.kind == "detection_limit" for note in read.notes):
        return column
    values = pd.unique(read.values)
    values = values[~np.isnan(values) & ~np.isin(values, cells.codes_of(na))]
    are_few = 1 < len(values) <= min(_MOST_NUMBERED_CLASSES, max(2, given.count() // 3))
    are_few &= len(values) < given.count() or set(values) <= {-1, 0, 1, 2}  # two rows alone show no repeats
    return replace(column, kind="code") if are_few and (values == values.round()).all() else column
