"""Tables as workbooks and as Parquet, where numbers are numbers and times are times."""

from collections.abc import Iterator
from itertools import chain
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api import types

from livesvm.reading import cells, dates
from livesvm.reading.schema import Column

_MOST_SHEET_ROWS, _MOST_SHEET_COLUMNS, _MOST_CELL_CHARACTERS = 1_048_576, 16_384, 32_767
_NOT_A_NUMBER = r"[-+]?0\d.*|[-+]?\d{16,}|\d+[eE]\d+"  # as 007, an id of many digits, or a heat such as 12E4
_ISO_TIME = r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?"
_COLUMN_WIDTHS = 10, 40  # characters
_WORKBOOK = {
    "constant_memory": True,
    "strings_to_formulas": False,
    "strings_to_urls": False,
    "remove_timezone": True,
    "default_date_format": "yyyy-mm-dd hh:mm:ss",
}


def write_xlsx(tables: Iterator[pd.DataFrame], file: IO[bytes]) -> None:
    from xlsxwriter import Workbook  # only workbooks need it

    with Workbook(file, _WORKBOOK) as workbook:
        sheet = workbook.add_worksheet()
        row = 0
        for table in tables:
            if row + len(table) >= _MOST_SHEET_ROWS or table.shape[1] > _MOST_SHEET_COLUMNS:
                raise ValueError(
                    f"A sheet holds {_MOST_SHEET_ROWS - 1:,} rows and {_MOST_SHEET_COLUMNS:,} columns. "
                    "Write .csv or .parquet."
                )
            table = _typed(table, _kinds(table))
            if row == 0:
                _write_header(sheet, table, workbook.add_format({"bold": True}))
            for line in zip(*(_sheet_cells(each) for _, each in table.items()), strict=True):
                row += 1
                for at, cell in enumerate(line):
                    # `write` would take {=...} for a formula, whatever the options.
                    (sheet.write_string if isinstance(cell, str) else sheet.write)(row, at, cell)


def write_parquet(tables: Iterator[pd.DataFrame], file: IO[bytes]) -> None:
    from pyarrow.parquet import ParquetWriter  # slow to import

    first = next(tables)
    kinds = _kinds(first)
    schema = pa.Schema.from_pandas(_typed(first, kinds), preserve_index=False).remove_metadata()
    schema = pa.schema([field.with_type(pa.string()) if field.type == pa.null() else field for field in schema])
    with ParquetWriter(file, schema) as writer:
        for table in chain([first], tables):
            writer.write_table(pa.Table.from_pandas(_typed(table, kinds), schema, preserve_index=False))


def _kinds(table: pd.DataFrame) -> dict[str, str]:
    """Of the input's columns of text that are plainly numbers or times. Ids stay text, whatever they look like."""
    kinds = {}
    for name, column in table.items():
        if not isinstance(column.dtype, pd.StringDtype) or name in (*table.attrs["added"], *table.attrs.get("ids", ())):
            continue
        texts = cells.text(column)[lambda each: each != ""]
        if len(texts) and texts.str.fullmatch(_ISO_TIME).all() and dates.are_dates(texts.drop_duplicates()).all():
            kinds[str(name)] = "date"
        elif len(texts) and cells.are_numbers(texts).all() and not _are_labels(texts.drop_duplicates()):
            kinds[str(name)] = "number"
    return kinds


def _are_labels(distinct: pd.Series) -> bool:
    """As numbers they would lose something, such as what tells lot 1.1 from 1.10."""
    shortened = distinct.str.replace(r"([.,]\d+?)0+$", r"\1", regex=True)
    return bool(distinct.str.fullmatch(_NOT_A_NUMBER).any() or shortened.duplicated().any())


def _typed(table: pd.DataFrame, kinds: dict[str, str]) -> pd.DataFrame:
    marks = cells.Marks.of(table.attrs)._replace(time_format=None)
    typed: dict[str, Any] = {}
    for name, kind in kinds.items():
        if kind == "number":
            typed[name] = cells.numbers(table[name], marks).values
        else:
            typed[name] = dates.as_times(
                dates.read_dates(table[name], Column(name, kind), marks, (), None).seconds
            ).as_unit("us")
    result = pd.DataFrame({name: typed.get(str(name), column) for name, column in table.items()}, table.index)
    return result.rename(columns=str)


def _write_header(sheet: Any, table: pd.DataFrame, bold: Any) -> None:
    sheet.freeze_panes(1, 0)
    for at, (name, column) in enumerate(table.items()):
        least = len(_WORKBOOK["default_date_format"]) if types.is_datetime64_any_dtype(column) else 0  # type: ignore[arg-type]
        sheet.set_column(at, at, float(np.clip(max(len(str(name)), least) + 2, *_COLUMN_WIDTHS)))
        sheet.write_string(0, at, name, bold)


def _sheet_cells(column: pd.Series) -> list[Any]:
    is_given = np.isfinite(column) if types.is_float_dtype(column) else column.notna() & (column.astype(object) != "")
    found = column.astype(object).where(is_given, None).tolist()
    if any(isinstance(cell, str) and len(cell) > _MOST_CELL_CHARACTERS for cell in found):
        raise ValueError(f"{column.name!r} has a cell that is too long for a workbook. Write .csv or .parquet.")
    return found
