"""A DataFrame, or a list of dicts, with its columns found by the names that a model knows."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from livesvm.limits import check_size
from livesvm.reading.cells import Marks
from livesvm.reading.names import find, tidy, tidy_names, with_tidy_names

Table: TypeAlias = pd.DataFrame | Sequence[dict[str, Any]]

_FEW_ROWS = 20  # up to here, Python's lists are quicker than pandas


class Sheet:
    """`has` says, for each row and each of the `wanted` names, whether the row has that column."""

    def __init__(self, table: Table, wanted: list[str], known: list[str]) -> None:
        self._wanted = wanted
        self._known = known
        self._frame: pd.DataFrame | None = None
        self._lists: dict[str, list[Any]] = {}
        self._found: dict[str, str] = {}
        self.others: list[str] = []  # the table's names that match none of the wanted ones
        self.marks = Marks()
        if isinstance(table, list | tuple) and all(isinstance(record, dict) for record in table):
            self._read_records(table)
        else:
            self._read_frame(with_tidy_names(table))

    def __len__(self) -> int:
        return len(self.has)

    def __contains__(self, name: str) -> bool:
        return name in self._found

    def few_cells(self, name: str) -> list[Any] | None:
        """A column as a list, if the table is short."""
        return self._lists[name] if len(self) <= _FEW_ROWS else None

    def column(self, name: str) -> pd.Series:
        if self._frame is None:
            return pd.Series(self._lists[name], dtype=object, name=name)
        return self._frame[self._found[name]]

    def place(self, row: int) -> str:
        """Where a row is, for messages. Tables read from files are indexed by line."""
        if self._frame is None:
            return f"row {row}"
        return f"{self._frame.index.name or 'row'} {self._frame.index[row]}"

    def _read_frame(self, frame: pd.DataFrame) -> None:
        check_size("The table", *frame.shape)
        if attrs := frame.attrs:
            self.marks = Marks.of(attrs)
        if "absent" in attrs:  # LIBSVM text leaves out zeros
            frame = frame.assign(**{name: attrs["absent"] for name in self._wanted if name not in frame})
        names = frame.columns.tolist()
        self._frame = frame
        self._found = self._match(names)
        self.has = np.array([[name in self._found for name in self._wanted]], bool).repeat(len(frame), axis=0)
        if len(frame) <= _FEW_ROWS:
            columns = dict(zip(names, frame.to_numpy(object).T.tolist(), strict=True))
            self._lists = {name: columns[spelled] for name, spelled in self._found.items()}

    def _read_records(self, records: Sequence[dict[str, Any]]) -> None:
        """Each record's names are matched by themselves, so that it is read the same alone or among others."""
        check_size("The table", len(records), len(self._wanted))
        wanted = set(self._wanted)
        if all(record.keys() >= wanted for record in records):  # the usual case, with no names to match
            self._found = dict(zip(self._wanted, self._wanted, strict=True))
            self._lists = {name: [record[name] for record in records] for name in self._wanted}
            self.others = [*dict.fromkeys(tidy(name) for record in records for name in record if name not in wanted)]
            self.has = np.ones((len(records), len(wanted)), bool)
            return
        keys_by_layout: dict[tuple[str, ...], dict[str, str]] = {}
        keys = []
        for record in records:
            if (layout := tuple(record)) not in keys_by_layout:
                names = tidy_names(layout)
                key_of = dict(zip(names, layout, strict=True))
                found = self._match(names)
                self._found |= found
                keys_by_layout[layout] = {name: key_of[spelled] for name, spelled in found.items()}
            keys.append(keys_by_layout[layout])
        pairs = list(zip(records, keys, strict=True))
        self._lists = {name: [row[key[name]] if name in key else None for row, key in pairs] for name in self._found}
        has = [[name in key for name in self._wanted] for key in keys]
        self.has = np.array(has, bool).reshape(len(records), len(self._wanted))

    def _match(self, names: list[str]) -> dict[str, str]:
        exact = set(names)
        alike = {name.casefold() for name in names}
        found = {}
        for name in self._wanted:
            if name in exact:
                found[name] = name
            elif name.casefold() in alike and (spelled := find(name, names, self._known)) is not None:
                found[name] = spelled
        taken = {*found.values(), *self.others}
        self.others += [name for name in names if name not in taken]
        return found
