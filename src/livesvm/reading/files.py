"""Tables from files. Cells stay as they were written; `cells` decides what they mean."""

import csv
import gzip
import re
import warnings
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from livesvm.reading import cells

_SAMPLE_LINES = 200
_CELLS_A_CHUNK = 500_000
_MOST_LIBSVM_CELLS = 200_000_000
_SEPARATORS = (";", "\t", "|", ",", " ")  # in order of preference: a comma may be a decimal mark
_TOTALS = r"(?i)(grand )?(totals?|sum|summe|mean|average|合计|总计|平均值?):?"
_LIBSVM_LINE = r"\S+(\s+\d+:[-+.\deE]+)+\s*(#.*\s*)?"
_BLANKS = " \t\r\n-\N{NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}"  # a row of dashes is a rule, or stands for no units
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")


def read_table(path: str | Path, *, encoding: str = "utf-8", decimal: str | None = None) -> pd.DataFrame:
    """CSV in any common dialect (gzip too), an Excel sheet, Parquet or LIBSVM text, for `TableModel`."""
    parts = list(read_chunks(path, encoding=encoding, decimal=decimal))
    table = pd.concat(parts)
    table.attrs = parts[0].attrs
    return table


def read_chunks(path: str | Path, *, encoding: str = "utf-8", decimal: str | None = None) -> Iterator[pd.DataFrame]:
    """The same in pieces, none empty. CSV and Parquet are never held whole."""
    path, rows = Path(path), 0
    try:
        for chunk in _chunks(path, "utf-8-sig" if encoding.lower() in ("utf-8", "utf8") else encoding):
            chunk.attrs["decimal"] = decimal or chunk.attrs.get("decimal")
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


def _chunks(path: Path, encoding: str) -> Iterator[pd.DataFrame]:
    if path.suffix.lower() in _WORKBOOKS:
        yield from _sheet(path)
    elif path.suffix.lower() in (".parquet", ".pq"):
        from pyarrow.parquet import ParquetFile  # slow to import

        start = 1
        for batch in ParquetFile(path).iter_batches():
            chunk = batch.to_pandas()
            chunk = chunk.reset_index(drop=chunk.index.names == [None])
            yield chunk.set_axis(pd.RangeIndex(start, start := start + len(chunk), name="row"))
    else:
        with _open(path, "rt", encoding=encoding, newline="") as file:
            sample = list(islice(file, _SAMPLE_LINES))
        if any("\0" in line for line in sample):
            raise UnicodeError
        if any(re.fullmatch(_LIBSVM_LINE, line) for line in sample[:3]) and "," not in sample[0]:
            yield _libsvm(path)
        else:
            yield from _delimited(path, encoding, sample)


def _open(path: Path, mode: str, **options: Any) -> Any:
    return (gzip.open if path.suffix.lower() == ".gz" else open)(path, mode, **options)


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
    below = pd.DataFrame(
        [(each + [""] * len(row))[: len(row)] for each in rows[first + 1 : first + 20]], dtype="string"
    )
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
    maybe_empty = body.loc[body[used[0]].str.strip(_BLANKS) == "", used]
    empty = maybe_empty.index[np.all([maybe_empty[at].str.strip(_BLANKS) == "" for at in used], axis=0)]
    names = [names[at] if at < len(names) and names[at] else str(at + 1) for at in used]
    return _without_footer(body.drop(empty)[used]).set_axis(names, axis=1)


def _without_footer(body: pd.DataFrame) -> pd.DataFrame:
    """Totals and notes under a table are not rows of it."""
    while len(body) > 1:
        first, *rest = body.iloc[-1].str.strip()
        is_note = len(rest) > 1 and not any(rest) and not any(map(str.isdigit, first[:1]))
        if not is_note and not (re.fullmatch(_TOTALS, first) and (body.iloc[:, 0] == body.iloc[-1, 0]).sum() == 1):
            break
        warnings.warn(
            f"The footer on {body.index.name} {body.index[-1]}, {first!r}, is skipped.", cells.TableWarning, 2
        )
        body = body[:-1]
    return body


def _used(rows: list[list[str]]) -> list[int]:
    return sorted({at for row in rows for at, cell in enumerate(row) if cell.strip()})


def _delimited(path: Path, encoding: str, sample: list[str]) -> Iterator[pd.DataFrame]:
    rows = _split(sample, separator := _separator(sample))
    if not _used(rows):
        return
    skip, names = _header(rows)
    rows = rows[skip - any(names) :]
    used, width = _used(rows), max(map(len, rows))
    written = pd.Series([cell.strip() for row in rows for cell in row], dtype="string")
    decimal = cells.decimal_mark(written) or ("." if separator == "," else None)
    with _open(path, "rt", encoding=encoding) as file:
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
            chunksize=max(1, _CELLS_A_CHUNK // width),
        )
        for chunk in chunks:
            chunk = _named(chunk.set_axis(pd.Index(chunk.index + skip + 1, name="line")), names, used)
            chunk.attrs["decimal"] = decimal
            yield chunk


def _sheet(path: Path) -> Iterator[pd.DataFrame]:
    """The first sheet that has a table on it."""
    from python_calamine import CalamineError  # only workbooks need it

    try:
        sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="calamine")
    except CalamineError as cause:
        raise ValueError(f"{path} cannot be read as a workbook: {cause}") from cause
    for sheet in [sheet for sheet in sheets.values() if min(sheet.shape) > 1][:1]:
        sheet = sheet.apply(cells.text).set_axis(pd.RangeIndex(1, len(sheet) + 1, name="row"))
        skip, names = _header(sheet[:_SAMPLE_LINES].to_numpy().tolist())
        yield _named(sheet.iloc[skip:], names, np.flatnonzero((sheet.iloc[skip - any(names) :] != "").any()).tolist())


def _libsvm(path: Path) -> pd.DataFrame:
    """Columns are "label", "1", "2" and so on. One that no row mentions is all zeros."""
    from sklearn.datasets import load_svmlight_file  # slow to import

    with _open(path, "rb") as file:
        try:
            X, y = load_svmlight_file(file, zero_based=True)
        except (ValueError, OverflowError) as cause:
            raise ValueError(f"{path} cannot be read as LIBSVM text: {cause}") from cause
    if X.shape[0] * X.shape[1] > _MOST_LIBSVM_CELLS:
        raise ValueError(
            f"{path} has {X.shape[0]} × {X.shape[1]} cells, too many for a table. The estimators take sparse rows."
        )
    first = int(0 not in X.indices)
    rows, names = pd.RangeIndex(1, len(y) + 1, name="row"), map(str, range(first, X.shape[1]))
    table = pd.DataFrame(X[:, first:].toarray(), rows, names).assign(label=y)
    table.attrs["absent"] = 0.0
    return table
