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

_ID_NAME = re.compile(r"(?i)(\b|_)(id|no|nr|num|number|index|serial|coil|heat|batch|lot|unnamed)(\b|_)|[号#]")
_MOST_NUMBERED_CLASSES = 10
_MOST_CLASSES = 100


@dataclass(frozen=True)
class Column:
    name: str
    kind: str  # "number", "date" or "category"
    categories: tuple[Any, ...] = ()  # a category's number is its position; None once it is forgotten
    day_first: bool | None = None
    missing_code: float | None = None

    def convert(self, table: pd.DataFrame, name: str, na: Sequence[str] | None) -> tuple[np.ndarray, "Column"]:
        """The column's numbers, and what is now known about it."""
        column, codes = table[name], na or ()
        if self.kind == "date":
            values, day_first = cells.dates(column, self.day_first, codes)
            return values, replace(self, day_first=day_first)
        if self.kind == "category":
            return self._numbered(column, table.attrs.get("decimal"), codes)
        values, code = cells.numbers(column, table.attrs.get("decimal"), codes), self.missing_code
        if code is None and na is None and (code := _missing_code(values)) is not None:
            count = np.count_nonzero(values == code)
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
        if self.categories and all(type(each) in (int, float, type(None)) for each in self.categories):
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

    def time_order(self) -> np.ndarray:
        return np.arange(len(self.labels)) if self.times is None else np.argsort(self.times, kind="stable")


@dataclass(frozen=True)
class Schema:
    features: tuple[Column, ...]
    targets: tuple[Column, ...]
    id: str | None
    time: Column | None
    na: tuple[str, ...] | None
    ignored: dict[str, str] = field(default_factory=dict)  # with the reason

    def convert(self, table: pd.DataFrame, *, learning: bool) -> tuple[Converted, "Schema"]:
        """For learning, labels and ids are read too, and the features may be absent altogether."""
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
                    values[at], learned[at] = column.convert(table, name, self.na)
            return np.ascontiguousarray(values.T), tuple(learned)

        labels, targets = convert_all(self.targets if learning else (), optional=True)
        schema = replace(self, targets=targets) if learning else self
        ids = _checked_ids(table[require(self.id, names)]) if learning and self.id is not None else None
        inputs = [each for each in self.features if each.kind != "date"] or self.features  # lab results have dates too
        if learning and not any(find(each.name, names, rivals) for each in self.targets):
            if ids is None:
                require(self.targets[0].name, names, rivals)
        elif ids is not None and not any(find(each.name, names, rivals) for each in inputs):
            return Converted(None, labels, ids, None), schema
        values, features = convert_all(self.features, optional=False)
        if self.time is None:
            return Converted(values, labels, ids, None), replace(schema, features=features)
        times, (time,) = convert_all([self.time], optional=False)
        if np.isnan(times).any():
            raise ValueError(
                f"{cells.place(table[require(time.name, names)], int(np.isnan(times).argmax()))}: the time is missing."
            )
        return Converted(values, labels, ids, times[:, 0]), replace(schema, features=features, time=time)

    def plain_values(self, records: Sequence[dict[str, Any]]) -> np.ndarray | None:
        """The inputs of records that need no cleaning, without the cost of a DataFrame. None if any of them do."""
        if self.na or self.time is not None:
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


def infer_schema(
    table: pd.DataFrame,
    targets: Sequence[str],
    *,
    id: str | None,
    time: str | None,
    ignore: Sequence[str],
    use: Sequence[str],
    categorical: Sequence[str],
    task: str | None,
    na: Sequence[str] | None,
    day_first: bool | None,
) -> Schema:
    names, codes = table.columns.tolist(), na or ()
    targets, ignore, use, categorical = (
        [require(name, names) for name in group] for group in (targets, ignore, use, categorical)
    )
    id, time = (None if name is None else require(name, names) for name in (id, time))
    if len(set(roles := [*targets, *filter(None, (id, time))])) < len(roles):
        raise ValueError("One column is given two roles among the targets, the id and the time.")

    def column(name: str) -> Column:
        sample = table[name].iloc[:: 1 + len(table) // 5000]
        if name in categorical or isinstance(sample.dtype, pd.CategoricalDtype):
            return Column(name, "category")
        if cells.holds_dates(sample, codes):
            return Column(name, "date", day_first=day_first)
        return Column(name, "category" if cells.share_of_numbers(sample, codes) < 0.5 else "number")

    features, ignored = [], dict.fromkeys(ignore, "as asked")
    for each in (column(name) for name in names if name not in (*targets, id, *ignore)):
        reason = "the time" if each.name == time and each.kind != "date" else _unfit(each, table, codes)
        if reason and each.name not in use:
            ignored[each.name] = reason
        else:
            features.append(each)
    if not features:
        reasons = "".join(f" {name!r} is ignored ({reason})." for name, reason in ignored.items())
        raise ValueError(f"No column is left to learn from.{reasons}")
    if time is not None and column(time).kind == "category":
        raise ValueError(f"The time column {time!r} holds neither dates nor numbers.")
    outputs = tuple(_target(column(name), table, task, codes) for name in targets)
    return Schema(
        tuple(features), outputs, id, None if time is None else column(time), None if na is None else tuple(na), ignored
    )


def _unfit(column: Column, table: pd.DataFrame, na: Sequence[str]) -> str | None:
    """Why a column should not be a feature unless the user insists."""
    head = table[column.name].iloc[:5000]
    if column.kind == "category":
        named = cells.text(head, na)
        named = named[named != ""]
        return "an id or free text" if named.nunique() > max(9, 0.8 * len(named)) else None
    if column.kind == "date":
        return None
    values = cells.numbers(head, table.attrs.get("decimal"), na)
    if len(values := values[~np.isnan(values)]) == 0:
        return "empty" if np.isnan(cells.share_of_numbers(table[column.name], na)) else None
    if len(values) < 10 or (values != values.round()).any() or len(np.unique(values)) < len(values):
        return None
    is_running = abs(np.sign(np.diff(values)).mean()) > 0.9 or np.ptp(values) < 1.5 * len(table)
    return "a running number or an id" if is_running or _ID_NAME.search(column.name) else None


def _target(column: Column, table: pd.DataFrame, task: str | None, na: Sequence[str]) -> Column:
    """Text means classes, and so do a few whole numbers that each repeat."""
    cells_of = table[column.name]
    seed: tuple[float, ...]
    if column.kind == "date":
        raise ValueError(f"The target {column.name!r} holds dates, which cannot be predicted.")
    if task == "regression":
        return replace(column, kind="number")
    if column.kind == "category" or types.is_bool_dtype(cells_of):
        found, seed = cells.text(cells_of, na).str.casefold().unique(), ()
    else:
        found = pd.unique(cells.numbers(cells_of, table.attrs.get("decimal"), na))
        found = found[~np.isnan(found)]
        are_few = 1 < len(found) <= min(_MOST_NUMBERED_CLASSES, max(2, cells_of.count() // 3))
        if len(found) == 0 or (task is None and not (are_few and (found == found.round()).all())):
            return column
        seed = (int(found[0]) if found[0].is_integer() else float(found[0]),)  # marks the classes as numbers
    if len(found) > _MOST_CLASSES:
        raise ValueError(
            f"The target {column.name!r} has {len(found)} different values; the limit for classes is {_MOST_CLASSES}."
        )
    return Column(column.name, "category", seed)
