"""How late results come: a count of rows, or a duration such as 90min."""

import re
from datetime import timedelta
from typing import Any

import numpy as np

from livesvm._rules import Rule, at_least
from livesvm.features.checkpoints import rounded_down

_SECONDS = {"s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60, "h": 3600, "hr": 3600, "hour": 3600}
_SECONDS |= {"d": 86_400, "day": 86_400}
_PART = rf"(\d{{1,9}}(?:\.\d+)?) ?({'|'.join(sorted(_SECONDS, key=len, reverse=True))})s? ?"
_MEASURED_ROWS = 1024
_MOST_ROWS = 100_000


def seconds_of(delay: Any) -> float | None:
    """None for a count of rows."""
    if isinstance(delay, timedelta):
        return delay.total_seconds() if delay >= timedelta(0) else None
    if not (isinstance(delay, str) and re.fullmatch(f"(?:{_PART})+", text := delay.strip().lower())):
        return None
    return sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_PART, text))


RULE: Rule = (
    lambda value: at_least(0)[0](value) or seconds_of(value) is not None,
    "a whole number of rows, 0 or more, or a duration such as 90min or 4h",
)


def in_rows(delay: int | str, times: np.ndarray) -> int:
    """The rows that usually come while a result is awaited, among the first of these ascending `times`."""
    if (seconds := seconds_of(delay)) is None:
        return int(delay)
    times = times[: min(rounded_down(len(times), 1), _MEASURED_ROWS)]
    counts = times.searchsorted(times + seconds) - 1 - np.arange(len(times))
    if len(whole := counts[times + seconds <= times[-1:].max(initial=0)]):
        return max(int(np.median(whole)), 0)
    span = np.ptp(times) if len(times) else 0.0
    return int(min(seconds / span * (len(times) - 1), _MOST_ROWS)) if span else 0
