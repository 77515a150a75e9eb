"""Values that stand far from the rest of their column."""

import re

import numpy as np

_FEWEST = 20  # values, before any can be told from the rest
_FEWEST_CODES = 3
_KNOWN_CODE = re.compile(r"-?9{3,}(\.(9+|25))?|-?(32767|32768|65535|2147483647|2147483648|4294967295)")
_SMALLEST_OTHER_CODE = 500  # below it, a repeated far value is likelier a setting, such as a valve at 100
_FAR_RANGES = 10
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
    """A lowest or highest value that stands for "no reading", or else NaN.

    One that looks like a code, such as −200 or 9999, must repeat and be well apart from the others. Any other must also
    be far beyond them, and a well-known one that is so far need not repeat.
    """
    for code in (values.min(), values.max()) if len(values) >= _FEWEST else ():
        is_known = _KNOWN_CODE.fullmatch(f"{code:.10g}") is not None
        is_likely = is_known or (code == int(code) and code <= -9)
        if not (is_likely or abs(code) >= _SMALLEST_OTHER_CODE):
            continue
        others = values[values != code]
        repeats = len(values) - len(others) >= _FEWEST_CODES
        if not (repeats or is_known) or len(distinct := np.unique(others)) <= 2:
            continue
        lowest, low, high, highest = np.quantile(others, [0.05, 0.25, 0.75, 0.95], method="nearest")
        gap = np.abs(distinct - code).min()
        is_apart = gap > max(abs(code) / 2, (high - low) / 4, 5 * np.median(np.diff(distinct)))
        is_far = gap > _FAR_RANGES * (highest - lowest) > 0
        if is_apart and (is_far or (is_likely and repeats)):
            return float(code)
    return np.nan
