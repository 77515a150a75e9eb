"""Tables from files. Cells stay as they were written; `cells` decides what they mean."""

import csv
import gzip
import re
import zipfile
import zlib
from collections.abc import Generator, Iterable, Iterator
from itertools import chain
from pathlib import Path
from textwrap import shorten
from typing import Any

import pandas as pd

from livesvm import limits
from livesvm.notes import Note, warn_of
from livesvm.reading import long, workbooks
from livesvm.reading.dates import check_format
from livesvm.reading.delimited import read_delimited
from livesvm.reading.lines import check_lines, first_lines, open_file
from livesvm.reading.names import folded_names
from livesvm.reading.request import Request

_SAMPLE_LINES = 200
_PARQUET_ROWS_A_CHUNK = 65_536
_TYPED_CELLS_A_CHUNK = 20_000_000  # of Parquet or LIBSVM, where a column costs more than its cells
_CAUSE_CHARACTERS = 200  # of a parser's message, which may quote a whole line
_LIBSVM_LINE = r"\S+(\s+\d+:[-+.\deE]+)+\s*(#.*\s*)?"
_UNREADABLE = csv.Error, pd.errors.ParserError, gzip.BadGzipFile, zlib.error, zipfile.BadZipFile, EOFError


def read_table(path: str | Path, **options: Any) -> pd.DataFrame:
    """CSV in any common dialect (gzip too), a workbook's sheet, Parquet or LIBSVM text, for `TableModel`.

    The options are those of `read_chunks`.
    """
    return as_one_table(read_chunks(path, held_whole=True, **options))


def read_chunks(
    path: str | Path,
    *,
    encoding: str = "utf-8",
    decimal: str | None = None,
    sheet: str | None = None,
    header_row: int | None = None,
    time_format: str | None = None,
    target: str | Iterable[str] = (),
    columns: Iterable[str] = (),
    usual_sheet: str | None = None,
    notes: list[Note] | None = None,
    held_whole: bool = False,
) -> Generator[pd.DataFrame]:
    """The same in pieces, none empty. CSV and Parquet are not held whole, so they may have any number of rows.

    `header_row` counts from 1, and 0 is for none. The names in `target` and `columns` help to find the sheet and the
    header, and `TableModel.reading_hints` gives them. Notes are added to `notes`, or else warned of at the end.
    """
    check_format(time_format)
    path, targets = Path(path), folded_names(target)
    codec = "utf-8-sig" if encoding.lower() in ("utf-8", "utf8") else encoding
    request = Request(codec, sheet, header_row, targets | folded_names(columns), targets, usual_sheet)
    rows = 0
    try:
        for chunk in _widened(_marked(_chunks(path, request, held_whole), decimal, time_format), path, request):
            rows += len(chunk)
            yield chunk
    except UnicodeError as cause:
        advice = "Give --encoding, such as cp1252, gb18030 or utf-16."
        raise ValueError(f"{path} is not {encoding} text. {advice}") from cause
    except _UNREADABLE as cause:
        raise ValueError(f"{path} cannot be read: {str(cause).strip()}") from cause
    if rows == 0:
        raise ValueError(f"{path} has no rows of data.")
    warn_of(request.notes) if notes is None else notes.extend(request.notes)


def as_one_table(chunks: Iterable[pd.DataFrame]) -> pd.DataFrame:
    parts = list(chunks)
    table = pd.concat(parts)
    table.attrs = parts[0].attrs
    return table


def _marked(chunks: Iterator[pd.DataFrame], decimal: str | None, time_format: str | None) -> Iterator[pd.DataFrame]:
    for chunk in filter(len, chunks):
        chunk.attrs.update(decimal=decimal, time_format=time_format)
        yield chunk


def _widened(chunks: Iterator[pd.DataFrame], path: Path, request: Request) -> Iterator[pd.DataFrame]:
    """A table of tags, times and values must be held whole."""
    if (first := next(chunks, None)) is None:
        return
    long.refuse_transposed(first, request.wanted, request.targets)
    if (tag := long.tag_column(first, request.wanted, request.targets)) is None:
        yield first
        del first
        yield from chunks
        return
    parts = []
    for part in chain([first], chunks):
        parts.append(part)
        limits.check_size(path, sum(map(len, parts)), part.shape[1], so_far=True)
    yield long.pivoted(as_one_table(parts), tag, request.wanted, request.targets, request.notes)


def _chunks(path: Path, request: Request, held_whole: bool) -> Iterator[pd.DataFrame]:
    if path.suffix.lower() in workbooks.SUFFIXES:
        return workbooks.read_workbook(path, request)
    if request.sheet is not None:
        raise ValueError(f"{path} is no workbook, so it has no sheet {request.sheet!r}.")
    if path.suffix.lower() in (".parquet", ".pq"):
        return _parquet(path, held_whole)
    with open_file(path, "rb") as file:
        if workbooks.is_workbook(file.read(8)):
            raise ValueError(
                f"{path} is a workbook or a zip archive, and no text. Give it its own suffix, or unpack it."
            )
    sample = first_lines(path, request.encoding, max(_SAMPLE_LINES, 2 * (request.header_row or 0)))
    if any(re.fullmatch(_LIBSVM_LINE, line) for line in sample[:3]) and not re.search("[,;|]", sample[0]):
        return _libsvm(path, held_whole)
    return read_delimited(path, sample, request, held_whole)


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
