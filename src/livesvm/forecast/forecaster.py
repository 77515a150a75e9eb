"""One target: which results to trust, which settings to use, the member that learns, and its calibration."""

import logging
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from livesvm._slow import announce_slow_work
from livesvm._undo import Undo
from livesvm.features.checkpoints import rounded_down
from livesvm.features.layout import Series
from livesvm.forecast.backtest import Backtest, is_bulk
from livesvm.forecast.calibration import calibration_of, interval_rows
from livesvm.forecast.committee.committee import Committee
from livesvm.forecast.committee.design import CommitteeSettings
from livesvm.forecast.committee.schedule import Schedule
from livesvm.forecast.committee.tuning import Tuner
from livesvm.forecast.distribution import width_ratio
from livesvm.forecast.intervals import Intervals
from livesvm.forecast.member import Guess, Member
from livesvm.forecast.probabilities import Probabilities
from livesvm.forecast.queries import Queries
from livesvm.forecast.search import Search
from livesvm.forecast.settings import Settings, most_rows
from livesvm.forecast.step import FIT, Log, Step
from livesvm.forecast.trust import Trust

_FIRST_TUNING = 32  # known rows
_DOUBLING_FROM = 4096  # below this many, settings are chosen four times for each doubling of the rows; then once
_UNSETTLED = 32  # the newest row in this many is left out, so that late results seldom fall among those tuned on
_STAND_INS = 2000  # that a longer table is merged into if it is sorted, and so has no newest rows
_VARIED_CELLS = 2_000_000  # that are worked on at once

_log = logging.getLogger("livesvm")


def rows_to_tune_on(known: int) -> int:
    if known < _FIRST_TUNING:
        return 0
    settled = max(known - known // _UNSETTLED, _FIRST_TUNING)
    return rounded_down(settled, 3 if settled < _DOUBLING_FROM else 1)


class Tuning(NamedTuple):
    """A search's choice, and what it was made on."""

    settings: Settings | CommitteeSettings
    rows: int
    layout: list[list]
    digest: int | None  # None if the choice came from format 1
    is_sorted: bool = False


class Forecaster:
    """`follow` must hear of each change to the series."""

    series: Series
    member: Member | Committee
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
        self._schedule = Schedule(has_classes)
        self._known_before = 0  # rows, before the change in hand

    @property
    def can_predict(self) -> bool:
        return self.tuning is not None and self.member.can_predict

    @property
    def bounded_plan(self) -> str | None:
        """The rows that are learned, if all would take too long."""
        member = self.member
        if isinstance(member, Committee):
            which = "the newest" if member.settings.has_time else "a sample of"
            return f"{which} {most:,}" if len(self.series.known) > (most := member.settings.most_rows) else None
        if self.tuning is None or member.settings == self.tuning.settings:
            return None
        size = member.settings.size
        return f"the newest {size:,}" if member.settings.method == "window" else f"{size:,} merged ones"

    def judge(self, series: Series, log: Log, step: Step, undo: Undo) -> tuple[int, np.ndarray]:
        """The first half of following a change: see `Trust.follow`. The member still stands for the old series."""
        undo.attributes(self)
        self._known_before = len(self.trust.known)
        start, was_aside = self.trust.follow(
            series, log.is_confirmed, step.layout, step.reviewed, step.options.ordered, step.start, undo
        )
        self.series = series._replace(known=self.trust.known)
        return start, was_aside

    def issue(self, rows: np.ndarray, delay: int) -> tuple[np.ndarray, np.ndarray]:
        """Predictions and margins for the log. A row that came with its result is judged at the usual delay."""
        guess = self.member.guess(self.series, rows, delay * ~np.isnan(self.series.labels[rows]))
        return guess.value, guess.leads if self.has_classes else self.half_widths(guess, self.series.values[rows])

    def learn(self, log: Log, step: Step, undo: Undo) -> None:
        """The second half, with the `start` that `judge` gave."""
        undo.attributes(self)
        series = self.series
        known = len(series.known)
        is_retuned = self._tune(step, undo)
        settings = self._planned_settings(step)
        if step.number == FIT or self._needs_new_member(settings, step):
            announce_slow_work()
            _log.info("learning %r from %s rows", self.name, f"{known:,}")
            self.member = self._new_member(settings, step)
            self.has_merged_history = False
            step = step._replace(start=0)
        member = self.member
        if is_retuned or is_bulk(known - self._known_before, known):
            step = step._replace(void_since=FIT)
        is_void = step.void_since is not None
        if isinstance(member, Member) and is_void and not member.is_frozen:
            self.backtest = self.backtest.redone(member, series, log, step, undo)
        elif is_void or step.start <= max(series.known[-1:].max(initial=0), member.last_position):
            if is_void:
                self.backtest = self.backtest.within(series) if member.is_frozen else Backtest()
            self._follow(step, undo)
        elif self.inherited_width is None:
            return  # only rows that wait have changed
        self.inherited_width = None
        self.calibrate(log, step)

    def resume(self, log: Log, step: Step, undo: Undo) -> None:
        """`learn`, for a saved member that may lag behind the records. The tuning and the backtest never do."""
        settings = self._planned_settings(step)
        if not hasattr(self, "member") or (self.member.settings != settings and not self.member.is_frozen):
            self.member = self._new_member(settings, step)
        self._follow(step, undo)
        self.calibrate(log, step)

    def calibrate(self, log: Log, step: Step) -> None:
        self._groupings = step.layout.groupings(step.landmarks.group)
        self.calibration = calibration_of(self.member, self.backtest, self.series, log, step)

    def _new_member(self, settings: Settings | CommitteeSettings, step: Step) -> Member | Committee:
        classes = self.column if self.has_classes else None
        if isinstance(settings, CommitteeSettings):
            return Committee(settings, classes, None if step.has_new_options else self.svm)
        return Member(settings, classes, step.options.delay)

    @property
    def svm(self) -> Member | None:
        """The one SVM, or a committee's archive. It is all of the member that is worth saving."""
        member = getattr(self, "member", None)
        return member.archive.svm if isinstance(member, Committee) else member

    @property
    def intervals(self) -> Intervals:
        assert isinstance(self.calibration, Intervals)
        return self.calibration

    def half_widths(self, guess: Guess, values: np.ndarray, level: float | None = None) -> np.ndarray:
        intervals = self.intervals
        level = intervals.level if level is None else level
        if self.inherited_width is not None:
            return np.full(len(values), self.inherited_width * width_ratio(level, intervals.level))
        widths = intervals.at_level(level).half_widths(interval_rows(guess, values, self._groupings))
        if guess.lacks_history is None or not guess.lacks_history.any():
            return widths
        # Such a prediction is in effect for some other row, so it is off as two results are.
        blind = ndtri((1 + level) / 2) * np.sqrt(2) * self.series.labels[self.series.known].std()
        return np.maximum(widths, blind * guess.lacks_history)

    def probabilities(self, guess: Guess) -> np.ndarray:
        """A column for each of the member's classes."""
        assert isinstance(self.calibration, Probabilities)
        assert guess.scores is not None
        return self.calibration.of(guess.scores, self.member.classes)

    def queries(self, values: np.ndarray) -> Queries:
        """For rows that continue the series. Nothing is stored."""
        return self.member.continued(self.series, values)

    def guess_varied(self, queries: Queries, values: np.ndarray, is_settled: bool) -> Guess:
        """With other values in the rows' place: see `Queries.varied`."""
        member = self.member
        step = 1 + _VARIED_CELLS // (values.shape[1] * (1 + member.settings.lags))
        parts = (slice(at, at + step) for at in range(0, len(values), step))
        guesses = [member.answer(member.varied(queries.part(part), values[part].copy(), is_settled)) for part in parts]
        return Guess(*(None if each[0] is None else np.concatenate(each) for each in zip(*guesses, strict=True)))  # type: ignore[arg-type]

    def _follow(self, step: Step, undo: Undo) -> None:
        if isinstance(self.member, Committee):
            self.member.follow(self.series, step, undo)
        else:
            self.member.follow(self.series, step.layout, step.reviewed, step.start, undo)

    def _tune(self, step: Step, undo: Undo) -> bool:
        """Settings are chosen again at fixed counts of rows, and when the rows that they were chosen on change."""
        if self.has_merged_history and not step.has_new_options:
            return False
        known = self.series.known
        if step.options.is_committee:
            count = self._schedule.follow(self.series, step, undo)
        else:
            self._schedule = Schedule(self.has_classes)
            count = max(rows_to_tune_on(len(known)), step.rows_when_retuned(known))
        tuning = self.tuning
        if step.has_new_options or (tuning is not None and (tuning.rows != count or tuning.digest is None)):
            tuning = None
        if tuning is not None and isinstance(settings := tuning.settings, CommitteeSettings):
            is_current = (settings.is_sorted, settings.frame.changes) == (
                self._schedule.is_sorted,
                step.landmarks.changes,
            )
            tuning = tuning if is_current else None
        if tuning is not None and step.start > known[count - 1 : count].max(initial=0):
            return False
        search = self._search(count, step)
        digest = search.digest()
        if tuning is not None and (tuning.digest, tuning.layout) == (digest, step.layout.plain()):
            return False
        before = self.tuning
        announce_slow_work()
        _log.info("choosing settings for %r", self.name)
        self.tuning = Tuning(search.choose(), count, step.layout.plain(), digest, search.is_sorted)
        return before is None or self.tuning.settings != before.settings or step.has_new_options

    def _search(self, count: int, step: Step) -> Search | Tuner:
        if step.options.is_committee:
            return Tuner(self.series, count, self._schedule.is_sorted, self.has_classes, step)
        return Search(self.series, count, step.layout, self.column if self.has_classes else None, step.options)

    def _planned_settings(self, step: Step) -> Settings | CommitteeSettings:
        """The tuned ones, unless the method is ours to choose and all the rows would take too long."""
        assert self.tuning is not None
        settings = self.tuning.settings
        if isinstance(settings, CommitteeSettings) or "method" in step.options.fixed or settings.method != "exact":
            return settings
        most = most_rows(step.layout.width)
        if len(self.series.known) <= most:
            return settings
        if self.tuning.is_sorted:
            return settings._replace(method="budget", size=_STAND_INS)
        return settings._replace(method="window", size=most)

    def _needs_new_member(self, settings: Settings | CommitteeSettings, step: Step) -> bool:
        if step.has_new_options:
            return True
        if self.member.is_frozen:
            return not self.has_merged_history
        # A method that merges or discards rows keeps traces of them in its totals.
        return settings != self.member.settings or (step.must_erase and not settings.is_exact)
