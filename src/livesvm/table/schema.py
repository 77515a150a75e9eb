"""What each column is, and the conversion of a table to numbers."""

import re
import unicodedata
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api import types

from livesvm.table import cells
from livesvm.table.cells import TableWarning
from livesvm.table.names import find, require

MOST_CLASSES = 100


@dataclass(frozen=True)
class Column:
    name: str
    kind: str  # "number", "date" or "category"
    categories: tuple[Any, ...] = ()  # a category's number is its position; None once it is forgotten
    day_first: bool | None = None
    missing_code: float | None = None

    def convert(
        self, table: pd.DataFrame, name: str, na: Sequence[str] | None, past: np.ndarray
    ) -> tuple[np.ndarray, "Column"]:
        """The column's numbers, and what is now known about it. `past` values help to spot a missing-value code."""
        column, codes = table[name], na or ()
        if self.kind == "date":
            values, day_first = cells.dates(column, self.day_first, codes)
            return values, replace(self, day_first=day_first)
        if self.kind == "category":
            return self._numbered(column, table.attrs.get("decimal"), codes)
        values, code = cells.numbers(column, table.attrs.get("decimal"), codes), self.missing_code
        if code is None and na is None and (code := _missing_code(np.append(past[-2000:], values))) is not None:
            count = np.count_nonzero(np.append(past[-2000:], values) == code)
            advice = f"Give --na {code:g} to confirm that, or --na '' if it is a real value"
            warnings.warn(
                f"{code:g} stands {count} times in {name!r}, far from the rest, and is taken as missing. {advice}.",
                TableWarning,
                2,
            )
        return (
            (values, self)
            if code is None
            else (np.where(values == code, np.nan, values), replace(self, missing_code=code))
        )

    def _numbered(self, column: pd.Series, decimal: str | None, na: Sequence[str]) -> tuple[np.ndarray, "Column"]:
        """Text that differs only in case, width or a final stop is one category, under its first spelling."""
        if (kinds := {type(each) for each in self.categories if each is not None}) and kinds <= {int, float}:
            column = pd.Series(cells.numbers(column, decimal, na))
        elif not types.is_numeric_dtype(column):
            column = cells.text(column, na)
        positions, found = pd.factorize(column)
        categories = list(self.categories)
        known = {_folded(each): number for number, each in enumerate(categories) if each is not None} | {"": np.nan}
        for each in found.tolist():
            if known.setdefault(_folded(each), len(categories)) == len(categories):
                categories.append(int(each) if isinstance(each, float) and each.is_integer() else each)
        numbers = np.array([known[_folded(each)] for each in found.tolist()] + [np.nan])
        return numbers[positions], replace(self, categories=tuple(categories))


def _folded(value: Any) -> str:
    spelled = " ".join(unicodedata.normalize("NFKC", cells.spelled(value)).casefold().split())
    return spelled.removesuffix(".") or spelled


def _missing_code(values: np.ndarray) -> float | None:
    """A frequent lowest or highest value such as −200 or 9999, well apart from the others."""
    if len(values) < 20 or np.isnan(values).all():
        return None
    for code in (np.nanmin(values), np.nanmax(values)):
        if code != int(code) or not (code <= -9 or re.fullmatch("9{3,}", f"{code:.0f}")):
            continue
        others = values[np.abs(values - code) > 0]
        if np.count_nonzero(values == code) >= max(3, 0.005 * len(values)) and len(np.unique(others)) > 2:
            gap, (low, high) = np.abs(others - code).min(), np.quantile(others, [0.25, 0.75])
            if gap > max(abs(code) / 2, (high - low) / 4, 5 * np.median(np.diff(np.unique(others)))):
                return float(code)
    return None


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
        rivals = [each.name for each in (*self.features, *self.targets)] + list(self.ignored)
        names = table.columns.tolist()
        if "absent" in table.attrs:
            table = table.assign(
                **{each.name: table.attrs["absent"] for each in self.features if each.name not in names}
            )
            names = table.columns.tolist()

        def convert_all(columns: Sequence[Column], optional: bool) -> tuple[np.ndarray, tuple[Column, ...]]:
            values, learned = np.full((len(columns), len(table)), np.nan), list(columns)
            for at, column in enumerate(columns):
                if (name := (find if optional else require)(column.name, names, rivals)) is not None:
                    values[at], learned[at] = column.convert(
                        table, name, self.na, past[:, at] if optional and past is not None else np.empty(0)
                    )
            return np.ascontiguousarray(values.T), tuple(learned)

        labels, targets = convert_all(self.targets if learning else (), optional=True)
        if crowded := [each.name for each in targets if len(each.categories) > MOST_CLASSES]:
            raise ValueError(f"The target {crowded[0]!r} has over {MOST_CLASSES} classes. Is --task regression meant?")
        schema = replace(self, targets=targets) if learning else self
        ids = _checked_ids(table[require(self.id, names)]) if learning and self.id is not None else None
        inputs = [each for each in self.features if each.kind != "date"] or self.features  # lab results have dates too
        if learning and not any(find(each.name, names, rivals) for each in self.targets):
            if ids is None:
                require(self.targets[0].name, names, rivals)
        elif ids is not None and not any(find(each.name, names, rivals) for each in inputs):
            return Converted(None, labels, ids, None), schema
        values, features = convert_all(self.features, optional=False)
        if self.time is None or not learning:
            return Converted(values, labels, ids, None), replace(schema, features=features)
        times, (time,) = convert_all([self.time], optional=False)
        if np.isnan(times).any():
            raise ValueError(
                f"{cells.place(table[require(time.name, names)], int(np.isnan(times).argmax()))}: the time is missing."
            )
        return Converted(values, labels, ids, times[:, 0]), replace(schema, features=features, time=time)

    def plain_values(self, records: Sequence[dict[str, Any]]) -> np.ndarray | None:
        """The inputs of records that need no cleaning, without the cost of a DataFrame. None if any of them do."""
        if self.na:
            return None
        values = []
        for record in records:
            for column in self.features:
                cell: Any = record.get(column.name)
                if (
                    column.kind == "number"
                    and type(cell) in (int, float)
                    and abs(cell) < 1e100
                    and cell != column.missing_code
                ):
                    values.append(cell)
                elif type(cell) is str and cell in column.categories:
                    values.append(column.categories.index(cell))
                else:
                    return None
        return np.array(values, np.float64).reshape(len(records), len(self.features))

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
