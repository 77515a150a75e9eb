"""Rows as CSV, in which the user's text stays text."""

import sys
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pandas.api.types import is_float_dtype
from pyarrow import csv

from livesvm._files import replacing

_SIGNED_NUMBER = r"\s*[-+][\d.,\s]*(?:[eE][-+]?\d+)?"
_NEEDS_QUOTES = r'[",\r\n]'


def write_csv(pieces: Iterable[tuple[pd.DataFrame, pd.DataFrame]], output: Path | None) -> None:
    """Each piece is some input rows and the columns to add to them."""
    with nullcontext(sys.stdout.buffer) if output is None else replacing(output) as file:
        for number, (rows, added) in enumerate(pieces):
            table = rows.drop(columns=added.columns, errors="ignore").join(added.round(12))
            if number == 0:
                header = pd.DataFrame(columns=_as_text(table.columns.to_series()))
                file.write(header.to_csv(index=False, lineterminator="\n").encode())
            file.write(_lines(table))


def _lines(table: pd.DataFrame) -> pa.Buffer:
    """PyArrow is many times quicker than pandas, but it quotes all text or none."""
    texts = {name: _as_text(cells) for name, cells in table.items() if not is_float_dtype(cells)}
    quoting = "needed" if any(cells.str.contains(_NEEDS_QUOTES).any() for cells in texts.values()) else "none"
    body = pa.table({str(name): pa.array(texts.get(name, cells)) for name, cells in table.items()})
    options = csv.WriteOptions(include_header=False, quoting_style=quoting)
    csv.write_csv(body, lines := pa.BufferOutputStream(), options)
    return lines.getvalue()


def _as_text(cells: pd.Series) -> pd.Series:
    """A cell that a spreadsheet would run as a formula gets a leading apostrophe."""
    cells = cells.astype("string[pyarrow]").fillna("")
    is_formula = cells.str.match("[\\s\N{NO-BREAK SPACE}]*[-+=@]") & ~cells.str.fullmatch(_SIGNED_NUMBER)
    return cells.mask(is_formula, "'" + cells) if is_formula.any() else cells
