"""From dates and times as people write them to seconds since 1970."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, timedelta, timezone
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api import types

from livesvm.notes import Note
from livesvm.reading import clocks, days
from livesvm.reading.cells import Marks, numbers, place, share_of_numbers, text
from livesvm.reading.clocks import DAY
from livesvm.reading.days import DAY_FIRST, MONTH_FIRST, YEAR_FIRST
from livesvm.reading.schema import Column
from livesvm.reading.words import is_no_reading

PLAIN_NUMBER = "number"  # as a time format: the time column counts something else

_SAMPLE = 200
_DATES_SHARE = 0.8  # of a column's cells
_EARLIEST, _LATEST = 631_152_000, 2_524_608_000  # 1990 and 2050: a number is taken for a time only between them
_COUNTS = {  # the seconds in one, and the count at 1970
    "excel": (DAY, 25_569),
    "epoch": (1.0, 0),
    "epoch-ms": (1e-3, 0),
    "epoch-us": (1e-6, 0),
    "epoch-ns": (1e-9, 0),
}
_DIGITS_ONLY = "digits"  # 20270131 or 202701310600
_WORDS = {"excel": "Excel's day numbers", _DIGITS_ONLY: "dates without separators"}
NAMED_FORMATS = (*days.ORDERS, *_COUNTS, _DIGITS_ONLY, PLAIN_NUMBER)


class Dates(NamedTuple):
    seconds: np.ndarray  # since 1970, or NaN for a missing cell
    column: Column  # with what these cells have settled
    notes: list[Note]


def check_format(format: str | None) -> None:
    if format is not None and format not in NAMED_FORMATS and not re.search("%[Yy]", format):
        named = ", ".join(NAMED_FORMATS)
        raise ValueError(f"{format!r} is no time format. Give one such as '%d/%m/%Y %H:%M', or one of: {named}.")


def holds_dates(column: pd.Series, na: Sequence[str] = (), format: str | None = None) -> bool:
    if types.is_datetime64_any_dtype(column) or types.is_numeric_dtype(column):
        return types.is_datetime64_any_dtype(column)
    cells = text(column.iloc[:: 1 + len(column) // (25 * _SAMPLE)], na)
    cells = cells[cells != ""][:: 1 + len(cells) // _SAMPLE]
    if len(cells) == 0 or cells.str.contains(r"\d").mean() < _DATES_SHARE / 2:
        return False
    if format and "%" in format and (~np.isnan(_by_format(cells, format))).mean() >= _DATES_SHARE:
        return True
    return share_of_numbers(cells) < 0.5 and are_dates(cells[~is_no_reading(cells)]).mean() >= _DATES_SHARE


def are_dates(cells: pd.Series) -> np.ndarray:
    """For each text, under any order."""
    stamps = clocks.split(cells.str.normalize("NFKC"))
    is_day = ~np.isnan(np.array([*days.readings(stamps.days.tolist(), days.ORDERS).values()])).all(axis=0)
    return is_day[stamps.day_of] & ~np.isnan(stamps.clocks)


def counted_format(column: pd.Series, marks: Marks, na: Sequence[str]) -> str | None:
    """For a time column of numbers: how they count time, if they fall among the dates that plants have."""
    if marks.time_format is not None and "%" not in marks.time_format and marks.time_format not in days.ORDERS:
        return None if marks.time_format == PLAIN_NUMBER else marks.time_format
    if marks.time_format and "%" in marks.time_format:
        return marks.time_format
    values = numbers(column.iloc[:: 1 + len(column) // _SAMPLE], marks, na).values
    values = values[~np.isnan(values)]
    for format, (unit, zero) in _COUNTS.items():
        if len(values) and (((values - zero) * unit >= _EARLIEST) & ((values - zero) * unit <= _LATEST)).all():
            return format
    is_whole = len(values) > 0 and (values == values.round()).all()
    return _DIGITS_ONLY if is_whole and are_dates(text(pd.Series(values))).all() else None


def read_dates(given: pd.Series, column: Column, marks: Marks, na: Sequence[str], day_first: bool | None) -> Dates:
    """`day_first` and the marks' time format are the user's word, which outranks what the column has settled."""
    if types.is_datetime64_any_dtype(given):
        local = given.dt.tz is None
        return Dates(_seconds(given) - local * column.utc_offset, column, [])
    format = marks.time_format if marks.time_format not in (None, PLAIN_NUMBER) else column.time_format
    if format in _COUNTS and share_of_numbers(given, na) == 1:
        unit, zero = _COUNTS[format]
        seconds = (numbers(given, marks, na).values - zero) * unit
        return Dates(seconds.round(0 if format == "excel" else 6), column, [])  # a day number has 15 digits at best
    cells = text(given, na)
    if (seconds := _plain_seconds(cells)) is not None and "%" not in (format or ""):
        return Dates(seconds - column.utc_offset, column, [])
    seconds = np.full(len(cells), np.nan)
    if format and "%" in format:
        seconds = _by_format(cells, format) - ("%z" not in format) * column.utc_offset
        column = replace(column, time_format=column.time_format or format)
    rest = np.flatnonzero(np.isnan(seconds) & (cells != "").to_numpy(bool))
    if len(rest) == 0:
        return Dates(seconds, column, [])
    found = _read_text(cells.iloc[rest], column, _orders(column, marks.time_format, day_first))
    seconds[rest] = found.seconds
    return found._replace(seconds=seconds)


def guess_note(column: Column, cell: Any) -> Note:
    """For a time column whose numbers are taken for dates."""
    words = _WORDS.get(column.time_format or "", "a count from 1970")
    return Note("time_numbers", f"{column.name!r} is taken for {words}, such as {cell}.", column.name)


def utc_offset(column: pd.Series) -> int:
    """In seconds, of the first cell that names a zone."""
    stamps = clocks.split(text(column.dropna()[:_SAMPLE]))
    if not any(stamps.zones):
        return 0
    local = np.fmax.reduce([*days.readings(stamps.days.tolist(), days.ORDERS).values()])[stamps.day_of] + stamps.clocks
    offsets = clocks.offsets(stamps, local)
    return int(next(iter(offsets[~np.isnan(offsets)]), 0))


def as_times(seconds: np.ndarray, utc_offset: int = 0) -> pd.DatetimeIndex:
    """In the zone of the column that they came from."""
    times = pd.to_datetime((seconds * 1e6).round(), unit="us")
    return times.tz_localize(UTC).tz_convert(timezone(timedelta(seconds=utc_offset))) if utc_offset else times


def spelled_times(cells: np.ndarray, column: Column) -> list[Any]:
    """Dates as text and numbers as they are, with None for a blank."""
    times = map(str, as_times(cells, column.utc_offset)) if column.kind == "date" else cells.tolist()
    return [None if is_blank else each for each, is_blank in zip(times, np.isnan(cells), strict=True)]


def _orders(column: Column, format: str | None, day_first: bool | None) -> Sequence[str]:
    if format in days.ORDERS:
        return [format]
    if day_first is None and column.time_format == YEAR_FIRST:
        return [YEAR_FIRST]
    day_first = column.day_first if day_first is None else day_first
    return days.ORDERS if day_first is None else [DAY_FIRST if day_first else MONTH_FIRST]


def _read_text(cells: pd.Series, column: Column, orders: Sequence[str]) -> Dates:
    stamps = clocks.split(cells if cells.str.isascii().all() else cells.str.normalize("NFKC"))
    by_order = days.readings(stamps.days.tolist(), orders)
    times = {order: each[stamps.day_of] + stamps.clocks for order, each in by_order.items()}
    fewest = min(np.isnan(each).sum() for each in times.values())
    times = {order: each for order, each in times.items() if np.isnan(each).sum() == fewest}
    order, *others = times
    notes: list[Note] = []
    if others and any(not np.array_equal(times[order], times[each], equal_nan=True) for each in others):
        order, notes = _chosen_order(cells, times)
    elif others:
        order = ""  # nothing depends on it
    local = times[order or others[0]]
    if fewest and len(failed := np.flatnonzero(np.isnan(local) & ~is_no_reading(cells))):
        first = int(failed[0])
        how = f" with the {order.removesuffix('-first')} first" if order else ""
        raise ValueError(
            f"{place(cells, first)}: {cells.iloc[first]!r} is not a date{how}. Correct it, or give --time-format."
        )
    if order == YEAR_FIRST:
        column = replace(column, time_format=column.time_format or order) if column.day_first is None else column
    elif order and column.day_first is None:
        column = replace(column, day_first=order == DAY_FIRST)
    return Dates(local - np.nan_to_num(clocks.offsets(stamps, local), nan=column.utc_offset), column, notes)


def _chosen_order(cells: pd.Series, times: dict[str, np.ndarray]) -> tuple[str, list[Note]]:
    """Among readings that all give dates, and not the same ones. A year in front must earn its place."""
    order = days.steadiest(times)
    usual = {each: times[each] for each in times if each != YEAR_FIRST}
    spans = {each: np.nanmax(found) - np.nanmin(found) for each, found in times.items()}
    if order is None and YEAR_FIRST in times and 0 < 30 * spans[YEAR_FIRST] < min(spans[each] for each in usual):
        order = YEAR_FIRST
    first, *others = usual
    differs = np.nan_to_num(times[first] - times[others[0] if others else YEAR_FIRST]) != 0
    if order is None and others and differs.any() and (order := days.steadiest(usual)) is None:
        at = int(differs.argmax())
        raise ValueError(
            f"{place(cells, at)}: {cells.iloc[at]!r} could be read two ways. Give --day-first or --month-first."
        )
    order = order or first
    at = int(differs.argmax())
    finding = f"In {cells.name!r}, {cells.iloc[at]!r} is taken as {as_times(times[order][at : at + 1])[0]:%d %B %Y}."
    return order, [Note("date_order", finding, str(cells.name))]


def _plain_seconds(cells: pd.Series) -> np.ndarray | None:
    """The quick way, for ISO 8601 with no zone."""
    texts = pa.array(cells.array)
    try:
        times = pc.cast(pc.if_else(pc.equal(texts, ""), None, texts), pa.timestamp("us"))
    except ValueError:
        return None
    return times.cast(pa.int64()).cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False) / 1e6


def _by_format(cells: pd.Series, format: str) -> np.ndarray:
    return _seconds(pd.to_datetime(cells, format=format, errors="coerce", utc=True))


def _seconds(column: pd.Series) -> np.ndarray:
    since = pd.to_datetime(column, utc=True) - pd.Timestamp("1970-01-01", tz="UTC").as_unit("s")
    return since.dt.total_seconds().to_numpy(np.float64, na_value=np.nan)
