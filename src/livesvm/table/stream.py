"""A table model's work on plain arrays: rows arrive, labels arrive or change, and each target's learner follows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from livesvm._undo import Undo
from livesvm.table.calibration import Intervals, Probabilities
from livesvm.table.column import Column
from livesvm.table.design import Layout, Series
from livesvm.table.gross import Limits, borne_out_by_inputs
from livesvm.table.learner import Guess, Learner
from livesvm.table.novelty import Novelty
from livesvm.table.rows import Rows

_RECENT_ROWS = 2000  # are kept whatever the estimators hold, to measure scales and limits on
_NONE = np.empty(0, np.int64)


class Stream:
    def __init__(
        self, columns: Sequence[Column], layout: Layout, learners: list[Learner], ordered: bool, level: float
    ) -> None:
        self.columns, self.layout, self.learners, self.ordered, self.level = columns, layout, learners, ordered, level
        self.rows = Rows(len(columns), len(learners))
        self.limits = [Limits()] * len(learners)
        self.calibrations: list[Any] = [Probabilities() if each.classes else Intervals() for each in learners]
        self._novelty: Novelty | None = None
        self._reviewed_rows = 0  # how many the table had at the last review
        self._changes_to_review = 0

    def arrive(self, values: np.ndarray, ids: list[str] | None, undo: Undo) -> np.ndarray:
        """Store rows without labels. Returns their positions."""
        positions = self.rows.append(values, ids, undo)
        self._notice(values, undo)
        return positions

    def issue(self, positions: np.ndarray, undo: Undo) -> None:
        """Record predictions for stored rows, to be judged when their labels come."""
        for target, learner in enumerate(self.learners):
            if learner.can_predict and len(positions):
                series = self.rows.series(target)
                # A row that came with its label is judged as if that had been as late as usual.
                gap = learner.delay * ~np.isnan(series.labels[positions])
                guess = learner.guess(series, positions, gap, self.layout)
                self.rows.set("issued", (positions, target), guess.value, undo)
                self.rows.set("leeway", (positions, target), self.leeway(target, guess), undo)

    def leeway(self, target: int, guess: Guess) -> np.ndarray | float:
        if guess.scores is None:
            return self.calibrations[target].half_width(self.level)
        return np.ptp(np.sort(guess.scores, axis=1)[:, -2:], axis=1)

    def correct(self, positions: np.ndarray, values: np.ndarray, undo: Undo) -> None:
        """Change stored inputs. `label` must follow, with these positions as `moved`."""
        self.rows.set("values", positions, values, undo)
        self._notice(values, undo)

    def label(
        self,
        positions: np.ndarray,
        labels: np.ndarray,
        undo: Undo,
        moved: np.ndarray = _NONE,
        fresh: np.ndarray = _NONE,
        keep_rows: bool = False,
    ) -> None:
        """Set labels, where they are not NaN, and learn. `fresh` rows are predicted first.

        Afterwards positions may have changed, unless `keep_rows` is set.
        """
        undo.attributes(self)
        rows, before = self.rows, self.rows.labels[positions]
        changed = ~np.isnan(labels) & (labels != before)
        rows.set("labels", positions, np.where(changed, labels, before), undo)
        self._changes_to_review -= int(np.count_nonzero(changed.any(axis=1))) + len(moved)
        review = self._changes_to_review <= 0
        dirty = [
            self._judge(target, positions[changed[:, target]], review, undo) for target in range(len(self.learners))
        ]
        self.issue(fresh, undo)
        self.calibrations = [self._calibrated(target, positions[changed[:, target]]) for target in range(len(dirty))]
        for target, changes in enumerate(dirty):
            self._follow(target, np.union1d(changes, moved) if len(moved) else changes, review, undo)
        if review:
            self._review(undo, keep_rows)

    def forget(self, positions: np.ndarray, undo: Undo) -> None:
        undo.attributes(self)
        rows, keys = self.rows, self.rows.keys[positions]
        for target, learner in enumerate(self.learners):
            self._drop(learner, keys[rows.learned[positions, target]])
        self.calibrations = [each.without(keys) for each in self.calibrations]
        kept = np.ones(rows.size, bool)
        kept[positions] = False
        rows.keep(kept, undo, remember_ids=False)
        successors = np.unique(positions - np.argsort(np.argsort(positions)))
        for target, learner in enumerate(self.learners):
            quoting = successors[successors < rows.size] if learner.settings.lags else _NONE
            self._follow(target, np.union1d(self._judge(target, _NONE, True, undo), quoting), rows.size > 0, undo)
        self._review(undo, keep_rows=False)

    def guess(self, target: int, values: np.ndarray) -> Guess:
        """For rows that continue the series. Nothing is stored."""
        learner, past = self.learners[target], self.rows.series(target)
        series = Series(values, np.full(len(values), np.nan), np.zeros(len(values), bool))
        if lags := learner.settings.lags:
            start = max(int(past.trusted.nonzero()[0][-lags - 1 :].min(initial=self.rows.size)) - lags, 0)
            series = Series(*(np.concatenate((old[start:], new)) for old, new in zip(past, series, strict=True)))
        return learner.guess(series, np.arange(len(series.labels) - len(values), len(series.labels)), 0, self.layout)

    def novelty(self) -> Novelty:
        """As of the last review, whenever it is first asked for."""
        if self._novelty is None:
            self._novelty = Novelty.of(self.rows.values[: self._reviewed_rows], self.layout)
        return self._novelty

    def is_novel(self, values: np.ndarray, past: int | None = None) -> np.ndarray:
        """Compared with the rows held, or the first `past` of them."""
        return self.novelty().flags(values, self.rows.values[: self.rows.size if past is None else past], self.layout)

    def state(self) -> dict[str, Any]:
        return {
            "layout": vars(self.layout),
            "learners": [each.state() for each in self.learners],
            "ordered": self.ordered,
            "level": self.level,
            "rows": self.rows.state(),
            "limits": self.limits,
            "calibrations": self.calibrations,
            "review": (self._reviewed_rows, self._changes_to_review),
        }

    @classmethod
    def from_state(cls, columns: Sequence[Column], state: dict[str, Any]) -> "Stream":
        learners = [Learner.from_state(each) for each in state["learners"]]
        stream = cls(columns, Layout(**state["layout"]), learners, state["ordered"], state["level"])
        stream.rows, stream.limits = Rows.from_state(state["rows"]), [Limits(*each) for each in state["limits"]]
        stream.calibrations = [
            type(blank)(*each) for blank, each in zip(stream.calibrations, state["calibrations"], strict=True)
        ]
        stream._reviewed_rows, stream._changes_to_review = state["review"]
        return stream

    def __reduce__(self) -> tuple[Any, ...]:
        return Stream.from_state, (self.columns, self.state())

    def _notice(self, values: np.ndarray, undo: Undo) -> None:
        """A new category needs a feature at once. A constant column that moves needs a scale before it is learned."""
        undo.attributes(self)
        layout = self.layout.with_categories(self.columns, values)
        if layout is not self.layout:
            self.layout, self._novelty = layout, None
            for target, learner in enumerate(self.learners):
                learner.rescale(self.rows.series(target), layout, undo)
        if any(learner.is_startled_by(values, layout) for learner in self.learners):
            self._changes_to_review = 0

    def _judge(self, target: int, changed: np.ndarray, review: bool, undo: Undo) -> np.ndarray:
        """Decide which labels to trust. Returns the rows whose label or standing has changed."""
        values, labels, trusted = self.rows.series(target)
        if self.learners[target].classes or not (review or len(changed)):
            self.rows.set("trusted", (changed, target), True, undo)
            return changed
        labelled = (~np.isnan(labels)).nonzero()[0]
        if review:
            self.limits = [*self.limits[:target], Limits.of(labels[labelled], self.ordered), *self.limits[target + 1 :]]
        first = 0 if review else max(int(labelled.searchsorted(changed.min())) - 1, 0)
        context = min(first, 2)
        judged, doubts = labelled[first:], self.limits[target].doubts(labels[labelled[first - context :]])[context:]
        if doubts.any():  # a doubted label may bear out an earlier one, so all are judged again
            judged, doubts = labelled, self.limits[target].doubts(labels[labelled])
            doubts &= ~borne_out_by_inputs(doubts, values[labelled], labels[labelled], self.layout)
        flipped = judged[doubts == trusted[judged]]
        self.rows.set("trusted", (flipped, target), ~trusted[flipped], undo)
        return changed if np.array_equal(changed, flipped) else np.union1d(changed, flipped)

    def _calibrated(self, target: int, changed: np.ndarray) -> Any:
        rows, calibration = self.rows, self.calibrations[target]
        if (again := rows.learned[changed, target]).any():
            calibration = calibration.without(rows.keys[changed[again]])
        changed = changed[rows.trusted[changed, target] & ~np.isnan(rows.issued[changed, target])]
        if len(changed) == 0:
            return calibration
        issued, leeway, labels = (each[changed, target] for each in (rows.issued, rows.leeway, rows.labels))
        if self.learners[target].classes:
            return calibration.told(rows.keys[changed], issued, leeway, labels)
        return calibration.told(rows.keys[changed], np.abs(labels - issued), leeway, self.level)

    def _follow(self, target: int, dirty: np.ndarray, review: bool, undo: Undo) -> None:
        """Make the estimator agree with the `dirty` rows, and with the rows whose lags quote them."""
        rows, learner, series = self.rows, self.learners[target], self.rows.series(target)
        learned, own = rows.learned[: rows.size, target], dirty
        if learner.settings.lags and len(dirty) and learned[dirty.min() :].any():
            known, reach = series.trusted.nonzero()[0], np.zeros(rows.size + 1, np.int64)
            last = np.append(known, rows.size).take(known.searchsorted(dirty) + learner.settings.lags + 1, mode="clip")
            np.add.at(reach, dirty, 1)
            np.add.at(reach, np.minimum(last + learner.delay + 1, rows.size), -1)
            dirty = np.union1d(dirty, (learned & (reach.cumsum()[:-1] > 0)).nonzero()[0])
        wanted, old = series.trusted[dirty], learned[dirty]
        if old.any():
            self._refuse_merged(learner, rows.keys[own[learned[own]]])
            self._drop(learner, rows.keys[dirty[old & ~wanted]])
            rows.set("learned", (dirty[~wanted], target), False, undo)
            wanted[old] &= learner.estimator.holds(rows.keys[dirty[old]])  # a row that has aged out stays out
        if review:
            learner.rescale(series, self.layout, undo)
        if len(dirty := dirty[wanted]):
            learner.learn(series, dirty, rows.keys[dirty], self.layout, undo)
            rows.set("learned", (dirty, target), True, undo)

    def _drop(self, learner: Learner, keys: np.ndarray) -> None:
        if len(keys):
            self._refuse_merged(learner, keys)
            learner.estimator.forget(keys[learner.estimator.holds(keys)])

    def _refuse_merged(self, learner: Learner, keys: np.ndarray) -> None:
        if len(keys) and (merged := learner.estimator.has_merged(keys)).any():
            (name,) = self.rows.names[self.rows.keys[: self.rows.size] == keys[merged.argmax()]].tolist()
            raise ValueError(f"The row {name!r} was merged with others, so it cannot be corrected or forgotten.")

    def _review(self, undo: Undo, keep_rows: bool) -> None:
        """Let go of the raw rows that nothing needs, and say when to measure the scales next."""
        rows = self.rows
        recent = _RECENT_ROWS + self.learners[0].delay
        needs_all = any(each.settings.method in ("exact", "clustered") for each in self.learners)
        if rows.size > recent and not (keep_rows or needs_all):
            needed = np.isnan(rows.labels[: rows.size]).any(axis=1) & bool(rows.position_of)
            for learner in (each for each in self.learners if each.scale is not None):
                held = learner.estimator.holds(rows.keys[: rows.size])
                quoted = 2 * learner.settings.lags + learner.delay + 1 if learner.settings.lags else 0
                counts = np.append(0, held.cumsum())
                needed |= counts.take(np.arange(rows.size) + quoted + 1, mode="clip") > counts[:-1]
            needed[-recent:] = True
            rows.keep(needed, undo, remember_ids=True)
        self._novelty, self._reviewed_rows, self._changes_to_review = None, rows.size, 1 + rows.size // 20
