"""Learns a committee's settings from the first rows. The budget counts work, so a busy machine learns the same."""

import zlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from livesvm._digest import row_digests
from livesvm._threads import Workers, thread_count
from livesvm._undo import Undo
from livesvm.features.checkpoints import rounded_down
from livesvm.features.encoding import firsts
from livesvm.features.filters import REACH
from livesvm.features.layout import Series
from livesvm.features.scale import Scale
from livesvm.features.warp import Warp
from livesvm.forecast.committee import dead_time, order, priors
from livesvm.forecast.committee.clock import Clock
from livesvm.forecast.committee.design import NO_WINDOWS, CommitteeSettings, Design, Frame, Inputs, unscaled_features
from livesvm.forecast.committee.recipes import (
    FOR_ARCHIVE,
    FOR_SAMPLES,
    FOR_SERIES,
    FOR_SHORT_ARCHIVE,
    FOR_TABLES,
    SAMPLED_SPACING,
    Recipe,
)
from livesvm.forecast.committee.schedule import FEWEST_TO_LEARN
from livesvm.forecast.committee.timeline import known_before, usual_gap
from livesvm.forecast.committee.weights import best_weights
from livesvm.forecast.search import digest_of
from livesvm.forecast.settings import Settings
from livesvm.forecast.step import Step
from livesvm.lssvm.blas import one_blas_thread
from livesvm.lssvm.kernel import Points
from livesvm.lssvm.learning import Lesson, learn
from livesvm.lssvm.loss import Block
from livesvm.lssvm.machine import LeastSquaresMachine

SERIES_ROWS, TABLE_ROWS = 1792, 2304  # the most that a member holds
_FEWEST_IN_BLOCK = 50
_WORTH_THREADS = 200  # rows
_ARCHIVE_LEAD = 512  # rows before the members are full, from which the archive's settings are learned
_MANY_CLASSES_SQUARED_SHARE = 0.9  # outputs that are mostly −1 are far from Gaussian, so the likelihood misleads
_LONG_TABLE = 4096  # rows
_TRIAL_ROWS = 1024
_WIDEST_WITH_HISTORY = 100  # numbers
_HISTORY_GAIN = 0.95  # of the squared error. History makes a prediction depend on other rows, so it must earn that
_OPTIMISM = 0.3  # that a learned scale adds to the rows' squared errors, in the units of one
_DRIFT_ROWS, _DRIFT_SHARE = 25, 0.2  # a table drifts if this share of its errors lies between stretches so long
# Seconds of a typical core, for one step on one block: by its rows cubed, and by its entries' features.
_CUBIC_WORK, _FEATURE_WORK = 8e-11, 1.5e-10


class Tuner:
    """On the first `count` known rows of `series`."""

    def __init__(self, series: Series, count: int, is_sorted: bool, has_classes: bool, step: Step) -> None:
        self.is_sorted = is_sorted
        self._series = series
        self._known = series.known[:count]
        self._has_classes = has_classes
        self._step = step
        self._gap = usual_gap(step.options.delay, step.options.batch)
        self._size = SERIES_ROWS if step.options.ordered else TABLE_ROWS
        spacings = np.diff(self._known[-order.TUNING_ROWS :])
        self._is_sampled = step.options.ordered and len(spacings) > 0 and np.median(spacings) >= SAMPLED_SPACING
        self._reach = dead_time.LONGEST if self._is_sampled else REACH

    def digest(self) -> int:
        """Of all that the settings depend on."""
        series, landmarks = self._series, self._step.landmarks
        rows = np.union1d(self._known[-order.TUNING_ROWS :], self._archive_rows())
        if self._step.options.ordered and len(rows):
            rows = np.union1d(
                rows, np.arange(max(self._known[-order.TUNING_ROWS - 2 :][0] - self._reach - self._gap, 0), rows[-1])
            )
        else:
            rows = np.union1d(rows, order.tuning_rows(self._known, False, self.is_sorted))
        places = np.isin(rows, self._known).nonzero()[0]
        sample = Series(rows, series.values[rows], series.labels[rows], places)
        times = np.nan_to_num(sample.values[:, list(landmarks.clocks)]).ravel()
        facts = np.hstack((rows, times, self.is_sorted, *landmarks.changes, *landmarks.clocks))
        return zlib.crc32(facts.astype("<f8").tobytes(), digest_of(sample, self._step.layout, self._has_classes))

    def choose(self) -> CommitteeSettings:
        has_time = self._step.options.ordered
        with one_blas_thread():
            frame, jobs = self._designing(has_time)
            archive, *designs = self._done([self._archive, *jobs])
            if not has_time and self._is_drifting(frame, designs[0]):
                has_time = True
                frame, jobs = self._designing(has_time)
                designs = self._done(jobs)
            if any(design.recipe.has_history for design in designs) and not self._history_pays(frame, designs):
                designs = [design for design in designs if not design.recipe.has_history]
        return CommitteeSettings(frame, tuple(designs), self._size, len(self._known), has_time, self.is_sorted, archive)

    def _done(self, jobs: Sequence[Callable[[], Any]]) -> list[Any]:
        """Their results. The last are the dearest, so they start first."""
        results = [None] * len(jobs)
        workers = Workers(thread_count(None) if len(self._known) >= _WORTH_THREADS else 1)
        workers.each(lambda at: results.__setitem__(at, jobs[at]()), range(len(jobs))[::-1])
        return results

    def _designing(self, has_time: bool) -> tuple[Frame, list[Callable[[], Design]]]:
        rows = order.tuning_rows(self._known, has_time, self.is_sorted)
        rows = rows if has_time else self._without_copies(rows)
        recipes = self._recipes()
        frame = self._frame(rows, has_time)
        inputs = frame.inputs(self._series, rows, self._reach * any(recipe.has_history for recipe in recipes), rows)
        work = self._step.options.work / len(recipes)
        windows = [self._windows(recipe, frame, inputs) for recipe in recipes]
        return frame, [
            partial(self._design, recipe, frame, inputs, has_time, work, own)
            for recipe, own in zip(recipes, windows, strict=True)
            if len(own) or not recipe.is_aligned
        ]

    def _windows(self, recipe: Recipe, frame: Frame, inputs: Inputs) -> np.ndarray:
        numbers = len(frame.layout.numbers)
        if recipe.is_aligned:
            return dead_time.windows_of(inputs.scaled[:, :numbers], inputs.places, self._targets(frame, inputs.rows))
        return np.array([(at, *span) for span in recipe.spans for at in range(numbers)], np.int64).reshape(-1, 3)

    def _without_copies(self, rows: np.ndarray) -> np.ndarray:
        """A row that repeats another, result and all, would persuade a kernel that there is no noise."""
        layout, values = self._step.layout, self._series.values[rows]
        return rows[
            firsts(row_digests(layout.measured(values), values[:, layout.categories], self._series.labels[rows]))
        ]

    def _recipes(self) -> list[Recipe]:
        options, numbers = self._step.options, len(self._step.layout.numbers)
        if not options.ordered:
            return list(FOR_TABLES)
        # A sample's own row seldom says much about it, and its delay passes in few samples.
        fewest = FEWEST_TO_LEARN if self._is_sampled else max(2 * FEWEST_TO_LEARN, 4 * self._gap)
        can_learn = options.work > 0 and len(self._known) >= fewest
        may_look_back = can_learn and "lags" not in options.fixed and numbers <= _WIDEST_WITH_HISTORY
        # A class's number means nothing as an input, and the time terms carry what it would tell.
        return [
            recipe
            for recipe in (FOR_SAMPLES if self._is_sampled else FOR_SERIES)
            if (may_look_back or not recipe.has_history) and not (recipe.quotes_results and self._has_classes)
        ]

    def _frame(self, rows: np.ndarray, has_time: bool) -> Frame:
        step, values = self._step, self._series.values[rows]
        shift, unit = (0.0, 1.0) if self._has_classes else Scale.of(self._series.labels[rows, None]).of_label()
        group = step.landmarks.group if step.landmarks.group in step.layout.categories.tolist() else None
        clocks = (Clock.of(values, column) for column in step.landmarks.clocks if has_time)
        scale = Scale.of(step.layout.measured(values))
        timing = step.options.delay, step.options.batch, next(filter(None, clocks), None)
        return Frame(step.layout, scale, shift, unit, self._has_classes, group, *timing, step.landmarks.changes)

    def _targets(self, frame: Frame, rows: np.ndarray) -> np.ndarray:
        labels = self._series.labels[rows]
        return frame.targets(labels, labels[firsts(labels)])

    def _design(
        self,
        recipe: Recipe,
        frame: Frame,
        inputs: Inputs,
        has_time: bool,
        work: float,
        windows: np.ndarray = NO_WINDOWS,
    ) -> Design:
        scaled = inputs.scaled[inputs.places] if len(inputs.rows) else np.zeros((1, inputs.scaled.shape[1]))
        warp = Warp.of(scaled, recipe.rank_share, recipe.is_normal)._replace(keeps_values=recipe.keeps_values)
        now, history = unscaled_features(recipe, warp, windows, inputs, frame)
        is_series = self._step.options.ordered
        start, is_offset_fixed = priors.start(
            recipe, now.shape[1] + history.shape[1], inputs, frame, has_time, is_series
        )
        design = Design(recipe, warp, _history_scale(recipe, history), start, windows)
        points, targets = design.points(inputs, frame), self._targets(frame, inputs.rows)
        gap = self._gap * has_time
        blocks = [_block(points, targets, inputs.rows, places, gap) for places in _blocks(recipe, len(points))]
        sizes = np.array([len(block.points) for block in blocks])
        step_work = (_CUBIC_WORK * sizes**3 + _FEATURE_WORK * sizes**2 * points.numbers.shape[1]).sum()
        is_enough = len(points) >= FEWEST_TO_LEARN - FEWEST_TO_LEARN // order.HELD_BACK
        steps = int(min(recipe.steps, work / step_work)) if is_enough and np.ptp(targets, axis=0).any() else 0
        squared_share = _MANY_CLASSES_SQUARED_SHARE if targets.shape[1] > 2 else recipe.squared_share
        lesson = Lesson(start, recipe.prior, is_offset_fixed, blocks, squared_share, steps)
        return design._replace(kernel=learn(lesson))

    def _errors(self, frame: Frame, designs: list[Design]) -> np.ndarray:
        """On the newest rows, in their own order."""
        rows = self._known[-_TRIAL_ROWS:]
        gap = self._gap * self._step.options.ordered
        inputs = frame.inputs(self._series, rows, max(design.reach for design in designs), rows)

        def errors_of(design: Design) -> np.ndarray:
            machine = LeastSquaresMachine(design.kernel, min(gap, len(rows)))
            machine.replace_from(0, design.points(inputs, frame), self._targets(frame, rows), Undo())
            return machine.errors(known_before(rows, gap)[len(rows) // 4 :])[0]

        return np.array(self._done([partial(errors_of, design) for design in designs]))

    def _is_drifting(self, frame: Frame, design: Design) -> bool:
        if self.is_sorted or len(self._known) < 8 * _DRIFT_ROWS:
            return False
        (errors,) = self._errors(frame, [design])
        # About zero, not about their mean: a model that lags behind a steady drift is always off the same way.
        mirrored = np.vstack((errors, -errors))
        return bool(errors.any()) and order.share_between(mirrored, 2 * (len(errors) // _DRIFT_ROWS)) > _DRIFT_SHARE

    def _history_pays(self, frame: Frame, designs: list[Design]) -> bool:
        errors = self._errors(frame, designs)
        is_plain = np.array([not design.recipe.has_history for design in designs])
        with_it, without = (
            (np.tensordot(best_weights(some, np.inf), some, 1) ** 2).sum() for some in (errors, errors[is_plain])
        )
        more_scales = max(len(design.kernel.scales) for design in designs) - len(designs[0].kernel.scales)
        optimism = _OPTIMISM * more_scales / min(len(self._known), order.TUNING_ROWS)
        return bool(with_it * (1 + optimism) < _HISTORY_GAIN * without)

    def _archive_rows(self) -> np.ndarray:
        """They change only when the known rows double, since a new setting costs the archive a refit."""
        if len(self._known) < self._size - _ARCHIVE_LEAD:
            return self._known[:0]
        return order.tuning_rows(self._known[: rounded_down(len(self._known), 1)], False, self.is_sorted)

    def _archive(self) -> Settings | None:
        rows = self._without_copies(self._archive_rows())
        if len(rows) == 0:
            return None
        frame = self._frame(rows, has_time=False)._replace(changes=())
        work = self._step.options.work / len(FOR_SERIES)
        is_short_table = len(self._known) < _LONG_TABLE and not self._step.options.ordered
        recipe = FOR_SHORT_ARCHIVE if is_short_table else FOR_ARCHIVE
        design = self._design(recipe, frame, frame.inputs(self._series, rows, 0, rows), False, work)
        return priors.as_svm(design.kernel, self._has_classes)


def _block(points: Points, targets: np.ndarray, rows: np.ndarray, places: np.ndarray, gap: int) -> Block:
    return Block(
        points.part(places), targets[places], known_before(rows[places], gap) if gap else np.arange(len(places))
    )


def _blocks(recipe: Recipe, count: int) -> list[np.ndarray]:
    """Places among `count` rows, with the newest in the first block."""
    if recipe.stride > 1 and count >= recipe.stride * _FEWEST_IN_BLOCK:
        return [np.arange(count - 1 - phase, -1, -recipe.stride)[::-1] for phase in range(recipe.stride)]
    stops = list(range(count, 0, -recipe.block_rows))[: recipe.blocks]
    return [
        np.arange(max(stop - recipe.block_rows, 0), stop) for stop in stops if stop == count or stop >= _FEWEST_IN_BLOCK
    ]


def _history_scale(recipe: Recipe, history: np.ndarray) -> Scale:
    """A mean keeps the scale of its input, so that a small one is not blown up. Differences are standardised."""
    scale = Scale.of(history)
    if not recipe.filters:
        return scale
    is_mean = np.repeat([weights.min() >= 0 for weights in recipe.filters], history.shape[1] // len(recipe.filters))
    return Scale(np.where(is_mean, 0.0, scale.shift), np.where(is_mean, 1.0, scale.factor))
