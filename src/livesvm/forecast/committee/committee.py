"""A committee, kept equal to what the series and its settings describe.

Each member is a least-squares machine on the same window of rows. The candidates that share the weight are the
members; then, where there is time, the first member plus its recent mean error; then, where there is an archive,
that SVM alone, and that SVM plus the first member's fit to what it misses.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.signal import lfilter

from livesvm._growing import Growing
from livesvm._slow import announce_slow_work
from livesvm._threads import Workers, thread_count
from livesvm._undo import Undo
from livesvm.features.filters import REACH
from livesvm.features.layout import Series
from livesvm.features.warp import Warp
from livesvm.forecast.committee import archive, order, timeline
from livesvm.forecast.committee.design import CommitteeSettings, Design, Inputs
from livesvm.forecast.committee.spread import Spread
from livesvm.forecast.committee.tuning import known_before, one_hot, tuning_rows
from livesvm.forecast.committee.weights import best_weights
from livesvm.forecast.committee.window import first_change, window_start
from livesvm.forecast.member import Guess, Member, among
from livesvm.forecast.settings import most_rows
from livesvm.forecast.step import Log, Step
from livesvm.lssvm.blas import one_blas_thread
from livesvm.lssvm.kernel import Snapshot
from livesvm.lssvm.machine import LeastSquaresMachine

_JUMP = 512  # rows that leave the window together, since that costs a new factor
_SCRAMBLED_STEP = 128
_SCORED_ROWS = 1000
_HALF_LIFE, _TABLE_HALF_LIFE = 200.0, 2000.0  # in rows, of the errors behind the weights
_BIAS_GAIN = 0.12
_LONGEST_GAP = 64  # rows; beyond this, weights hardly change
_WORTH_THREADS = 3e7  # multiply-adds
_SLOW = 2e9
_ROWS_A_CHUNK = 8192
_HONEST_STEP = 50  # rows that are scored under the same weights
_NONE = np.empty(0, np.int64)


class Blend(NamedTuple):
    """The weights, for rows that come a certain gap after the last known result."""

    weights: np.ndarray  # of the candidates
    errors: np.ndarray  # theirs on the scored rows: candidates × rows × outputs
    bias: np.ndarray  # the first member's recent mean error


class Mix(NamedTuple):
    """The same, as factors on the members' outputs."""

    members: np.ndarray
    archive: float
    archive_misses: float  # on the first member's second set of outputs
    constant: np.ndarray


class Replay(NamedTuple):
    rows: np.ndarray
    guess: Guess
    known: np.ndarray  # for each, how many of these rows had their results
    is_untuned: np.ndarray  # it played no part in the settings


class Committee:
    is_frozen = False

    def __init__(self, settings: CommitteeSettings, target: int | None, batch: int, svm: Member | None = None) -> None:
        """`target` is the column of the classes, or None. An earlier `svm` may save the archive a refit."""
        self.settings = settings
        self.archive = svm
        self.rows = _NONE  # the window's positions, in the machines' order
        self.classes = _NONE  # categories, in the order of the outputs
        self.last_position = -1
        self._target = target
        self._batch = batch
        self._frame = settings.frame
        longest_gap = min(max(self.usual_gap + 1, _LONGEST_GAP), settings.size) if settings.has_time else 0
        self.machines = [LeastSquaresMachine(design.kernel, longest_gap) for design in settings.designs]
        self._spread = Spread(settings.designs[0], settings.frame, longest_gap)
        self._order = _NONE  # the scrambled rows
        self._archived = _NONE
        self._unarchived = 0
        self._archive_misses = Growing(np.empty((0, 0)))  # on the window's rows
        self._first_of_class = _NONE  # positions
        self._scored = slice(0, 0)  # of the window
        self._blends: dict[int, Blend] = {}
        self._tuning_places: np.ndarray | None = None  # among the known rows

    @property
    def has_classes(self) -> bool:
        return self._target is not None

    @property
    def can_predict(self) -> bool:
        return len(self.rows) > 0

    @property
    def rows_learned(self) -> int:
        return len(self.rows) if self.archive is None else self.archive.rows_learned + self._unarchived

    @property
    def most_rows(self) -> int:
        """That it learns, give or take the few hundred that the archive has yet to get."""
        return max(most_rows(self._frame.layout.width), self.settings.size)

    @property
    def support_vectors(self) -> int:
        return len(self.rows) + (0 if self.archive is None else self.archive.support_vectors)

    @property
    def usual_gap(self) -> int:
        return self._frame.delay + self._batch // 2 if self.settings.has_time else 0

    @one_blas_thread()
    def follow(self, series: Series, step: Step, undo: Undo) -> None:
        """The series has changed from `step.start` on."""
        undo.attributes(self)
        known = series.known
        ordered, scrambled = self._ordered(known, step.start)
        first = window_start(len(known), self.settings.size, _JUMP)
        rows = ordered[first:].copy()
        start = first_change(rows, self.rows, step.start)
        has_new_classes = self._follow_classes(series, step.start)
        has_new_archive = self._follow_archive(series, ordered, step, undo)
        if has_new_classes or has_new_archive:
            start = 0
        inputs = self._frame.inputs(series, rows[start:], self.settings.has_history, rows[start:])
        targets = self._targets(series.labels[rows[start:]])
        firsts_targets = self._with_archive_misses(series, rows, start, targets, undo)

        def learn(number: int) -> None:
            points = self.settings.designs[number].points(inputs, self._frame)
            self.machines[number].replace_from(start, points, targets if number else firsts_targets, undo)

        is_heavy = (len(rows) - start) * len(rows) ** 2 > _WORTH_THREADS
        if (len(rows) - start) * len(rows) ** 2 > _SLOW:
            announce_slow_work()
        Workers(thread_count(None) if is_heavy else 1).each(learn, range(len(self.machines)))
        self._spread.follow(series, ordered, step.start, undo)

        # The rows that came after the scrambled ones may be all of one kind.
        stop = scrambled - first if self.settings.is_sorted else len(rows)
        oldest = len(rows) // 4 if self.archive is None else len(rows) - self._unarchived
        self._scored = slice(max(min(oldest, stop), stop - _SCORED_ROWS), stop)
        self.rows = rows
        self.last_position = int(known[-1:].max(initial=-1))
        self._blends = {}

    def guess(self, series: Series, rows: np.ndarray, gap: np.ndarray | int = 0) -> Guess:
        """From all that it has learned, whatever the `gap`."""
        return self._guess(series, rows, rows)

    def guess_next(self, past: Series, values: np.ndarray) -> Guess:
        """For rows that continue the series."""
        stop = len(past.values)
        clock = self._frame.clock
        if clock is not None:
            values = _with_times(values, past.values[-1:, clock.column], clock.column, clock.step)
            # Rows that wait for their results may be the very ones that are asked about.
            waiting = past.values[self.last_position + 1 :, clock.column]
            stop -= int(np.count_nonzero(waiting >= values[0, clock.column])) if self.settings.has_history else 0
        first = max(stop - REACH - 2 * (self._frame.delay + self._batch), 0) if self.settings.has_history else stop
        labels = np.append(past.labels[first:stop], np.full(len(values), np.nan))
        known = past.known[past.known.searchsorted(first) :] - first
        rows = stop - first + np.arange(len(values))
        return self._guess(
            Series(_NONE, np.vstack((past.values[first:stop], values)), labels, known), rows, rows + first
        )

    def snapshots(self, series: Series) -> tuple[list[tuple[Warp, Snapshot]], np.ndarray, float]:
        """The members' shares in the outputs for the next row, a constant to add, and the archive's weight."""
        frame, position = self._frame, len(series.values)
        mix = self._mix(int(self._gaps_for(np.array([position]))[0]))
        time = float(position if frame.clock is None else frame.clock.read(series.values[-1:])[0] + 1)
        era = float(np.searchsorted(frame.changes, position, "right")) if frame.changes else None
        members = [
            (design.warp, design.kernel.snapshot(machine.points, machine.coefs @ shares, time, era))
            for design, machine, shares in self._shares(mix)
        ]
        return members, mix.constant, mix.archive

    def _shares(self, mix: Mix) -> Iterator[tuple[Design, LeastSquaresMachine, np.ndarray]]:
        """The members that have weight, each with the matrix that takes its outputs to its share of the committee's."""
        identity = np.eye(len(mix.constant))
        for number, (design, machine) in enumerate(zip(self.settings.designs, self.machines, strict=True)):
            weights = [mix.members[number], *[mix.archive_misses] * (number == 0 and self.archive is not None)]
            if any(weights):
                yield design, machine, np.vstack([weight * identity for weight in weights])

    def _mix(self, gap: int) -> Mix:
        blend = self._blend(gap)
        members = blend.weights[: len(self.machines)].copy()
        others = blend.weights[len(self.machines) :].tolist()
        on_bias = others.pop(0) if self.settings.has_time else 0.0
        alone, with_misses = others or (0.0, 0.0)
        members[0] += on_bias
        return Mix(members, alone + with_misses, with_misses, on_bias * blend.bias)

    @one_blas_thread()
    def replayed(self, series: Series, log: Log) -> Replay:
        """The latest rows, each predicted under the present weights from the results that there were when it came."""
        first, stop = self._scored.start, self._scored.stop
        first = max(first, len(self.rows) - self._spread.replayable) if not self.has_classes else first
        rows = self.rows[first:stop]
        usual = self._blend(self.usual_gap)
        known = self._usual_known(self.usual_gap)[first:]
        ahead = np.zeros_like(known)
        errors = np.tensordot(usual.weights, usual.errors[:, first - self._scored.start :], 1)
        if self.settings.has_time and len(rows):
            usual_known = known
            known, ahead = timeline.known_when_added(self.rows, known, log, self._frame.delay)
            if not np.array_equal(known, usual_known):
                errors = self._errors_as_issued(known)
        spreads = None
        if not self.has_classes:
            # Without history or a clock, a batch's rows are all taken to be the next.
            is_positioned = self.settings.has_history or self._frame.clock is not None
            gaps = np.arange(first, len(self.rows)) - known - (0 if is_positioned else ahead)
            spreads = self._spread.replayed(np.maximum(gaps, 0))[: len(rows)]
        guess = self._as_guess(self._targets(series.labels[rows]) - errors, spreads)
        return Replay(rows, guess, np.maximum(known[: len(rows)] - first, 0), self._is_untuned(series, rows))

    @one_blas_thread()
    def predicted_first(self, series: Series) -> tuple[np.ndarray, np.ndarray]:
        """Those scored rows that played no part in the settings, predicted under weights from earlier rows too."""
        rows = self.rows[self._scored]
        candidates = self._blend(self.usual_gap).errors
        errors = np.empty(candidates.shape[1:])
        for start in range(0, len(rows), _HONEST_STEP):
            weights = best_weights(candidates[:, : max(start - self.usual_gap, 0)], self._half_life)
            errors[start : start + _HONEST_STEP] = np.tensordot(weights, candidates[:, start : start + _HONEST_STEP], 1)
        outputs = self._targets(series.labels[rows]) - errors
        is_untuned = self._is_untuned(series, rows)
        return rows[is_untuned], self._as_guess(outputs[is_untuned], None).value

    def describe_candidates(self) -> dict[str, dict[str, Any]]:
        """By name, what each goes by, and its weight now."""
        designs = self.settings.designs
        words = {design.recipe.name: design.recipe.words for design in designs}
        first = designs[0].recipe.name
        if self.settings.has_time:
            words["bias"] = f"the member '{first}', corrected by its latest errors"
        if self.archive is not None:
            words["archive"] = f"an SVM on {self.archive.rows_learned:,} older rows"
            words["archive and recent"] = f"that SVM, with the member '{first}' fitted to what it misses"
        weights = self._blend(self.usual_gap).weights.round(3).tolist()
        return {name: {"uses": words[name], "weight": weight} for name, weight in zip(words, weights, strict=True)}

    def is_unlearned(self, values: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """For each cell in those columns of categories, whether no learned row has its like."""
        held = dict(zip(self._frame.category_columns.tolist(), self.machines[0].points.categories.T, strict=False))
        is_new = np.column_stack([~among(values[:, at], held[at]) for at in columns.tolist()])
        return is_new if self.archive is None else is_new & self.archive.is_unlearned(values, columns)

    @property
    def _half_life(self) -> float:
        return _HALF_LIFE if self.settings.has_time else _TABLE_HALF_LIFE

    def _ordered(self, known: np.ndarray, start: int) -> tuple[np.ndarray, int]:
        """The known rows, and how many of them are scrambled: a window should be a fair sample of a table."""
        settings = self.settings
        if settings.has_time or not (settings.is_sorted or len(known) > settings.size):
            self._order = _NONE
            return known, 0
        count = max(len(known) - len(known) % _SCRAMBLED_STEP, settings.tuned_rows)
        if count != len(self._order) or start <= known[count - 1]:
            self._order = order.scrambled(known[:count])
        return np.append(self._order, known[count:]), count

    def _follow_classes(self, series: Series, start: int) -> bool:
        """They are numbered as they first appear."""
        if not self.has_classes:
            return False
        kept = self._first_of_class[self._first_of_class < start]
        rows = np.append(kept, series.known[series.known.searchsorted(start) :])
        self._first_of_class = rows[np.sort(np.unique(series.labels[rows], return_index=True)[1])]
        before = self.classes
        self.classes = series.labels[self._first_of_class].astype(np.int64)
        return not np.array_equal(before, self.classes)

    def _follow_archive(self, series: Series, ordered: np.ndarray, step: Step, undo: Undo) -> bool:
        settings = self.settings.archive
        if settings is None or len(ordered) <= self.settings.size:
            had_one = self.archive is not None
            self.archive = None
            self._archived = _NONE
            return had_one
        stop = archive.rows_archived(len(ordered))
        most = self.most_rows
        if stop > most and self.settings.has_time:
            settings = settings._replace(method="window", size=most)
        if self.archive is None or self.archive.settings != settings or self.archive.is_frozen:
            self.archive = Member(settings, self._target, 0)
            self._archived = _NONE
        self._unarchived = len(ordered) - stop
        # A window member takes all the rows, and picks the newest itself.
        rows = ordered[:stop] if self.settings.has_time else np.sort(ordered[max(stop - most, 0) : stop])
        before = self._archived
        self._archived = rows.copy()
        return archive.follow(self.archive, series, rows, before, step, undo)

    def _with_archive_misses(
        self, series: Series, rows: np.ndarray, start: int, targets: np.ndarray, undo: Undo
    ) -> np.ndarray:
        if self.archive is None:
            return targets
        if start == 0:
            self._archive_misses = Growing(np.empty((0, targets.shape[1])))
        misses = targets - archive.outputs(self.archive, series, rows[start:], self._frame, self.classes)
        self._archive_misses.splice(start, misses, undo)
        return np.hstack((targets, misses))

    def _targets(self, labels: np.ndarray) -> np.ndarray:
        if self.has_classes:
            return one_hot(labels, self.classes)
        return ((labels - self._frame.label_shift) / self._frame.label_unit)[:, None]

    def _blend(self, gap: int) -> Blend:
        if gap not in self._blends:
            self._blends[gap] = self._new_blend(gap)
        return self._blends[gap]

    def _new_blend(self, gap: int) -> Blend:
        errors, bias = self._candidates_errors(self._usual_known(gap)[self._scored.start :])
        is_allowed = np.ones(len(errors), bool)
        if gap > self.usual_gap:  # the results that it quotes would be staler than those it learned with
            is_allowed[: len(self.machines)] = [not design.recipe.quotes_results for design in self.settings.designs]
        weights = np.zeros(len(errors))
        weights[is_allowed] = best_weights(errors[is_allowed], self._half_life)
        return Blend(weights, errors, bias)

    def _usual_known(self, gap: int) -> np.ndarray:
        return known_before(self.rows, gap) if gap else np.arange(len(self.rows))

    def _candidates_errors(self, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For the window's last rows, each predicted from the first `known`. Also the first member's latest bias."""
        first, stop = len(self.rows) - len(known), self._scored.stop
        members = [machine.errors(known)[0][: stop - first] for machine in self.machines]
        outputs = len(self.classes) or 1
        plain, on_misses = members[0][:, :outputs], members[0][:, outputs:]
        candidates = [plain, *members[1:]]
        bias = np.zeros((1, outputs))
        if self.settings.has_time:
            bias = np.vstack((bias, lfilter([_BIAS_GAIN], [1, _BIAS_GAIN - 1], plain, axis=0)))
            candidates.append(plain - bias[np.maximum(known - first, 0)])
        if self.archive is not None:
            candidates += [self._archive_misses.items[first:stop], on_misses]
        return np.array(candidates), bias[-1]

    def _errors_as_issued(self, known: np.ndarray) -> np.ndarray:
        """Rows that came further ahead of the results than usual all get the weights of the middle one."""
        candidates = self._candidates_errors(known)[0]
        gaps = self._rounded(np.arange(len(self.rows) - len(known), len(self.rows)) - known)
        errors = np.tensordot(self._blend(self.usual_gap).weights, candidates, 1)
        if (is_far := gaps > self.usual_gap).any():
            middle = int(np.sort(gaps[is_far])[is_far.sum() // 2])
            errors[is_far] = np.tensordot(self._blend(middle).weights, candidates[:, is_far], 1)
        return errors

    def _is_untuned(self, series: Series, rows: np.ndarray) -> np.ndarray:
        settings = self.settings
        tuned = series.known[: settings.tuned_rows]
        if settings.has_time:
            return rows > tuned[-1:].max(initial=-1)
        if self._tuning_places is None:
            self._tuning_places = np.zeros(len(tuned) + 1, bool)
            self._tuning_places[tuning_rows(np.arange(len(tuned)), False, settings.is_sorted)] = True
        return ~self._tuning_places[tuned.searchsorted(rows)]

    def _gaps_for(self, positions: np.ndarray) -> np.ndarray:
        return self._rounded(positions - 1 - self.last_position) if self.settings.has_time else np.zeros_like(positions)

    def _rounded(self, gaps: np.ndarray) -> np.ndarray:
        """The usual gap, or for a longer one a power of two."""
        longer = np.minimum(np.exp2(np.ceil(np.log2(np.maximum(gaps, 1)))), _LONGEST_GAP).astype(np.int64)
        return np.where(gaps < self._frame.delay + self._batch, self.usual_gap, np.maximum(longer, self.usual_gap + 1))

    @one_blas_thread()
    def _guess(self, series: Series, rows: np.ndarray, positions: np.ndarray) -> Guess:
        if not self.settings.has_history:  # each row is then answered as if it came alone
            positions = np.full(len(rows), positions[0])
        gaps = self._gaps_for(positions)
        workers = Workers(thread_count(None))
        outputs = np.empty((len(rows), len(self.classes) or 1))
        spreads = None if self.has_classes else np.empty(len(rows))
        edges = np.union1d(np.diff(gaps).nonzero()[0] + 1, np.arange(0, len(rows), _ROWS_A_CHUNK)).tolist()
        for part in map(slice, edges, [*edges[1:], len(rows)]):
            inputs = self._frame.inputs(series, rows[part], self.settings.has_history, positions[part])
            outputs[part] = self._outputs(inputs, self._mix(int(gaps[part.start])), workers)
            if spreads is not None:
                spreads[part] = self._spread.of(inputs, workers)
        return self._as_guess(outputs, spreads)

    def _outputs(self, inputs: Inputs, mix: Mix, workers: Workers) -> np.ndarray:
        outputs = np.tile(mix.constant, (len(inputs.rows), 1))
        for design, machine, shares in self._shares(mix):
            outputs += machine.predict(design.points(inputs, self._frame), workers) @ shares
        if self.archive is not None and mix.archive:
            outputs += mix.archive * archive.outputs(
                self.archive, inputs.series, inputs.rows, self._frame, self.classes
            )
        return outputs

    def _as_guess(self, outputs: np.ndarray, spreads: np.ndarray | None) -> Guess:
        frame = self._frame
        if self.has_classes:
            return Guess(self.classes[outputs.argmax(axis=1)].astype(np.float64), outputs)
        return Guess(frame.label_shift + frame.label_unit * outputs[:, 0], None, spreads)


def _with_times(values: np.ndarray, newest: np.ndarray, column: int, step: float) -> np.ndarray:
    """A row that has no time is taken to be the next."""
    if not np.isnan(values[:, column]).any():
        return values
    values = values.copy()
    values[np.isnan(values[:, column]), column] = newest[0] + step
    return values
