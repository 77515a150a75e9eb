"""What a model is and holds, in the user's terms."""

from collections.abc import Sequence
from math import isfinite
from typing import Any

import numpy as np
import pandas as pd

from livesvm.forecast.committee.committee import Committee
from livesvm.forecast.committee.design import CommitteeSettings
from livesvm.forecast.forecaster import Forecaster
from livesvm.forecast.scores import predicted_first
from livesvm.forecast.trust import SUSPECT
from livesvm.reading.dates import as_times, spelled_times
from livesvm.reading.schema import id_parts
from livesvm.records.records import UNMATCHED, Records
from livesvm.table.state import State

_SPACED_ROWS = 1000  # the newest, which tell the usual time between rows


def class_names(records: Records, column: int, categories: np.ndarray) -> list[Any]:
    value_of = records.schema.columns[column].value_of
    return [name and value_of(name) for name in records.spellings[column].names(categories)]


def groups(state: State, positions: np.ndarray) -> np.ndarray:
    """Each row's as text, or None."""
    if (at := state.derived.group) is None:
        return np.full(len(positions), None)
    return np.array(state.records.spellings[at].names(state.derived.clean.values[positions, at]), object)


def plain_times(state: State, positions: np.ndarray) -> list[Any]:
    """From the time column, or else the only column of dates. None with neither."""
    schema = state.records.schema
    if (at := schema.stamp) is None:
        return [None] * len(positions)
    return spelled_times(state.records.fields["cells"][positions, at], schema.columns[at])


def places(state: State, positions: np.ndarray) -> list[Any]:
    """What a user would point to each row by: its id, or with none its time, or else its number."""
    is_by_time = not state.records.schema.key and state.records.schema.time is not None
    return plain_times(state, positions) if is_by_time else state.records.names(positions).tolist()


def as_dicts(columns: dict[str, np.ndarray | Sequence[Any]]) -> list[dict[str, Any]]:
    """In JSON's types, with None for what is not a finite number."""
    lists = (each.tolist() if isinstance(each, np.ndarray) else each for each in columns.values())
    cells = ([None if isinstance(cell, float) and not isfinite(cell) else cell for cell in each] for each in lists)
    return [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]


def plain_rows(state: State, positions: np.ndarray) -> list[dict[str, Any]]:
    """`rows`, in JSON's types."""
    table, schema = rows(state, positions, False), state.records.schema
    columns = {name: cells.to_numpy(object).tolist() for name, cells in table.items()}
    cells = state.records.fields["cells"][positions]
    return as_dicts(
        columns | {schema.names[at]: spelled_times(cells[:, at], schema.columns[at]) for at in schema.dates}
    )


def rows_waiting(state: State, forecaster: Forecaster) -> int:
    return int(np.isnan(forecaster.series.labels[state.records.first_waiting() :]).sum())


def classes_of(records: Records, forecaster: Forecaster) -> list[Any]:
    return sorted(class_names(records, forecaster.column, forecaster.member.classes))


def info(state: State) -> dict[str, Any]:
    records, review = state.records, state.derived.review
    key = records.schema.key
    return {
        "id": list(key) if len(key) > 1 else next(iter(key), None),
        "features": [records.schema.names[at] for at in review.features],
        "ignored": dict(review.ignored),
        "rows_seen": records.next_key,
        "rows_held": records.matched,
        "results_waiting": len(records.fields) - records.matched,
        "future_rows": records.names(slice(len(state.derived.clean.values), records.matched)).tolist(),
        "change": state.history.latest.number,
        "changed_at": [
            each if each is None or isinstance(each, int | float) else str(each) for each in state.changed_at
        ],
        "targets": {each.name: _target_info(state, at) for at, each in enumerate(state.derived.forecasters)},
    }


def _target_info(state: State, target: int) -> dict[str, Any]:
    records, derived = state.records, state.derived
    forecaster = derived.forecasters[target]
    member = forecaster.member
    aside = forecaster.trust.aside
    return {
        "task": "classification" if forecaster.has_classes else "regression",
        "in_words": member.settings.describe(forecaster.has_classes),
        "settings": member.settings.plain(),
        **({"members": member.describe_candidates()} if isinstance(member, Committee) and member.can_predict else {}),
        **({"dead_times": found} if (found := dead_times(state, forecaster)) else {}),
        "rows_learned": forecaster.member.rows_learned,
        "rows_waiting": rows_waiting(state, forecaster),
        "support_vectors": forecaster.member.support_vectors,
        "suspect_labels": records.names(aside[aside[:, 2] == SUSPECT, 0]).tolist(),
        **forecaster.calibration.summary(),
        "predicted_first": predicted_first(forecaster, derived.log(target), derived.whole_step),
    } | ({"classes": classes_of(records, forecaster)} if forecaster.has_classes else {})


def dead_times(state: State, forecaster: Forecaster) -> list[dict[str, Any]]:
    """Strongest first. They are in rows, and in seconds too if the rows have dates."""
    settings, schema = forecaster.member.settings, state.records.schema
    if not isinstance(settings, CommitteeSettings):
        return []
    steps = np.diff(state.records.fields["order"][: state.records.matched][-_SPACED_ROWS:])
    found = []
    for column, nearest, farthest in settings.dead_times.tolist():
        entry = {"input": schema.names[column], "dead_rows": nearest, "averaged_rows": farthest - nearest + 1}
        if schema.time in schema.dates:
            step = float(np.median(steps))
            entry |= {"dead_seconds": nearest * step, "averaged_seconds": entry["averaged_rows"] * step}
        found.append(entry)
    return found


def waiting_positions(state: State) -> np.ndarray:
    """Rows that lack a result, and results that lack a row."""
    records = state.records
    results = records.fields["cells"][:, records.schema.input_count :].copy()
    values = state.derived.clean.values
    results[: len(values)] = values[:, records.schema.input_count :]
    positions = (np.isnan(results).any(axis=1) | (records.fields["order"] == UNMATCHED)).nonzero()[0]
    return positions[positions >= records.first_waiting()]


def rows(state: State, positions: np.ndarray, details: bool) -> pd.DataFrame:
    """With the columns that the rows were given in. Without an id column, the index has their ids."""
    records = state.records
    schema = records.schema
    fields = records.fields[positions]
    ids = records.names(positions)
    columns: dict[str, Any] = {}
    if len(schema.key) > 1:
        columns |= pd.DataFrame([id_parts(each) for each in ids], columns=list(schema.key), dtype=object).items()
    elif schema.key:
        columns[schema.key[0]] = ids
    cells = _with_retests(state, positions, fields)
    for at, name in enumerate(schema.names):
        columns[name] = _typed(records, at, cells[:, at])
    if details:
        columns |= {name: each for name, each in _details(state, positions, fields).items() if name not in columns}
    table = pd.DataFrame(columns)
    return table if schema.key else table.set_axis(pd.Index(ids, name="row"))


def _with_retests(state: State, positions: np.ndarray, fields: np.ndarray) -> np.ndarray:
    """A row that was tested again shows the result that is learned."""
    values, inputs = state.derived.clean.values, state.records.schema.input_count
    cells = fields["cells"].copy()
    for row in np.isin(fields["key"], list(state.records.tests)).nonzero()[0]:
        for target in state.records.tests[fields["key"][row]] if positions[row] < len(values) else ():
            cells[row, inputs + target] = values[positions[row], inputs + target]
    return cells


def _typed(records: Records, at: int, cells: np.ndarray) -> Any:
    column = records.schema.columns[at]
    if column.kind == "date":
        return as_times(cells, column.utc_offset)
    if not column.is_category:
        return cells
    texts = records.spellings[at].texts(cells)
    return (
        np.array(texts, object)
        if column.kind == "text"
        else np.array([each and column.value_of(each) for each in texts], object if None in texts else None)
    )


def issued(records: Records, forecaster: Forecaster, predicted: np.ndarray, margins: np.ndarray) -> dict[str, Any]:
    """Logged predictions, in the columns of `predict`."""
    name = forecaster.name
    if forecaster.has_classes:
        return {f"{name}_predicted": np.array(class_names(records, forecaster.column, predicted), object)}
    return {f"{name}_predicted": predicted, f"{name}_low": predicted - margins, f"{name}_high": predicted + margins}


def _details(state: State, positions: np.ndarray, fields: np.ndarray) -> dict[str, Any]:
    records = state.records
    columns: dict[str, Any] = {"added_in_change": fields["added_in"], "added_at": as_times(fields["added_at"])}
    for target, forecaster in enumerate(state.derived.forecasters):
        name = forecaster.name
        columns |= issued(records, forecaster, fields["predicted"][:, target], fields["margin"][:, target])
        has_result = fields["result_in"][:, target] > 0
        columns[f"{name}_came_at"] = as_times(np.where(has_result, fields["result_at"][:, target], np.nan))
        columns[f"{name}_status"] = _statuses(records, forecaster)[positions]
    return columns


def _statuses(records: Records, forecaster: Forecaster) -> np.ndarray:
    statuses = np.full(len(records.fields), "no row yet", object)
    statuses[: records.matched] = "future time"
    statuses[: len(forecaster.series.labels)] = "waiting"
    statuses[: records.first_waiting()] = "between samples"
    statuses[forecaster.series.known] = "trusted"
    positions, _, reasons = forecaster.trust.aside.T
    statuses[positions] = np.where(reasons == SUSPECT, "suspect", "standstill")
    return statuses
