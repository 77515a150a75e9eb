"""Declaring the shape of a tree, and checking a tree against it.

| schema                 | matches                                                       |
|------------------------|---------------------------------------------------------------|
| `str`, `dict`, ...     | an instance. `float` takes integers too; neither takes a bool |
| `None`, `object`       | None; anything                                                |
| `{"name": schema}`     | a dict with these entries and no others                       |
| `[schema]`             | a list of any length                                          |
| `(schema, schema)`     | a tuple of that length                                        |

The classes below give the rest. `int | None` is short for `OneOf(int, None)`.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from types import UnionType
from typing import Any, NamedTuple, get_args

import numpy as np

Schema = Any

# NumPy's scalars count, since they are saved as Python's.
_SCALARS: dict[type, tuple[type, ...]] = {
    bool: (bool, np.bool_),
    int: (int, np.integer),
    float: (float, int, np.floating, np.integer),
}


@dataclass(frozen=True)
class Array:
    """An array with `rank` dimensions. A `dtype` of None allows any."""

    dtype: type | None
    rank: int


@dataclass(frozen=True)
class DictOf:
    """A dict with any number of entries."""

    keys: Schema
    values: Schema


@dataclass(frozen=True)
class TupleOf:
    """A tuple of any length."""

    items: Schema


@dataclass(frozen=True)
class Omissible:
    """An entry that a dict may lack."""

    schema: Schema


class OneOf:
    """Whatever matches any of `choices`."""

    def __init__(self, *choices: Schema) -> None:
        self.choices = choices


class _Mismatch(NamedTuple):
    path: tuple[Any, ...]
    complaint: str

    def under(self, key: Any) -> "_Mismatch":
        return _Mismatch((key, *self.path), self.complaint)


def check(tree: Any, schema: Schema) -> None:
    """Raise a ValueError that names the first place where `tree` does not match `schema`.

    >>> check({"rows": [{"id": 7}, {"id": 0.5}]}, {"rows": [{"id": int | str}]})
    Traceback (most recent call last):
    ValueError: rows[1].id should be int or str, not float
    """
    if mismatch := _mismatch(tree, schema):
        path = "".join(f".{key}" if isinstance(key, str) else f"[{key}]" for key in mismatch.path)
        raise ValueError(f"{path.removeprefix('.') or 'the tree'} {mismatch.complaint}")


def _mismatch(tree: Any, schema: Schema) -> _Mismatch | None:
    if isinstance(schema, Array):
        return None if _is_array(tree, schema) else _wrong_kind(tree, schema)
    if isinstance(schema, type):
        return None if _is_instance(tree, schema) else _wrong_kind(tree, schema)
    if isinstance(schema, dict) and isinstance(tree, dict):
        return _among_entries(tree, schema)
    if isinstance(schema, TupleOf) and isinstance(tree, tuple):
        return _among_items(tree, schema.items)
    if isinstance(schema, list) and isinstance(tree, list):
        return _among_items(tree, schema[0])
    if isinstance(schema, tuple) and isinstance(tree, tuple) and len(tree) == len(schema):
        return _first((at, item, schema[at]) for at, item in enumerate(tree))
    if isinstance(schema, DictOf) and isinstance(tree, dict):
        keys = ((key, key, schema.keys) for key in tree)
        return _first(keys) or _first((key, value, schema.values) for key, value in tree.items())
    if isinstance(schema, OneOf | UnionType):
        return _among_choices(tree, schema)
    if isinstance(schema, Omissible):
        return _mismatch(tree, schema.schema)
    return None if schema is None and tree is None else _wrong_kind(tree, schema)


def _is_instance(tree: Any, kind: type) -> bool:
    if isinstance(tree, bool):
        return kind in (bool, object)
    return isinstance(tree, _SCALARS.get(kind, kind))


def _is_array(tree: Any, schema: Array) -> bool:
    if not isinstance(tree, np.ndarray) or tree.ndim != schema.rank:
        return False
    return schema.dtype in (None, tree.dtype.type) or tree.dtype == schema.dtype


def _first(parts: Iterable[tuple[Any, Any, Schema]]) -> _Mismatch | None:
    for key, value, schema in parts:
        if mismatch := _mismatch(value, schema):
            return mismatch.under(key)
    return None


def _among_entries(tree: dict[Any, Any], schema: dict[str, Schema]) -> _Mismatch | None:
    if tree.keys() != schema.keys():
        for key in tree:
            if key not in schema:
                return _Mismatch((key,), "is not expected")
        for key, entry in schema.items():
            if key not in tree and not isinstance(entry, Omissible):
                return _Mismatch((key,), "is missing")
    for key, value in tree.items():
        if type(value) is not schema[key] and (mismatch := _mismatch(value, schema[key])):
            return mismatch.under(key)
    return None


def _among_items(items: list[Any] | tuple[Any, ...], schema: Schema) -> _Mismatch | None:
    choices = _choices(schema)
    if all(kind in choices for kind in set(map(type, items))):  # the quick way through a long list of ids
        return None
    return _first((at, item, schema) for at, item in enumerate(items))


def _among_choices(tree: Any, schema: Schema) -> _Mismatch | None:
    inside = None
    for choice in _choices(schema):
        mismatch = _mismatch(tree, choice)
        if mismatch is None:
            return None
        if mismatch.path:  # this choice fitted on the outside, so its complaint says more
            inside = mismatch
    return inside or _wrong_kind(tree, schema)


def _choices(schema: Schema) -> tuple[Schema, ...]:
    if isinstance(schema, OneOf):
        return schema.choices
    return get_args(schema) if isinstance(schema, UnionType) else (schema,)


def _wrong_kind(tree: Any, schema: Schema) -> _Mismatch:
    found = Array(tree.dtype.type, tree.ndim) if isinstance(tree, np.ndarray) else type(tree)
    return _Mismatch((), f"should be {_describe(schema)}, not {_describe(found)}")


def _describe(schema: Schema) -> str:
    match schema:
        case OneOf() | UnionType():
            return " or ".join(_describe(choice) for choice in _choices(schema))
        case Array(dtype, rank):
            return f"a {rank}-D array" + ("" if dtype is None else f" of {np.dtype(dtype).name}")
        case dict() | DictOf():
            return "dict"
        case list():
            return "list"
        case TupleOf():
            return "tuple"
        case tuple():
            return f"a tuple of {len(schema)}"
    return "None" if schema in (None, type(None)) else schema.__name__
