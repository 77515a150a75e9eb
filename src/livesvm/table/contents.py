"""A table model as plain data, for its file and for pickles."""

import json
import sqlite3
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from livesvm._undo import Undo
from livesvm.persist import FORMAT, database, rows, table_schemas, tables
from livesvm.persist.container import blaming, pack, unpack
from livesvm.persist.shapes import Schema as Shape
from livesvm.persist.shapes import check
from livesvm.reading.schema import Schema
from livesvm.records.history import Change, History
from livesvm.records.merging import TableUpdate
from livesvm.records.plain import from_plain, plain_fields, to_plain
from livesvm.records.records import NO_KEYS, Records
from livesvm.table import caches
from livesvm.table.state import Declarations, State

Contents = dict[str, Any]  # "format", "rows", "changes", and each of PARTS

PARTS = ("header", "totals", "tuning", "members")
_CODEC = "zstd"


def part_of(state: State, name: str) -> bytes | str:
    records, forecasters = state.records, state.derived.forecasters
    match name:
        case "header":
            return json.dumps(
                {"lineage": state.lineage, "aged_out": sorted(records.aged_out)} | state.declarations.plain()
            )
        case "totals":
            return json.dumps(
                {"rows": len(records.fields), "next_key": records.next_key, "last_update": state.last_update}
            )
        case "tuning":
            return _compressed(pack([caches.tuning_tree(each, records) for each in forecasters]))
    return _compressed(pack([caches.member_trees(each, records) for each in forecasters]))


def rows_of(records: Records, keys: np.ndarray | None = None) -> list[Any]:
    """In order of key, in which SQLite packs them tightest."""
    keys = records.fields["key"] if keys is None else keys
    return to_plain(records.take(records.positions(np.sort(keys))), records)


def of_state(state: State) -> Contents:
    changes = [change.saved() for change in state.history.changes]
    return {"format": FORMAT, "rows": rows_of(state.records), "changes": changes} | {
        name: part_of(state, name) for name in PARTS
    }


def of_file(connection: sqlite3.Connection, path: Path) -> Contents:
    format = database.format_of(connection, path)
    with blaming(path):
        fields = plain_fields(Schema.from_plain(checked_header(connection)["schema"]))
        parts = {name: tables.read_part(connection, name) for name in PARTS}
        count = _parsed(parts["totals"], table_schemas.TOTALS)["rows"]
        return {
            "format": format,
            "rows": rows.read(connection, fields, count),
            "changes": tables.read_changes(connection),
        } | parts


def checked_header(connection: sqlite3.Connection) -> dict[str, Any]:
    rows.require_our_sql(connection)
    return _parsed(tables.read_part(connection, "header"), table_schemas.HEADER)


def to_state(contents: Contents, source: object) -> tuple[State, list[tuple[Any, int]]]:
    """The estimators catch up with any rows that came after they were saved. Also gives the members as saved."""
    with blaming(source):
        header = _parsed(contents["header"], table_schemas.HEADER)
        totals = _parsed(contents["totals"], table_schemas.TOTALS)
        declarations = Declarations.from_plain(header)
        records = Records(declarations.schema)
        records.marks = declarations.marks
        records.replace(NO_KEYS, from_plain(contents["rows"], records), Undo())
        records.next_key = totals["next_key"]
        records.aged_out = frozenset(header["aged_out"])
        history = History([Change.from_saved(each) for each in contents["changes"]])
        state = State(records, declarations.parameters, history, header["lineage"])
        state.last_update = TableUpdate(*totals["last_update"])
        return state, _restore_derived(state, contents, source)


def _restore_derived(state: State, contents: Contents, source: object) -> list[tuple[Any, int]]:
    records, derived = state.records, state.derived
    step = derived.judge_afresh()
    _, tunings = _unpacked(contents["tuning"], table_schemas.TUNING, source)
    for forecaster, tree in zip(derived.forecasters, tunings, strict=True):
        caches.restore_tuning(forecaster, tree, records)
    # Without their saved state the estimators are fitted again, unless they hold more than the records do.
    if contents["members"] is not None or any(each.has_merged_history for each in derived.forecasters):
        format, members = _unpacked(contents["members"], table_schemas.MEMBERS, source)
        for forecaster, trees in zip(derived.forecasters, members, strict=True):
            caches.restore_members(forecaster, trees, format, records, derived.options)
    saved = [(each.svm, 0) for each in derived.forecasters]
    for target, forecaster in enumerate(derived.forecasters):
        forecaster.resume(derived.log(target), step, Undo())
    return saved


def _parsed(content: bytes | str | None, shape: Shape) -> Any:
    if content is None:
        raise ValueError("a part is missing, or does not match its checksum")
    check(tree := json.loads(content), shape)
    return tree


def _compressed(content: bytes) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.CompressedOutputStream(sink, _CODEC) as stream:
        stream.write(content)
    return sink.getvalue().to_pybytes()


def decompressed(content: bytes) -> bytes:
    try:
        return pa.CompressedInputStream(pa.BufferReader(content), _CODEC).read()
    except OSError as cause:
        raise ValueError("a part cannot be unpacked") from cause


def _unpacked(content: bytes | None, shape: Shape, source: object) -> tuple[int, Any]:
    if content is None:
        raise ValueError("a part is missing, or does not match its checksum")
    format, tree = unpack(decompressed(content), source)
    check(tree, shape)
    return format, tree
