"""A time that is kept in two columns, a date and a clock."""

import re

import pandas as pd

from livesvm.reading import cells, dates

_CLOCK = r"(?i)([上下]午 ?)?\d\d?([:.时]\d\d?分?([:.]\d\d([.,]\d+)?)?|(?= ?[ap]m)) ?([ap]\.?m\.?)?"
_CLOCK_WORDS = "time|clock|hour|uhrzeit|zeit|heure|hora|ora|时间|时刻|時刻"
_DATE_WORDS = "date|day|datum|tag|fecha|data|日期|日付"
_MIDNIGHT = r"[ T]0?0:00(?::00)?$"
_EXCEL_ZERO = r"^(1899-12-3[01]|1900-01-01|1970-01-01)[ T]"  # the date of a cell that has only a clock
_SAMPLE = 200


def holds_clocks(column: pd.Series) -> bool:
    sample = _clocks(column[:_SAMPLE])
    sample = sample[sample != ""]
    return len(sample) > 0 and all(re.fullmatch(_CLOCK, each) for each in sample.tolist())


def clock_beside(table: pd.DataFrame, name: str) -> str | None:
    """The column that has the time of day for a column of bare dates. Its name must say so, or it may be a duration."""
    partners = [each for each in table.columns if each != name and _are_named_alike(name, str(each))]
    partners = [each for each in partners if holds_clocks(table[each])]
    if not partners or not dates.holds_dates(table[name]):
        return None
    return None if _days(table[name][:_SAMPLE]).str.contains(":").any() else str(partners[0])


def date_beside(table: pd.DataFrame, clock: str) -> str | None:
    return next((str(name) for name in table.columns if clock_beside(table, str(name)) == clock), None)


def has_own_clocks(column: pd.Series) -> bool:
    """A workbook gives a bare date as its midnight, but then the dates repeat."""
    texts = cells.text(column)[lambda each: each != ""]
    is_all_midnight = texts.str.contains(_MIDNIGHT).all() and texts.duplicated().any()
    return bool(texts.str.contains(r"\d\D+\d+\D+\d+\D+\d").all()) and not is_all_midnight


def joined(days: pd.Series, clocks: pd.Series) -> pd.Series:
    """As text. A row that lacks either has no time."""
    day_texts, clock_texts = _days(days), _clocks(clocks)
    if (is_bare := clock_texts.str.isdigit()).any() and clock_texts[
        is_bare
    ].str.len().max() > 2:  # 630 is half past six
        clock_texts = clock_texts.mask(
            is_bare, clock_texts.str.zfill(4).str.replace(r"^(\d\d)(\d\d)$", r"\1:\2", regex=True)
        )
    whole = (day_texts + " " + clock_texts).mask((day_texts == "") | (clock_texts == ""), "")
    return whole.mask(day_texts.str.contains(":"), day_texts).rename(days.name)


def _are_named_alike(date: str, clock: str) -> bool:
    """Date and Time, or Sample date and Sample time."""
    date_stem, clock_stem = (
        re.sub(r"[\W_]", "", re.sub(f"(?i){kind}|[(\\[].*", "", name)).casefold()
        for kind, name in ((_DATE_WORDS, date), (_CLOCK_WORDS, clock))
    )
    return re.search(f"(?i){_CLOCK_WORDS}", clock) is not None and clock_stem in ("", date_stem)


def _days(column: pd.Series) -> pd.Series:
    return cells.text(column).str.replace(_MIDNIGHT, "", regex=True)


def _clocks(column: pd.Series) -> pd.Series:
    return cells.text(column).str.replace(f"{_EXCEL_ZERO}|^0 days ", "", regex=True)
