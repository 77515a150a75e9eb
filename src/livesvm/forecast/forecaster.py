"""One target: which results to trust, which settings to use, the member that learns, and its calibration."""

import logging
from typing import NamedTuple

import numpy as np

from livesvm._slow import announce_slow_work
from livesvm._undo import Undo
from livesvm.features.checkpoints import rounded_down
from livesvm.features.layout import Series
from livesvm.forecast.backtest import Backtest, is_bulk
from livesvm.forecast.calibration import Intervals, Probabilities
from livesvm.forecast.member import Guess, Member
from livesvm.forecast.search import Search
from livesvm.forecast.settings import Options, Settings
from livesvm.forecast.step import FIT, Log, Step
from livesvm.forecast.trust import Trust

_FIRST_TUNING = 32  # known rows
_DOUBLING_FROM = 4096  # below this many, settings are chosen four times for each doubling of the rows; then once
_UNSETTLED = 32  # the newest row in this many is left out, so that late results seldom fall among those tuned on
_MOST_ROWS, _AT_WIDTH = 50_000, 50  # that the automatic method learns; fewer if they are wider
_STAND_INS = 2000  # that a longer table is merged into if it is sorted, and so has no newest rows

_log = logging.getLogger("livesvm")


def rows_to_tune_on(known: int) -> int:
    if known < _FIRST_TUNING:
        return 0
    settled = max(known - known // _UNSETTLED, _FIRST_TUNING)
    return rounded_down(settled, 3 if settled < _DOUBLING_FROM else 1)


class Tuning(NamedTuple):
    """A search's choice, and what it was made on."""

    settings: Settings
    rows: int
    layout: list[list]
    digest: int | None  # None if the choice came from format 1
    is_sorted: bool = False


class Forecaster:
    """`follow` must hear of each change to the series."""

    series: Series
    member: Member
    calibration: Intervals | Probabilities

    def __init__(self, name: str, column: int, has_classes: bool) -> None:
        self.name = name
        self.column = column
        self.has_classes = has_classes
        self.trust = Trust(has_classes)
        self.tuning: Tuning | None = None
        self.backtest = Backtest()
        self.inherited_width: float | None = None  # format 1's interval, until the first change
        self.has_merged_history = False  # from format 1: merged rows, whose records are gone
        self._known_before = 0  # rows, before the change in hand

    @property
    def can_predict(self) -> bool:
        return self.tuning is not None and self.member.can_predict

    @property
    def is_bounded_for_size(self) -> bool:
        return self.tuning is not None and self.member.settings != self.tuning.settings

    def judge(self, series: Series, log: Log, step: Step, undo: Undo) -> tuple[int, np.ndarray]:
        """The first half of following a change: see `Trust.follow`. The member still stands for the old series."""
        undo.attributes(self)
        self._known_before = len(self.trust.known)
        start, was_aside = self.trust.follow(
            series, log.is_confirmed, step.layout, step.reviewed, step.options.ordered, step.start, undo
        )
        self.series = series._replace(known=self.trust.known)
        return start, was_aside

    def issue(self, rows: np.ndarray, delay: int) -> tuple[np.ndarray, np.ndarray | float]:
        """Predictions and margins for the log. A row that came with its result is judged at the usual delay."""
        guess = self.member.guess(self.series, rows, delay * ~np.isnan(self.series.labels[rows]))
        return guess.value, guess.leads if self.has_classes else self.half_width

    def learn(self, log: Log, step: Step, undo: Undo) -> None:
        """The second half, with the `start` that `judge` gave."""
        undo.attributes(self)
        series, options = self.series, step.options
        known = len(series.known)
        is_retuned = self._tune(step)
        settings = self._planned_settings(step)
        start = step.start
        if step.number == FIT or self._needs_new_member(settings, step):
            announce_slow_work()
            self.member = self.new_member(settings, options)
            self.has_merged_history = False
            start = 0
            _log.info("learning %r from %s rows", self.name, f"{min(known, settings.reach or known):,}")
        starts_afresh = is_retuned or is_bulk(known - self._known_before, known)
        void_since = FIT if starts_afresh else step.void_since
        newest = max(series.known[-1:].max(initial=0), self.member.last_position)
        if void_since is not None and not self.member.is_frozen:
            step = step._replace(start=start, void_since=void_since)
            self.backtest = self.backtest.redone(self.member, series, log, step, undo)
        elif start <= newest or void_since is not None:
            self.backtest = self.backtest if void_since is None else self.backtest.within(series)
            self.member.follow(series, step.layout, step.reviewed, start, undo)
        elif self.inherited_width is None:
            return  # only rows that wait have changed
        self.inherited_width = None
        self.calibrate(log, options)

    def resume(self, log: Log, step: Step, undo: Undo) -> None:
        """`learn`, for a saved member that may lag behind the records. The tuning and the backtest never do."""
        settings = self._planned_settings(step)
        if not hasattr(self, "member") or (self.member.settings != settings and not self.member.is_frozen):
            self.member = self.new_member(settings, step.options)
        self.member.follow(self.series, step.layout, step.reviewed, 0, undo)
        self.calibrate(log, step.options)

    def calibrate(self, log: Log, options: Options) -> None:
        self.calibration = self.backtest.calibration(self.series, log, options.level, self.has_classes)

    def new_member(self, settings: Settings, options: Options) -> Member:
        return Member(settings, self.column if self.has_classes else None, options.delay)

    @property
    def half_width(self) -> float:
        assert isinstance(self.calibration, Intervals)
        return self.calibration.half_width if self.inherited_width is None else self.inherited_width

    def guess(self, values: np.ndarray) -> Guess:
        """For rows that continue the series. Nothing is stored."""
        past = self.series
        rows = np.arange(len(values))
        series = Series(rows, values, np.full(len(values), np.nan), rows[:0])
        if lags := self.member.settings.lags:
            quoted = past.known[-lags - 1 :]
            # Only the rows that lags quote are needed, however many wait after them.
            first = max(int(quoted.min(initial=0)) - lags, 0)
            last = int(quoted.max(initial=-1)) + 1
            joined = np.vstack((past.values[first:last], values))
            series = Series(rows, joined, np.append(past.labels[first:last], series.labels), quoted - first)
            rows = rows + last - first
        return self.member.guess(series, rows, 0)

    def _tune(self, step: Step) -> bool:
        """Settings are chosen again at fixed counts of rows, and when the rows that they were chosen on change."""
        if self.has_merged_history and not step.has_new_options:
            return False
        known = self.series.known
        count = max(rows_to_tune_on(len(known)), int(known.searchsorted(step.landmarks.retuned)))
        tuning = self.tuning
        if step.has_new_options or (tuning is not None and (tuning.rows != count or tuning.digest is None)):
            tuning = None
        if tuning is not None and step.start > known[count - 1 : count].max(initial=0):
            return False
        search = Search(self.series, count, step.layout, self.column if self.has_classes else None, step.options)
        digest = search.digest()
        if tuning is not None and (tuning.digest, tuning.layout) == (digest, step.layout.plain()):
            return False
        before = self.tuning
        announce_slow_work()
        _log.info("choosing settings for %r", self.name)
        self.tuning = Tuning(search.choose(), count, step.layout.plain(), digest, search.is_sorted)
        return before is None or self.tuning.settings != before.settings or step.has_new_options

    def _planned_settings(self, step: Step) -> Settings:
        """The tuned ones, unless the method is ours to choose and all the rows would take too long."""
        assert self.tuning is not None
        settings = self.tuning.settings
        if "method" in step.options.fixed or settings.method != "exact":
            return settings
        most = int(_MOST_ROWS * min(_AT_WIDTH / max(step.layout.width, 1), 1) ** 0.5)
        if len(self.series.known) <= most:
            return settings
        if self.tuning.is_sorted:
            return settings._replace(method="budget", size=_STAND_INS)
        return settings._replace(method="window", size=most)

    def _needs_new_member(self, settings: Settings, step: Step) -> bool:
        if step.has_new_options:
            return True
        if self.member.is_frozen:
            return not self.has_merged_history
        # A method that merges or discards rows keeps traces of them in its totals.
        return settings != self.member.settings or (step.must_erase and not settings.is_exact)
