"""Input past a stated limit gets a short refusal, before it has cost much memory."""

import gzip
import json
import socket
import struct
import tracemalloc
import zipfile
from contextlib import contextmanager

import numpy as np
import openpyxl
import pandas as pd
import pytest

from benchmarks.server import running
from livesvm import TableModel, limits, load
from livesvm.reading import files, workbooks
from livesvm.reading.files import read_chunks, read_table
from livesvm.serve import bodies
from livesvm.simulate import strip_mill

COILS = strip_mill(130)
ROW = COILS.to_dict("records")[-1]
TOKEN = "Opening"
JSON = {"content-type": "application/json"}
LITTLE_MEMORY = 64 * 2**20


def read_streamed(path):
    return pd.concat(read_chunks(path))


both_readers = pytest.mark.parametrize("read", [read_table, read_streamed])


@contextmanager
def in_little_memory():
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < LITTLE_MEMORY
    finally:
        tracemalloc.stop()


# Text and Parquet


@both_readers
@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1 1:0.5 10000000:1\n" * 9, "10,000,001 columns, over the limit of 20,000. The estimators take sparse"),
        ("1," * 30_000 + "1\n", "30,001 columns, over the limit"),
        ("1 1:0.5\n" + "x" * 100_000 + " 1:2\n", "cannot be read as LIBSVM"),
    ],
    ids=["far index", "wide", "long word"],
)
def test_text_that_is_too_wide(read, content, message, tmp_path):
    (path := tmp_path / "table.txt").write_text(content)
    with pytest.raises(ValueError, match=message) as refusal:
        read(path)
    assert len(str(refusal.value)) < 500


@both_readers
@pytest.mark.parametrize(
    ("start", "line"), [("", 1), ("a,b\n" + "1,2\n" * 500, 502), ("1 1:2\n" * 500, 501)], ids=range(3)
)
def test_a_line_that_unpacks_to_gigabytes(read, start, line, tmp_path):
    (path := tmp_path / "table.gz").write_bytes(gzip.compress(start.encode()) + gzip.compress(b"1" * 2**22) * 1000)
    with in_little_memory(), pytest.raises(ValueError, match=f"line {line} is over the limit of 2,000,000"):
        read(path)


@pytest.mark.parametrize(
    ("line", "unit"), [(b"1,2\n", "rows"), (b"1," * 99 + b"1\n", "cells"), (b"\n", "rows")], ids=range(3)
)
def test_a_long_csv_is_refused_before_it_is_parsed(line, unit, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MOST_CELLS", 50_000_000)
    monkeypatch.setattr(pd, "read_csv", None)
    block = gzip.compress(line * (2**22 // len(line)))
    (path := tmp_path / "table.csv.gz").write_bytes(gzip.compress(b"1,2\n") + block * 1000)
    with in_little_memory(), pytest.raises(ValueError, match=f"at least .* {unit}, over the limit"):
        read_table(path)


@pytest.mark.parametrize("name", ["table.csv", "table.parquet"])
@pytest.mark.parametrize(("limit", "size"), [("MOST_ROWS", 130), ("MOST_CELLS", 130 * 8), ("MOST_COLUMNS", 8)])
def test_only_the_column_limit_stops_streaming(name, limit, size, tmp_path, monkeypatch):
    path = tmp_path / name
    (COILS.to_csv if name.endswith("csv") else COILS.to_parquet)(path, index=False)
    monkeypatch.setattr(limits, limit, size)
    assert read_table(path).shape == COILS.shape
    monkeypatch.setattr(limits, limit, size - 1)
    with pytest.raises(ValueError, match="over the limit"):
        read_table(path)
    if limit == "MOST_COLUMNS":
        with pytest.raises(ValueError, match="over the limit"):
            read_streamed(path)
    else:
        assert read_streamed(path).shape == COILS.shape


def test_long_cells_count_against_the_unpacked_size(tmp_path, monkeypatch):
    table = pd.DataFrame({"note": ["x" * 1000] * 1000, "strength": 1.5})
    table.to_csv(tmp_path / "table.csv", index=False)
    table.to_parquet(tmp_path / "table.parquet")
    monkeypatch.setattr(limits, "MOST_TABLE_CHARACTERS", 100_000)
    monkeypatch.setattr(limits, "MOST_PARQUET_BYTES", 100_000)
    for path in tmp_path.iterdir():
        with pytest.raises(ValueError, match="over the limit of 100,000"):
            read_table(path)
        assert len(read_streamed(path)) == len(table)


def test_libsvm_text_is_made_dense_in_pieces(tmp_path, monkeypatch):
    (path := tmp_path / "table.txt").write_text("".join(f"{at} 1:{at} 9:2\n" for at in range(25)))
    whole = read_table(path)
    monkeypatch.setattr(files, "_TYPED_CELLS_A_CHUNK", 100)
    monkeypatch.setattr(limits, "MOST_CELLS", 100)
    assert [len(each) for each in read_chunks(path)] == [10, 10, 5]
    pd.testing.assert_frame_equal(read_streamed(path), whole)
    with pytest.raises(ValueError, match="250 cells"):
        read_table(path)


# Workbooks


def xlsx(path, change=lambda sheet: None):
    book = openpyxl.Workbook()
    for row in (["a", "b"], [1, 2], [3, 4]):
        book.active.append(row)
    change(book.active)
    book.save(path)
    return path


def xlsx_ending_in(path, rows):
    """With these rows added behind the back of the declared dimension."""
    with zipfile.ZipFile(xlsx(path)) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, part in parts.items():
            archive.writestr(name, part.replace(b"</sheetData>", rows.encode() + b"</sheetData>"))
    return path


ODS_CELL = '<table:table-cell office:value-type="float" office:value="1" table:number-columns-repeated="{}"/>'
ODS_GAP = '<table:table-cell table:number-columns-repeated="{}"/>'


def ods(path, *rows):
    """Each row is its count of repeats and its cells."""
    table = "".join(
        f'<table:table-row table:number-rows-repeated="{repeats}">{cells}</table:table-row>' for repeats, cells in rows
    )
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<office:body><table:table table:name="A">{table}</table:table></office:body>')
    return path


def xlsb_with_a_far_cell(path):
    """Only the sheet, which is all that is looked at before the refusal."""
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("xl/worksheets/sheet1.bin", struct.pack("<BBIBBIId", 0, 4, 999_999, 5, 16, 49, 0, 1.5))
    return path


FAR_CELLS = {
    "corner.xlsx": lambda path: xlsx(path, lambda sheet: sheet.cell(1_048_576, 16_384, 1)),
    "under-the-cell-limit.xlsx": lambda path: xlsx(path, lambda sheet: sheet.cell(1_000_000, 26, "note")),
    "second-sheet.xlsx": lambda path: xlsx(path, lambda sheet: sheet.parent.create_sheet().cell(1_000_000, 26, 1)),
    "undeclared.xlsx": lambda path: xlsx_ending_in(path, "<row><c t='n' r='Z999999'><v>1</v></c></row>"),
    "unnamed.xlsx": lambda path: xlsx_ending_in(path, f'<row r="999999">{"<c/>" * 50}<c><v>1</v></c></row>'),
    "far.ods": lambda path: ods(
        path, (2, ODS_CELL.format(2)), (999_999, ODS_GAP.format(1)), (1, ODS_GAP.format(99) + ODS_CELL.format(1))
    ),
    "repeated.ods": lambda path: ods(path, (1_000_000, ODS_CELL.format(100))),
    "far.xlsb": xlsb_with_a_far_cell,
}


@both_readers
@pytest.mark.parametrize("name", FAR_CELLS)
def test_a_far_cell_is_refused_before_the_sheet_is_loaded(read, name, tmp_path, monkeypatch):
    monkeypatch.setattr(pd, "ExcelFile", None)
    with pytest.raises(ValueError, match=r"limit .* 2,?00[0,]+"):
        read(FAR_CELLS[name](tmp_path / name))


def test_a_format_that_cannot_be_scanned_is_checked_once_loaded(tmp_path, monkeypatch):
    monkeypatch.setattr(workbooks, "is_archive", lambda path: False)  # as for .xls, which nothing here can write
    assert read_table(xlsx(tmp_path / "a.xlsx")).shape == (2, 2)
    with pytest.raises(ValueError, match="row 60,000 and column 40"):
        read_table(xlsx(tmp_path / "a.xlsx", lambda sheet: sheet.cell(60_000, 40, 1)))


def test_far_cells_that_are_only_formatted_do_no_harm(tmp_path):
    formatted = xlsx(tmp_path / "a.xlsx", lambda sheet: setattr(sheet["XFD1048576"], "number_format", "0.0"))
    padded = ods(
        tmp_path / "a.ods", (2, ODS_CELL.format(2) + ODS_GAP.format(16_382)), (1_048_574, ODS_GAP.format(16_384))
    )
    assert read_table(formatted).shape == read_table(padded).shape == (2, 2)


@pytest.mark.parametrize("declared", [True, False])
def test_a_zip_bomb(declared, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MOST_WORKBOOK_BYTES", 2**20)
    monkeypatch.setattr(pd, "ExcelFile", None)
    with zipfile.ZipFile(path := xlsx(tmp_path / "a.xlsx"), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", b" " * 2**22)
        if not declared:
            archive.getinfo("xl/padding.xml").file_size = 100
    with pytest.raises(ValueError, match="unpacked, over the limit" if declared else "cannot be read as a workbook"):
        read_table(path)


def test_real_exports_are_within_the_limits(data):
    for path in (data / "raw").iterdir():
        assert len(read_table(path))


# The service


def saved_model(folder):
    TableModel("tensile_strength", "coil", search_seconds=0).fit(COILS[:100]).save(folder / "mill.lsvm")
    return folder / "mill.lsvm"


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WEB_CONCURRENCY", "2")  # as hosting platforms do
        with running(saved_model(tmp_path_factory.mktemp("served")), "--token", TOKEN) as (_, client):
            client.headers["authorization"] = f"Bearer {TOKEN}"
            yield client


def test_web_concurrency_does_not_stop_the_service(client):
    assert client.get("/health").json() == {"status": "ok"}


def nested_cells():
    return json.dumps({"rows": [{str(at): [] for at in range(70)}] * 10_000})


def row_with(cell):
    return json.dumps({"rows": [ROW | {"carbon": "CELL"}]}).replace('"CELL"', cell)


BAD_BODIES = {
    "cells that are arrays": ("/learn", nested_cells, "too many arrays"),
    "rows that are arrays": ("/predict", lambda: '{"rows": [' + "[]," * 2_000_000 + "[]]}", "too many arrays"),
    "a few such cells": ("/learn", lambda: row_with("[]"), "rows.0.carbon: A cell is a number"),
    "rows that are numbers": ("/learn", lambda: json.dumps({"rows": [1] * 2_000_000}), "body.rows"),
    "very deep": ("/predict", lambda: "[" * 7_000_000, "too many arrays"),
    "deep": ("/predict", lambda: "[" * 5000 + "]" * 5000, "body"),
    "many keys": ("/learn", lambda: json.dumps({"rows": [dict.fromkeys(range(500_000), 1)]}), "columns are over"),
    "ragged": ("/learn", lambda: json.dumps({"rows": [{at: 1} for at in range(10_000)]}), "Rows × columns"),
    "bad ids": ("/forget", lambda: json.dumps({"ids": [0.5] * 1_500_000}), "body.ids"),
    "many ids": ("/forget", lambda: json.dumps({"ids": [1] * 2_000_000}), "at most 10000"),
    "long id": ("/forget", lambda: json.dumps({"ids": ["x" * 7_000_000]}), "An id is"),
    "long name": ("/learn", lambda: json.dumps({"rows": [{"x" * 7_000_000: []}]}), "10000 characters"),
    "long cell": ("/learn", lambda: row_with(json.dumps("x" * 7_000_000)), "10,000 characters"),
    "long word": ("/learn", lambda: row_with(json.dumps("x" * 9000)), "is not a number"),
    "millions of digits": ("/learn", lambda: row_with("9" * 7_000_000), "too many digits"),
    "beyond a float": ("/learn", lambda: row_with("9" * 400), ""),
    "infinite": ("/predict", lambda: row_with("1e999999999"), ""),
    "half a character": ("/learn", lambda: row_with('"\\ud800"'), "A cell is"),
    "cut short": ("/learn", lambda: row_with("1")[:-1], "not JSON"),
    "not UTF-8": ("/learn", lambda: row_with("1").encode("utf-16"), "not UTF-8"),
}


@pytest.mark.parametrize("name", BAD_BODIES)
def test_a_bad_body_gets_a_short_refusal(name, client):
    route, body, words = BAD_BODIES[name]
    answer = client.post(route, content=body(), headers=JSON)
    assert answer.status_code == 422
    assert words in answer.json()["detail"]
    assert len(answer.json()["detail"]) <= limits.MOST_DETAIL_CHARACTERS
    assert client.get("/info").json()["rows_held"] == 100


def test_an_unknown_id_is_not_echoed_whole(client):
    answer = client.post("/forget", json={"ids": ["x" * 9000]})
    assert answer.status_code == 404
    assert len(answer.json()["detail"]) <= limits.MOST_DETAIL_CHARACTERS


def test_nested_cells_are_refused_without_being_built():
    body = nested_cells().encode()
    with in_little_memory(), pytest.raises(ValueError, match="too many arrays"):
        bodies._counted_and_parsed(body)


def test_a_full_request_with_brackets_in_its_text_is_answered(client):
    rows = [ROW | {"coil": '[{\\"[', "grade": "[\\", "carbon": np.nan}] * limits.MOST_REQUEST_ROWS
    answer = client.post("/predict", content=json.dumps({"rows": rows}), headers=JSON)
    assert len(answer.json()["rows"]) == len(rows)


@pytest.mark.parametrize(
    ("header", "status"),
    [
        ("bearer Opening", 200),
        ("BEARER  Opening", 200),
        ("Bearer opening", 401),
        ("Basic Opening", 401),
        ("Bearer", 401),
    ],
)
def test_the_scheme_may_be_in_any_case_but_not_the_token(header, status, client):
    assert client.get("/info", headers={"authorization": header}).status_code == status


def test_openapi_describes_the_refusals_as_they_are(client):
    document = client.get("/openapi.json").json()
    assert document["components"]["schemas"]["Refusal"]["properties"]["detail"]["type"] == "string"
    assert "HTTPValidationError" not in json.dumps(document)
    described = document["paths"]["/forget"]["post"]["responses"]
    for status, request in {
        400: {"json": {}, "headers": {"host": "elsewhere.example"}},
        401: {"json": {}, "headers": {"authorization": "none"}},
        404: {"json": {"ids": ["absent"]}},
        413: {"json": {"ids": ["x" * limits.MOST_REQUEST_BYTES]}},
        415: {"content": "{}"},
        422: {"json": {}},
    }.items():
        answer = client.post("/forget", **request)
        assert answer.status_code == status
        assert {key: type(value) for key, value in answer.json().items()} == {"detail": str}
        assert described[str(status)]["content"]["application/json"]["schema"]["$ref"].endswith("/Refusal")


def test_a_stalled_client_does_not_hold_off_a_stop(tmp_path):
    model = saved_model(tmp_path)
    with running(model) as (process, client), socket.create_connection(("127.0.0.1", client.base_url.port)) as stalled:
        stalled.sendall(
            b"POST /learn HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: 99\r\n\r\n{"
        )
        client.post("/learn", json={"rows": [ROW]}).raise_for_status()
        process.terminate()
        process.wait()  # with the client still connected
    assert ROW["coil"] in load(model).ids_
