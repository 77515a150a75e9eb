"""The chance that a result is within its limits, and what it would save to skip the tests that are sure to pass."""

from typing import Any

import numpy as np

from livesvm.forecast.distribution import ErrorDistribution

THRESHOLDS = (0.8, 0.9, 0.95, 0.98, 0.99, 0.995, 0.999)


def chances_within(
    distribution: ErrorDistribution, limits: np.ndarray, predicted: np.ndarray, half_widths: np.ndarray
) -> np.ndarray:
    """`limits` has a low and a high one for each row, which count as within. NaN where they are."""
    low, high = distribution.widened(limits).T
    below_low, below_high = (distribution.chances_below(each, predicted, half_widths) for each in (low, high))
    return (below_high - below_low).clip(0.0, 1.0)


def is_within(limits: np.ndarray, results: np.ndarray) -> np.ndarray:
    return (results >= limits[:, 0]) & (results <= limits[:, 1])


def business_case(chances: np.ndarray, has_passed: np.ndarray) -> dict[str, Any]:
    """At each threshold, had only the rows with a lower chance been tested."""
    thresholds = []
    for threshold in THRESHOLDS:
        is_skipped = chances >= threshold
        missed = is_skipped & ~has_passed
        thresholds.append({"threshold": threshold, "skipped": int(is_skipped.sum()), "missed": int(missed.sum())})
    return {"rows": len(chances), "out_of_spec": int((~has_passed).sum()), "thresholds": thresholds}
