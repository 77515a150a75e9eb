"""How far a workbook's sheets reach, found without loading them.

Calamine fills in the whole rectangle around a sheet's cells, so one far cell costs gigabytes, and a failed
allocation there ends the process. A sheet's declared dimension is no help: it counts cells that are only
formatted, and nothing makes it true.
"""

import re
import zipfile
from copy import copy
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any
from xml.parsers import expat

from livesvm import limits

_BLOCK_BYTES = 2**20
_LETTERS = 26
_LONGEST_REFERENCE = len("XFD1048576")
_ANY_CELL = re.compile(rb"c(?<=[<:]c)[\s/>]")
_PLAIN_CELL = re.compile(rb'<c r="([A-Z]{1,3})([0-9]{1,7})"')
_ODS_CELLS = ("table:table-cell", "table:covered-table-cell")
_ODS_CONTENTS = ("office:value-type", "office:value", "office:string-value", "office:date-value", "table:formula")
_XLS_START = bytes.fromhex("d0cf11e0")
_XLSB_ROW = 0  # record types
_XLSB_VALUES = range(2, 12)


@dataclass
class Extent:
    """From A1 to the last row and column that hold something."""

    rows: int = 0
    columns: int = 0
    written: int = 0  # cells that the file spells out

    def include(self, row: int, column: int) -> None:
        self.rows = max(self.rows, row)
        self.columns = max(self.columns, column)
        self.written += 1


def is_archive(path: Path) -> bool:
    """All formats but .xls are. That may have a theme's archive inside it, which `is_zipfile` would find."""
    with path.open("rb") as file:
        return file.read(len(_XLS_START)) != _XLS_START and zipfile.is_zipfile(file)


def check_archive(path: Path) -> None:
    extents: list[Extent] = []
    with zipfile.ZipFile(path) as archive:
        _check_unpacked_size(path, archive)
        for member in archive.infolist():
            extents += _extents(archive, member)
    _check_extents(path, extents)


def check_loaded_sheet(path: Path, sheet: Any) -> None:
    """For .xls, whose 65,536 × 256 cells calamine can afford. Making Python objects of them costs far more."""
    rows, columns = (last + 1 for last in sheet.end or (0, 0))
    if rows * columns > limits.MOST_SPARSE_CELLS:
        written = sum(len(row) - row.count("") for row in sheet.iter_rows())
        _check_extents(path, [Extent(rows, columns, written)])


def _check_extents(path: Path, extents: list[Extent]) -> None:
    for extent in extents:
        limits.check_size(f"A sheet of {path}", extent.rows, extent.columns)
    spanned = sum(each.rows * each.columns for each in extents)
    limits.check_count(path, spanned, limits.MOST_CELLS, "cells")
    if _is_too_sparse(spanned, sum(each.written for each in extents)):
        largest = max(extents, key=lambda each: each.rows * each.columns)
        raise ValueError(
            f"{path} has a sheet that reaches row {largest.rows:,} and column {largest.columns:,}, with little in "
            f"between. The limit on such sheets is {limits.MOST_SPARSE_CELLS:,} cells. Delete the stray cells."
        )


def _is_too_sparse(spanned: int, written: int) -> bool:
    return spanned > max(limits.MOST_SPARSE_CELLS, limits.MOST_CELLS_PER_WRITTEN * written)


def _check_unpacked_size(path: Path, archive: zipfile.ZipFile) -> None:
    """The declared sizes give a quick answer. They may be false, so the bytes are counted too."""
    unit = "bytes when unpacked"
    limits.check_count(path, sum(each.file_size for each in archive.infolist()), limits.MOST_WORKBOOK_BYTES, unit)
    for member in archive.infolist():
        longer = copy(member)
        longer.file_size += 1  # `zipfile` stops at this size, whatever follows
        with archive.open(longer) as file:
            unpacked = sum(map(len, iter(partial(file.read, _BLOCK_BYTES), b"")))
        if unpacked > member.file_size:
            raise zipfile.BadZipFile("a part is longer than it declares")


def _extents(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> list[Extent]:
    name = member.filename.lower()
    with archive.open(member) as file:
        if name == "content.xml":
            return _OdsScan().extents(file)
        if "worksheets/" not in name:
            return []
        if name.endswith(".bin"):
            return [_xlsb_extent(file)]
        if (bound := _xlsx_bound(file)) is not None:
            return [bound]
        file.seek(0)
        return [_XlsxScan().extent(file)]


def _column_number(letters: str) -> int:
    number = 0
    for letter in letters.upper():
        number = _LETTERS * number + ord(letter) - ord("A") + 1
    return number


def _xlsx_bound(file: IO[bytes]) -> Extent | None:
    """The quick way, for a compact sheet whose cells all name their place as Excel does. None for any other."""
    extent = Extent()
    rest = b""
    while block := file.read(_BLOCK_BYTES):
        tags, end, rest = (rest + block).rpartition(b">")
        tags += end
        places = _PLAIN_CELL.findall(tags)
        if len(rest) > _BLOCK_BYTES or len(places) != len(_ANY_CELL.findall(tags)):
            return None
        if places:
            letters, numbers = zip(*places, strict=True)
            extent.rows = max(extent.rows, *map(int, set(numbers)))
            extent.columns = max(extent.columns, *(_column_number(each.decode()) for each in set(letters)))
            extent.written += len(places)
    # Cells that are only formatted were counted too. If they could matter, the slow way tells them apart.
    spanned = extent.rows * extent.columns
    is_compact = spanned <= min(limits.MOST_CELLS, limits.MOST_CELLS_PER_WRITTEN * extent.written)
    return extent if is_compact else None


class _XlsxScan:
    """A row or cell that does not name its place follows the one before."""

    def __init__(self) -> None:
        self._extent = Extent()
        self._row = 0
        self._column = 0
        self._cell_row = 0

    def extent(self, file: IO[bytes]) -> Extent:
        parser = expat.ParserCreate()
        parser.StartElementHandler = self._start
        parser.ParseFile(file)
        return self._extent

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        tag = name.rpartition(":")[2]
        if tag == "row":
            self._row = _count(attributes.get("r"), self._row + 1)
            self._column = 0
        elif tag == "c":
            reference = attributes.get("r", "")
            if len(reference) > _LONGEST_REFERENCE:
                raise expat.ExpatError("a cell's place is beyond any sheet")
            letters = reference.rstrip("0123456789")
            self._cell_row = _count(reference[len(letters) :], self._row)
            self._column = _column_number(letters.replace("$", "")) or self._column + 1
        elif tag in ("v", "is"):  # a value, or inline text
            self._extent.include(self._cell_row, self._column)


class _OdsScan:
    """Rows and cells stand in order, each with a count of repeats. Empty ones at the end cost nothing."""

    def __init__(self) -> None:
        self._extents = [Extent()]
        self._row = 0
        self._column = 0

    def extents(self, file: IO[bytes]) -> list[Extent]:
        parser = expat.ParserCreate()
        parser.StartElementHandler = self._start
        parser.ParseFile(file)
        return self._extents

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag in _ODS_CELLS:
            self._column += _count(attributes.get("table:number-columns-repeated"), 1)
            if not attributes.keys().isdisjoint(_ODS_CONTENTS):
                self._extents[-1].include(self._row, self._column)
        elif tag == "table:table-row":
            self._row += _count(attributes.get("table:number-rows-repeated"), 1)
            self._column = 0
        elif tag == "table:table":
            self._extents.append(Extent())
            self._row = 0


def _count(text: str | None, default: int) -> int:
    if not text:
        return default
    if not text.isdecimal() or len(text) > _LONGEST_REFERENCE:
        raise expat.ExpatError("a row or column number is not usable")
    return int(text)


def _xlsb_extent(file: IO[bytes]) -> Extent:
    """Each record is a type, a length and data. A row's data start with its number, and a cell's with its column."""
    extent = Extent()
    row = 0
    while (kind := _xlsb_number(file, 2)) is not None:
        data = file.read(_xlsb_number(file, 4) or 0)
        place = int.from_bytes(data[:4], "little") + 1
        if kind == _XLSB_ROW:
            row = place
        elif kind in _XLSB_VALUES:
            extent.include(row, place)
    return extent


def _xlsb_number(file: IO[bytes], most_bytes: int) -> int | None:
    """Seven bits a byte, lowest first. The eighth says that more follow."""
    number = 0
    for position in range(most_bytes):
        if not (byte := file.read(1)):
            return None
        number |= (byte[0] & 0x7F) << (7 * position)
        if byte[0] < 0x80:
            break
    return number
