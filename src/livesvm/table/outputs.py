"""The columns of a prediction."""

from typing import Any

import numpy as np

from livesvm.cluster.neighbours import nearest_rows
from livesvm.table.column import Column
from livesvm.table.design import points_of
from livesvm.table.schema import Schema
from livesvm.table.stream import Stream


def predictions(stream: Stream, schema: Schema, values: np.ndarray, similar: int) -> dict[str, Any]:
    if not (isinstance(similar, int) and 0 <= similar <= 100):
        raise ValueError(f"similar must be a whole number from 0 to 100, but is {similar!r}.")
    columns: dict[str, Any] = {}
    for target, column in enumerate(schema.targets):
        if not stream.learners[target].can_predict:
            raise ValueError(f"The model holds no labelled rows for {column.name!r}.")
        columns |= _target_columns(stream, target, column, values)
    unusual = stream.is_novel(values) | np.isnan(values).all(axis=1)
    for at, feature in enumerate(schema.features):
        if feature.kind == "category":
            unusual |= values[:, at] >= len(feature.categories)
    columns["unusual_input"] = unusual
    if similar:
        columns["similar_ids"] = _similar(stream, values, similar)
    return columns


def class_names(column: Column, numbers: np.ndarray) -> np.ndarray:
    names = column.categories
    used, positions = np.unique(numbers.astype(np.int64), return_inverse=True)
    dtype = object if any(isinstance(each, str) for each in names) else None
    return np.array([names[number] for number in used], dtype)[positions]


def _target_columns(stream: Stream, target: int, column: Column, values: np.ndarray) -> dict[str, Any]:
    name = column.name
    guess = stream.guess(target, values if len(values) else stream.rows.values[:1])
    if guess.scores is None:
        value, leeway = guess.value[: len(values)], stream.leeway(target, guess)
        return {f"{name}_predicted": value, f"{name}_low": value - leeway, f"{name}_high": value + leeway}
    classes = stream.learners[target].estimator.classes_
    chances = stream.calibrations[target].of(guess.scores, classes)[: len(values)]
    by_name = sorted((column.categories[number], at) for at, number in enumerate(classes))
    probabilities = {f"{name}_probability_{label}": chances[:, at] for label, at in by_name}
    return {f"{name}_predicted": class_names(column, guess.value[: len(values)]), **probabilities}


def _similar(stream: Stream, values: np.ndarray, count: int) -> list[list[Any]]:
    rows, scale = stream.rows, stream.novelty().scale
    if len(values) == 0:
        return []
    past, queries = (points_of(each, scale, stream.layout) for each in (rows.values[: rows.size], values))
    return rows.names[nearest_rows(past, queries, min(count, rows.size))[1]].tolist()
