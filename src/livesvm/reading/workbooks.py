"""Excel and OpenDocument workbooks."""

import re
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from xml.parsers.expat import ExpatError

import numpy as np
import pandas as pd

from livesvm.notes import Note, counted, listed
from livesvm.reading import cells
from livesvm.reading.body import Layout, tables_of
from livesvm.reading.delimited import about_header
from livesvm.reading.extents import check_archive, check_loaded_sheet, is_archive
from livesvm.reading.headers import distinct_names, find_header
from livesvm.reading.names import absence, tidy
from livesvm.reading.request import Request

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")

_TELL_MERGES = (".xlsx", ".xlsm", ".xls")
_SAMPLE_ROWS = 200
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_HEAD_BYTES = 1024
_COVER_SHARE = 0.1  # of the largest sheet's cells, below which a sheet is a cover
_BLOCK_BYTES = 2**22


class _Sheet(NamedTuple):
    name: str
    cells: pd.DataFrame
    matches: int  # of the names that are wanted
    has_target: bool


def is_workbook(head: bytes) -> bool:
    return head.startswith((b"PK\x03\x04", _OLD_EXCEL))


def read_workbook(path: Path, request: Request) -> Iterator[pd.DataFrame]:
    from python_calamine import CalamineError  # only workbooks need it

    _refuse_other_content(path)
    try:
        sheet = _chosen_sheet(path, request)
    except (CalamineError, ExpatError, zipfile.BadZipFile, RuntimeError) as cause:  # the last, for a password
        raise ValueError(f"{path} cannot be read as a workbook: {cause}") from cause
    if sheet is None:
        return
    texts = sheet.cells.apply(cells.text).set_axis(pd.RangeIndex(1, len(sheet.cells) + 1, name="row"))
    rows = texts[:_SAMPLE_ROWS].to_numpy().tolist()
    header = find_header(rows, request.wanted, request.header_row)
    is_named = np.array([*map(bool, header.names)])
    used = np.flatnonzero((texts.iloc[header.skip :] != "").any().to_numpy() | is_named).tolist()
    names, notes = distinct_names(header.names, used, request.wanted)
    request.notes.extend([*about_header(header, "row"), *notes, *_about_hidden_cells(path)])
    for table in tables_of([texts.iloc[header.skip :]], Layout(names, used, rows[: header.skip]), request.notes):
        table.attrs.update(typed=True, sheet=sheet.name)
        yield table


def _refuse_other_content(path: Path) -> None:
    """Many systems give a text file or a web page Excel's suffix."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if is_workbook(head) or not head:
        return
    text = head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    if text.startswith((b"<", b"MIME-Version")):
        raise ValueError(f"{path} is HTML or XML, and no workbook. Open it in Excel, and save it as .xlsx or .csv.")
    if not any(byte < ord("\t") for byte in text):
        raise ValueError(f"{path} is plain text, and no workbook. Rename it to end in .csv.")


def _chosen_sheet(path: Path, request: Request) -> _Sheet | None:
    """The visible one that has the target, or else most of the wanted names, or else the first that is no cover."""
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    if zipped := is_archive(path):
        check_archive(path)
    with pd.ExcelFile(path, engine="calamine") as workbook:
        load = partial(_loaded, path, workbook, zipped, request)
        listing = [each for each in workbook.book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
        if request.sheet is not None:
            named = [each.name for each in listing if tidy(each.name).casefold() == tidy(request.sheet).casefold()]
            if not named:
                raise ValueError(absence(request.sheet, [each.name for each in listing]).replace("column", "sheet", 1))
            return sheet if (sheet := load(named[0])).cells.size else None
        visible = [each.name for each in listing if each.visible == SheetVisibleEnum.Visible]
        sheets = []
        for name in sorted(visible, key=lambda name: name != request.usual_sheet):
            if min((sheet := load(name)).cells.shape) > 1:
                sheets.append(sheet)
                if sheet.has_target and sheet.matches == len(request.wanted) and len(sheet.cells) > _SAMPLE_ROWS:
                    break
    if not sheets:
        return None
    largest = max(each.cells.size for each in sheets)
    sheet = max(sheets, key=lambda each: (each.matches, each.has_target, each.cells.size >= _COVER_SHARE * largest))
    if others := [name for name in visible if name != sheet.name]:
        request.notes.append(
            Note("sheet", f"The sheet {sheet.name!r} is read, and not {listed([*map(repr, others)])}.")
        )
    return sheet


def _loaded(path: Path, workbook: Any, zipped: bool, request: Request, name: str) -> _Sheet:
    loaded = workbook.book.get_sheet_by_name(name)
    if not zipped:
        check_loaded_sheet(path, loaded)
    table = pd.read_excel(workbook, name, header=None, dtype=object, na_filter=False)
    grid = table.to_numpy(object, copy=True)
    for (top, left), (bottom, _) in loaded.merged_cell_ranges or () if path.suffix.lower() in _TELL_MERGES else ():
        if top < len(grid) and left < grid.shape[1]:  # a cell that is merged down is in each of its rows
            grid[top : bottom + 1, left] = grid[top, left]
    # A cover sheet may name the target too, but not at the head of a column.
    rows = (
        {tidy(cell).casefold() for cell in row if isinstance(cell, str)}
        for row in grid[: min(_SAMPLE_ROWS, len(grid) - 1)]
    )
    names = max((row & request.wanted for row in rows), key=len, default=set())
    return _Sheet(name, pd.DataFrame(grid, dtype=object), len(names), bool(names & request.targets))


def _about_hidden_cells(path: Path) -> list[Note]:
    """The workbook's reader gives an error cell as an empty one, and tells of no merges in OpenDocument."""
    if path.suffix.lower() == ".ods" and _count(path, "content.xml", rb'number-rows-spanned="(?!1")'):
        finding = "Cells that are merged down are read only in their first row. Save it as .xlsx to have them in each."
        return [Note("merged_cells", finding)]
    count = _count(path, "xl/worksheets/", rb' t="e"') if path.suffix.lower() in (".xlsx", ".xlsm") else 0
    finding = f"The workbook has {counted(count, 'error cell')}, such as #DIV/0!. Any in the table are missing."
    return [Note("status_word", finding)] if count else []


def _count(path: Path, prefix: str, pattern: bytes) -> int:
    """In the archive's members whose names start so."""
    if not is_archive(path):
        return 0
    count = 0
    with zipfile.ZipFile(path) as archive:
        for name in (name for name in archive.namelist() if name.startswith(prefix)):
            with archive.open(name) as file:
                count += sum(len(re.findall(pattern, block)) for block in iter(partial(file.read, _BLOCK_BYTES), b""))
    return count
