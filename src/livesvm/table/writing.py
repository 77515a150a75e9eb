"""Rows with added columns, written in the format that the file's name says. The user's text stays text."""

import gzip
import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from livesvm._files import replacing, require_folder_of
from livesvm.reading.cells import spelled
from livesvm.table import csv_text, typed_files

Pieces = Iterable[tuple[pd.DataFrame, pd.DataFrame]]  # each is some input rows, and the columns to add to them

_WRITERS = {".xlsx": typed_files.write_xlsx, ".parquet": typed_files.write_parquet, ".pq": typed_files.write_parquet}
_NOT_WRITTEN = (".xls", ".xlsm", ".xlsb", ".ods", ".json", ".html", ".htm", ".xml", ".zip", ".feather", ".pdf")


def check_output(output: Path | None) -> None:
    """Before the work starts."""
    if output is not None:
        require_folder_of(output)
        if output.suffix.lower() in _NOT_WRITTEN:
            raise ValueError(f"A table cannot be written as {output.suffix}. Name it .csv, .xlsx or .parquet.")


def write_table(pieces: Pieces, output: Path | None) -> None:
    """With no `output`, as CSV on stdout."""
    check_output(output)
    if output is None:
        sys.stdout.buffer.writelines(csv_parts(pieces))
        return
    suffixes = [each.lower() for each in output.suffixes[-2:]] or [""]
    with replacing(output) as file:
        if suffixes[-1] in _WRITERS:
            _WRITERS[suffixes[-1]](_tables(pieces), file)
            return
        parts = csv_parts(pieces, is_for_excel=True, separator="\t" if ".tsv" in suffixes else None)
        file.writelines(map(gzip.compress, parts) if suffixes[-1] == ".gz" else parts)


def csv_parts(pieces: Pieces, is_for_excel: bool = False, separator: str | None = None) -> Iterator[Any]:
    """Bytes, in the first input's dialect. Excel reads text that is not ASCII rightly only after a byte-order mark."""
    tables = _tables(pieces)
    first = next(tables)
    dialect = csv_text.Dialect.of(first.attrs, separator)
    parts = chain(
        [csv_text.header(first, dialect)], (csv_text.lines(table, dialect) for table in chain([first], tables))
    )
    start = b"".join((next(parts), next(parts)))
    yield (
        csv_text.BYTE_ORDER_MARK * (is_for_excel and not (start.isascii() and first.attrs.get("is_ascii", True)))
        + start
    )
    yield from parts


def with_row_numbers(rows: pd.DataFrame) -> pd.DataFrame:
    """For `TableModel.rows`. With no id column the index has the ids, and no writer keeps an index."""
    return rows if rows.index.name is None else rows.reset_index(names="row" if "row" not in rows else "row number")


def _tables(pieces: Pieces) -> Iterator[pd.DataFrame]:
    for rows, added in pieces:
        table = rows.drop(columns=added.columns, errors="ignore").join(_flattened(added))
        table.attrs = rows.attrs | {"added": list(added.columns)}
        yield table


def _flattened(added: pd.DataFrame) -> pd.DataFrame:
    """The similar rows' lists become text."""
    if "similar_rows" not in added:
        return added

    def words(row: dict[str, Any]) -> str:
        return ", ".join(f"{name} {spelled(cell)}" for name, cell in row.items() if cell is not None)

    ids = ["; ".join(map(str, each)) for each in added["similar_ids"]]
    return added.assign(similar_ids=ids, similar_rows=["; ".join(map(words, each)) for each in added["similar_rows"]])
