"""The predictions that calibration rests on.

They are those in the log, as long as nothing behind them has been corrected or forgotten. Otherwise, and for rows
that came with the fit, they are worked out by taking the member back to what was known when each row came.
"""

from math import ceil
from typing import Any, NamedTuple

import numpy as np

from livesvm._undo import Undo
from livesvm.features.checkpoints import regular_checkpoint
from livesvm.features.layout import Series
from livesvm.forecast.member import Member
from livesvm.forecast.probabilities import Probabilities
from livesvm.forecast.settings import Options
from livesvm.forecast.step import FIT, Log, Step

_FEWEST_IN_BULK, _BULK_SHARE = 10, 1 / 3
_HELD_BACK = 3  # of the fit's rows, at most one in this many is predicted first
_MOST_FIT_ROWS = {False: 200, True: 600}  # by whether the target has classes
_SCORED_ROWS = {False: 200, True: Probabilities.ROWS}
_MOST_WAITING = 2000  # rows, whose predictions will count when their results come
_MOST_STEPS, _FEWEST_STEPS = 200, 4
_STEP_CELLS = 12_000_000  # steps × rows × features: a large model takes fewer steps, and one row matters less to it
_LEAST_WIDTH = 20  # a narrower row costs no less
_UNORDERED_ROWS = 4000  # steps × rows, for a fit on rows in no order


class Backtest(NamedTuple):
    """Predictions that take the place of the log's."""

    keys: np.ndarray = np.empty(0, np.int64)  # sorted
    outputs: np.ndarray = np.empty((0, 2))  # the prediction, and for classes its lead
    tainted: tuple[int, int] = (0, 0)  # the log is not to be trusted for rows added from the one change to the other
    bulk: int = FIT  # the latest change that was treated as a fit

    def outputs_of(self, series: Series, log: Log, rows: np.ndarray) -> np.ndarray:
        """NaN where there is no prediction to trust."""
        outputs = np.column_stack((log.predicted[rows], log.margins[rows]))
        if self.tainted[1]:
            outputs[(log.added_in[rows] >= self.tainted[0]) & (log.added_in[rows] < self.tainted[1])] = np.nan
        if len(self.keys):
            keys = series.keys[rows]
            places = np.minimum(self.keys.searchsorted(keys), len(self.keys) - 1)
            is_found = self.keys[places] == keys
            outputs[is_found] = self.outputs[places[is_found]]
        return outputs

    def scored(self, series: Series, log: Log, has_classes: bool) -> tuple[np.ndarray, np.ndarray]:
        """The latest known rows that have a prediction to trust, and their outputs."""
        count = _SCORED_ROWS[has_classes]
        rows = series.known[-count:]
        outputs = self.outputs_of(series, log, rows)
        if np.isnan(outputs[:, 0]).any():  # a sorted table's predicted rows are spread all over it
            places = series.known.searchsorted(others := log.positions(self.keys))
            rows = np.union1d(rows, others[series.known.take(places, mode="clip") == others])
            outputs = self.outputs_of(series, log, rows)
            scored = (~np.isnan(outputs[:, 0])).nonzero()[0][-count:]
            rows, outputs = rows[scored], outputs[scored]
        return rows, outputs

    def within(self, series: Series) -> "Backtest":
        """Without the rows that have left it."""
        is_held = np.isin(self.keys, series.keys)
        return self._replace(keys=self.keys[is_held], outputs=self.outputs[is_held])

    def redone(self, member: Member, series: Series, log: Log, step: Step, undo: Undo) -> "Backtest":
        """What was predicted since `step.void_since` is void. The member is left standing for the whole series."""
        assert step.void_since is not None
        timetable = _timetable(series, log, step.options, member.has_classes)
        rows = timetable.rows
        outputs = self.outputs_of(series, log, rows)
        since = step.void_since if timetable.bulk == self.bulk else FIT
        is_void = np.isnan(outputs[:, 0]) | (np.maximum(timetable.predicted_at, timetable.bulk) >= since)
        void = timetable._replace(rows=rows[is_void], predicted_at=timetable.predicted_at[is_void])
        outputs[is_void] = _replay(member, series, void, _gaps(series, log, step.options, void), step, undo)
        order = series.keys[rows].argsort()
        first = min(since, self.tainted[0]) if self.tainted[1] else since
        return Backtest(series.keys[rows][order], outputs[order], (first, step.number + 1), timetable.bulk)


class Timetable(NamedTuple):
    """A time is a change's number. All up to the change `bulk` counts as one fit, spread over the times 0 to 1."""

    rows: np.ndarray  # whose predictions matter
    predicted_at: np.ndarray  # for each of those
    learned_at: np.ndarray  # for each known row
    bulk: int


def is_bulk(brought: Any, known: Any) -> Any:
    """Whether a change brought so many of the results that the model before it says little of the model after."""
    return (brought >= _FEWEST_IN_BULK) & (brought > _BULK_SHARE * known)


def is_sorted_by(labels: np.ndarray, has_classes: bool) -> bool:
    if has_classes:
        return bool(np.count_nonzero(np.diff(labels)) < min(3 * len(np.unique(labels)), len(labels) / 4))
    steps = np.sign(np.diff(labels))
    return abs(steps.sum()) > 0.9 * np.count_nonzero(steps)


def _timetable(series: Series, log: Log, options: Options, has_classes: bool) -> Timetable:
    known = series.known
    changes, brought = np.unique(log.result_in[known], return_counts=True)
    bulk = int(changes[is_bulk(brought, brought.cumsum())].max(initial=FIT))
    predicted_at = np.maximum(log.added_in, bulk + 0.5)
    learned_at = log.result_in.astype(np.float64)
    fitted = known[learned_at[known] <= bulk]
    predicted_at[fitted] = predicted_at[log.added_in == FIT] = np.nan
    _spread_fit(fitted, series, options, has_classes, predicted_at, learned_at)
    scored = known[~np.isnan(predicted_at[known])][-_SCORED_ROWS[has_classes] :]
    waiting = (np.isnan(series.labels) & (log.added_in > FIT)).nonzero()[0]
    oldest = scored.min(initial=len(series.labels)) - _MOST_WAITING
    rows = np.append(scored, waiting[waiting >= oldest][-_MOST_WAITING:])
    return Timetable(rows, predicted_at[rows], learned_at[known], bulk)


def _spread_fit(
    rows: np.ndarray,
    series: Series,
    options: Options,
    has_classes: bool,
    predicted_at: np.ndarray,
    learned_at: np.ndarray,
) -> None:
    """The fit's newest rows are predicted first, or a spread of them if the table is sorted by the target."""
    learned_at[rows] = -1.0
    count = min(_MOST_FIT_ROWS[has_classes], len(rows) // _HELD_BACK)
    if count == 0:
        return
    if options.ordered:
        firsts = rows[-count:][np.arange(count) // options.batch * options.batch]
        predicted_at[rows[-count:]] = (firsts - options.delay) / len(series.labels)
        learned_at[rows] = (rows + 0.5) / len(series.labels)
        return
    held_back = rows[1 :: len(rows) // count] if is_sorted_by(series.labels[rows], has_classes) else rows[-count:]
    steps = min(count, 1 + _UNORDERED_ROWS // len(rows), _FEWEST_STEPS)
    predicted_at[held_back] = learned_at[held_back] = np.arange(len(held_back)) * steps // len(held_back) / steps


def _replay(
    member: Member, series: Series, timetable: Timetable, gaps: np.ndarray, step: Step, undo: Undo
) -> np.ndarray:
    known = series.known
    outputs = np.full((len(timetable.rows), 2), np.nan)
    times = np.unique(timetable.predicted_at)
    times = times[:: max(ceil(len(times) / _most_steps(member, len(known), step)), 1)]
    turn_of = times.searchsorted(timetable.predicted_at, "right") - 1
    was_known = np.ones(len(known), bool)
    start = step.start
    for turn, time in enumerate(times):
        is_known = timetable.learned_at < time
        then = series._replace(known=known[is_known])
        count = int(then.known[-1:].max(initial=-1)) + 1
        reviewed = step.reviewed if step.reviewed <= count else regular_checkpoint(count)
        member.follow(then, step.layout, reviewed, int(known[is_known != was_known].min(initial=start)), undo)
        was_known = is_known
        start = len(series.labels)
        if member.can_predict:
            now = turn_of == turn
            guess = member.guess(series, timetable.rows[now], gaps[now])
            outputs[now, 0] = guess.value
            outputs[now, 1] = guess.leads if member.has_classes else 0.0
    member.follow(series, step.layout, step.reviewed, int(known[~was_known].min(initial=start)), undo)
    return outputs


def _most_steps(member: Member, known: int, step: Step) -> int:
    rows = min(known, member.settings.reach or known)
    width = max(step.layout.width * (1 + member.settings.lags), _LEAST_WIDTH)
    return min(max(_STEP_CELLS // max(rows * width, 1), _FEWEST_STEPS), _MOST_STEPS)


def _gaps(series: Series, log: Log, options: Options, timetable: Timetable) -> np.ndarray:
    """How far back each row's lags had to look. One that came with its result is judged at the usual delay."""
    rows = timetable.rows
    earliest_from = np.minimum.accumulate(timetable.learned_at[::-1])[::-1]
    newest = np.append(-1, series.known)[earliest_from.searchsorted(timetable.predicted_at, "right")]
    came_with_result = (log.result_in[rows] == log.added_in[rows]) | (timetable.predicted_at < FIT)
    return np.where(came_with_result, options.delay, np.maximum(rows - 1 - newest, 0))
