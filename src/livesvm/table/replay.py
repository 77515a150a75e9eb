"""`livesvm.evaluate.replay` for a table: the model's own scaling, settings and intervals, from past rows only."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from livesvm._undo import Undo
from livesvm.evaluate import Progress, Schedule, score
from livesvm.features.encoding import Encoding
from livesvm.features.layout import Series
from livesvm.forecast.committee.committee import Committee
from livesvm.forecast.member import Member
from livesvm.forecast.step import FIT
from livesvm.notes import Note, warn_of
from livesvm.records.history import Change
from livesvm.records.merging import TableUpdate, stamp_results
from livesvm.records.records import NO_KEYS, Rows
from livesvm.table import outputs
from livesvm.table.model import TableModel
from livesvm.table.state import State, first_rows

_SNAPSHOTS = 200
_MOST_FIRST_ROWS = 2000
_LINEAR_REFITS, _WIDE_LINEAR_REFITS, _WIDE = 100, 3, 500


@dataclass(frozen=True)
class TargetReplay:
    """By scored row: those with a label. Classes are numbers, which `classes` names."""

    rows: np.ndarray
    actual: np.ndarray
    predictions: dict[str, np.ndarray]
    half_widths: np.ndarray | None
    classes: tuple[Any, ...]
    sizes: np.ndarray  # now and then: the row reached, the rows learned, and the support vectors

    @property
    def scores(self) -> dict[str, dict[str, float]]:
        return {name: score(self.actual, guess, bool(self.classes)) for name, guess in self.predictions.items()}

    @property
    def covered(self) -> np.ndarray | None:
        return None if self.half_widths is None else np.abs(self.actual - self.predictions["model"]) <= self.half_widths

    @property
    def winner(self) -> str:
        """The model, unless a baseline did better."""
        scores = self.scores
        return min(scores, key=lambda name: -scores[name]["accuracy"] if self.classes else scores[name]["mse"])


@dataclass(frozen=True)
class TableReplay:
    model: TableModel
    schedule: Schedule
    targets: dict[str, TargetReplay]
    unusual: np.ndarray  # for each predicted row

    def summary(self) -> dict[str, Any]:
        covered = {name: each.covered for name, each in self.targets.items()}
        return {
            "rows_scored": len(np.unique(np.concatenate([each.rows for each in self.targets.values()]))),
            "scores": {name: each.scores for name, each in self.targets.items()},
            "coverage": {name: float(each.mean()) for name, each in covered.items() if each is not None},
            "unusual_share": float(self.unusual.mean()),
            "features": self.model.features_,
            "settings": {name: each.plain() for name, each in self.model.settings_.items()},
        }


def replay_table(
    model: TableModel,
    table: pd.DataFrame,
    *,
    start: int | None = None,
    batch: int = 1,
    delay: int = 0,
    on_start: Callable[[TableModel], object] = lambda model: None,
    progress: Progress = lambda done, rows: None,
) -> TableReplay:
    """Fit a clone of `model` on the first rows (by default a third, up to 2,000), and stream the rest past it."""
    parameters = clone(model).set_params(delay=delay, batch=batch).checked_parameters()
    change = Change(FIT, "fit")
    records, merge = first_rows(table, parameters, change)
    history = _History(merge.new, records.schema.input_count)
    count = len(merge.new.fields)
    start = max(min(count // 3, _MOST_FIRST_ROWS), delay + 1) if start is None else start
    schedule = Schedule(count, start, batch, delay)
    first = history.rows(slice(0, start), schedule.training.stop, change)
    state, notes = State.fitted(records, merge._replace(new=first, counts=TableUpdate(start)), parameters, change)
    model = TableModel.of_state(state, {})
    on_start(model)

    forecasters = state.derived.forecasters
    static = [deepcopy(each.member) for each in forecasters]
    encoding = state.derived.novelty.encoding
    unusual, sizes = [], []
    for step, (coming, labelled) in enumerate(schedule):
        unusual.append(history.flags(state, coming))
        notes += history.play(state, coming, labelled)
        if step % (1 + (count - start) // batch // _SNAPSHOTS) == 0:
            sizes.append(
                [(coming.start, each.member.rows_learned, each.member.support_vectors) for each in forecasters]
            )
        progress(coming.stop - start, count - start)
    notes += history.give_results(state, slice(count - delay, count))
    warn_of(_one_of_each_kind(notes))

    # Rows that were dropped or set aside for their time have no values, and so are not scored.
    values = np.full((count, len(records.schema.columns)), np.nan)
    held = records.fields[: len(state.derived.clean.values)]
    values[held["key"]] = state.derived.clean.values
    issued = records.blank(count)
    issued[held["key"]] = held
    targets = {}
    for target, forecaster in enumerate(forecasters):
        labels = values[:, forecaster.column]
        predicted = issued["predicted"][start:, target]
        scored = (~np.isnan(labels[start:]) & ~np.isnan(predicted)).nonzero()[0]
        if len(scored) == 0:
            raise ValueError(f"No row after the first {start} has a value for {forecaster.name!r} to score.")
        guesses = {"model": predicted} | _baselines(static[target], encoding, values, labels, schedule)
        categories = np.arange(np.nanmax(labels) + 1) if forecaster.has_classes else NO_KEYS
        targets[forecaster.name] = TargetReplay(
            start + scored,
            labels[start + scored],
            {name: guess[scored] for name, guess in guesses.items()},
            None if forecaster.has_classes else issued["margin"][start + scored, target],
            tuple(outputs.class_names(records, forecaster.column, categories)),
            np.array(sizes)[:, target],
        )
    return TableReplay(model, schedule, targets, np.concatenate(unusual))


class _History:
    """A table's rows, to be given to a model as they came. A row's key is its place in time order."""

    def __init__(self, rows: Rows, inputs: int) -> None:
        order = rows.fields["key"].argsort()
        self._fields = rows.fields[order]
        self._ids = rows.ids and [rows.ids[at] for at in order]
        self._tests = rows.tests
        self._inputs = inputs

    def rows(self, span: slice, results_before: int, change: Change) -> Rows:
        fields = self._fields[span].copy()
        fields["cells"][fields["key"] >= results_before, self._inputs :] = np.nan
        fields["added_in"] = change.number
        fields["result_in"] = fields["result_at"] = 0
        stamp_results(fields, self._inputs, change)
        tests = {
            key: self._tests[key] for key in range(span.start, min(span.stop, results_before)) if key in self._tests
        }
        return Rows(fields, self._ids and self._ids[span], tests)

    def flags(self, state: State, span: slice) -> np.ndarray:
        values = state.derived.clean.of_cells(self._fields["cells"][span], state.records, state.derived.declared)
        return outputs.unusual(state, values, state.derived.clean.values)

    def play(self, state: State, coming: slice, labelled: slice) -> list[Note]:
        """A row is predicted as it is added. Its result comes with it only if no other row could then quote that."""
        is_prompt = coming == labelled and coming.stop - coming.start == 1
        change = state.next_change("update")
        rows = self.rows(coming, coming.stop if is_prompt else 0, change)
        notes = state.make(change, NO_KEYS, rows, state.declarations, Undo())
        return notes if is_prompt else notes + self.give_results(state, labelled)

    def give_results(self, state: State, span: slice) -> list[Note]:
        rows = state.records.take(state.records.positions(np.arange(span.start, span.stop)))
        keys = rows.fields["key"]
        results = self._fields["cells"][keys, self._inputs :]
        if np.isnan(results).all():
            return []
        change = state.next_change("update")
        rows.fields["cells"][:, self._inputs :] = results
        stamp_results(rows.fields, self._inputs, change)
        tests = {key: self._tests[key] for key in keys.tolist() if key in self._tests}
        return state.make(change, keys, rows._replace(tests=tests), state.declarations, Undo())


def _one_of_each_kind(notes: list[Note]) -> list[Note]:
    """A long replay would say much the same at every step."""
    groups: dict[tuple[str, str | None], list[Note]] = {}
    for note in notes:
        groups.setdefault((note.kind, note.column), []).append(note)
    summed = []
    for first, *others in groups.values():
        ids = tuple(dict.fromkeys(each for note in (first, *others) for each in note.ids))
        more = f" The replay found {len(ids) - len(first.ids):,} more such rows." * (len(ids) > len(first.ids))
        summed.append(replace(first, finding=first.finding + more, ids=ids))
    return summed


def _baselines(
    static: Member | Committee, encoding: Encoding, values: np.ndarray, labels: np.ndarray, schedule: Schedule
) -> dict[str, np.ndarray]:
    """The model as it started (lags still see the labels known by then), the last label, and ridge regression."""
    rows = np.arange(schedule.start, len(labels))
    last_known = schedule.last_known()
    is_labelled = ~np.isnan(labels)
    series = Series(np.arange(len(labels)), values, labels, is_labelled.nonzero()[0])
    frozen = static.guess(series, rows, rows - 1 - last_known)
    newest = np.maximum.accumulate(np.where(is_labelled, np.arange(len(labels)), 0))

    # Refitted now and then on every label known, from running sums. Classes are fitted as indicators.
    has_classes = frozen.scores is not None
    X = np.column_stack((encoding.points(values), np.ones(len(values))))
    Y = labels[:, None] == np.arange(np.nanmax(labels) + 1) if has_classes else labels[:, None]
    gram, moments, summed, linear = np.diag(np.append(np.ones(X.shape[1] - 1), 1e-9)), 0.0, 0, []
    refits = _LINEAR_REFITS if X.shape[1] < _WIDE else _WIDE_LINEAR_REFITS
    for part in np.array_split(np.arange(len(rows)), min(refits, len(rows))):
        new = summed + is_labelled[summed : last_known[part[0]] + 1].nonzero()[0]
        gram, moments, summed = gram + X[new].T @ X[new], moments + X[new].T @ Y[new], last_known[part[0]] + 1
        fitted = X[rows[part]] @ np.linalg.solve(gram, moments)
        linear.append(fitted.argmax(axis=1) if has_classes else fitted[:, 0])
    return {"static": frozen.value, "persistence": labels[newest[last_known]], "linear": np.concatenate(linear)}
