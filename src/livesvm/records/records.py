"""The rows as they were given, in the order of the series."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import numpy as np

from livesvm._growing import Growing
from livesvm._undo import Undo
from livesvm.reading.schema import Column, Schema
from livesvm.records.marks import TimeMarks
from livesvm.records.spellings import Spellings


class Retest(NamedTuple):
    """Every result given for a row that was tested again."""

    results: tuple[float, ...]
    rule: str | None  # None for the model's own


Tests = dict[int, Retest]  # by target

NO_KEYS = np.empty(0, np.int64)
UNMATCHED = np.inf  # the `order` of a result whose row has not come
_TIMELESS = -1e300  # the `order` of rows whose times format 1 did not keep
_ABSENT = -1


@cache
def row_type(columns: int, targets: int) -> np.dtype:
    return np.dtype(
        [
            ("key", np.int64),  # the row's number in order of arrival
            ("order", np.float64),  # its time, or with no time column its key
            ("cells", np.float64, (columns,)),
            ("added_in", np.int64),  # a change's number
            ("added_at", np.int64),  # seconds since 1970
            ("result_in", np.int64, (targets,)),  # 0 while there is no result
            ("result_at", np.int64, (targets,)),
            ("predicted", np.float64, (targets,)),  # as issued when the row came; for classes, a category
            ("margin", np.float64, (targets,)),  # the interval's half-width, or the winning class's lead
            ("is_confirmed", np.int64),  # the user vouches for its results and its time
        ]
    )


def order_of(fields: np.ndarray, has_inputs: np.ndarray, schema: Schema) -> np.ndarray:
    order = fields["key"] if schema.time is None else np.fmax(fields["cells"][:, schema.time], _TIMELESS)
    return np.where(has_inputs, order, UNMATCHED)


class Rows(NamedTuple):
    """Some rows, apart from the records."""

    fields: np.ndarray  # of `row_type`
    ids: list[str] | None
    tests: dict[int, Tests]  # by key


class Records:
    """`fields` is sorted by order and then key, so unmatched results come last. `replace` makes every change."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.marks = TimeMarks()
        self.next_key = 0
        self.spellings: dict[int, Spellings] = defaultdict(Spellings)  # by column
        self.tests: dict[int, Tests] = {}
        self.aged_out: frozenset[str] = frozenset()  # ids whose rows format 1 had let go
        self._fields = Growing(self.blank(0))
        self._position_of = Growing(NO_KEYS)  # by key
        self._id_of = Growing(np.empty(0, object))  # by key
        self._keys_of: dict[str, tuple[int, ...]] | None = None

    @property
    def fields(self) -> np.ndarray:
        return self._fields.items

    @property
    def matched(self) -> int:
        """How many rows have their inputs."""
        return int(self.fields["order"].searchsorted(UNMATCHED))

    def first_waiting(self) -> int:
        """The rows before it wait for no result. Where results are joined by time, most rows never get one."""
        if self.schema.key or self.schema.time is None:
            return 0
        return int(self.fields["result_in"][: self.matched].nonzero()[0].max(initial=-1)) + 1

    @property
    def keys_of(self) -> dict[str, tuple[int, ...]]:
        """By id. An id that was used again has several. Predicting does not need it, so it is made on demand."""
        if self._keys_of is None:
            keys = self.fields["key"]
            self._keys_of = _added({}, self._id_of.items[keys].tolist(), keys.tolist()) if self.schema.key else {}
        return self._keys_of

    def blank(self, count: int) -> np.ndarray:
        fields = np.zeros(count, row_type(len(self.schema.columns), self.schema.target_count))
        fields["cells"] = fields["predicted"] = fields["margin"] = np.nan
        return fields

    def positions(self, keys: np.ndarray) -> np.ndarray:
        """Of those keys that are held."""
        positions = self._position_of.items[keys[keys < len(self._position_of.items)]]
        return positions[positions != _ABSENT]

    def holds(self, keys: np.ndarray) -> np.ndarray:
        """For keys that have been given out."""
        return self._position_of.items[keys] != _ABSENT

    def names(self, positions: np.ndarray | slice) -> np.ndarray:
        """What the user calls each row: its id, or without ids its key."""
        keys = self.fields["key"][positions]
        return self._id_of.items[keys] if self.schema.key else keys.copy()

    def take(self, positions: np.ndarray) -> Rows:
        fields = self.fields[positions]
        ids = self._id_of.items[fields["key"]].tolist() if self.schema.key else None
        tests = {key: self.tests[key] for key in fields["key"].tolist() if key in self.tests} if self.tests else {}
        return Rows(fields, ids, tests)

    def replace(self, gone: np.ndarray, new: Rows, undo: Undo) -> tuple[Rows, int]:
        """Take out the rows with the keys `gone`, and put in `new`. Returns those, and the first position moved."""
        undo.attributes(self)
        positions = self.positions(gone)
        old = self.take(positions)
        start = int(positions.min(initial=len(self.fields)))
        if len(new.fields):
            start = min(start, int(self.fields["order"].searchsorted(new.fields["order"].min())))
        tail = new.fields
        if start < len(self.fields):
            staying = np.delete(self.fields[start:], positions - start)
            tail = np.empty(len(staying) + len(new.fields), staying.dtype)
            tail[: len(staying)] = staying
            tail[len(staying) :] = new.fields
        if len(tail) > 1 and not (np.diff(tail["order"].clip(max=np.finfo(float).max)) > 0).all():
            tail = tail[np.lexsort((tail["key"], tail["order"]))]
        self._fields.splice(start, tail, undo)
        self._index(old, new, start, undo)
        if old.tests or new.tests:
            self.tests = {key: tests for key, tests in self.tests.items() if key not in old.tests} | new.tests
        return old, start

    def set_schema(self, schema: Schema, undo: Undo) -> None:
        """Cells follow their column's name. A column that is new is empty."""
        undo.attributes(self)
        before = self.schema
        self.schema = schema
        if schema.names == before.names:
            return
        position_of = {name: at for at, name in enumerate(schema.names)}
        moves = {at: position_of[name] for at, name in enumerate(before.names) if name in position_of}
        fields = self.blank(len(self.fields))
        for name in set(fields.dtype.names or ()) - {"cells"}:
            fields[name] = self.fields[name]
        fields["cells"][:, list(moves.values())] = self.fields["cells"][:, list(moves)]
        self._fields = Growing(fields)
        self.spellings = defaultdict(Spellings, {moves[at]: each for at, each in self.spellings.items() if at in moves})

    def log(self, positions: np.ndarray, target: int, predicted: np.ndarray, margins: np.ndarray | float) -> None:
        """Record predictions for rows that the change in hand has added, and whose undoing removes them."""
        self.fields["predicted"][positions, target] = predicted
        self.fields["margin"][positions, target] = margins

    def schema_without_unused_kinds(self) -> Schema:
        """A column that is not required, and has no cell left, is as undecided as it was before its first."""
        schema = self.schema
        is_unused = np.isnan(self.fields["cells"]).all(axis=0)
        columns = list(schema.columns)
        for at in range(schema.input_count):
            if is_unused[at] and not columns[at].is_required and at != schema.time:
                columns[at] = Column(columns[at].name, "empty", is_required=False)
        return dataclasses.replace(schema, columns=tuple(columns))

    def with_kinds_in_use(self, earlier: Schema) -> Schema:
        """An earlier schema, but for its undecided columns that have cells now."""
        has_cells = ~np.isnan(self.fields["cells"]).all(axis=0)
        used = {each.name: each for each, is_used in zip(self.schema.columns, has_cells, strict=True) if is_used}
        columns = (used.get(each.name, each) if each.kind == "empty" else each for each in earlier.columns)
        return dataclasses.replace(earlier, columns=tuple(columns))

    def erase_unused_spellings(self, still_needed: dict[int, np.ndarray], undo: Undo) -> None:
        """`still_needed` has categories, by column, to keep though no row has them."""
        for at, spellings in self.spellings.items():
            cells = self.fields["cells"][:, at]
            spellings.keep_only(np.unique(cells), still_needed.get(at, NO_KEYS), undo)

    def _index(self, old: Rows, new: Rows, start: int, undo: Undo) -> None:
        old_keys = old.fields["key"]
        new_keys = new.fields["key"]
        self.next_key = max(self.next_key, int(new_keys.max(initial=-1)) + 1)
        known = len(self._position_of.items)
        if self.next_key > known:
            self._position_of.splice(known, np.full(self.next_key - known, _ABSENT), undo)
            self._id_of.splice(known, np.full(self.next_key - known, None), undo)
        moved = self.fields["key"][start:]
        _assign(self._position_of.items, old_keys, _ABSENT, undo)
        _assign(self._position_of.items, moved, np.arange(start, len(self.fields)), undo)
        if old.ids is None or new.ids is None:
            return
        _assign(self._id_of.items, old_keys, None, undo)
        _assign(self._id_of.items, new_keys, np.array(new.ids, object), undo)
        if (keys_of := self._keys_of) is not None:
            before = {each: keys_of.get(each, ()) for each in (*old.ids, *new.ids)}
            undo.call(lambda: _restore(keys_of, before))
            for each, key in zip(old.ids, old_keys.tolist(), strict=True):
                _restore(keys_of, {each: tuple(other for other in keys_of[each] if other != key)})
            _added(keys_of, new.ids, new_keys.tolist())


def _assign(array: np.ndarray, index: np.ndarray, values: object, undo: Undo) -> None:
    if len(index):
        undo.items(array, index)
        array[index] = values


def _added(keys_of: dict[str, tuple[int, ...]], ids: Iterable[str], keys: list[int]) -> dict[str, tuple[int, ...]]:
    for each, key in zip(ids, keys, strict=True):
        keys_of[each] = (*keys_of[each], key) if each in keys_of else (key,)
    return keys_of


def _restore(keys_of: dict[str, tuple[int, ...]], entries: dict[str, tuple[int, ...]]) -> None:
    for each, keys in entries.items():
        if keys:
            keys_of[each] = keys
        else:
            keys_of.pop(each, None)
