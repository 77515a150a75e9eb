"""Reads the date in a time stamp, and works out whether its day, its month or its year comes first."""

import re
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache

import numpy as np
import pandas as pd
from dateutil import parser

DAY_FIRST, MONTH_FIRST, YEAR_FIRST = "day-first", "month-first", "year-first"
ORDERS = (DAY_FIRST, MONTH_FIRST, YEAR_FIRST)

_WEEKDAY = r"(?:[^\W\d]{2,10}\.?,? |DT#)?"  # or a PLC's mark for a time
_NUMBERED = re.compile(
    rf"{_WEEKDAY}(\d{{1,4}})(?:[-/.年년] ?| )(\d\d?)(?:[-/.月월] ?| )(\d{{1,4}})[.日일号]?,?"
    r"(?: ?\(?[^\W\d]{1,10}\)?)?"
    r"|((?:19|20)\d\d)(\d\d)(\d\d)"
)
_NAMED_MONTH = re.compile(r"(?=.*\d\D+\d)(?=.*[^\W\d]{3})[\w .,/-]{6,40}")
_FORMATS = {DAY_FIRST: "%d-%m-{}", MONTH_FIRST: "%m-%d-{}", YEAR_FIRST: "%y-%m-%d"}
_STEADY, _CLEARLY = 3.0, 4.0  # times the span that even steps would give; and how much worse another reading must be
_EPOCH = datetime(1970, 1, 1)


class _Months(parser.parserinfo):
    """English, German, French, Spanish, Italian, Portuguese and Dutch."""

    _OTHERS = (
        "januar janv janvier ene enero gen gennaio janeiro januari jän",
        "februar févr février febrero febbraio fev fevereiro februari",
        "mär mrz märz mars marzo março mrt maart",
        "avr avril abr abril aprile",
        "mai mayo mag maggio maio mei",
        "juni juin junio giu giugno junho",
        "juli juil juillet julio lug luglio julho",
        "août ago agosto augustus",
        "septembre septiembre set settembre setembro",
        "okt oktober octobre octubre ott ottobre out outubro",
        "novembre noviembre novembro",
        "dez dezember déc décembre dic diciembre dicembre dezembro",
    )
    MONTHS = [(*english, *others.split()) for english, others in zip(parser.parserinfo.MONTHS, _OTHERS, strict=True)]  # noqa: RUF012
    JUMP = [*parser.parserinfo.JUMP, "de"]  # noqa: RUF012


_PARSER = parser.parser(_Months(dayfirst=True))


def readings(texts: Sequence[str], orders: Sequence[str]) -> dict[str, np.ndarray]:
    """By order: each date's midnight in seconds since 1970, or NaN. After a whole year, the month is next."""
    texts = [text.strip(" ,") for text in texts]
    parts = [found and [each for each in found.groups() if each] for found in map(_NUMBERED.fullmatch, texts)]
    joined = pd.Series(["-".join(each or ()) for each in parts], dtype=object)
    fixed = _seconds(joined, "%Y-%m-%d", [bool(each) and len(each[0]) == 4 for each in parts])  # type: ignore[index]
    for at, (text, numbers) in enumerate(zip(texts, parts, strict=True)):
        if not numbers or np.isnan(fixed[at]):
            fixed[at] = _by_name(text) if _NAMED_MONTH.fullmatch(text) else np.nan
    last_digits = np.array([len(each[2]) if each and len(each[0]) <= 2 else 0 for each in parts], np.int64)
    found = {}
    for order in orders:
        short = _seconds(
            joined, _FORMATS[order].format("%y"), (last_digits == 2) | ((last_digits == 1) & (order == YEAR_FIRST))
        )
        long = _seconds(joined, _FORMATS[order].format("%Y"), (last_digits == 4) & (order != YEAR_FIRST))
        found[order] = np.fmax(fixed, np.fmax(short, long))
    return found


def steadiest(times: dict[str, np.ndarray]) -> str | None:
    """The one reading that makes a series of the cells, if there is one."""
    steps = {order: np.diff(each[~np.isnan(each)]) for order, each in times.items()}
    steps = {order: each[each != 0] for order, each in steps.items()}
    if min(map(len, steps.values())) < 2:
        return None
    in_order = {order: each for order, each in steps.items() if abs(np.sign(each).sum()) == len(each)}
    if len(in_order) == 1 and len(next(iter(in_order.values()))) >= _CLEARLY**2:
        return next(iter(in_order))
    sorted_steps = {order: np.diff(np.unique(times[order][~np.isnan(times[order])])) for order in in_order or steps}
    unevenness = {order: each.mean() / np.median(each) for order, each in sorted_steps.items()}
    best, *others = sorted(unevenness, key=unevenness.__getitem__)
    is_clear = others and unevenness[best] <= _STEADY and unevenness[others[0]] >= _CLEARLY * unevenness[best]
    return best if is_clear else None


def _seconds(joined: pd.Series, format: str, is_tried: Sequence[bool] | np.ndarray) -> np.ndarray:
    seconds = np.full(len(joined), np.nan)
    if len(places := np.flatnonzero(is_tried)):
        dates = pd.to_datetime(joined.iloc[places], format=format, errors="coerce").to_numpy("M8[s]")
        seconds[places] = np.where(np.isnat(dates), np.nan, dates.astype(np.int64))
    return seconds


@lru_cache(4096)
def _by_name(text: str) -> float:
    """The parser fills in what is missing from a default, so it must agree under two."""
    words = re.findall(r"[^\W\d]+", text)
    if sum(_PARSER.info.month(word) is not None for word in words) != 1:
        return np.nan
    try:
        first, second = (_PARSER.parse(text, default=datetime(year, year % 7, year % 7)) for year in (2003, 2004))
    except (ValueError, OverflowError):
        return np.nan
    return (first - _EPOCH).total_seconds() if first == second and first.tzinfo is None else np.nan
