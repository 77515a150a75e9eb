"""A model's error on its latest rows, each predicted before it was learned, beside that of simple guesses."""

from typing import Any

import numpy as np
import pandas as pd

from livesvm.evaluate import score
from livesvm.forecast.committee.committee import Committee
from livesvm.forecast.forecaster import Forecaster
from livesvm.forecast.step import Log, Step

_CHOSEN = {"method", "kernel", "C", "gamma", "epsilon"}  # unless these are fixed, the scored rows may have chosen them
_PAST_ROWS = 5000  # that the guesses go by


def predicted_first(forecaster: Forecaster, log: Log, step: Step) -> dict[str, Any]:
    """The scores are by "model", "mean", "persistence" in a series, and "group_mean" with a group."""
    series, member = forecaster.series, forecaster.member
    if isinstance(member, Committee) and member.can_predict:
        rows, predicted, is_honest = member.predicted_first(series)
    else:
        rows, outputs = forecaster.backtest.scored(series, log, forecaster.has_classes)
        predicted, is_honest = outputs[:, 0], step.options.work == 0 or step.options.fixed.keys() >= _CHOSEN
    options = step.options
    if options.ordered:
        past = series.known[-_PAST_ROWS - len(rows) :]
        counts = past.searchsorted(rows - options.delay - np.arange(len(rows)) % options.batch)
    else:
        past = np.setdiff1d(series.known[:: 1 + len(series.known) // _PAST_ROWS], rows)
        counts = np.full(len(rows), len(past))
    has_past = counts > 0
    rows, predicted, counts = rows[has_past], predicted[has_past], counts[has_past]
    if len(rows) == 0:
        return {"rows": 0, "chose_settings": False, "scores": {}}
    labels = series.labels[past]
    guesses = {"model": predicted, "mean": _usual(labels, counts, forecaster.has_classes)}
    if (group := step.landmarks.group) is not None:
        guesses["group_mean"] = by_group = guesses["mean"].copy()
        for category, own in pd.Series(rows).groupby(series.values[rows, group]).indices.items():
            alike = (series.values[past, group] == category).nonzero()[0]
            own = own[alike.searchsorted(counts[own]) > 0]
            by_group[own] = _usual(labels[alike], alike.searchsorted(counts[own]), forecaster.has_classes)
    if options.ordered:
        guesses["persistence"] = labels[counts - 1]
    actual = series.labels[rows]
    return {
        "rows": len(rows),
        "chose_settings": not is_honest,
        "scores": {name: score(actual, each, forecaster.has_classes) for name, each in guesses.items()},
    }


def _usual(labels: np.ndarray, counts: np.ndarray, has_classes: bool) -> np.ndarray:
    """The mean, or the commonest class, of the first so many labels."""
    if not has_classes or len(labels) == 0:
        return labels.cumsum()[counts - 1] / counts
    classes = np.unique(labels)
    return classes[(labels[:, None] == classes).cumsum(axis=0)[counts - 1].argmax(axis=1)]
