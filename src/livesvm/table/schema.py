"""The roles of a table's columns, and the conversion of a table to numbers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from livesvm.reading import cells
from livesvm.reading.names import find, require
from livesvm.table.column import FEWEST_FOR_A_CODE, Column

MOST_CLASSES = 100


class Converted(NamedTuple):
    """A table as numbers, with NaN for missing cells."""

    values: np.ndarray | None  # None for a table of ids and labels only
    labels: np.ndarray
    ids: list[str] | None
    times: np.ndarray | None

    def take(self, rows: np.ndarray | slice) -> "Converted":
        ids = None if self.ids is None else np.array(self.ids, object)[rows].tolist()
        values, times = (None if each is None else each[rows] for each in (self.values, self.times))
        return Converted(values, self.labels[rows], ids, times)

    def in_time_order(self) -> "Converted":
        return self if self.times is None else self.take(np.argsort(self.times, kind="stable"))


@dataclass(frozen=True)
class Schema:
    features: tuple[Column, ...]
    targets: tuple[Column, ...]
    id: str | None
    time: Column | None
    na: tuple[str, ...] | None
    ignored: dict[str, str] = field(default_factory=dict)  # with the reason

    def convert(
        self, table: pd.DataFrame, *, learning: bool, past: np.ndarray | None = None
    ) -> tuple[Converted, "Schema"]:
        """For learning, labels and ids are read too, and the features may be absent. `past` has earlier labels."""
        if "absent" in table.attrs:
            absent = {each.name: table.attrs["absent"] for each in self.features if each.name not in table}
            table = table.assign(**absent)
        names, schema, labels, ids = table.columns.tolist(), self, np.empty((len(table), 0)), None
        if learning:
            labels, targets = self._convert(table, self.targets, find, past)
            if crowded := [each.name for each in targets if len(each.categories) > MOST_CLASSES]:
                advice = "Is --task regression meant?"
                raise ValueError(f"The target {crowded[0]!r} has over {MOST_CLASSES} classes. {advice}")
            schema = replace(self, targets=targets)
            ids = None if self.id is None else _checked_ids(table[require(self.id, names)])
            # Lab results have dates too.
            inputs = [each for each in self.features if each.kind != "date"] or self.features
            has_labels = any(find(each.name, names, self._rivals) for each in self.targets)
            if ids is None and not has_labels:
                advice = "Rows can wait for their labels only in a model that was fitted with --id."
                raise ValueError(f"There is no column named {self.targets[0].name!r}. {advice}")
            if ids is not None and has_labels and not any(find(each.name, names, self._rivals) for each in inputs):
                return Converted(None, labels, ids, None), schema

        if (values := self._few_plain_rows(table, names)) is None:
            values, features = self._convert(table, self.features, require)
            schema = replace(schema, features=features)
        if self.time is None or not learning:
            return Converted(values, labels, ids, None), schema
        times, (time,) = self._convert(table, [self.time], require)
        if np.isnan(times).any():
            where = cells.place(table[require(time.name, names)], int(np.isnan(times).argmax()))
            raise ValueError(f"{where}: the time is missing.")
        return Converted(values, labels, ids, times[:, 0]), replace(schema, time=time)

    def plain_values(self, records: Sequence[dict[str, Any]]) -> np.ndarray | None:
        """The inputs of records that need no cleaning, without the cost of pandas. None if any of them do."""
        values = [column.plain_number(record.get(column.name)) for record in records for column in self.features]
        if self.na or None in values:
            return None
        return np.array(values, np.float64).reshape(len(records), len(self.features))

    @property
    def _rivals(self) -> list[str]:
        return [each.name for each in (*self.features, *self.targets)] + list(self.ignored)

    def _few_plain_rows(self, table: pd.DataFrame, names: list[str]) -> np.ndarray | None:
        if len(table) >= FEWEST_FOR_A_CODE:
            return None
        return self.plain_values([dict(zip(names, row, strict=True)) for row in table.to_numpy(object).tolist()])

    def _convert(
        self, table: pd.DataFrame, columns: Sequence[Column], match: Callable[..., Any], past: np.ndarray | None = None
    ) -> tuple[np.ndarray, tuple[Column, ...]]:
        """`match` finds a column's name in the table, or gives None if it may be absent."""
        values, learned = np.full((len(columns), len(table)), np.nan), list(columns)
        names, rivals = table.columns.tolist(), self._rivals
        for at, column in enumerate(columns):
            if (name := match(column.name, names, rivals)) is not None:
                earlier = np.empty(0) if past is None else past[:, at]
                values[at], learned[at] = column.convert(table, name, self.na, earlier)
        return np.ascontiguousarray(values.T), tuple(learned)

    def state(self) -> dict[str, Any]:
        columns = {name: [vars(each) for each in getattr(self, name)] for name in ("features", "targets")}
        return vars(self) | columns | {"time": self.time and vars(self.time)}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Schema":
        columns: dict[str, Any] = {
            name: tuple(Column(**each) for each in state[name]) for name in ("features", "targets")
        }
        columns["time"] = state["time"] and Column(**state["time"])
        return cls(**state | columns)


def _checked_ids(column: pd.Series) -> list[str]:
    ids = cells.text(column)
    if (bad := (ids == "").to_numpy(bool)).any():
        raise ValueError(f"{cells.place(column, int(bad.argmax()))}: the id is missing.")
    if (bad := ids.duplicated().to_numpy(bool)).any():
        raise ValueError(f"{cells.place(column, int(bad.argmax()))}: the id {ids.iloc[bad.argmax()]!r} stands twice.")
    return ids.tolist()
