"""The columns of a prediction."""

from typing import Any

import numpy as np

from livesvm.forecast.forecaster import Forecaster
from livesvm.forecast.probabilities import Probabilities
from livesvm.notes import Note
from livesvm.reading.batch import Batch
from livesvm.records.records import Records
from livesvm.table import findings
from livesvm.table.state import State

_MOST_SIMILAR = 100


def predictions(state: State, batch: Batch, names: Any, similar: int) -> tuple[dict[str, Any], list[Note]]:
    """`names` are what notes call the batch's rows."""
    if not (isinstance(similar, int) and 0 <= similar <= _MOST_SIMILAR):
        raise ValueError(f"similar must be a whole number from 0 to {_MOST_SIMILAR}, but is {similar!r}.")
    records, derived = state.records, state.derived
    values = derived.clean.of_batch(batch, records, derived.declared)
    columns: dict[str, Any] = {}
    for forecaster in derived.forecasters:
        if not forecaster.can_predict:
            raise ValueError(f"The model holds no labelled rows for {forecaster.name!r}.")
        columns |= _target_columns(records, forecaster, values)
    columns["unusual_input"] = unusual(state, values, derived.clean.values)
    notes = batch.notes
    if np.count_nonzero(np.isnan(values.take(derived.review.features, axis=1))):  # as a code or a wild cell now is
        review = derived.review
        columns["unusual_input"] |= (review.is_wild(batch.cells) & (batch.cells != review.codes)).any(axis=1)
        readings = [*review.layout.numbers, *review.layout.categories] or review.features  # a time alone says little
        columns["unusual_input"] |= np.isnan(values[:, readings]).all(axis=1)
        notes = notes + findings.about_cells(batch.cells, names, review, records.schema.names)
    if similar:
        nearest = derived.novelty.nearest(values, derived.clean.values, similar) if len(values) else np.empty(0, int)
        columns["similar_ids"] = records.names(nearest).tolist()
    return columns, notes


def unusual(state: State, values: np.ndarray, past: np.ndarray) -> np.ndarray:
    """Far from the `past` rows, or of a category that has not been learned."""
    derived = state.derived
    flags = derived.novelty.flags(values, past)
    if len(columns := derived.review.layout.categories):
        is_given = ~np.isnan(values.take(columns, axis=1))
        for forecaster in derived.forecasters:
            flags |= (forecaster.member.is_unlearned(values, columns) & is_given).any(axis=1)
    return flags


def class_names(records: Records, column: int, categories: np.ndarray) -> list[Any]:
    value_of = records.schema.columns[column].value_of
    return [name and value_of(name) for name in records.spellings[column].names(categories)]


def _target_columns(records: Records, forecaster: Forecaster, values: np.ndarray) -> dict[str, Any]:
    name = forecaster.name
    count = len(values)
    values = values if count else np.full((1, values.shape[1]), np.nan)
    guess = forecaster.guess(values)
    if guess.scores is None:
        value, half_width = guess.value[:count], forecaster.half_widths(guess, values)[:count]
        return {f"{name}_predicted": value, f"{name}_low": value - half_width, f"{name}_high": value + half_width}
    assert isinstance(forecaster.calibration, Probabilities)
    classes = forecaster.member.classes
    labels = class_names(records, forecaster.column, classes)
    chances = forecaster.calibration.of(guess.scores, classes)[:count]
    by_name = sorted(zip(labels, range(len(labels)), strict=True))
    winners = np.array(labels, object if isinstance(labels[0], str) else None)[guess.scores.argmax(axis=1)[:count]]
    return {f"{name}_predicted": winners, **{f"{name}_probability_{label}": chances[:, at] for label, at in by_name}}
