"""One column's cells as numbers. A category becomes its position in a list of spellings."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from math import isnan, nan
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from livesvm.notes import Note
from livesvm.reading import cells, dates
from livesvm.reading.inference import column_of
from livesvm.reading.schema import Column

_TRUTH = dict.fromkeys(("false", "no", "n", "0", "0.0"), 0) | dict.fromkeys(("true", "yes", "y", "1", "1.0"), 1)
_ISO_TIME = re.compile(r"\d{4}-(0[1-9]|1[0-2])-\d\d([ T]\d\d:\d\d(:\d\d)?)?")


class Converted(NamedTuple):
    values: Any  # NaN for a missing cell
    spellings: list[str] | None
    column: Column  # with what these cells have settled
    notes: Sequence[Note] = ()


def convert(
    given: pd.Series, column: Column, marks: cells.Marks, na: Sequence[str], day_first: bool | None
) -> Converted:
    """`day_first` is the user's word, which outranks what the column has settled."""
    if column.kind == "empty":
        column = replace(column_of(column.name, given, False, na, marks), is_required=column.is_required)
    if column.kind == "empty":
        return Converted(np.full(len(given), nan), None, column)
    if column.kind == "date":
        seconds, column, notes = dates.read_dates(given, column, marks, na, day_first)
        return Converted(seconds, None, column, notes)
    if column.kind in ("number", "code"):
        found = cells.numbers(given, marks._replace(settled=column.decimal), na, column.unit)
        column = replace(column, decimal=column.decimal or found.mark, unit=column.unit or found.unit)
        converted = (
            Converted(found.values, None, column) if column.kind == "number" else _numbered(found.values, column)
        )
        return converted._replace(notes=found.notes)
    texts = cells.text(given)
    converted = _numbered(texts.mask(texts == ""), column)
    return converted if column.truth is None else _with_truth_words(converted, given, na)


def convert_plain(given: list[Any], column: Column) -> Converted | None:
    """The same for a few cells that need no cleaning, without the cost of pandas. None if any of them do."""
    if column.kind == "number":
        if all(map(_is_plain_number, given)):
            return Converted(given, None, column)
        if all(_is_plain_number(cell) or _is_blank(cell) for cell in given):
            return Converted([nan if cell is None else cell for cell in given], None, column)
    elif column.kind == "text" and column.truth is None:
        if all(type(cell) is str or _is_blank(cell) for cell in given):
            texts = [cells.unguarded(cell.strip()) if type(cell) is str else "" for cell in given]
            return Converted([at if each else nan for at, each in enumerate(texts)], texts, column)
    elif column.kind == "date":
        if (
            column.utc_offset == 0
            and "%" not in (column.time_format or "")
            and None not in (seconds := [_plain_seconds(cell) for cell in given])
        ):
            return Converted(seconds, None, column)
    elif all(_is_blank(cell) for cell in given):
        return Converted([nan] * len(given), [] if column.is_category else None, column)
    elif column.kind == "code" and all(map(_is_plain_number, given)):
        return Converted(range(len(given)), [cells.spelled(float(cell)) for cell in given], column)
    return None


def _is_blank(cell: Any) -> bool:
    return cell is None or (type(cell) is float and isnan(cell))


def _is_plain_number(cell: Any) -> bool:
    return type(cell) in (int, float) and abs(cell) < cells.LARGEST_NUMBER


def _plain_seconds(cell: Any) -> float | None:
    if type(cell) is str and _ISO_TIME.fullmatch(cell):
        try:
            return datetime.fromisoformat(cell).replace(tzinfo=UTC).timestamp()
        except ValueError:
            return None
    return cell.timestamp() if type(cell) is pd.Timestamp and cell.microsecond == cell.nanosecond == 0 else None


def _numbered(given: Any, column: Column) -> Converted:
    positions, found = pd.factorize(given)
    return Converted(
        np.where(positions < 0, nan, positions),
        [cells.unguarded(cells.spelled(each)) for each in found.tolist()],
        column,
    )


def _with_truth_words(converted: Converted, given: pd.Series, na: Sequence[str]) -> Converted:
    """Among true and false, "yes" and 1 are not classes of their own."""
    column = converted.column
    assert column.truth is not None
    assert converted.spellings is not None
    spellings = []
    for at, spelling in enumerate(converted.spellings):
        word = cells.folded(spelling)
        if word in _TRUTH and word != column.truth[_TRUTH[word]]:
            spelling = column.truth[_TRUTH[word]]
        elif column.kind == "flag" and spelling in na:
            spelling = ""
        elif column.kind == "flag":
            where = cells.place(given, int(np.argmax(converted.values == at)))
            raise ValueError(f"{where}: {spelling!r} is neither true nor false.")
        spellings.append(spelling)
    return converted._replace(spellings=spellings)
