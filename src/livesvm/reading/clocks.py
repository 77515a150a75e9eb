"""Splits a time stamp into its date, its time of day and its zone."""

import re
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

DAY = 86_400.0

_MORNING, _AFTERNOON = "上午|凌晨|早上|午前|오전", "下午|晚上|中午|午後|오후"
_HALF = rf"(?P<half>{_MORNING}|{_AFTERNOON})?\s*"
_SECONDS = r"(?P<second>\d\d?)(?:[.,:](?P<fraction>\d+))?"
_SUFFIX = r"(?P<suffix>[AaPp]\.? ?[Mm]\.?|Uhr|h)"
_ZONE = (
    r"\s*(?P<zone>(?:UTC|GMT)?\s?[-+]\d\d?(?::?\d\d)?|[A-Z]{1,5}|\[?[A-Za-z]+/[-+\w/]+\]?)?"
    r"(?:\[[-+\w/]+\])?(?P<after>\s.*)?$"
)
_END = rf"\s*{_SUFFIX}?{_ZONE}"
# In order. The first that a cell fits is taken, so a date with points is not taken for a clock.
_PATTERNS = (
    rf"^(?P<before>.*?)(?:^|[\sT,_日]){_HALF}(?P<hour>\d\d?):(?P<minute>\d\d?)(?::{_SECONDS})?{_END}",
    rf"^(?P<before>.*\d{{4}}|.*\d{{4}}-\d\d-\d\d)[-:]{_HALF}(?P<hour>\d\d):(?P<minute>\d\d)(?::{_SECONDS})?{_END}",
    rf"^(?P<before>.*?[\s日])\s*{_HALF}(?P<hour>\d\d?)[时時点](?:(?P<minute>\d\d?)分?)?(?:{_SECONDS}秒)?{_END}",
    rf"^(?P<before>.*\d\D+\d.*?)[\s_-]{_HALF}(?P<hour>\d\d?)[.h](?P<minute>\d\d)(?:\.{_SECONDS})?{_END}",
    rf"^(?P<before>\d{{8}})[T_ ]?{_HALF}(?P<hour>\d\d)(?P<minute>\d\d)(?:{_SECONDS})?{_END}",
    rf"^(?P<before>.*\d.*?)\s{_HALF}(?P<hour>\d\d?)(?P<minute>)(?P<second>)(?P<fraction>)\s*{_SUFFIX}{_ZONE}",
)
_ZONE_HOURS = {"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2}
_ZONE_HOURS |= {"EET": 2, "EEST": 3, "MSK": 3, "SGT": 8, "HKT": 8, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11}
_ZONE_HOURS |= {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}


class Stamps(NamedTuple):
    days: np.ndarray  # the distinct texts that are left when the clock is taken out
    day_of: np.ndarray  # for each cell, its place among those
    clocks: np.ndarray  # seconds into the day, or NaN if the clock is no time
    zones: np.ndarray  # the distinct texts, with "" for none
    zone_of: np.ndarray


def split(cells: pd.Series) -> Stamps:
    texts = pa.array(cells.to_numpy(object), pa.string())
    days, zones = np.array(cells, object), np.full(len(cells), "", object)
    clocks = np.zeros(len(cells))
    left = np.flatnonzero(days != "")
    for pattern in _PATTERNS:
        if len(left) == 0:
            break
        found = pc.extract_regex(texts.take(left), pattern)
        fits = found.is_valid().to_numpy(zero_copy_only=False)
        found = found.filter(fits)
        days[left[fits]] = pc.binary_join_element_wise(found.field("before"), found.field("after"), "").to_pylist()
        zones[left[fits]] = found.field("zone").to_pylist()
        clocks[left[fits]] = _seconds_into_day(found)
        left = left[~fits]
    day_of, distinct_days = pd.factorize(days)
    zone_of, distinct_zones = pd.factorize(zones)
    return Stamps(distinct_days, day_of, clocks, distinct_zones, zone_of)


def offsets(stamps: Stamps, local: np.ndarray) -> np.ndarray:
    """How far each `local` time is ahead of UTC, in seconds. NaN where no zone that we know is named."""
    found = np.full(len(local), np.nan)
    for at, zone in enumerate(stamps.zones.tolist()):
        if zone in _ZONE_HOURS:
            found[stamps.zone_of == at] = 3600 * _ZONE_HOURS[zone]
        elif written := re.search(r"^[A-Z ]*([-+])(\d\d?):?(\d\d)?$", zone):
            found[stamps.zone_of == at] = int(f"{written[1]}1") * (3600 * int(written[2]) + 60 * int(written[3] or 0))
        elif "/" in zone:
            found[stamps.zone_of == at] = _offsets_in(zone.strip("[]"), local[stamps.zone_of == at])
    return found


def _offsets_in(name: str, local: np.ndarray) -> np.ndarray:
    """In the hour that autumn repeats, the first is taken."""
    try:
        zone = ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return np.full(len(local), np.nan)
    times = pd.to_datetime(local.round(), unit="s")
    placed = times.tz_localize(zone, ambiguous=np.ones(len(times), bool), nonexistent="shift_forward")
    return (times - placed.tz_convert(None)).total_seconds().to_numpy()


def _seconds_into_day(found: pa.StructArray) -> np.ndarray:
    def number(name: str, prefix: str = "0") -> np.ndarray:
        return pc.binary_join_element_wise(prefix, found.field(name), "").cast(pa.float64()).to_numpy()

    def is_marked(pattern: str) -> np.ndarray:
        marks = pc.binary_join_element_wise(found.field("half"), found.field("suffix"), "").dictionary_encode()
        return pc.match_substring_regex(marks.dictionary, pattern).take(marks.indices).to_numpy(zero_copy_only=False)

    hours, minutes, seconds = number("hour"), number("minute"), number("second")
    hours = np.where(is_marked(f"{_MORNING}|^[Aa]") & (hours == 12), 0, hours)
    hours = np.where(is_marked(f"{_AFTERNOON}|^[Pp]") & (hours < 12), hours + 12, hours)
    total = 3600 * hours + 60 * minutes + seconds + number("fraction", "0.").round(6)
    return np.where((minutes < 60) & (seconds <= 60) & (total <= DAY), total, np.nan)
