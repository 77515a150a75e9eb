"""Tables from files. Cells stay as they were written; `cells` decides what they mean."""

import csv
import gzip
import re
import warnings
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from textwrap import shorten
from xml.parsers.expat import ExpatError

import numpy as np
import pandas as pd

from livesvm import limits
from livesvm.notes import Note, TableWarning
from livesvm.reading import cells
from livesvm.reading.extents import check_archive, check_loaded_sheet, is_archive
from livesvm.reading.lines import check_lines, first_lines, open_file

_HEADER_COLUMNS = 300  # that tell a header from a row of numbers
_SAMPLE_LINES = 200
_CELLS_A_CHUNK = 500_000
_CHARACTERS_A_CHUNK = 50_000_000
_PARQUET_ROWS_A_CHUNK = 65_536
_TYPED_CELLS_A_CHUNK = 20_000_000  # of Parquet or LIBSVM, where a column costs more than its cells
_CAUSE_CHARACTERS = 200  # of a parser's message, which may quote a whole line
_SEPARATORS = (";", "\t", "|", ",", " ")  # in order of preference: a comma may be a decimal mark
_TOTALS = r"(?i)(grand )?(totals?|sum|summe|mean|average|合计|总计|平均值?):?"
_LIBSVM_LINE = r"\S+(\s+\d+:[-+.\deE]+)+\s*(#.*\s*)?"
_BLANKS = " \t\r\n-\N{NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}"  # a row of dashes is a rule, or stands for no units
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")


def read_table(path: str | Path, *, encoding: str = "utf-8", decimal: str | None = None) -> pd.DataFrame:
    """CSV in any common dialect (gzip too), an Excel sheet, Parquet or LIBSVM text, for `TableModel`."""
    parts = list(_read(Path(path), encoding, decimal, held_whole=True))
    table = pd.concat(parts)
    table.attrs = parts[0].attrs
    return table


def read_chunks(path: str | Path, *, encoding: str = "utf-8", decimal: str | None = None) -> Iterator[pd.DataFrame]:
    """The same in pieces, none empty. CSV and Parquet are never held whole, so they may have any number of rows."""
    return _read(Path(path), encoding, decimal, held_whole=False)


def _read(path: Path, encoding: str, decimal: str | None, held_whole: bool) -> Iterator[pd.DataFrame]:
    rows = 0
    try:
        for chunk in _chunks(path, "utf-8-sig" if encoding.lower() in ("utf-8", "utf8") else encoding, held_whole):
            chunk.attrs["decimal"] = decimal
            rows += len(chunk)
            if len(chunk):
                yield chunk
    except UnicodeError as cause:
        raise ValueError(
            f"{path} is not {encoding} text. Give --encoding, such as cp1252, gb18030 or utf-16."
        ) from cause
    except (csv.Error, pd.errors.ParserError, gzip.BadGzipFile, zlib.error, zipfile.BadZipFile, EOFError) as cause:
        raise ValueError(f"{path} cannot be read: {str(cause).strip()}") from cause
    if rows == 0:
        raise ValueError(f"{path} has no rows of data.")


def _chunks(path: Path, encoding: str, held_whole: bool) -> Iterator[pd.DataFrame]:
    if path.suffix.lower() in _WORKBOOKS:
        return _sheet(path)
    if path.suffix.lower() in (".parquet", ".pq"):
        return _parquet(path, held_whole)
    sample = first_lines(path, encoding, _SAMPLE_LINES)
    if any(re.fullmatch(_LIBSVM_LINE, line) for line in sample[:3]) and "," not in sample[0]:
        return _libsvm(path, held_whole)
    return _delimited(path, encoding, sample, held_whole)


def _parquet(path: Path, held_whole: bool) -> Iterator[pd.DataFrame]:
    from pyarrow.parquet import ParquetFile  # slow to import

    with ParquetFile(path) as file:
        metadata = file.metadata
        limits.check_size(path, metadata.num_rows if held_whole else 0, metadata.num_columns)
        # A row group is read at once, even when the file is streamed.
        sizes = [metadata.row_group(at).total_byte_size for at in range(metadata.num_row_groups)]
        _check_parquet_bytes(path, sum(sizes) if held_whole else max(sizes, default=0))
        batch_rows = min(_PARQUET_ROWS_A_CHUNK, _TYPED_CELLS_A_CHUNK // max(1, metadata.num_columns))
        start = 1
        held_bytes = 0
        for batch in file.iter_batches(batch_rows):
            if held_whole:  # the sizes above count repeated text once
                held_bytes += batch.get_total_buffer_size()
                _check_parquet_bytes(path, held_bytes)
            chunk = batch.to_pandas()
            chunk = chunk.reset_index(drop=chunk.index.names == [None])
            yield chunk.set_axis(pd.RangeIndex(start, start + len(chunk), name="row"))
            start += len(chunk)


def _check_parquet_bytes(path: Path, count: int) -> None:
    limits.check_count(path, count, limits.MOST_PARQUET_BYTES, "bytes when unpacked", so_far=True)


def _split(lines: list[str], separator: str) -> list[list[str]]:
    lines = [line.strip().replace("\t", " ") + "\n" for line in lines] if separator == " " else lines
    return list(csv.reader(lines, delimiter=separator, skipinitialspace=True))


def _separator(sample: list[str]) -> str:
    """The one that gives the most lines the same number of cells."""

    def agreement(separator: str) -> float:
        counts = Counter(len(row) for row in _split(sample, separator) if any(row))
        width, lines = max(counts.items(), key=lambda item: (item[1], item[0]), default=(0, 0))
        return lines * (0.7 if separator == " " else 1) if width > 1 else 0  # names often have spaces in them

    return max(_SEPARATORS, key=agreement)


def _header(rows: list[list[str]]) -> tuple[int, list[str]]:
    """How many rows come before the data, and the names. Sparse rows above the first full one are a title."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    first = next(at for at, count in enumerate(filled) if count >= max(filled) - (max(filled) > 3))
    row = pd.Series(rows[first], dtype="string").str.strip()
    width = min(len(row), _HEADER_COLUMNS)
    below = pd.DataFrame([(each + [""] * width)[:width] for each in rows[first + 1 : first + 20]], dtype="string")
    numeric = [at for at in below if cells.share_of_numbers(below[at]) > 0.5] if len(below) else row.index
    if len(numeric) and cells.share_of_numbers(row[numeric]) > 0.9:
        return first, [""] * len(row)
    return first + 1, row.tolist()


def _named(body: pd.DataFrame, names: list[str], used: list[int]) -> pd.DataFrame:
    body = body.fillna("")
    if len(extra := [at for at in body.columns.difference(used) if (body[at].str.strip() != "").any()]):
        line = body.index[(body[extra[0]].str.strip() != "").argmax()]
        raise ValueError(
            f"{body.index.name} {line} has a cell in column {extra[0] + 1}, which has no name and was empty above."
        )
    empty = body.index
    for at in used:
        empty = empty[(body[at].loc[empty].str.strip(_BLANKS) == "").to_numpy(bool)]
        if len(empty) == 0:
            break
    names = [names[at] if at < len(names) and names[at] else str(at + 1) for at in used]
    if len(empty):  # dropping nothing would still copy every cell
        body = body.drop(empty)
    return _without_footer(body[used]).set_axis(names, axis=1)


def _without_footer(body: pd.DataFrame) -> pd.DataFrame:
    """Totals and notes under a table are not rows of it."""
    while len(body) > 1:
        first, *rest = body.iloc[-1].str.strip()
        is_note = len(rest) > 1 and not any(rest) and not any(map(str.isdigit, first[:1]))
        if not is_note and not (re.fullmatch(_TOTALS, first) and (body.iloc[:, 0] == body.iloc[-1, 0]).sum() == 1):
            break
        note = Note("footer", f"The footer on {body.index.name} {body.index[-1]}, {first!r}, is skipped.")
        warnings.warn(TableWarning(note), stacklevel=2)
        body = body[:-1]
    return body


def _used(rows: list[list[str]]) -> list[int]:
    return sorted({at for row in rows for at, cell in enumerate(row) if cell.strip()})


def _delimited(path: Path, encoding: str, sample: list[str], held_whole: bool) -> Iterator[pd.DataFrame]:
    rows = _split(sample, separator := _separator(sample))
    limits.check_size(path, 0, max(map(len, rows), default=0))
    if not _used(rows):
        return
    skip, names = _header(rows)
    rows = rows[skip - any(names) :]
    used, width = _used(rows), max(map(len, rows))
    line_length = check_lines(path, encoding, columns=width, skip=skip, held_whole=held_whole)
    written = pd.Series([cell.strip() for row in rows for cell in row], dtype="string")
    marks = {"decimal_shown": cells.decimal_mark(written), "decimal_usual": "." if separator == "," else None}
    with open_file(path, "rt", encoding=encoding) as file:
        chunks = pd.read_csv(
            file,
            sep=r"\s+" if separator == " " else separator,
            names=range(width + 1),  # one to spare, so that a row that is too long is seen
            index_col=False,
            skiprows=skip,
            dtype="string",
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            chunksize=max(1, min(_CELLS_A_CHUNK // width, _CHARACTERS_A_CHUNK // line_length)),
        )
        for chunk in chunks:
            chunk = _named(chunk.set_axis(pd.Index(chunk.index + skip + 1, name="line")), names, used)
            chunk.attrs.update(marks)
            yield chunk


def _sheet(path: Path) -> Iterator[pd.DataFrame]:
    """The first sheet that has a table on it."""
    from python_calamine import CalamineError  # only workbooks need it

    try:
        sheet = _first_table(path)
    except (CalamineError, ExpatError, zipfile.BadZipFile, RuntimeError) as cause:  # the last, for a password
        raise ValueError(f"{path} cannot be read as a workbook: {cause}") from cause
    if sheet is not None:
        sheet = sheet.apply(cells.text).set_axis(pd.RangeIndex(1, len(sheet) + 1, name="row"))
        skip, names = _header(sheet[:_SAMPLE_LINES].to_numpy().tolist())
        used = np.flatnonzero((sheet.iloc[skip - any(names) :] != "").any()).tolist()
        table = _named(sheet.iloc[skip:], names, used)
        table.attrs["typed"] = True
        yield table


def _first_table(path: Path) -> pd.DataFrame | None:
    if zipped := is_archive(path):
        check_archive(path)
    with pd.ExcelFile(path, engine="calamine") as workbook:
        for name in workbook.sheet_names:
            if not zipped:
                check_loaded_sheet(path, workbook.book.get_sheet_by_name(name))
            sheet = pd.read_excel(workbook, name, header=None, dtype=object, na_filter=False)
            if min(sheet.shape) > 1:
                return sheet
    return None


def _libsvm(path: Path, held_whole: bool) -> Iterator[pd.DataFrame]:
    """Columns are "label", "1", "2" and so on. One that no row mentions is all zeros."""
    from sklearn.datasets import load_svmlight_file  # slow to import

    # Its sparse rows are held whole either way. Latin-1 takes any byte, as the parser does in a comment.
    check_lines(path, "latin-1", columns=1, skip=0, held_whole=True)
    with open_file(path, "rb") as file:
        try:
            X, y = load_svmlight_file(file, zero_based=True)
        except (ValueError, OverflowError) as cause:
            raise ValueError(
                f"{path} cannot be read as LIBSVM text: {shorten(str(cause), _CAUSE_CHARACTERS)}"
            ) from cause
    first = int(0 not in X.indices)
    columns = X.shape[1] - first + 1  # with the label
    try:
        limits.check_size(path, len(y) if held_whole else 0, columns)
    except ValueError as refusal:
        raise ValueError(f"{refusal} The estimators take sparse rows.") from None
    names = [str(at) for at in range(first, X.shape[1])]
    step = max(1, len(y) if held_whole else _TYPED_CELLS_A_CHUNK // columns)
    for start in range(0, len(y), step):
        labels = y[start : start + step]
        rows = pd.RangeIndex(start + 1, start + 1 + len(labels), name="row")
        table = pd.DataFrame(X[start : start + step, first:].toarray(), rows, names).assign(label=labels)
        table.attrs["absent"] = 0.0
        yield table
