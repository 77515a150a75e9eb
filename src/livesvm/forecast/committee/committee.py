"""A committee, kept equal to what the series and its settings describe.

Each member is a least-squares machine on the same window of rows. Nothing here depends on how the rows came.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from livesvm._growing import Growing
from livesvm._slow import announce_slow_work
from livesvm._threads import Workers, thread_count
from livesvm._undo import Undo
from livesvm.features.encoding import firsts
from livesvm.features.layout import Series
from livesvm.forecast.committee import context, order
from livesvm.forecast.committee.archive import Archive
from livesvm.forecast.committee.design import CommitteeSettings, Design, Inputs
from livesvm.forecast.committee.spread import Spread
from livesvm.forecast.committee.timeline import has_new_category, known_when_added
from livesvm.forecast.committee.weighing import LONGEST_GAP, Blend, Weighing
from livesvm.forecast.committee.window import archive_jump, first_change, settled_rows, window_start
from livesvm.forecast.member import Guess, Member, among
from livesvm.forecast.queries import Queries
from livesvm.forecast.step import Log, Step
from livesvm.lssvm.blas import one_blas_thread
from livesvm.lssvm.kernel import Snapshot
from livesvm.lssvm.machine import LeastSquaresMachine

_JUMP = 384  # rows that leave the window together, since that costs a new factor
_SCORED_ROWS = 1000
_FEWEST_REPORTED, _MOST_FLATTERED = 20, 200  # rows
_WORTH_THREADS, _SLOW = 3e7, 2e9  # multiply-adds for each member
_ROWS_A_CHUNK = 8192
_NONE = np.empty(0, np.int64)


class Replay(NamedTuple):
    rows: np.ndarray
    guess: Guess
    known: np.ndarray  # for each, how many of these rows had their results
    is_untuned: np.ndarray  # it played no part in the settings


class Committee:
    is_frozen = False

    _weighing: Weighing

    def __init__(self, settings: CommitteeSettings, target: int | None, svm: Member | None = None) -> None:
        """`target` is the column of the classes, or None. `svm` is for `Archive`."""
        longest_gap = (
            min(max(settings.usual_gap + 1, LONGEST_GAP), settings.size) if settings.has_time else order.LONGEST_REPEAT
        )
        self.settings = settings
        self.has_classes = target is not None
        self.machines = [LeastSquaresMachine(design.kernel, longest_gap) for design in settings.designs]
        self.archive = Archive(settings, target, svm)
        self.classes = _NONE  # categories, in the order of the outputs
        self.last_position = -1
        self._frame = settings.frame
        self._spread = Spread(settings.designs[0], settings.frame, longest_gap)
        self._rows = _NONE  # the window's positions, in the machines' order
        self._scrambled = _NONE
        self._archive_misses = Growing(np.empty((0, 0)))  # on the window's rows
        self._first_of_class = _NONE  # positions
        self._spans: context.Spans | None = None
        self._latest: Any = None  # a key and an answer

    @property
    def can_predict(self) -> bool:
        return len(self._rows) > 0

    @property
    def rows_learned(self) -> int:
        svm = self.archive.svm
        return len(self._rows) if svm is None else svm.rows_learned + self.archive.left_out

    @property
    def support_vectors(self) -> int:
        return len(self._rows) + (self.archive.svm.support_vectors if self.archive.svm else 0)

    @one_blas_thread()
    def follow(self, series: Series, step: Step, undo: Undo) -> None:
        """The series has changed from `step.start` on."""
        undo.attributes(self)
        ordered = self._ordered(series.known, step.start)
        jump = _JUMP if self.settings.has_time else archive_jump(len(ordered))
        first = window_start(len(ordered), self.settings.size, jump)
        rows = ordered[first:].copy()
        has_new_classes = self._follow_classes(series, step.start)
        has_new_archive = self.archive.follow(series, ordered, step, undo)
        start = 0 if has_new_classes or has_new_archive else first_change(rows, self._rows, step.start)
        self._learn(series, rows, start, undo)
        self._spread.follow(series, ordered, step.start, undo)
        self._latest = None
        self._rows = rows
        if self.settings.is_sampled and (clock := self._frame.clock) and len(rows):
            self._spans = context.Spans.of(series.values, rows, clock.column, self.settings.lags)
        self.last_position = int(series.known[-1:].max(initial=-1))

        # The rows that came after the scrambled ones may be all of one kind.
        stop = len(self._scrambled) - first if self.settings.is_sorted else len(rows)
        oldest = len(rows) // 4 if self.archive.svm is None else len(rows) - self.archive.left_out
        scored = slice(max(min(oldest, stop), stop - _SCORED_ROWS), stop)
        misses = None if self.archive.svm is None else self._archive_misses.items
        self._weighing = Weighing(self.settings, self.machines, rows, scored, misses)

    def guess(self, series: Series, rows: np.ndarray, gap: np.ndarray | int = 0) -> Guess:
        """From all that it has learned, whatever the `gap`."""
        return self.answer(Queries(series, rows, rows))

    def continued(self, past: Series, values: np.ndarray) -> Queries:
        """For rows that continue the series, or with a clock that follow the rows before their times."""
        frame = self._frame
        if frame.clock is not None:
            values = frame.clock.filled(values, past.values)
        if not self.settings.has_history:
            return Queries.alone(values, np.full(len(values), len(past.values)))
        reach = self.settings.lags + 1 + 2 * (frame.delay + frame.batch)
        if frame.clock is None:
            return context.appended(past, values, reach)
        return context.by_time(past, values, reach, frame.clock.column, self.last_position)

    def varied(self, queries: Queries, values: np.ndarray, is_settled: bool) -> Queries:
        frame = self._frame
        if frame.clock is not None:
            values[:, frame.clock.column] = queries.values[:, frame.clock.column]
        if not self.settings.has_history:
            return Queries.alone(values, queries.positions)
        return queries.varied(values, frame.layout.numbers, self.settings.lags, frame.delay, is_settled)

    @one_blas_thread()
    def answer(self, queries: Queries) -> Guess:
        series, rows, positions, _ = queries
        if not self.settings.has_history:  # each row is then answered as if it came alone
            positions = np.full(len(rows), positions[0])
        by_position = positions.argsort(kind="stable")
        rows, positions = rows[by_position], positions[by_position]
        gaps = self._weighing.rounded(positions - 1 - self.last_position)
        edges = sorted({*(np.diff(gaps).nonzero()[0] + 1).tolist(), *range(0, len(rows), _ROWS_A_CHUNK)})
        parts = []
        for part in map(slice, edges, [*edges[1:], len(rows)]):
            inputs = self._frame.inputs(series, rows[part], self.settings.lags, positions[part])
            parts.append(self._answer(inputs, int(gaps[part.start])))
        outputs, spreads = (np.concatenate(each)[by_position.argsort()] for each in zip(*parts, strict=True))
        lacks_history = None if self._spans is None else self._spans.are_broken(queries)
        return self._as_guess(outputs, spreads)._replace(lacks_history=lacks_history)

    def is_unlearned(self, values: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """For each cell in those columns of categories, whether no learned row has its like."""
        held = dict(zip(self._frame.category_columns.tolist(), self.machines[0].points.categories.T, strict=False))
        is_new = np.column_stack([~among(values[:, at], held[at]) for at in columns.tolist()])
        return is_new if self.archive.svm is None else is_new & self.archive.svm.is_unlearned(values, columns)

    @one_blas_thread()
    def replayed(self, series: Series, log: Log) -> Replay:
        """The latest rows, each predicted under the present weights from the results that there were when it came."""
        settings, scored = self.settings, self._weighing.scored
        known = self._weighing.known_at(settings.usual_gap)
        ahead = np.zeros_like(known)
        if settings.has_time:
            known, ahead = known_when_added(self._rows, known, log, self._frame.delay, self._frame.batch)
        errors = self._weighing.replayed(known)
        skipped = 0 if self.has_classes else max(len(known) - self._spread.replayable, 0)
        first = scored.start + skipped
        rows = self._rows[first : scored.stop]
        spreads = None
        if not self.has_classes:
            gaps = np.arange(first, len(self._rows)) - known[skipped:]
            if not settings.has_history and self._frame.clock is None and ahead.any():
                # A batch's rows are all taken to be the next, but that teaches nothing of a new category.
                is_new = has_new_category(self.machines[0].points, known[skipped:])
                gaps = np.where(is_new, gaps, np.maximum(gaps - ahead[skipped:], 0))
            spreads = self._spread.replayed(gaps)[: len(rows)]
        guess = self._as_guess(self._targets(series, rows) - errors[skipped:], spreads)
        known = np.maximum(known[skipped:][: len(rows)] - first, 0)
        return Replay(rows, guess, known, settings.is_untuned(series.known, rows))

    @one_blas_thread()
    def predicted_first(self, series: Series) -> tuple[np.ndarray, np.ndarray, bool]:
        """The latest rows, what the rows before each predict for it, and whether they played no part in the settings.

        They did not, unless too few such rows have come, as just after a retune.
        """
        rows = self._rows[self._weighing.scored]
        outputs = self._targets(series, rows) - self._weighing.honest_errors()
        is_untuned = self.settings.is_untuned(series.known, rows)
        is_honest = bool(is_untuned.sum() >= min(_FEWEST_REPORTED, max(len(rows) // order.HELD_BACK, 1)))
        chosen = is_untuned if is_honest else slice(-_MOST_FLATTERED, None)
        return rows[chosen], self._as_guess(outputs[chosen], None).value, is_honest

    def errors_ahead(self, results: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The latest rows, with the first member's errors and spreads had it lacked the last `results` before each."""
        first = self._weighing.scored.start
        errors, variances = self.machines[0].errors(np.maximum(np.arange(first, len(self._rows)) - results, 0))
        return self._rows[first:], self._frame.label_unit * errors[:, 0], np.sqrt(variances)

    def describe_candidates(self) -> dict[str, dict[str, Any]]:
        """By name, what each goes by, and its weight now."""
        words = {design.recipe.name: design.recipe.words for design in self.settings.designs}
        if self.archive.svm is not None:
            words["archive"] = f"an SVM on {self.archive.svm.rows_learned:,} older rows"
            words["archive and recent"] = f"that SVM, with the member '{next(iter(words))}' fitted to what it misses"
        weights = self._weighing.blend(self.settings.usual_gap).weights.round(3).tolist()
        return {name: {"uses": words[name], "weight": weight} for name, weight in zip(words, weights, strict=True)}

    def snapshots(self, series: Series) -> tuple[list[tuple[Design, Snapshot]], np.ndarray, float]:
        """The members' shares in the outputs for the next row, a constant to add, and the archive's weight."""
        frame, position = self._frame, len(series.values)
        blend = self._weighing.blend(int(self._weighing.rounded(np.array([position - 1 - self.last_position]))[0]))
        time = float(position if frame.clock is None else frame.clock.read(series.values[-1:])[0] + 1)
        era = float(np.searchsorted(frame.changes, position, "right")) if frame.changes else None
        members = [
            (design, design.kernel.snapshot(machine.points, machine.coefs @ shares, time, era))
            for design, machine, shares in self._shares(blend)
        ]
        return members, blend.shifts[-1], float(blend.weights[len(self.machines) :].sum())

    def _ordered(self, known: np.ndarray, start: int) -> np.ndarray:
        """A window on a table should be a fair sample of it, so all but the newest rows may be scrambled."""
        settings = self.settings
        if settings.has_time or not (settings.is_sorted or len(known) > settings.size):
            self._scrambled = _NONE
            return known
        count = max(settled_rows(len(known)), settings.tuned_rows)
        if count != len(self._scrambled) or start <= known[count - 1]:
            self._scrambled = order.scrambled(known[:count], settings.is_sorted)
        return np.append(self._scrambled, known[count:])

    def _follow_classes(self, series: Series, start: int) -> bool:
        """They are numbered as they first appear. Returns whether they have changed."""
        if not self.has_classes:
            return False
        kept = self._first_of_class[self._first_of_class < start]
        rows = np.append(kept, series.known[series.known.searchsorted(start) :])
        self._first_of_class = rows[firsts(series.labels[rows])]
        before = self.classes
        self.classes = series.labels[self._first_of_class].astype(np.int64)
        return not np.array_equal(before, self.classes)

    def _learn(self, series: Series, rows: np.ndarray, start: int, undo: Undo) -> None:
        """The window is now `rows`, which differ from the machines' from `start` on."""
        inputs = self._frame.inputs(series, rows[start:], self.settings.lags, rows[start:])
        points = [design.points(inputs, self._frame) for design in self.settings.designs]
        targets = [self._targets(series, inputs.rows)] * len(points)
        if self.archive.svm is not None:
            misses = targets[0] - self.archive.outputs(series, inputs.rows, self.classes)
            if start == 0:
                self._archive_misses = Growing(misses[:0])
            self._archive_misses.splice(start, misses, undo)
            targets[0] = np.hstack((targets[0], misses))
        work = (len(rows) - self.machines[0].rows_kept(start, points[0])) * len(rows) ** 2
        if work > _SLOW:
            announce_slow_work()
        workers = Workers(thread_count(None) if work > _WORTH_THREADS else 1)
        workers.each(
            lambda at: self.machines[at].replace_from(start, points[at], targets[at], undo), range(len(points))
        )

    def _targets(self, series: Series, rows: np.ndarray) -> np.ndarray:
        return self._frame.targets(series.labels[rows], self.classes)

    def _answer(self, inputs: Inputs, gap: int) -> tuple[np.ndarray, np.ndarray]:
        """Outputs and spreads. One row's are kept, since it is often predicted and then, as it is added, logged."""
        key = None
        if len(inputs.rows) == 1:
            is_blank = np.isnan(inputs.series.values[inputs.rows[0], self._frame.layout.numbers])
            key = gap, *(each.tobytes() for each in (inputs.scaled, inputs.categories, inputs.times, is_blank))
        if key and (latest := self._latest) and latest[0] == key:
            return latest[1]
        workers = Workers(thread_count(None))
        spreads = np.ones(len(inputs.rows)) if self.has_classes else self._spread.of(inputs, workers)
        answer = self._outputs(inputs, self._weighing.blend(gap), workers), spreads
        self._latest = key and (key, answer)
        return answer

    def _outputs(self, inputs: Inputs, blend: Blend, workers: Workers) -> np.ndarray:
        outputs = blend.shifts[-1:]
        for design, machine, shares in self._shares(blend):
            outputs = outputs + machine.predict(design.points(inputs, self._frame), workers) @ shares
        if on_archive := blend.weights[len(self.machines) :].sum():
            outputs = outputs + on_archive * self.archive.outputs(inputs.series, inputs.rows, self.classes)
        return outputs

    def _shares(self, blend: Blend) -> Iterator[tuple[Design, LeastSquaresMachine, np.ndarray]]:
        """The members that have weight, each with the matrix that takes its outputs to its share of the whole."""
        identity = np.eye(len(self.classes) or 1)
        for number, (design, machine) in enumerate(zip(self.settings.designs, self.machines, strict=True)):
            has_misses = number == 0 and self.archive.svm is not None
            weights = blend.weights[[number, -1] if has_misses else [number]]
            if weights.any():
                yield design, machine, np.vstack(weights[:, None, None] * identity)

    def _as_guess(self, outputs: np.ndarray, spreads: np.ndarray | None) -> Guess:
        frame = self._frame
        if self.has_classes:
            return Guess(self.classes[outputs.argmax(axis=1)].astype(np.float64), outputs)
        return Guess(frame.label_shift + frame.label_unit * outputs[:, 0], None, spreads)
