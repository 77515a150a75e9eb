"""Request bodies that are files: CSV in any dialect, or a workbook."""

import re
import zipfile
from contextlib import closing, suppress
from email.message import EmailMessage
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import pandas as pd
from fastapi.routing import APIRoute
from starlette.datastructures import Headers
from starlette.routing import Match
from starlette.types import Scope

from livesvm.limits import MOST_CELL_CHARACTERS, MOST_REQUEST_CELLS, MOST_REQUEST_ROWS, check_count
from livesvm.notes import Note
from livesvm.reading import files
from livesvm.serve.queries import FileOptions

CSV = "text/csv"
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
SUFFIXES = {
    CSV: ".csv",
    XLSX: ".xlsx",
    "application/vnd.ms-excel": ".xls",
    "application/vnd.ms-excel.sheet.macroenabled.12": ".xlsm",
    "application/vnd.ms-excel.sheet.binary.macroenabled.12": ".xlsb",
    "application/vnd.oasis.opendocument.spreadsheet": ".ods",
}
FILE_PATHS = ("/predict", "/suggest", "/learn", "/update")

# Bounds on a file before it is read. They are loose, to allow for titles, blank lines and spaces within cells.
_MOST_LINES = 10 * MOST_REQUEST_ROWS
_MOST_SPANNED_CELLS = 10 * MOST_REQUEST_CELLS
_MOST_UNPACKED_BYTES = 64 * MOST_REQUEST_CELLS  # a cell's XML takes about 40
_BREAK = re.compile(rb"[,;|\t ]")


class Upload(NamedTuple):
    table: pd.DataFrame
    notes: list[Note]


class FileRoute(APIRoute):
    """Takes the requests whose body is a file. The others go on to the JSON route of the same path."""

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        if scope["type"] == "http" and scope["method"] == "POST" and content_type(Headers(scope=scope)) in SUFFIXES:
            return super().matches(scope)
        return Match.NONE, {}


def content_type(headers: Headers) -> str:
    return headers.get("content-type", "").partition(";")[0].strip().lower()


def read_upload(body: bytes, headers: Headers, options: FileOptions, hints: dict[str, Any]) -> Upload:
    """Within the limits on a JSON body."""
    name = options.name or "The body"
    kind = content_type(headers)
    encoding = _encoding(options.encoding, headers)
    if kind == CSV:
        _check_span(body, name)
    else:
        _check_unpacked(body, name)
    with TemporaryDirectory(prefix="livesvm-") as folder:
        path = Path(folder, "upload").with_suffix(SUFFIXES[kind])
        path.write_bytes(body)
        try:
            notes: list[Note] = []
            reading = options.model_dump(include={"decimal", "sheet", "header_row", "time_format"})
            return Upload(_read_within_limits(path, encoding=encoding, notes=notes, **reading, **hints), notes)
        except ValueError as error:
            raise ValueError(str(error).replace(str(path), name).replace("--encoding", "its encoding")) from error


def _encoding(asked: str | None, headers: Headers) -> str:
    message = EmailMessage()
    message["content-type"] = headers["content-type"]
    encoding = asked or message.get_content_charset() or "utf-8"
    try:
        "".encode(encoding)
    except LookupError:
        raise ValueError(f"{encoding!r} is not a known encoding. Some are utf-8, cp1252 and gb18030.") from None
    return encoding


def _check_span(body: bytes, name: str) -> None:
    """Short lines are filled out to the widest, so a small body can spell a huge table."""
    line_count = 1 + max(body.count(b"\n"), body.count(b"\r"))
    if line_count > _MOST_LINES:
        raise ValueError(f"{name} has {line_count:,} lines. The limit is {MOST_REQUEST_ROWS:,} rows.")
    widest = max((_BREAK.subn(b"", line)[1] for line in body.splitlines()), default=0)
    if line_count * widest > _MOST_SPANNED_CELLS:
        raise ValueError(f"In {name}, rows × columns is over the limit of {MOST_REQUEST_CELLS:,}.")


def _check_unpacked(body: bytes, name: str) -> None:
    """By the sizes that it declares. The reader checks that they are true, and names any other fault."""
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(BytesIO(body)) as archive:
        size = sum(member.file_size for member in archive.infolist())
        check_count(name, size, _MOST_UNPACKED_BYTES, "bytes when unpacked")


def _read_within_limits(path: Path, **options: Any) -> pd.DataFrame:
    """`read_table`, stopping at the first piece that passes a limit."""
    parts = []
    rows = 0
    with closing(files.read_chunks(path, **options)) as pieces:  # Windows cannot remove a file that is still open
        for part in pieces:
            rows += len(part)
            check_count(path, rows, MOST_REQUEST_ROWS, "rows", so_far=True)
            check_count(path, rows * part.shape[1], MOST_REQUEST_CELLS, "cells", so_far=True)
            check_count(path, _longest_text(part), MOST_CELL_CHARACTERS, "characters in a cell")
            parts.append(part)
    return files.as_one_table(parts)


def _longest_text(table: pd.DataFrame) -> int:
    cells = [*table.columns, *table.select_dtypes(exclude="number").to_numpy(object).ravel()]
    return max((len(cell) for cell in cells if isinstance(cell, str)), default=0)
