"""The columns of a prediction."""

from typing import Any, NamedTuple

import numpy as np

from livesvm._rules import is_whole
from livesvm._slow import announce_slow_work
from livesvm.forecast.forecaster import Forecaster
from livesvm.forecast.member import Guess
from livesvm.forecast.queries import Queries
from livesvm.insight.explanation import explain
from livesvm.insight.spec import chances_within
from livesvm.limits import MOST_ROWS
from livesvm.notes import Note
from livesvm.reading.batch import Batch
from livesvm.reading.order import falling_column, reversed_batch
from livesvm.records.records import Records
from livesvm.table import findings, parameters, unusual, views
from livesvm.table.spec import Spec
from livesvm.table.state import State

_MOST_SIMILAR = 100
_FEW_EXPLAINED = 500  # rows
_SIMILAR_CELLS = 2_000_000

Columns = dict[str, Any]


class Extras(NamedTuple):
    """What is asked for besides the predictions."""

    similar: int = 0
    level: float | None = None
    spec: Any = None
    explain: bool = False
    settled: bool = False

    def check(self) -> None:
        if not (is_whole(self.similar) and 0 <= self.similar <= _MOST_SIMILAR):
            raise ValueError(f"similar must be a whole number from 0 to {_MOST_SIMILAR}, but is {self.similar!r}.")
        is_level, words = parameters.RULES["level"]
        if self.level is not None and not is_level(self.level):
            raise ValueError(f"level must be {words}, but is {self.level!r}.")


def predictions(state: State, batch: Batch, names: Any, extras: Extras) -> tuple[Columns, list[Note]]:
    """`names` are what notes call the batch's rows."""
    extras.check()
    has_lags = any(each.member.settings.lags for each in state.derived.forecasters)
    if has_lags and len(batch.cells) > 1 and falling_column(batch) is not None:  # each row follows those below it
        backward, notes = predictions(state, reversed_batch(batch), names[::-1], extras)
        return {name: each[::-1] for name, each in backward.items()}, notes
    records, derived = state.records, state.derived
    values = derived.clean.of_batch(batch, records, derived.declared)
    spec = derived.spec
    notes = list(batch.notes)
    if extras.spec:
        own = Spec.of(extras.spec, records.schema, derived.group is not None)
        if derived.group is not None:
            notes += own.check_groups({*derived.group_names(), *filter(None, _texts(batch, derived.group).tolist())})
        spec = spec.replaced_by(own)
    count = len(values)
    if count > _FEW_EXPLAINED and (extras.explain or extras.similar):
        announce_slow_work()
    asked = values if count else np.full((1, values.shape[1]), np.nan)
    columns: Columns = {}
    lacks_history = np.zeros(len(asked), bool)
    for forecaster in derived.forecasters:
        require_rows(forecaster)
        queries = forecaster.queries(asked)
        if extras.settled:
            queries = forecaster.member.varied(queries, asked.copy(), True)
        guess = forecaster.member.answer(queries)
        if guess.lacks_history is not None:
            lacks_history |= guess.lacks_history
        columns |= target_columns(records, forecaster, guess, asked, extras.level)
        if forecaster.name in spec.limits:
            groups = _texts(batch, derived.group) if count else np.array([None])
            limits = spec.of_rows(forecaster.name, groups)
            half_widths = forecaster.half_widths(guess, asked)
            chances = chances_within(forecaster.intervals.distribution, limits, guess.value, half_widths)
            columns[f"{forecaster.name}_in_spec"] = chances
            notes += spec.notes(forecaster.name, groups[:count], limits[:count])
        if extras.explain:
            columns |= _explanation_columns(state, forecaster, queries, guess)
    columns = columns if count else {name: each[:0] for name, each in columns.items()}
    columns |= _unusual_columns(state, batch, values, lacks_history[:count])
    if np.count_nonzero(np.isnan(values.take(derived.review.features, axis=1))):  # as a code or a wild cell now is
        notes += findings.about_cells(batch.cells, names, derived.review, records.schema.names)
    return columns | (_similar_columns(state, values, extras.similar) if extras.similar else {}), notes


def as_issued(state: State, columns: Columns) -> np.ndarray:
    """For `Batch.issued`, from predictions at the model's level. A class's margin is not among them, so it is NaN."""
    found = []
    for each in state.derived.forecasters:
        predicted = np.array(columns[f"{each.name}_predicted"])
        if each.has_classes:
            found.append(np.full((2, len(predicted)), np.nan))
        else:
            found.append(np.array((predicted, columns[f"{each.name}_high"] - predicted)))
    return np.stack(found, axis=2)


def rows_at_once(state: State, similar: int) -> int:
    """In a stream. Similar rows take much more room than predictions do."""
    return 1 + _SIMILAR_CELLS // (similar * len(state.records.schema.columns)) if similar > 0 else MOST_ROWS


def require_rows(forecaster: Forecaster) -> None:
    if not forecaster.can_predict:
        raise ValueError(f"The model holds no labelled rows for {forecaster.name!r}.")


def target_columns(
    records: Records, forecaster: Forecaster, guess: Guess, values: np.ndarray, level: float | None = None
) -> Columns:
    name = forecaster.name
    if guess.scores is None:
        value, half_width = guess.value, forecaster.half_widths(guess, values, level)
        return {f"{name}_predicted": value, f"{name}_low": value - half_width, f"{name}_high": value + half_width}
    labels = views.class_names(records, forecaster.column, forecaster.member.classes)
    chances = forecaster.probabilities(guess)
    by_name = sorted(zip(labels, range(len(labels)), strict=True))
    winners = np.array(labels, object if isinstance(labels[0], str) else None)[guess.scores.argmax(axis=1)]
    return {f"{name}_predicted": winners, **{f"{name}_probability_{label}": chances[:, at] for label, at in by_name}}


def _explanation_columns(state: State, forecaster: Forecaster, queries: Queries, guess: Guess) -> Columns:
    inputs = state.derived.review.features
    names = [state.records.schema.names[at] for at in inputs]
    typical, shares, drift = explain(forecaster, queries, guess, inputs, state.derived.ranges.typical)
    drift_name = "drift"
    while drift_name in names:
        drift_name += "_"
    parts = zip([*names, drift_name], [*shares.T, drift], strict=True)
    return {f"{forecaster.name}_typical": typical} | {f"{forecaster.name}_from_{name}": each for name, each in parts}


def _unusual_columns(state: State, batch: Batch, values: np.ndarray, lacks_history: np.ndarray) -> Columns:
    flags = unusual.is_unusual(state, values) | state.derived.review.is_wild_reading(batch.cells).any(axis=1)
    reasons = np.full(len(values), "", object)
    if len(rows := flags.nonzero()[0]):
        cells = batch.cells[rows]
        reasons[rows] = unusual.reasons(
            state, values[rows], cells, lambda row, at: batch.spellings[at][int(cells[row, at])]
        )
    if lacks_history.any():
        reasons[lacks_history & flags] += "; "
        reasons[lacks_history] += "the rows before it are missing, or not spaced as usual"
    return {"unusual_input": flags | lacks_history, "unusual_reason": reasons}


def _similar_columns(state: State, values: np.ndarray, count: int) -> Columns:
    derived = state.derived
    past = derived.rows_with_results()
    nearest = past[derived.novelty.nearest(values, derived.clean.values[past], count)] if len(values) else past[:0]
    positions = np.unique(nearest)
    described = dict(zip(positions.tolist(), views.plain_rows(state, positions), strict=True))
    rows = [[described[each] for each in own] for own in nearest.tolist()]
    return {"similar_ids": state.records.names(nearest).tolist(), "similar_rows": rows}


def _texts(batch: Batch, column: int | None) -> np.ndarray:
    """A column of categories as it was spelled, with None for a blank."""
    spellings = batch.spellings.get(-1 if column is None else column, [])
    places = np.fmax(batch.cells[:, column], -1).astype(np.int64) if spellings else np.full(len(batch.cells), -1)
    return np.array([*(each or None for each in spellings), None], object)[places]
