"""CSV, in its dialects."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from livesvm import limits
from livesvm.notes import Note, listed
from livesvm.reading import cells
from livesvm.reading.body import Layout, tables_of
from livesvm.reading.headers import Header, distinct_names, find_header
from livesvm.reading.lines import Lines, check_lines, open_file
from livesvm.reading.request import Request

_CELLS_A_CHUNK = 500_000
_FEWEST_ROWS_A_CHUNK = 2000  # a wide chunk costs by its columns
_CHARACTERS_A_CHUNK = 50_000_000
_SEPARATORS = (";", "\t", "|", ",", " ")  # in order of preference: a comma may be a decimal mark
_RAGGED_SHARE, _FEWEST_RAGGED = 0.05, 4  # of the lines, from which short ones are a habit of the export
_FEWEST_ALIKE = 20  # cells, to show how the last one should end


def read_delimited(path: Path, sample: list[str], request: Request, held_whole: bool) -> Iterator[pd.DataFrame]:
    rows = _split(sample, separator := _separator(sample))
    limits.check_size(path, 0, max(map(len, rows), default=0))
    if not _used(rows):
        return
    header = _fitted_to_lines(path, rows, find_header(rows, request.wanted, request.header_row), separator)
    body = rows[header.skip :]
    used, width = _used([header.names, *body]), max(map(len, [*rows[header.first :], [""]]))
    lines = check_lines(
        path, request.encoding, columns=width, skip=header.skip, held_whole=held_whole, separator=separator
    )
    names, notes = distinct_names(header.names, used, request.wanted)
    request.notes.extend([*about_header(header, "line"), *notes])
    written = pd.Series([cell.strip() for row in body for cell in row], dtype="string")
    marks = {"decimal_shown": cells.decimal_mark(written), "decimal_usual": "." if separator == "," else None}
    short = _short_lines(path, request, separator, rows, header, lines) if separator != " " else None
    layout = Layout(names, used, rows[: header.skip])
    with open_file(path, "rt", encoding=request.encoding) as file:
        chunks = pd.read_csv(
            file,
            sep=r"\s+" if separator == " " else separator,
            names=range(width + 1),  # one to spare, so that a row that is too long is seen
            index_col=False,
            skiprows=header.skip,
            dtype="string",
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            chunksize=max(
                1,
                min(
                    max(_CELLS_A_CHUNK // width, _FEWEST_ROWS_A_CHUNK * (width > 250)),
                    _CHARACTERS_A_CHUNK // lines.length,
                ),
            ),
        )
        numbered = (chunk.set_axis(pd.Index(chunk.index + header.skip + 1, name="line")) for chunk in chunks)
        for table in tables_of(numbered, layout if short is None else layout._replace(short=short), request.notes):
            if short is None:  # with spaces for separators, no cell can be blank
                table = _without_short(table, request.notes)
            table.attrs.update(
                marks,
                separator=separator if width > 1 or marks["decimal_shown"] == "," else ",",
                is_ascii=lines.is_ascii,
            )
            yield table


def about_header(header: Header, unit: str) -> list[Note]:
    if header.skip - header.first < 2:
        return []
    finding = f"The header is taken to be {unit}s {header.first + 1} to {header.skip}"
    return [Note("header_rows", f"{finding}, with the names {listed([*map(repr, filter(None, header.names))])}.")]


def _split(lines: list[str], separator: str) -> list[list[str]]:
    lines = [line.strip().replace("\t", " ") + "\n" for line in lines] if separator == " " else lines
    return list(csv.reader(lines, delimiter=separator, skipinitialspace=True))


def _separator(sample: list[str]) -> str:
    """The one that gives the most lines the same number of cells."""

    def agreement(separator: str) -> float:
        counts = Counter(len(row) for row in _split(sample, separator) if any(row))
        width, lines = max(counts.items(), key=lambda item: (item[1], item[0]), default=(0, 0))
        return lines * (0.7 if separator == " " else 1) if width > 1 else 0  # names often have spaces in them

    best = max(_SEPARATORS, key=agreement)
    # Lines that leave out their last cells disagree, while the space in each one's time stamp does not.
    is_everywhere = [each for each in _SEPARATORS[:-1] if all(each in line for line in sample if line.strip())]
    return is_everywhere[0] if best == " " and is_everywhere else best


def _used(rows: list[list[str]]) -> list[int]:
    return sorted({at for row in rows for at, cell in enumerate(row) if cell.strip()})


def _fitted_to_lines(path: Path, rows: list[list[str]], header: Header, separator: str) -> Header:
    """A header may lack a name that every line has a cell for. Otherwise an extra cell has pushed the others aside."""
    width = max(map(len, rows[header.first : header.skip]), default=0)
    body = [(line, row) for line, row in enumerate(rows[header.skip :], header.skip + 1) if any(row)]
    if not width or not (long := [(line, row) for line, row in body if any(cell.strip() for cell in row[width:])]):
        return header
    if separator == " " or 2 * sum(len(row) > width for _, row in body) <= len(body):
        line, row = long[0]
        raise ValueError(
            f"{path}: line {line} has {len(row)} cells, and the header {width}. "
            "Quote any cell that has the separator in it, or name every column."
        )
    has_row_numbers = [row[0] for _, row in body] == [*map(str, range(1, len(body) + 1))] and len(
        long[0][1]
    ) == width + 1
    return header._replace(names=["", *header.names[:width]]) if has_row_numbers else header  # as R writes them


def _refuse_open_quotes(path: Path, request: Request, separator: str, width: int) -> None:
    """A stray quote, or a ditto mark, takes the lines up to the next one into a single cell."""
    with open_file(path, "rt", encoding=request.encoding, newline="") as file:
        records = csv.reader(file, delimiter=separator, skipinitialspace=True)
        line = 1
        for record in records:
            if records.line_num > line and any("\n" in cell and cell.count(separator) >= width - 1 for cell in record):
                raise ValueError(
                    f"{path}: a quote on line {line} is not closed until line {records.line_num}. Remove it."
                )
            line = records.line_num + 1


def _short_lines(
    path: Path, request: Request, separator: str, rows: list[list[str]], header: Header, lines: Lines
) -> np.ndarray:
    """Those whose cells may be in the wrong columns, or cut off. The parser would fill them out in silence."""
    body = rows[header.skip :]
    usual = Counter(map(len, filter(None, body))).most_common(1)
    needed = max(_used([header.names]), default=usual[0][0] - 1 if usual else 0) + 1
    count = lines.total - header.skip
    expected = sum(max(len(row) - 1, 0) for row in rows[: header.skip]) + count * (usual[0][0] - 1 if usual else 0)
    if usual and usual[0][0] >= needed and lines.separators == expected and not lines.has_quotes:
        sizes = np.full(count, usual[0][0])
    else:
        with open_file(path, "rt", encoding=request.encoding, newline="") as file:
            records = islice(csv.reader(file, delimiter=separator, skipinitialspace=True), header.skip, None)
            sizes = np.fromiter(map(len, records), np.int32)
    if len(sizes) < count and needed > 2:
        _refuse_open_quotes(path, request, separator, needed)
    short = header.skip + 1 + ((sizes > 0) & (sizes < needed)).nonzero()[0]
    pads_lines = any(len(row) >= needed and not row[needed - 1].strip() and any(row) for row in body)
    if not pads_lines and (
        len(short) >= max(_RAGGED_SHARE * len(sizes), _FEWEST_RAGGED) or len(short) == np.count_nonzero(sizes)
    ):
        if len(short):
            request.notes.append(
                Note("ragged_lines", f"Line {listed(short.tolist())} lack cells, which are taken to be the last ones.")
            )
        short = short[:0]
    return np.append(short, header.skip + len(sizes)) if _is_cut(lines.unfinished, separator, body) else short


def _is_cut(last_line: str, separator: str, body: list[list[str]]) -> bool:
    """A file that stops within its last number, where all the others have a fixed count of decimals."""
    decimals = {len(found[1]) if (found := re.fullmatch(r"-?\d+[.,](\d+)", row[-1])) else 0 for row in body[:-1] if row}
    if len(body) <= _FEWEST_ALIKE or len(decimals) != 1 or decimals == {0}:
        return False
    found = re.fullmatch(r"-?\d+(?:[.,](\d*))?", last_line.rpartition(separator)[2])
    return found is not None and len(found[1] or "") < decimals.pop()


def _without_short(table: pd.DataFrame, notes: list[Note]) -> pd.DataFrame:
    is_short = (table.iloc[:, -1] == "").to_numpy(bool)
    if not is_short.any() or is_short.mean() > 0.5:
        return table
    lines = table.index[is_short].tolist()
    notes.append(
        Note("short_line", f"Skipped as cut off or short of a cell: line {listed(lines)}.", None, tuple(lines))
    )
    return table[~is_short]
