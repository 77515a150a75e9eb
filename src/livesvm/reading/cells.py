"""From cells as people write them to numbers, dates and text."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api import types

from livesvm.notes import Note
from livesvm.reading import words
from livesvm.reading.amounts import Amounts

LARGEST_NUMBER = 1e100
_MOST_WORDS = 20  # that a message lists
_NUMERIC_OBJECTS = ("floating", "integer", "mixed-integer-float")
_GROUP_GAP = "(\\d)[ '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}](\\d\\d\\d)"


def _written_with(mark: str) -> str:
    group, mark = re.escape(",."[mark == ","]), re.escape(mark)
    return rf"[-+]?(?:(?:[1-9]\d{{0,2}}(?:{group}\d{{3}})+|\d+)(?:{mark}\d*)?|{mark}\d+)(?:[eE][-+]?\d+)?"


_NUMBER = {mark: _written_with(mark) for mark in ".,"}
_ANY_NUMBER = re.compile("|".join(_NUMBER.values()))


class Marks(NamedTuple):
    """What is known of how cells are written before a column's cells are looked at."""

    given: str | None = None  # by the user, for this file
    shown: str | None = None  # by the file's other cells
    usual: str | None = None  # for files of this kind
    is_typed: bool = False  # the file stores numbers as numbers, so a point in one is ours
    settled: str | None = None  # when the model first read this column
    may_settle: bool = True
    time_format: str | None = None  # given by the user, for this file

    @classmethod
    def of(cls, attrs: Mapping[Any, Any]) -> "Marks":
        """From the `attrs` that the file reader leaves on a table."""
        marks = cls(attrs.get("decimal"), attrs.get("decimal_shown"), attrs.get("decimal_usual"), "typed" in attrs)
        return marks._replace(time_format=attrs.get("time_format"))


class Numbers(NamedTuple):
    values: np.ndarray  # NaN for a missing cell
    mark: str | None = None  # the decimal mark, if text showed one
    unit: str | None = None  # that the cells were written with
    notes: tuple[Note, ...] = ()


def place(column: pd.Series, position: int) -> str:
    """Where a cell is, for messages. Tables read from files are indexed by line."""
    return f"{column.index.name or 'row'} {column.index[position]}, column {column.name!r}"


def text(column: pd.Series, na: Sequence[str] = ()) -> pd.Series:
    """Stripped text, with "" for missing cells. Whole numbers are spelled without a point."""
    if not isinstance(column.dtype, pd.StringDtype):
        column = column.astype(object).map(spelled, na_action="ignore").astype("string")
    column = column.fillna("").str.strip()
    return column.mask(column.isin(list(na)), "") if na else column


def spelled(value: object) -> str:
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def folded(spelling: str) -> str:
    """Text that differs only in case, width, spacing or a final stop is one category."""
    plain = " ".join(unicodedata.normalize("NFKC", spelling).casefold().split())
    return plain.removesuffix(".") or plain


def unguarded(spelling: str) -> str:
    """Without the apostrophe that we, like spreadsheets, put before text that looks like a formula."""
    return spelling[1:] if spelling.startswith(("'=", "'+", "'-", "'@")) else spelling


def code_of(word: str) -> float | None:
    """The number that a declared missing value spells, if it does."""
    return float(word.replace(",", ".")) if re.fullmatch(r"[-+]?\d+([.,]\d+)?([eE][-+]?\d+)?", word) else None


def codes_of(na: Sequence[str]) -> list[float]:
    return [code for code in map(code_of, na) if code is not None]


def _number_text(column: pd.Series, na: Sequence[str]) -> pd.Series:
    cells = text(column, na)
    cells = cells if cells.str.isascii().all() else cells.str.normalize("NFKC").str.replace("\N{MINUS SIGN}", "-")
    for _ in range(2):  # matches cannot overlap, so every other gap is left
        cells = cells.str.replace(_GROUP_GAP, r"\1\2", regex=True)
    return cells.mask(cells.str.lower().isin(list(words.BLANKS)), "")


def are_numbers(cells: pd.Series) -> np.ndarray:
    return cells.str.fullmatch(_ANY_NUMBER.pattern).to_numpy(bool)


def _is_amount(word: str) -> bool:
    amount = words.without_unit(words.without_limit(word)[1])
    return words.is_undetected(word) or (amount is not None and _ANY_NUMBER.fullmatch(amount[0]) is not None)


def are_amounts(column: pd.Series) -> np.ndarray:
    """For each cell, whether it is a number, perhaps with a unit or as a limit."""
    cells = _number_text(column, ())
    found = are_numbers(cells).copy()
    places, distinct = pd.factorize(cells[~found])
    found[~found] = np.array([*map(_is_amount, distinct)], bool)[places]
    return found


def amounts_and_words(column: pd.Series, na: Sequence[str]) -> tuple[pd.Series, pd.Series]:
    """The cells that are amounts, and those that are neither amounts, missing nor status words."""
    cells = _number_text(column, na)
    is_amount = are_amounts(cells)
    others = cells[~is_amount]
    places, distinct = pd.factorize(others)
    return cells[is_amount], others[~words.is_no_reading(pd.Series(distinct, dtype="string"))[places]]


def decimal_mark(cells: pd.Series) -> str | None:
    """The mark, if some cells can be read only with it."""
    point, comma = (cells.str.fullmatch(_NUMBER[mark]).to_numpy(bool) for mark in ".,")
    only_point, only_comma = np.count_nonzero(point & ~comma), np.count_nonzero(comma & ~point)
    return None if only_point == only_comma == 0 else "." if only_point >= only_comma else ","


def are_plain_numbers(column: pd.Series) -> bool:
    """The quick test, for text that needs no cleaning."""
    values = _plain_numbers(column)
    return values is not None and bool(np.isfinite(values).any())


def share_of_numbers(column: pd.Series, na: Sequence[str] = ()) -> float:
    """Among the cells that are not missing; NaN if all are."""
    if types.is_numeric_dtype(column):
        return 1.0 if column.notna().any() else np.nan
    if not na and are_plain_numbers(column):
        return 1.0
    amounts, others = amounts_and_words(column, na)
    return len(amounts) / (len(amounts) + len(others)) if len(amounts) + len(others) else np.nan


def numbers(column: pd.Series, marks: Marks, na: Sequence[str] = (), unit: str | None = None) -> Numbers:
    """Codes in `na` stay numbers. Any unit in the cells must be `unit`, if that is given."""
    if types.is_timedelta64_dtype(column):
        found = Numbers(column.dt.total_seconds().to_numpy(np.float64, na_value=np.nan), None, words.DURATION)
    elif types.is_numeric_dtype(column) or types.infer_dtype(column) in _NUMERIC_OBJECTS:
        found = Numbers(_typed_numbers(column))
        if (is_infinite := np.isinf(found.values)).any():  # no instrument sends it, so it is the caller's slip
            raise ValueError(f"{place(column, int(is_infinite.argmax()))}: infinity is not a usable number.")
    elif column.dtype == object and (is_typed := column.map(_is_float).to_numpy(bool)).any():
        found = numbers(column.mask(is_typed, ""), marks, na, unit)
        found = found._replace(values=np.where(is_typed, column.where(is_typed).to_numpy(np.float64), found.values))
    else:
        found = _text_numbers(column, marks, [word for word in na if code_of(word) is None], unit)
    if not (huge := np.abs(found.values) > LARGEST_NUMBER).any():
        return found
    finding = f"{column.name!r} has values such as {found.values[huge][0]:g}, which are taken as missing."
    note = Note("wild_input", finding, str(column.name))
    return found._replace(values=np.where(huge, np.nan, found.values), notes=(*found.notes, note))


def _typed_numbers(column: pd.Series) -> np.ndarray:
    try:
        return column.to_numpy(np.float64, na_value=np.nan)
    except OverflowError:
        raise ValueError(f"The column {column.name!r} has a whole number that is too large to use.") from None


def _is_float(cell: object) -> bool:
    return isinstance(cell, float | np.floating)


def _text_numbers(column: pd.Series, marks: Marks, na: Sequence[str], unit: str | None) -> Numbers:
    expects_points = marks.is_typed or "," not in (marks.given, marks.shown, marks.settled)
    if expects_points and (values := _plain_numbers(column)) is not None:
        has_points = not marks.is_typed and (values != values.round())[~np.isnan(values)].any()
        return Numbers(values, "." if has_points else marks.given or marks.shown or marks.usual)
    cells = _number_text(column, na)
    plain = Amounts(cells, are_numbers(cells), unit, partial(place, column))
    mark = _mark_for(column, plain.cells, marks._replace(settled=None) if marks.is_typed else marks)
    values = _written_numbers(column, plain.cells, mark or ".")
    values = np.where(plain.is_below & (values > 0), values / 2, values)
    return Numbers(values, None if marks.is_typed else mark, plain.unit, tuple(plain.notes))


def _mark_for(column: pd.Series, cells: pd.Series, marks: Marks) -> str | None:
    """Only cells such as 1.350 and 1,350 depend on it. They are read as they were before, or refused."""
    own = decimal_mark(cells)
    shown = own or marks.shown
    is_unclear = cells.str.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}").to_numpy(bool)
    if marks.given or not is_unclear.any():
        return own or marks.given or marks.shown or marks.usual
    has_comma = is_unclear & cells.str.contains(",", regex=False).to_numpy(bool)
    has_point = is_unclear & ~has_comma
    # Alone, 1.350 has a decimal point unless the model knows better, so a prediction cannot read it otherwise.
    before = marks.settled or ("." if has_point.any() and not marks.may_settle else None)
    if before and shown and shown != before:
        first = int(is_unclear.argmax())
        raise ValueError(
            f"{place(column, first)}: {cells.iloc[first]!r} could be read two ways, since the model's decimal mark "
            f"is {before!r} and this table's is {shown!r}. Give --decimal."
        )
    mark = before or shown or marks.usual
    if mark is None and has_comma.any():
        first = int(has_comma.argmax())
        raise ValueError(
            f"{place(column, first)}: the comma in {cells.iloc[first]!r} could mark decimals or thousands. "
            "Give --decimal."
        )
    return mark or "."


def _plain_numbers(column: pd.Series) -> np.ndarray | None:
    """The quick way, for a column that needs no cleaning."""
    if not isinstance(column.dtype, pd.StringDtype):
        return None
    try:
        texts = pa.array(column.array)
        return pc.cast(pc.if_else(pc.equal(texts, ""), None, texts), pa.float64()).to_numpy(zero_copy_only=False)
    except ValueError:
        return None


def _written_numbers(column: pd.Series, cells: pd.Series, mark: str) -> np.ndarray:
    if (stray := ((cells != "") & ~cells.str.fullmatch(_NUMBER[mark])).to_numpy(bool)).any():
        where, word = place(column, first := int(stray.argmax())), str(column.iloc[first]).strip()
        others = [repr(each) for each in cells[stray].unique().tolist()[1:]]
        more = f" The other such words: {', '.join(others[:_MOST_WORDS])}{', ...' * (len(others) > _MOST_WORDS)}."
        advice = "Correct such cells, give each word that means missing to --na, or give the column to --categorical."
        raise ValueError(f"{where}: {word!r} is not a number.{more * bool(others)} {advice}")
    cells = cells.str.replace(",."[mark == ","], "", regex=False).str.replace(",", ".", regex=False)
    return cells.mask(cells == "").astype("Float64").to_numpy(np.float64, na_value=np.nan)
