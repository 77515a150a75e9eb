"""Rows as CSV, in which the user's text stays text."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pandas.api.types import is_float_dtype
from pyarrow import compute as pc
from pyarrow import csv

from livesvm._files import replacing
from livesvm.reading.cells import spelled

_HARMLESS = r"^(-?[\d.]*|\w*)$"
_FORMULA = r"^([\s\pZ]*[-+=@])"
_SIGNED_NUMBER = r"^\s*[-+][\d.,\s]*([eE][-+]?\d+)?$"
_NEEDS_QUOTES = r'[",\r\n]'


def write_csv(pieces: Iterable[tuple[pd.DataFrame, pd.DataFrame]], output: Path | None) -> None:
    """Each piece is some input rows and the columns to add to them."""
    with nullcontext(sys.stdout.buffer) if output is None else replacing(output) as file:
        for part in csv_parts(pieces):
            file.write(part)


def csv_parts(pieces: Iterable[tuple[pd.DataFrame, pd.DataFrame]]) -> Iterator[bytes | pa.Buffer]:
    """The header, and then each piece's lines."""
    for number, (rows, added) in enumerate(pieces):
        table = rows.drop(columns=added.columns, errors="ignore").join(_flattened(added))
        if number == 0:
            header = pd.DataFrame(columns=_as_text(pa.array(map(str, table.columns))).to_pylist())
            yield header.to_csv(index=False, lineterminator="\n").encode()
        yield _lines(table)


def _flattened(added: pd.DataFrame) -> pd.DataFrame:
    """The similar rows' lists become text."""
    if "similar_rows" not in added:
        return added

    def words(row: dict[str, Any]) -> str:
        return ", ".join(f"{name} {spelled(cell)}" for name, cell in row.items() if cell is not None)

    ids = ["; ".join(map(str, each)) for each in added["similar_ids"]]
    return added.assign(similar_ids=ids, similar_rows=["; ".join(map(words, each)) for each in added["similar_rows"]])


def _lines(table: pd.DataFrame) -> pa.Buffer:
    """PyArrow is many times quicker than pandas, but it quotes all text or none."""
    columns, quoting = {}, "none"
    for name, cells in table.items():
        column = pa.array(cells if is_float_dtype(cells) else cells.astype("string[pyarrow]"))
        if not (is_float_dtype(cells) or pc.all(pc.match_substring_regex(column, _HARMLESS)).as_py()):
            column = _as_text(column)
            quoting = "needed" if pc.any(pc.match_substring_regex(column, _NEEDS_QUOTES)).as_py() else quoting
        columns[str(name)] = column
    options = csv.WriteOptions(include_header=False, quoting_style=quoting)
    csv.write_csv(pa.table(columns), lines := pa.BufferOutputStream(), options)
    return lines.getvalue()


def _as_text(cells: pa.Array) -> pa.Array:
    """A cell that a spreadsheet would run as a formula gets a leading apostrophe."""
    guarded = pc.replace_substring_regex(cells, _FORMULA, r"'\1")
    return pc.if_else(pc.match_substring_regex(cells, _SIGNED_NUMBER), cells, guarded)
