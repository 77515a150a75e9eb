"""A model's latest rows, each predicted before it was learned, and what simple guesses made of them."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from livesvm.evaluate import score
from livesvm.features.layout import Series
from livesvm.forecast.committee.committee import Committee
from livesvm.forecast.forecaster import Forecaster
from livesvm.forecast.step import Log, Step

_CHOSEN = {"method", "kernel", "C", "gamma", "epsilon"}  # unless these are fixed, the scored rows may have chosen them
_PAST_ROWS = 5000  # that the guesses go by
_MOST_LOGGED = 5000
_FEWEST_LOGGED = 200  # below this many, rows that came with the fit are scored too


class Scored(NamedTuple):
    """By row, oldest first."""

    rows: np.ndarray
    actual: np.ndarray
    predictions: dict[str, np.ndarray]  # by "model", and each baseline
    half_widths: np.ndarray | None  # NaN where none was issued, and None for classes

    @property
    def has_classes(self) -> bool:
        return self.half_widths is None

    def part(self, some: slice | np.ndarray) -> "Scored":
        predictions = {name: each[some] for name, each in self.predictions.items()}
        widths = None if self.half_widths is None else self.half_widths[some]
        return Scored(self.rows[some], self.actual[some], predictions, widths)

    def losses(self, name: str) -> np.ndarray:
        predicted = self.predictions[name]
        return 1.0 * (predicted != self.actual) if self.has_classes else (predicted - self.actual) ** 2


def predicted_first(forecaster: Forecaster, log: Log, step: Step) -> dict[str, Any]:
    """The scores are by "model", "mean", "persistence" in a series, and "group_mean" with a group."""
    scored, is_honest = replayed(forecaster, log, step)
    if len(scored.rows) == 0:
        return {"rows": 0, "chose_settings": False, "scores": {}}
    scores = {name: score(scored.actual, each, scored.has_classes) for name, each in scored.predictions.items()}
    return {"rows": len(scored.rows), "chose_settings": not is_honest, "scores": scores}


def replayed(forecaster: Forecaster, log: Log, step: Step) -> tuple[Scored, bool]:
    """By the model as it is now. Also says whether the rows played no part in its settings."""
    series, member, options = forecaster.series, forecaster.member, step.options
    if isinstance(member, Committee) and member.can_predict:
        rows, predicted, is_honest = member.predicted_first(series)
    else:
        rows, outputs = forecaster.backtest.scored(series, log, forecaster.has_classes)
        predicted, is_honest = outputs[:, 0], options.work == 0 or options.fixed.keys() >= _CHOSEN
    if options.ordered:
        past = series.known[-_PAST_ROWS - len(rows) :]
        counts = past.searchsorted(rows - options.delay - np.arange(len(rows)) % options.batch)
    else:
        past = np.setdiff1d(series.known[:: 1 + len(series.known) // _PAST_ROWS], rows)
        counts = np.full(len(rows), len(past))
    return _beside_guesses(forecaster, step, rows, predicted, np.full(len(rows), np.nan), past, counts), is_honest


def track_record(forecaster: Forecaster, log: Log, step: Step) -> Scored:
    """The predictions that were logged as rows came. While they are few, replayed ones of earlier rows join them."""
    known = forecaster.series.known
    rows = known[~np.isnan(log.predicted[known])][-_MOST_LOGGED:]
    past = known[-_PAST_ROWS - len(rows) :]
    past = past[log.result_in[past].argsort(kind="stable")]
    counts = log.result_in[past].searchsorted(log.added_in[rows])
    if not isinstance(forecaster.member, Committee) and forecaster.member.settings.lags:
        # It quotes the results that came in the same change, so the guesses may too.
        ahead = np.arange(len(past))[past.argsort()][-len(rows) or len(past) :] - step.options.delay
        counts = np.where(log.result_in[rows] == log.added_in[rows], np.maximum(counts, ahead), counts)
    logged = _beside_guesses(forecaster, step, rows, log.predicted[rows], log.margins[rows], past, counts)
    if len(logged.rows) >= _FEWEST_LOGGED:
        return logged
    earlier, is_honest = replayed(forecaster, log, step)
    earlier = earlier.part(is_honest & (earlier.rows < logged.rows.min(initial=len(log.predicted))))
    predictions = {name: np.append(each, logged.predictions[name]) for name, each in earlier.predictions.items()}
    widths = None if logged.half_widths is None else np.append(np.full(len(earlier.rows), np.nan), logged.half_widths)
    return Scored(np.append(earlier.rows, logged.rows), np.append(earlier.actual, logged.actual), predictions, widths)


def simple_guesses(
    series: Series, rows: np.ndarray, past: np.ndarray, counts: np.ndarray, group: int | None, has_classes: bool
) -> dict[str, np.ndarray]:
    """For each of `rows`, from the results of the first `counts` rows of `past`, which is at least one."""
    labels = series.labels[past]
    guesses = {"mean": _usual(labels, counts, has_classes)}
    if group is not None:
        guesses["group_mean"] = by_group = guesses["mean"].copy()
        for category, own in pd.Series(rows).groupby(series.values[rows, group]).indices.items():
            alike = (series.values[past, group] == category).nonzero()[0]
            own = own[alike.searchsorted(counts[own]) > 0]
            by_group[own] = _usual(labels[alike], alike.searchsorted(counts[own]), has_classes)
    return guesses | {"persistence": labels[counts - 1]}


def _beside_guesses(
    forecaster: Forecaster,
    step: Step,
    rows: np.ndarray,
    predicted: np.ndarray,
    margins: np.ndarray,
    past: np.ndarray,
    counts: np.ndarray,
) -> Scored:
    series, has_past = forecaster.series, counts > 0
    rows = rows[has_past]
    guesses = simple_guesses(series, rows, past, counts[has_past], step.landmarks.group, forecaster.has_classes)
    if not step.options.ordered:
        del guesses["persistence"]
    widths = None if forecaster.has_classes else margins[has_past]
    return Scored(rows, series.labels[rows], {"model": predicted[has_past]} | guesses, widths)


def _usual(labels: np.ndarray, counts: np.ndarray, has_classes: bool) -> np.ndarray:
    """The mean, or the commonest class, of the first so many labels."""
    if not has_classes or len(labels) == 0:
        return labels.cumsum()[counts - 1] / counts
    classes = np.unique(labels)
    return classes[(labels[:, None] == classes).cumsum(axis=0)[counts - 1].argmax(axis=1)]
