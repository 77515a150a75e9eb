"""Values that stand far from the rest of their column."""

import re

import numpy as np

_FEWEST = 20  # values, before any can be told from the rest
_FEWEST_CODES = 3
_ROUNDING = 1e-9  # of the median: a smaller deviation is no deviation


def reach_of(values: np.ndarray, gap: float, share: float, least: float = 0.0) -> tuple[float, float]:
    """The median, and the distance from it beyond which a value stands apart. `values` have no NaN.

    Going outward, that is at the first step by over `gap` times that leaves at most `share` of the values beyond
    it. Values that equal the median do not count, and those within `least` of it never stand apart.
    """
    if len(values) < _FEWEST:
        return 0.0, np.inf
    middle = float(np.partition(values, len(values) // 2)[len(values) // 2])
    deviations = np.abs(values - middle)
    deviations = deviations[deviations > _ROUNDING * abs(middle)]
    if len(deviations) < _FEWEST:
        return middle, np.inf
    first = len(deviations) - 1 - max(int(share * len(deviations)), 1)
    outer = np.sort(np.partition(deviations, first)[first:]).clip(min=least)
    is_last = np.append(outer[1:] > gap * outer[:-1], True)
    return middle, float(gap * outer[is_last.argmax()])


def missing_code(values: np.ndarray) -> float:
    """A repeated lowest or highest value such as −200 or 9999, well apart from the others, or else NaN."""
    for code in (values.min(), values.max()) if len(values) >= _FEWEST else ():
        if code != int(code) or not (code <= -9 or re.fullmatch("9{3,}", f"{code:.0f}")):
            continue
        others = values[values != code]
        if len(values) - len(others) >= _FEWEST_CODES and len(distinct := np.unique(others)) > 2:
            low, high = np.quantile(others, [0.25, 0.75])
            if np.abs(distinct - code).min() > max(abs(code) / 2, (high - low) / 4, 5 * np.median(np.diff(distinct))):
                return float(code)
    return np.nan
