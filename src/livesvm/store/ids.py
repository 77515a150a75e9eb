"""Row ids: the user's integers, strings, UUIDs and times, or arrival numbers.

Each id has one plain form, so that a dict finds it however it was spelled. A time's is a `datetime` in UTC with no
zone, or a `datetime64[ns]` if it falls between microseconds. A time given with no zone is taken as UTC, as in NumPy,
and a date as its midnight.

pandas, Arrow and Polars values are known by their attributes, so that none of those is imported.
"""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from math import isnan
from numbers import Integral
from typing import Any
from uuid import UUID

import numpy as np

Id = int | str | UUID | datetime | np.datetime64

_PLAIN_TYPES = frozenset({int, str, UUID})
_MICROSECONDS = np.dtype("datetime64[us]")
_NANOSECONDS = np.dtype("datetime64[ns]")
_EARLIEST = np.datetime64(datetime.min)
_LATEST = np.datetime64(datetime.max)


def checked_ids(ids: Any) -> list[Id]:
    """Plain ids, from one id or many. No id may repeat."""
    if isinstance(ids, str | bytes) or not isinstance(ids, Iterable):
        ids = [ids]
    plain = _plain_ids(ids)
    if len(set(plain)) < len(plain):
        raise ValueError(f"The id {Counter(plain).most_common(1)[0][0]!r} is given more than once.")
    return plain


def id_array(ids: np.ndarray) -> np.ndarray:
    """An object array of plain ids, as int64 or datetime64 where they all fit."""
    types = set(map(type, ids.tolist()))
    if types <= {int}:
        with suppress(OverflowError):
            return ids.astype(np.int64)
    if types == {datetime}:
        return ids.astype(_MICROSECONDS)
    if types <= {datetime, np.datetime64}:
        with suppress(OverflowError):
            times = ids.astype(_NANOSECONDS)
            if (times.astype(_MICROSECONDS) == ids.astype(_MICROSECONDS)).all():  # or they have wrapped around
                return times
    return ids


def _plain_ids(ids: Any) -> list[Id]:
    if type(ids) is not list:
        if (rank := getattr(ids, "ndim", 1)) != 1:
            if rank:
                raise ValueError(f"Ids must be one-dimensional, but their shape is {ids.shape}.")
            ids = np.reshape(ids, 1)
        if _has_time_type(ids):  # `tolist` would turn nanoseconds into integers, or drop them
            return _plain_time_column(ids)
        ids = ids.tolist() if hasattr(ids, "tolist") else ids
    given = list(ids)
    return given if set(map(type, given)) <= _PLAIN_TYPES else [_plain(each) for each in given]


def _has_time_type(column: Any) -> bool:
    """Whether it is an array of times, or of durations."""
    dtype = getattr(column, "dtype", None)
    if kind := getattr(dtype, "kind", None):  # NumPy and pandas
        return kind in ("M", "m")
    if dtype is not None:  # Polars
        return str(dtype).startswith("Datetime")
    return str(getattr(column, "type", "")).startswith("timestamp")  # Arrow


def _plain_time_column(column: Any) -> list[Id]:
    if np.ma.is_masked(column):
        raise _missing(np.ma.masked)
    times = np.asarray(column)
    return _plain_times(times) if times.dtype.kind == "M" else [_plain(each) for each in times]


def _plain(given: Any) -> Id:
    if isinstance(given, str):
        return str(given)
    if isinstance(given, Integral) and not isinstance(given, bool | np.timedelta64):
        return int(given)
    if isinstance(given, UUID):
        return UUID(int=given.int)
    if isinstance(given, date | np.datetime64):
        return _plain_time(given)
    if hasattr(given, "as_py"):  # an Arrow scalar
        return _plain(given.as_py())
    if given is None or (isinstance(given, float) and isnan(given)) or type(given).__name__ == "NAType":
        raise _missing(given)
    raise ValueError(f"Ids must be UUIDs, times, integers or strings, but one is {given!r}.")


def _plain_time(given: date | np.datetime64) -> Id:
    if hasattr(given, "to_datetime64"):  # pandas, whose nanoseconds a datetime would drop
        given = given.to_datetime64()
    if isinstance(given, np.datetime64):
        return _plain_times(np.array([given]))[0]
    if not isinstance(given, datetime):
        return datetime.combine(given, time())
    try:
        return datetime.combine(given.date(), given.time()) - (given.utcoffset() or timedelta())
    except OverflowError:
        raise _out_of_range(given) from None


def _plain_times(times: np.ndarray) -> list[Id]:
    """From a datetime64 array of any unit."""
    if np.isnat(times).any():
        raise _missing("NaT")
    try:
        microseconds = times.astype(_MICROSECONDS)
    except OverflowError:
        raise _out_of_range(times.max()) from None
    # A cast rounds or wraps around in silence, so each is checked by casting back.
    is_whole = microseconds.astype(times.dtype) == times
    is_held = is_whole & (microseconds >= _EARLIEST) & (microseconds <= _LATEST)
    plain = microseconds.tolist()
    for at in (~is_held).nonzero()[0]:
        plain[at] = times[at].astype(_NANOSECONDS)
        if plain[at].astype(times.dtype) != times[at]:
            raise _out_of_range(times[at])
    return plain


def _missing(given: Any) -> ValueError:
    return ValueError(f"An id is missing ({given}). Every row needs one.")


def _out_of_range(given: Any) -> ValueError:
    return ValueError(f"A time that is an id must be in whole nanoseconds, in the years 1 to 9999, but one is {given}.")
