"""Rows as columns of numbers and text, which mean the same in any process."""

import json
from math import isfinite
from typing import Any

import numpy as np
import pandas as pd

from livesvm.reading.schema import Column, Schema
from livesvm.records.records import UNMATCHED, Records, Retest, Rows, order_of
from livesvm.records.spellings import Spellings, pointed_to

Cells = np.ndarray | list[str | None]  # floats with NaN, or text with None


def plain_fields(schema: Schema) -> list[tuple[str, str]]:
    """The names and SQL types of `to_plain`'s columns: the key, the id, the user's, and what is known of the row."""

    def type_of(column: Column) -> str:
        return "TEXT" if column.is_category else "REAL"

    fields = [("row", "INTEGER"), ("|".join(schema.key) or "id", "TEXT")]
    fields += [(column.name, type_of(column)) for column in schema.columns]
    for target in schema.targets:
        fields += [(f"{target.name} predicted", type_of(target)), (f"{target.name} margin", "REAL")]
        fields += [(f"{target.name} in change", "INTEGER"), (f"{target.name} at time", "INTEGER")]
    fields += [(name, "INTEGER") for name in ("added in change", "added at time", "has inputs", "is confirmed")]
    return [*fields, ("retests", "TEXT")]


def to_plain(rows: Rows, records: Records) -> list[Cells]:
    schema = records.schema
    fields = rows.fields
    nothing: list[str | None] = [None] * len(fields)
    columns: list[Any] = [fields["key"], nothing if rows.ids is None else rows.ids]
    for at, column in enumerate(schema.columns):
        cells = fields["cells"][:, at]
        columns.append(records.spellings[at].texts(cells) if column.is_category else cells)
    for target, column in enumerate(schema.targets):
        predicted = fields["predicted"][:, target]
        columns.append(
            records.spellings[schema.input_count + target].names(predicted) if column.is_category else predicted
        )
        columns += [fields[name][:, target] for name in ("margin", "result_in", "result_at")]
    columns += [fields["added_in"], fields["added_at"], fields["order"] != UNMATCHED, fields["is_confirmed"]]
    if not rows.tests:
        return [*columns, nothing]
    return [*columns, [json.dumps(rows.tests[key]) if key in rows.tests else None for key in fields["key"].tolist()]]


def from_plain(columns: list[Cells], records: Records) -> Rows:
    schema = records.schema
    each: Any = iter(columns)
    fields = records.blank(len(columns[0]))
    fields["key"] = next(each)
    ids = next(each)
    for at, column in enumerate(schema.columns):
        fields["cells"][:, at] = _numbers(next(each), records.spellings[at]) if column.is_category else next(each)
    for target, column in enumerate(schema.targets):
        predicted = next(each)
        if column.is_category:
            predicted = records.spellings[schema.input_count + target].known_categories(predicted)
        fields["predicted"][:, target] = predicted
        for name in ("margin", "result_in", "result_at"):
            fields[name][:, target] = next(each)
    fields["added_in"] = next(each)
    fields["added_at"] = next(each)
    fields["order"] = order_of(fields, next(each), schema)
    fields["is_confirmed"] = next(each)
    retests = next(each)
    tests = {}
    for key, text in zip(fields["key"].tolist(), retests, strict=True) if any(retests) else ():
        if text:
            tests[key] = {
                int(target): Retest(tuple(results), rule) for target, (results, rule) in json.loads(text).items()
            }
    return Rows(fields, ids if schema.key else None, tests)


def as_lists(columns: list[Cells]) -> list[list[Any]]:
    """For JSON, which has no NaN or infinity: both become None."""
    return [
        cells if isinstance(cells, list) else [each if isfinite(each) else None for each in cells.tolist()]
        for cells in columns
    ]


def from_lists(columns: list[list[Any]], schema: Schema) -> list[Cells]:
    pairs = zip(columns, plain_fields(schema), strict=True)
    return [cells if kind == "TEXT" else np.array(cells, np.float64) for cells, (_, kind) in pairs]


def _numbers(texts: list[str | None], spellings: Spellings) -> np.ndarray:
    positions, found = pd.factorize(np.array(texts, object))
    return pointed_to(spellings.numbers(found.tolist()), np.where(positions < 0, np.nan, positions))
