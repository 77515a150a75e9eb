"""A table as CSV, in which no cell can be run as a formula."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa
from pandas.api.types import is_float_dtype
from pyarrow import compute as pc

BYTE_ORDER_MARK = "\N{ZERO WIDTH NO-BREAK SPACE}".encode()

_HARMLESS = r"^(-?[\d.]*|\w*)$"
_FORMULA = r"^([\s\pZ]*[-+=@])"
_SIGNED_NUMBER = r"^\s*[-+][\d.,\s]*([eE][-+]?\d+)?( ?(%|°[CF]))?$"


class Dialect(NamedTuple):
    separator: str
    decimal: str

    @classmethod
    def of(cls, attrs: Mapping[Any, Any], separator: str | None = None) -> "Dialect":
        """Of the file that a table was read from. Spaces cannot show a blank cell, so commas take their place."""
        own = attrs.get("separator", ",").replace(" ", ",")
        decimal = attrs.get("decimal") or attrs.get("decimal_shown") or "."
        return cls(separator or own, decimal if "separator" in attrs else ".")


def header(table: pd.DataFrame, dialect: Dialect) -> bytes:
    names = _as_text(pa.array(map(str, table.columns), pa.large_string()), dialect)
    return (dialect.separator.join(names.to_pylist()) + "\n").encode()


def lines(table: pd.DataFrame, dialect: Dialect) -> pa.Buffer | bytes:
    """PyArrow's own writer quotes all text or none, and has no decimal comma. pandas' is many times slower."""
    if len(table) == 0:
        return b""
    columns = [pc.fill_null(_cells(cells, dialect), "") for _, cells in table.items()]
    text = pa.large_string()
    rows = pc.binary_join_element_wise(*columns, pa.scalar(dialect.separator, text))
    rows = pc.binary_join_element_wise(rows, pa.scalar("", text), pa.scalar("\n", text))
    rows = rows.combine_chunks() if isinstance(rows, pa.ChunkedArray) else rows
    return rows.buffers()[2][: pc.sum(pc.binary_length(rows)).as_py()]


def _cells(cells: pd.Series, dialect: Dialect) -> pa.Array:
    if not is_float_dtype(cells):
        return _as_text(pa.array(cells.astype("string[pyarrow]")).cast(pa.large_string()), dialect)
    numbers = pa.array(cells).cast(pa.large_string())
    return numbers if dialect.decimal == "." else _quoted(pc.replace_substring(numbers, ".", dialect.decimal), dialect)


def _as_text(cells: pa.Array, dialect: Dialect) -> pa.Array:
    """A cell that a spreadsheet would run as a formula gets a leading apostrophe."""
    if pc.all(pc.match_substring_regex(cells, _HARMLESS)).as_py():
        return cells
    guarded = pc.replace_substring_regex(cells, _FORMULA, r"'\1")
    return _quoted(pc.if_else(pc.match_substring_regex(cells, _SIGNED_NUMBER), cells, guarded), dialect)


def _quoted(cells: pa.Array, dialect: Dialect) -> pa.Array:
    """Excel splits at its own locale's separator, so a cell that has any of the usual ones is quoted."""
    others = "," * (dialect.separator != ";" and dialect.decimal != ",") + ";\t"
    needs_quotes = pc.match_substring_regex(cells, f'["\r\n{dialect.separator}{others}]')
    if not pc.any(needs_quotes).as_py():
        return cells
    return pc.if_else(
        needs_quotes, pc.replace_substring_regex(pc.replace_substring(cells, '"', '""'), "(?s)^(.*)$", r'"\1"'), cells
    )
