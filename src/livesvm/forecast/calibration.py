"""Picks the predictions that intervals and probabilities rest on."""

import numpy as np

from livesvm.features.layout import Series
from livesvm.forecast.backtest import Backtest
from livesvm.forecast.committee.committee import Committee
from livesvm.forecast.committee.timeline import known_before
from livesvm.forecast.intervals import Intervals, Outcomes, Rows
from livesvm.forecast.member import Guess, Member
from livesvm.forecast.probabilities import Probabilities
from livesvm.forecast.step import Log, Step


def calibration_of(
    member: Member | Committee, backtest: Backtest, series: Series, log: Log, step: Step
) -> Intervals | Probabilities:
    """A committee replays its rows. One SVM has the predictions that it issued, and its backtest."""
    has_time = step.options.ordered
    if isinstance(member, Committee) and member.can_predict:
        rows, guess, known, is_untuned = member.replayed(series, log)
        if guess.scores is not None:
            return Probabilities.of_scores(guess.scores, member.classes, series.labels[rows])
        has_time = member.settings.has_time
    else:
        rows, outputs = backtest.scored(series, log, member.has_classes)
        if member.has_classes:
            return Probabilities.of_leads(outputs[:, 0], outputs[:, 1], series.labels[rows])
        guess = Guess(outputs[:, 0])
        known = known_before(rows, step.options.delay * has_time)
        is_untuned = np.ones(len(rows), bool)
    described = interval_rows(guess, series.values[rows], step.layout.groupings(step.landmarks.group))
    errors = series.labels[rows] - guess.value
    return Intervals(Outcomes(errors, known if has_time else None, is_untuned), described, step.options.level)


def interval_rows(guess: Guess, values: np.ndarray, columns: np.ndarray) -> Rows:
    spreads = np.ones(len(guess.value)) if guess.spreads is None else guess.spreads
    return Rows(guess.value, spreads, values.take(columns, axis=1))
