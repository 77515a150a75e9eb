"""What each column's cells mean, and the columns' roles. It is settled once, and saved with the model."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

# "code" is a category spelled as a number, and "flag" is True or False.
_CATEGORY_KINDS = ("text", "code", "flag")


@dataclass(frozen=True)
class Column:
    name: str
    kind: str  # "number", "date", a kind of category, or "empty" until it has a cell
    decimal: str | None = None
    day_first: bool | None = None
    utc_offset: int = 0  # in seconds, of its first time; a time that names no zone is in that one
    truth: tuple[str, str] | None = None  # a target's words for false and true, if those are its classes
    is_required: bool = True  # it was a feature at the fit, so new rows must have it
    missing_code: float | None = None  # guessed by format 1, which did not keep the cells that showed it
    unit: str | None = None  # that a number's cells were written with
    time_format: str | None = None  # as --time-format takes it
    clock: str | None = None  # the column that has a date's time of day

    @property
    def is_category(self) -> bool:
        return self.kind in _CATEGORY_KINDS

    def plain(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "kind": self.kind,
            "decimal": self.decimal,
            "day_first": self.day_first,
            "utc_offset": self.utc_offset,
            "truth": self.truth and list(self.truth),
            "required": self.is_required,
            "missing_code": self.missing_code,
        } | {name: getattr(self, name) for name in ("unit", "time_format", "clock") if getattr(self, name)}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "Column":
        return cls(
            plain["name"],
            plain["kind"],
            plain["decimal"],
            plain["day_first"],
            plain["utc_offset"],
            plain["truth"] and tuple(plain["truth"]),
            plain["required"],
            plain["missing_code"],
            plain.get("unit"),
            plain.get("time_format"),
            plain.get("clock"),
        )

    def value_of(self, spelling: str) -> Any:
        """A category in the type in which it was given."""
        if self.kind == "flag":
            return spelling == "True"
        if self.kind == "code":
            number = float(spelling)
            return int(number) if number.is_integer() else number
        return spelling


@dataclass(frozen=True)
class Schema:
    """A column is known by its position in `columns`, where the targets come last."""

    columns: tuple[Column, ...]
    target_count: int
    key: tuple[str, ...]  # the columns that make a row's id
    time: int | None
    left_out: dict[str, str]  # columns that are never recorded, with the reason
    dated_key: tuple[Column, ...] = ()  # those of the key's columns that are matched as times
    sheet: str | None = None  # of the workbook that it was fitted on

    @property
    def input_count(self) -> int:
        return len(self.columns) - self.target_count

    @property
    def targets(self) -> tuple[Column, ...]:
        return self.columns[self.input_count :]

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def known_names(self) -> list[str]:
        """With those that are not recorded as cells."""
        return [*dict.fromkeys((*self.names, *self.key, *self.left_out))]

    @cached_property
    def dates(self) -> list[int]:
        return self.of_kind("date")

    @property
    def stamp(self) -> int | None:
        """The time column, or else the only column of dates."""
        return self.dates[0] if self.time is None and len(self.dates) == 1 else self.time

    @cached_property
    def undecided(self) -> list[int]:
        return self.of_kind("empty")

    @cached_property
    def categories(self) -> list[int]:
        return self.of_kind(*_CATEGORY_KINDS)

    @cached_property
    def numbers(self) -> list[int]:
        return self.of_kind("number")

    def plain(self) -> dict[str, Any]:
        return {
            "columns": [column.plain() for column in self.columns],
            "targets": self.target_count,
            "key": list(self.key),
            "time": self.time,
            "left_out": dict(self.left_out),
            "dated_key": [column.plain() for column in self.dated_key],
            "sheet": self.sheet,
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "Schema":
        columns = tuple(map(Column.from_plain, plain["columns"]))
        dated_key = tuple(map(Column.from_plain, plain.get("dated_key", ())))
        return cls(
            columns,
            plain["targets"],
            tuple(plain["key"]),
            plain["time"],
            dict(plain["left_out"]),
            dated_key,
            plain.get("sheet"),
        )

    def kinds_of(self, positions: Iterable[int]) -> dict[str, str]:
        """By name, in the user's terms: "number", "date" or "category"."""
        columns = (self.columns[at] for at in positions)
        return {each.name: "category" if each.is_category else each.kind.replace("empty", "number") for each in columns}

    def role_of(self, name: str) -> str | None:
        """For a column that cannot be an input."""
        if any(name == column.clock for column in self.columns):
            return "part of the time"
        if name in self.key:
            return "an id column"
        return "a target" if name in self.names[self.input_count :] else None

    def with_input(self, name: str) -> "Schema":
        """With one more, which is empty. The other inputs keep their positions."""
        columns = (*self.columns[: self.input_count], Column(name, "empty", is_required=False), *self.targets)
        left_out = {each: reason for each, reason in self.left_out.items() if each != name}
        return replace(self, columns=columns, left_out=left_out)

    def of_kind(self, *kinds: str) -> list[int]:
        return [at for at, column in enumerate(self.columns) if column.kind in kinds]


def joined_id(parts: Iterable[str]) -> str:
    """The id of a row whose key has several columns, such as H17|2. A bar in a cell gets a backslash."""
    return "|".join(part.replace("\\", "\\\\").replace("|", "\\|") for part in parts)


def id_parts(row_id: str) -> list[str]:
    return [re.sub(r"\\(.)", r"\1", part, flags=re.DOTALL) for part in re.findall(r"(?s)(?:\\.|[^|\\])+", row_id)]
