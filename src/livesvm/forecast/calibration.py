"""Picks the predictions that intervals and probabilities rest on."""

import numpy as np

from livesvm.features.layout import Series
from livesvm.forecast.backtest import Backtest
from livesvm.forecast.committee.committee import Committee
from livesvm.forecast.committee.tuning import known_before
from livesvm.forecast.intervals import Intervals, Rows
from livesvm.forecast.member import Guess, Member
from livesvm.forecast.probabilities import Probabilities
from livesvm.forecast.step import Log, Step


def calibration_of(
    member: Member | Committee, backtest: Backtest, series: Series, log: Log, step: Step
) -> Intervals | Probabilities:
    if isinstance(member, Committee):
        rows, outputs, spreads = _of_committee(member, backtest, series, log, step.options.delay)
        has_time = member.settings.has_time
    else:
        rows, outputs = backtest.scored(series, log, member.has_classes)
        spreads, has_time = None, step.options.ordered
    if member.has_classes:
        return Probabilities(outputs[:, 0], outputs[:, 1], series.labels[rows])
    guess = Guess(outputs[:, 0], None, spreads)
    known = known_before(rows, step.options.delay) if has_time else rows[:0]
    described = interval_rows(guess, series.values[rows], step.layout.groupings(step.landmarks.group))
    return Intervals(np.abs(series.labels[rows] - guess.value), described, known, step.options.level)


def interval_rows(guess: Guess, values: np.ndarray, columns: np.ndarray) -> Rows:
    spreads = np.ones(len(guess.value)) if guess.spreads is None else guess.spreads
    return Rows(guess.value, spreads, values.take(columns, axis=1))


def _of_committee(
    committee: Committee, backtest: Backtest, series: Series, log: Log, delay: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """The predictions that were issued, and where those are void, the committee's replay."""
    if not committee.can_predict:
        return series.known, np.empty((0, 2)), None
    rows, guess = committee.replayed(series)
    outputs = backtest.outputs_of(series, log, rows)
    is_void = np.isnan(outputs[:, 0])
    if delay:  # a row that came with its result was predicted from fresher ones than is usual
        is_void |= log.result_in[rows] == log.added_in[rows]
    outputs[is_void, 0] = guess.value[is_void]
    if committee.has_classes:
        outputs[is_void, 1] = guess.leads[is_void]
    return rows, outputs, guess.spreads
