"""Rows picked by id, by time, or by a table that lists them."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from livesvm._digest import row_digests
from livesvm.notes import Note, counted, listed
from livesvm.reading import cells, dates
from livesvm.reading.batch import Batch, as_id_times, timed_key
from livesvm.reading.clocks import DAY
from livesvm.reading.schema import Schema, id_parts, joined_id
from livesvm.records.matching import Matcher
from livesvm.records.merging import spelled_cells
from livesvm.records.records import Records

_LONGEST_KEY = 18  # digits


class Selection(NamedTuple):
    positions: np.ndarray
    aged_out: frozenset[str] = frozenset()  # ids that are all that is left of their rows
    unknown: tuple[Any, ...] = ()  # ids in a table that name no row

    @property
    def notes(self) -> list[Note]:
        finding = f"The table lists {counted(len(self.unknown), 'row')} that the model does not hold"
        return [Note("unknown_id", f"{finding}: {listed(self.unknown)}.", None, self.unknown)] if self.unknown else []


def each_of(records: Records, ids: Any) -> list[Any]:
    """From one id or several. A tuple may be either, if the key has several columns."""
    is_one = isinstance(ids, str | bytes) or not isinstance(ids, Iterable)
    if isinstance(ids, tuple) and len(ids) == len(records.schema.key) > 1:
        is_one = not all(_keys_of(records, _name(each)) for each in ids)
    return [ids] if is_one else list(ids)


def by_ids(records: Records, ids: Any) -> Selection:
    """An id that was used again names all its rows. One that names none is a KeyError."""
    names = list(dict.fromkeys(map(_name, each_of(records, ids))))
    keys: list[int] = []
    for name in names:
        found = _keys_of(records, name)
        if not found and name not in records.aged_out:
            raise KeyError(f"No row with the id {name!r} is held.")
        keys += found
    return Selection(np.unique(records.positions(np.array(keys, np.int64))), records.aged_out & set(names))


def by_time(records: Records, start: Any, end: Any) -> Selection:
    """Both ends count, and an `end` that is a date with no clock counts its whole day."""
    at = _time_column(records)
    times = records.fields["cells"][:, at]
    low = -np.inf if start is None else _moment(start, "the start", records, at)
    high = np.inf if end is None else _moment(end, "the end", records, at)
    if at in records.schema.dates and end is not None and ":" not in str(end) and cells.code_of(str(end)) is None:
        high = np.nextafter(high + DAY, -np.inf)
    if low > high:
        raise ValueError(f"The start, {start}, is after the end, {end}.")
    return Selection(((times >= low) & (times <= high)).nonzero()[0])


def by_table(records: Records, batch: Batch) -> Selection:
    """The rows that an update with this table would be about. Without ids, those with the very same cells."""
    given = spelled_cells(batch, records)
    if batch.ids is None:
        Matcher(records, batch, given).require_inputs(np.arange(len(given)))
        columns = batch.has.all(axis=0)
        held = row_digests(records.fields["cells"][:, columns])
        wanted = row_digests(given[:, columns])
        unknown = tuple(batch.place(line) for line in np.isin(wanted, held, invert=True).nonzero()[0].tolist())
        return Selection(np.isin(held, wanted).nonzero()[0], unknown=unknown)
    match = Matcher(records, batch, given).match()
    unknown = tuple(batch.ids[line] for line in ((match.rows < 0) & ~match.is_aged_out).nonzero()[0])
    return Selection(np.unique(match.rows[match.rows >= 0]), records.aged_out & set(batch.ids), unknown)


def order_at(records: Records, given: Any) -> float:
    """The place in the series of an id, or else of a time, as a value of the records' `order`."""
    order = records.fields["order"]
    if keys := _keys_of(records, name := _name(given)):
        positions = records.positions(np.array(keys, np.int64))
        positions = positions[positions < records.matched]
        if len(positions) == 0:
            raise ValueError(f"Only a result has the id {name!r} so far, so it has no place in the series.")
        if len(positions) > 1:
            raise ValueError(f"The id {name!r} names {len(positions)} rows. Give a time instead.")
        time = records.schema.time
        if time is not None and np.isnan(records.fields["cells"][positions[0], time]):
            raise ValueError(f"livesvm 0.1 did not keep the time of the row {name!r}. Give a time instead.")
        return float(order[positions[0]])
    try:
        at = _time_column(records)
        moment = _moment(given, "the change", records, at)
    except ValueError as error:
        raise ValueError(f"No row with the id {name!r} is held. {error}") from error
    if records.schema.time is not None:
        return moment
    later = (records.fields["cells"][: records.matched, at] >= moment).nonzero()[0]
    return float(order[later[0]] if len(later) else records.next_key)


def _time_column(records: Records) -> int:
    if (at := records.schema.stamp) is None:
        raise ValueError("Rows can be picked by time only in a model with a time column. Fit it with --time.")
    return at


def _name(given: Any) -> str:
    if isinstance(given, tuple | list):
        return joined_id(map(_name, given))
    return cells.unguarded(cells.spelled(given).strip())


def _with_times(schema: Schema, name: str) -> str:
    """An id as it is held, if parts of it are times in another spelling."""
    timed, parts = timed_key(schema), id_parts(name) if len(schema.key) > 1 else [name]
    if not timed or len(parts) != len(schema.key):
        return name
    with suppress(ValueError):
        for at, column in ((at, timed[each]) for at, each in enumerate(schema.key) if each in timed):
            (parts[at],) = as_id_times(pd.Series(parts[at : at + 1]), column, cells.Marks(), None)
    return joined_id(parts) if len(parts) > 1 else parts[0]


def _keys_of(records: Records, name: str) -> tuple[int, ...]:
    if records.schema.key:
        return records.keys_of.get(name) or records.keys_of.get(_with_times(records.schema, name), ())
    is_key = name.isdecimal() and len(name) <= _LONGEST_KEY
    return (int(name),) if is_key and len(records.positions(np.array([int(name)]))) else ()


def _moment(given: Any, what: str, records: Records, at: int) -> float:
    column = records.schema.columns[at]
    cell = pd.Series([given], pd.Index([what], name="At"), name=column.name)
    if column.kind == "date":
        if not (
            dates.holds_dates(cell, (), column.time_format)
            or (column.time_format and cells.share_of_numbers(cell) == 1)
        ):
            raise ValueError(f"{given!r}, {what}, is not a whole date. Write it as 2027-01-31, or 2027-01-31 06:00.")
        moment = dates.read_dates(cell, column, cells.Marks(), (), None).seconds[0]
    else:
        moment = cells.numbers(cell, cells.Marks(settled=column.decimal)).values[0]
    if np.isnan(moment):
        raise ValueError(f"{given!r}, {what}, is not a time.")
    return float(moment)
