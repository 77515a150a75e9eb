"""What a model is and holds, in the user's terms."""

from datetime import UTC, timedelta, timezone
from typing import Any

import numpy as np
import pandas as pd

from livesvm.forecast.committee.committee import Committee
from livesvm.forecast.forecaster import Forecaster
from livesvm.forecast.scores import predicted_first
from livesvm.forecast.trust import SUSPECT
from livesvm.reading.schema import id_parts
from livesvm.records.records import UNMATCHED, Records
from livesvm.table.outputs import class_names
from livesvm.table.state import State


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
        "rows_learned": forecaster.member.rows_learned,
        "rows_waiting": int(np.isnan(forecaster.series.labels).sum()),
        "support_vectors": forecaster.member.support_vectors,
        "suspect_labels": records.names(aside[aside[:, 2] == SUSPECT, 0]).tolist(),
        **forecaster.calibration.summary(),
        "predicted_first": predicted_first(forecaster, derived.log(target), derived.whole_step),
    } | ({"classes": classes_of(records, forecaster)} if forecaster.has_classes else {})


def waiting_positions(state: State) -> np.ndarray:
    """Rows that lack a result, and results that lack a row."""
    records = state.records
    results = records.fields["cells"][:, records.schema.input_count :].copy()
    values = state.derived.clean.values
    results[: len(values)] = values[:, records.schema.input_count :]
    return (np.isnan(results).any(axis=1) | (records.fields["order"] == UNMATCHED)).nonzero()[0]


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
        zone = timezone(timedelta(seconds=column.utc_offset))
        return _times(cells).tz_localize(UTC).tz_convert(zone) if column.utc_offset else _times(cells)
    if not column.is_category:
        return cells
    texts = records.spellings[at].texts(cells)
    return (
        np.array(texts, object)
        if column.kind == "text"
        else np.array([each and column.value_of(each) for each in texts], object if None in texts else None)
    )


def _times(seconds: np.ndarray) -> pd.DatetimeIndex:
    return pd.to_datetime((seconds * 1e6).round(), unit="us")


def _details(state: State, positions: np.ndarray, fields: np.ndarray) -> dict[str, Any]:
    records = state.records
    columns: dict[str, Any] = {"added_in_change": fields["added_in"], "added_at": _times(fields["added_at"])}
    for target, forecaster in enumerate(state.derived.forecasters):
        name = forecaster.name
        predicted = fields["predicted"][:, target]
        if forecaster.has_classes:
            columns[f"{name}_predicted"] = np.array(class_names(records, forecaster.column, predicted), object)
        else:
            columns[f"{name}_predicted"] = predicted
            columns[f"{name}_low"] = predicted - fields["margin"][:, target]
            columns[f"{name}_high"] = predicted + fields["margin"][:, target]
        has_result = fields["result_in"][:, target] > 0
        columns[f"{name}_came_at"] = _times(np.where(has_result, fields["result_at"][:, target], np.nan))
        columns[f"{name}_status"] = _statuses(records, forecaster)[positions]
    return columns


def _statuses(records: Records, forecaster: Forecaster) -> np.ndarray:
    statuses = np.full(len(records.fields), "no row yet", object)
    statuses[: records.matched] = "future time"
    statuses[: len(forecaster.series.labels)] = "waiting"
    statuses[forecaster.series.known] = "trusted"
    positions, _, reasons = forecaster.trust.aside.T
    statuses[positions] = np.where(reasons == SUSPECT, "suspect", "standstill")
    return statuses
