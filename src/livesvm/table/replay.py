"""`livesvm.evaluate.replay` for a table: the model's own scaling, settings and intervals, from past rows only."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from livesvm.evaluate import Progress, Schedule
from livesvm.features.layout import Series
from livesvm.forecast.step import FIT
from livesvm.insight.spec import chances_within
from livesvm.notes import READING, Note, counted, warn_of
from livesvm.reading.names import with_tidy_names
from livesvm.reading.sheet import Table
from livesvm.records.history import Change
from livesvm.records.merging import TableUpdate
from livesvm.records.records import NO_KEYS
from livesvm.table import baselines, parameters, unusual, views
from livesvm.table.delay import in_rows
from livesvm.table.first_rows import first_rows, widened_first, with_time
from livesvm.table.model import TableModel
from livesvm.table.replay_results import TableReplay, TargetReplay
from livesvm.table.replay_steps import Past, times_known
from livesvm.table.state import State

__all__ = ["TableReplay", "TargetReplay", "replay_table"]

_SNAPSHOTS = 200
_MOST_FIRST_RESULTS = 2000


def replay_table(
    model: TableModel,
    table: pd.DataFrame,
    *,
    lab: Table | None = None,
    baseline: Any = None,
    start: int | None = None,
    batch: int = 1,
    delay: int | str = 0,
    on_start: Callable[[TableModel], object] = lambda model: None,
    progress: Progress = lambda done, rows: None,
) -> TableReplay:
    """Fit a clone of `model` on the first rows (by default a third, up to 2,000 results), and stream the rest past it.

    `lab` is as for `fit`. `baseline` names the column of the plant's own predictions, or has one for each target.
    """
    given = clone(model).set_params(delay=delay, batch=batch).checked_parameters()
    table, said = widened_first(table, given)
    given = with_time(given, table, lab)
    formulas = baselines.formula_columns(
        baseline, parameters.names(given["target"]), with_tidy_names(table).columns.tolist()
    )
    change = Change(FIT, "fit")
    known_at: list[np.ndarray] = []
    records, merge = first_rows(
        table,
        baselines.with_formulas(given, [*formulas.values()], False),
        change,
        lab,
        lambda records, lab, batch, reader: known_at.append(times_known(records, lab, batch, reader, delay)),
    )
    given = baselines.with_formulas(given, [*formulas.values()], True)
    parameters.declared_of(given, records.schema)  # a delay in time is refused before it is used on row numbers
    past = Past(merge.new, records.schema.input_count, delay, next(iter(known_at), None))
    rows_late = in_rows(delay, past.fields["order"])
    if start is None:
        start = max(min(len(past) // 3, _MOST_FIRST_RESULTS * past.spacing), rows_late + 1)
    schedule = Schedule(len(past), start, batch, rows_late)
    first = merge._replace(new=past.rows(slice(0, start), start, change), counts=TableUpdate(start))
    state, notes = State.fitted(records, first, given, change)
    model = TableModel.of_state(state, {})
    on_start(model)
    replay = _Replay(state, past, schedule, formulas)
    notes += replay.run(progress)
    result = replay.result(model, notes)
    warn_of(notes := _one_of_each_kind(said + notes))
    model.notes_ = [note for note in notes if note.kind in READING]
    return result


class _Replay:
    def __init__(self, state: State, past: Past, schedule: Schedule, formulas: dict[str, str]) -> None:
        forecasters = state.derived.forecasters
        self._state = state
        self._past = past
        self._schedule = schedule
        self._formulas = {name.casefold(): column for name, column in formulas.items()}
        self._static = [deepcopy(each.member) for each in forecasters]
        self._encoding = state.derived.novelty.encoding
        self._sizes: list[list[tuple[int, int, int]]] = []
        self._unusual = np.zeros(len(past), bool)
        # By row and target. They are kept apart from the records, which drop rows that wait too long.
        self._predicted, self._margins, self._chances = np.full((3, len(past), len(forecasters)), np.nan)
        cells, at = past.fields["cells"], state.derived.group
        self._groups = np.array(
            [None] * len(past)
            if at is None
            else state.records.spellings[at].names(state.records.spellings[at].categories(cells[:, at])),
            object,
        )
        self._limits = [state.derived.spec.of_rows(each.name, self._groups) for each in forecasters]

    def run(self, progress: Progress) -> list[Note]:
        state, past, start = self._state, self._past, self._schedule.start
        derived, notes = state.derived, []
        forecasters = derived.forecasters
        next_snapshot = start
        for coming, labelled in past.steps(self._schedule, state.records.schema.time is not None):
            values = derived.clean.of_cells(past.fields["cells"][coming], state.records, derived.declared)
            self._unusual[coming] = unusual.is_unusual(state, values)
            with_spec = ((at, each) for at, each in enumerate(forecasters) if each.name in derived.spec.limits)
            distributions = {target: each.intervals.distribution for target, each in with_spec}
            notes += past.play(state, coming, labelled)
            issued = state.records.fields[state.records.positions(np.arange(coming.start, coming.stop))]
            keys = issued["key"]
            self._predicted[keys] = issued["predicted"]
            self._margins[keys] = issued["margin"]
            for target, each in distributions.items():
                self._chances[keys, target] = chances_within(
                    each, self._limits[target][keys], issued["predicted"][:, target], issued["margin"][:, target]
                )
            if coming.start >= next_snapshot:
                self._sizes.append(
                    [(coming.start, each.member.rows_learned, each.member.support_vectors) for each in forecasters]
                )
                next_snapshot = coming.start + 1 + (len(past) - start) // _SNAPSHOTS
            progress(coming.stop - start, len(past) - start)
        return notes

    def result(self, model: TableModel, notes: list[Note]) -> TableReplay:
        """It adds to the `notes`."""
        state, start = self._state, self._schedule.start
        # Rows that were dropped or set aside for their time have no values, and so are not scored.
        keys = state.records.fields["key"][: len(state.derived.clean.values)]
        values = np.full((len(self._past), len(state.records.schema.columns)), np.nan)
        values[keys] = state.derived.clean.values
        targets = {}
        columns: dict[str, Any] = {}
        for target, forecaster in enumerate(state.derived.forecasters):
            targets[forecaster.name] = self._of_target(target, values, notes)
            columns |= self._columns(target)
        predicted = pd.DataFrame(columns | {"unusual_input": self._unusual})[start:]
        positions = (keys >= start).nonzero()[0]
        given = views.rows(state, positions, False).set_axis(keys[positions]).reindex(predicted.index)
        return TableReplay(model, self._schedule, targets, predicted, given)

    def _of_target(self, target: int, values: np.ndarray, notes: list[Note]) -> TargetReplay:
        records, derived, start = self._state.records, self._state.derived, self._schedule.start
        forecaster = derived.forecasters[target]
        labels = values[:, forecaster.column]
        rows = (~np.isnan(labels) & ~np.isnan(self._predicted[:, target])).nonzero()[0]
        if len(rows) == 0:
            raise ValueError(f"No row after the first {start} has a value for {forecaster.name!r} to score.")
        series = Series(np.arange(len(labels)), values, labels, (~np.isnan(labels)).nonzero()[0])
        others = baselines.baselines(
            self._static[target], self._encoding, series, derived.group, self._past, self._schedule
        )
        guesses = {"model": self._predicted[rows, target]} | {name: each[rows - start] for name, each in others.items()}
        if (name := self._formulas.get(forecaster.name.casefold())) is not None:
            formula = baselines.formula_guesses(records, name, forecaster.column, values, self._past.fields["cells"])[
                rows
            ]
            guesses["baseline"] = np.where(np.isnan(formula), guesses["mean"], formula)
            if blanks := int(np.isnan(formula).sum()):
                finding = (
                    f"{name!r} is blank in {counted(blanks, 'scored row')}, where the baseline `mean` stands in for it."
                )
                notes.append(Note("blank_baseline", finding, name))
        categories = np.arange(np.nanmax(labels) + 1) if forecaster.has_classes else NO_KEYS
        return TargetReplay(
            rows,
            labels[rows],
            guesses,
            None if forecaster.has_classes else self._margins[rows, target],
            tuple(views.class_names(records, forecaster.column, categories)),
            np.array(self._sizes)[:, target],
            self._groups[rows],
            self._limits[target][rows],
            self._chances[rows, target],
        )

    def _columns(self, target: int) -> dict[str, Any]:
        derived = self._state.derived
        forecaster = derived.forecasters[target]
        columns = views.issued(self._state.records, forecaster, self._predicted[:, target], self._margins[:, target])
        return columns | (
            {f"{forecaster.name}_in_spec": self._chances[:, target]} if forecaster.name in derived.spec.limits else {}
        )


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
