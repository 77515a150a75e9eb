"""A table model's first fit: choose each target's settings, learn, and calibrate on rows predicted first."""

from dataclasses import replace
from typing import Any

import numpy as np

from livesvm._undo import Undo
from livesvm.table.design import Layout
from livesvm.table.learner import Learner
from livesvm.table.schema import Converted, Schema
from livesvm.table.search import Search, is_sorted_by
from livesvm.table.settings import Settings
from livesvm.table.stream import Stream

_CALIBRATION_ROWS = 200


def start_stream(rows: Converted, schema: Schema, options: dict[str, Any]) -> Stream:
    """`options` are the TableModel's parameters."""
    assert rows.values is not None
    fixed = {name: options[name] for name in Settings._fields if options[name] not in (None, "auto")}
    ordered = bool(options["ordered"] or options["time"] or options["lags"])
    if "size" in fixed and fixed.get("method") not in ("window", "decay", "budget", "clustered"):
        raise ValueError("A size needs the method window, decay, budget or clustered.")
    if options["exportable"] and (fixed.get("lags") or fixed.get("method") == "clustered"):
        raise ValueError("A model with lags or the clustered method cannot be exported.")
    layout, learners = Layout.of(schema.features, rows.values), []
    if options["exportable"]:
        layout = replace(layout, cycles=layout.cycles[:0])
    for column, labels in zip(schema.targets, rows.labels.T, strict=True):
        if np.isnan(labels).all():
            raise ValueError(f"The target {column.name!r} has no values to learn from.")
        classes = max(int(np.nanmax(labels)) + 1, 2) if column.kind == "category" else 0
        seconds = options["search_seconds"] / len(schema.targets)
        rhythm = {name: options[name] for name in ("delay", "batch", "exportable")}
        search = Search(schema.features, layout, classes, fixed, ordered, seconds=seconds, **rhythm)
        learners.append(Learner(search.choose(rows.values, labels), classes, options["delay"]))

    stream = Stream(schema.features, layout, learners, ordered, options["level"])
    positions = stream.arrive(rows.values, rows.ids, Undo())
    batches = _calibration_batches(rows.labels, learners, ordered, options["batch"])
    first = np.delete(positions, np.concatenate([positions[:0], *batches]))
    stream.label(first, rows.labels[first], Undo(), keep_rows=True)
    for batch in batches:
        stream.label(batch, rows.labels[batch], Undo(), fresh=batch, keep_rows=batch is not batches[-1])
    return stream


def _calibration_batches(labels: np.ndarray, learners: list[Learner], ordered: bool, batch: int) -> list[np.ndarray]:
    """The newest labelled rows, or a spread of them if the table is sorted by a target."""
    labelled = (~np.isnan(labels).all(axis=1)).nonzero()[0]
    count = min(_CALIBRATION_ROWS * (3 if any(each.classes for each in learners) else 1), len(labelled) // 3)
    if count == 0:
        return []
    if ordered:
        return np.array_split(labelled[-count:], -(-min(count, _CALIBRATION_ROWS) // batch))
    is_sorted = any(is_sorted_by(column, each.classes > 0) for column, each in zip(labels.T, learners, strict=True))
    held_back = labelled[1 :: len(labelled) // count] if is_sorted else labelled[-count:]
    return np.array_split(held_back, min(count, 1 + 4000 // len(labelled), 4))
