"""A model's columns, for those who must fill them in."""

from typing import Any

import numpy as np

from livesvm.reading.dates import spelled_times
from livesvm.table import views
from livesvm.table.state import State

_MOST_CATEGORIES = 200
_NEWEST = 20_000  # rows, whose categories are listed


def described(state: State) -> list[dict[str, Any]]:
    schema, derived = state.records.schema, state.derived
    nothing = dict.fromkeys(("low", "high", "typical", "categories"))
    found = [
        {"name": name, "role": "id", "kind": "text", "is_input": False} | nothing
        for name in schema.key
        if name not in schema.names
    ]
    roles = {schema.time: "time", derived.group: "group"}
    for at, (name, kind) in enumerate(schema.kinds_of(range(len(schema.columns))).items()):
        role = "target" if at >= schema.input_count else roles.get(at, "input")
        is_input = at in derived.review.features
        if is_input or role != "input":
            found.append({"name": name, "role": role, "kind": kind, "is_input": is_input} | nothing | _usual(state, at))
    return found


def reading_hints(state: State) -> dict[str, Any]:
    schema = state.records.schema
    return {"target": schema.names[schema.input_count :], "columns": schema.known_names, "usual_sheet": schema.sheet}


def _usual(state: State, at: int) -> dict[str, Any]:
    records, derived = state.records, state.derived
    column, ranges = records.schema.columns[at], derived.ranges
    cells = derived.clean.values[-_NEWEST:, at]
    cells = cells[~np.isnan(cells)]
    if len(cells) == 0:
        return {}
    if column.is_category:
        categories, counts = np.unique(cells, return_counts=True)
        names = views.class_names(records, at, categories[np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]])
        return {"typical": names[0], "categories": names}
    if column.kind == "date" or at == records.schema.time:
        usual = spelled_times(np.array([cells.min(), cells.max(), cells.max()]), column)
    elif np.isnan(ranges.low[at]):
        usual = np.quantile(cells, [0, 1, 0.5]).tolist()
    else:
        usual = [float(each[at]) for each in (ranges.low, ranges.high, ranges.typical)]
    return dict(zip(("low", "high", "typical"), usual, strict=True))
