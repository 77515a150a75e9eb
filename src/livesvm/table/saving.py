"""Brings a file up to date with a table model, in one transaction that writes only what the file lacks."""

import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from livesvm._files import remove_stale_drafts, replacing
from livesvm.persist import ModelFileError, database, rows, tables
from livesvm.persist.container import blaming
from livesvm.records.history import MOST_KEPT, MOST_UNDONE, Change
from livesvm.records.plain import plain_fields
from livesvm.table import contents, format1_files
from livesvm.table.state import State

PATIENCE = 600.0  # seconds to wait for another writer, which may be fitting

# The estimators are saved again once this many of their rows, or this share, have changed. Until then each load
# learns those rows, which is quicker than having every update write the whole model.
_FEWEST_TO_CATCH_UP = 64
_SHARE_TO_CATCH_UP = 1 / 200


class Seen(NamedTuple):
    """What a file held when this model last read or wrote it."""

    token: str  # of its latest change
    number: int
    tunings: list[Any]  # these very objects
    members: list[tuple[Any, int]] | None  # each with its `rows_changed`; None if the file is not a database yet


Files = dict[Path, Seen]


def seen_now(state: State, members: list[tuple[Any, int]] | None) -> Seen:
    latest = state.history.latest
    return Seen(latest.token, latest.number, _tunings(state), members)


def save(state: State, files: Files, path: Path) -> None:
    is_new = not path.exists()
    if is_new:
        path.resolve().touch()
    try:
        with sole_access(path, PATIENCE, may_be_damaged=True) as connection:
            write(state, files, path, connection)
    except BaseException:
        if is_new and is_vacant(path):
            path.resolve().unlink(missing_ok=True)
        raise


def is_vacant(path: Path) -> bool:
    """There is no file, or only the blank one of a first save that was cut short."""
    if not path.exists():
        return True
    with suppress(ModelFileError, OSError), database.writing(path, PATIENCE) as connection:
        return connection is not None and database.is_blank(connection)
    return False


@contextmanager
def sole_access(path: Path, patience: float, may_be_damaged: bool = False) -> Iterator[sqlite3.Connection | None]:
    """Other writers wait until the block ends. It gives None for a file that is not a database of ours."""
    with ExitStack() as stack:
        connection = _try_writing(stack, path, patience, may_be_damaged)
        if connection is None:
            stack.close()
            stack.enter_context(format1_files.turn(path))
            connection = _try_writing(stack, path, patience, may_be_damaged)  # it may have been converted meanwhile
        yield connection


def write(
    state: State,
    files: Files,
    path: Path,
    connection: sqlite3.Connection | None,
    committing: AbstractContextManager[None] | None = None,
) -> None:
    """Under `sole_access`. Inside `committing` it only reads the records."""
    seen = files.get(key := path.resolve())
    if connection is None:
        if seen is not None and format1_files.token_of(path) not in (None, seen.token):
            raise ModelFileError(f"{path} has changed since this model was read from it, so it was not saved.")
        with database.in_memory() as draft, replacing(path) as file:
            members = _write_whole(state, draft)
            database.commit(draft)
            file.write(draft.serialize())
        format1_files.remove_companions(path)
    else:
        changes = _changes_lacking(state, seen, connection, path)
        if seen is None or seen.members is None or changes is None or any(map(_rewrites, changes)):
            members = _write_whole(state, connection)
            remove_stale_drafts(key)
            format1_files.remove_companions(path)
        else:
            members = _write_changes(state, changes, seen, connection) if changes else seen.members
        with committing or nullcontext():
            if rows.is_copy_due(connection, len(state.records.fields)):
                rows.write_copy(connection, contents.rows_of(state.records))
            database.commit(connection)
    files[key] = seen_now(state, members)


def _try_writing(stack: ExitStack, path: Path, patience: float, may_be_damaged: bool) -> sqlite3.Connection | None:
    """A damaged file is replaced like a foreign one, if the caller means to replace it."""
    if may_be_damaged:
        try:
            with database.reading(path, patience) as connection, blaming(path):
                if connection is not None:
                    _identity(connection, path)
        except ModelFileError:
            return None
    with ExitStack() as attempt:
        connection = attempt.enter_context(database.writing(path, patience))
        if connection is not None:
            stack.push(attempt.pop_all())
        return connection


def _identity(connection: sqlite3.Connection, path: Path) -> tuple[str, Change]:
    """The file's lineage and latest change."""
    database.format_of(connection, path)
    with blaming(path):
        lineage = contents.checked_header(connection)["lineage"]
        number, token, at, kind = tables.latest_change(connection)
    return lineage, Change(number, kind, at=at, token=token)


def _changes_lacking(
    state: State, seen: Seen | None, connection: sqlite3.Connection, path: Path
) -> list[Change] | None:
    """None if the file is to be written whole. It is an error if that would lose somebody's change."""
    if database.is_blank(connection):
        return None
    if seen is not None and tables.latest_change(connection)[:2] == (seen.number, seen.token):
        return state.history.since(seen.number, seen.token)
    lineage, latest = _identity(connection, path)
    history = state.history
    is_older = latest.number < history.changes[0].number or history.since(latest.number, latest.token) is not None
    is_diverged = lineage == state.lineage and not is_older
    if seen is None and not is_diverged:
        return None
    finding = (
        f"has {latest.describe()}, which this model has not"
        if is_diverged
        else f"has been replaced or changed since it was read, by {latest.describe()}"
    )
    advice = "Load the file again and repeat your change, or save elsewhere."
    raise ModelFileError(f"{path} {finding}, so it was not saved. {advice}")


def _rewrites(change: Change) -> bool:
    """A removed row can linger in the spare room of SQLite's pages, so then none of the old pages is kept."""
    return change.is_removal or change.has_declarations


def _write_whole(state: State, connection: sqlite3.Connection) -> list[tuple[Any, int]]:
    tables.create(connection)
    rows.write_all(connection, plain_fields(state.records.schema), contents.rows_of(state.records))
    tables.add_changes(connection, [change.saved() for change in state.history.changes], MOST_KEPT, MOST_UNDONE)
    for name in contents.PARTS:
        tables.write_part(connection, name, contents.part_of(state, name))
    return _members(state)


def _write_changes(
    state: State, changes: list[Change], seen: Seen, connection: sqlite3.Connection
) -> list[tuple[Any, int]]:
    assert seen.members is not None
    keys = np.unique(np.concatenate([change.keys for change in changes if change.keys is not None]))
    rows.write(connection, contents.rows_of(state.records, keys), keys.tolist())
    tables.add_changes(connection, [change.saved() for change in changes], MOST_KEPT, MOST_UNDONE)
    parts = ["totals"]
    if any(now is not then for now, then in zip(_tunings(state), seen.tunings, strict=True)):
        parts.append("tuning")
    if any(
        _is_far_behind(each.svm, *saved) for each, saved in zip(state.derived.forecasters, seen.members, strict=True)
    ):
        parts.append("members")
    for name in parts:
        tables.write_part(connection, name, contents.part_of(state, name))
    return _members(state) if "members" in parts else seen.members


def _is_far_behind(member: Any, saved: Any, rows_changed: int) -> bool:
    if member is None:
        return saved is not None
    allowed = max(_FEWEST_TO_CATCH_UP, _SHARE_TO_CATCH_UP * member.rows_learned)
    return member is not saved or member.rows_changed - rows_changed > allowed


def _members(state: State) -> list[tuple[Any, int]]:
    return [(each.svm, each.svm.rows_changed if each.svm else 0) for each in state.derived.forecasters]


def _tunings(state: State) -> list[Any]:
    return [part for each in state.derived.forecasters for part in (each.tuning, each.backtest, each.inherited_width)]
