"""Opening a model file, and sharing it between commands, Python and a service."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from sqlite3 import Connection
from threading import Lock
from time import monotonic
from typing import Any, TypeVar

from livesvm._files import require_folder_of, require_writable
from livesvm._slow import SlowWorkRefused, refusing_slow_work
from livesvm._threads import sparing_a_core
from livesvm._undo import Undo
from livesvm.modelfile import from_tree
from livesvm.persist import ModelFileError, container, database, tables
from livesvm.table import contents, format1, format1_files, saving
from livesvm.table.model import TableModel

_CLOCK_TICK = 0.02  # seconds, within which a second write can leave a file's times as they are
_LONGEST_TRUST = 1.0  # seconds; the times on a network share can be coarser, or stale

_Answer = TypeVar("_Answer")


def load(path: str | os.PathLike[str]) -> Any:
    """Open a saved estimator or `TableModel`. Nothing in the file is run."""
    path = Path(path)
    for attempts_left in (1, 0):
        with database.reading(path, saving.PATIENCE) as connection:
            found = None if connection is None else contents.of_file(connection, path)
        if found is not None:
            return _built(found, path)
        try:
            return _load_container(path)
        except ModelFileError:
            if not attempts_left:  # the first time, a format-1 file may just have become a database
                raise


def load_table_model(path: Path) -> TableModel:
    return _table_model(load(path), path)


def check_new_model(path: Path, overwrite: bool) -> None:
    require_folder_of(path)
    require_writable(path)
    if not overwrite and not saving.is_vacant(path):
        raise ValueError(f"{path} exists. Give --force to replace it, or use `livesvm update` to add to it.")


class _Watch:
    """Tells from a file's size and times that it has not changed, which is far quicker than asking SQLite."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._signature: tuple[int, ...] = ()
        self._first_seen = self._asked = self._trusted_until = 0.0

    def is_unchanged(self) -> bool:
        """Since the last `mark_read`."""
        status = self._path.stat()
        signature = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        self._asked = monotonic()
        if signature != self._signature:
            self._signature = signature
            self._first_seen = self._asked
            self._trusted_until = 0.0
        return self._asked < self._trusted_until

    def mark_read(self) -> None:
        """The file has been read since `is_unchanged` was last asked."""
        if self._asked > self._first_seen + _CLOCK_TICK:
            self._trusted_until = self._asked + _LONGEST_TRUST


class SharedModel:
    """The table model in a file, whoever has last changed or replaced it. Threads may share one."""

    def __init__(self, path: Path, patience: float = saving.PATIENCE) -> None:
        self._path = path
        self._patience = patience
        self._model: TableModel | None = None
        self._version: object = None
        self._being_replaced: object = None  # the version that a changed copy is being saved over
        self._watch = _Watch(path)
        self._in_use = Lock()
        self._changer = Lock()  # keeps a dry run off the model while a change lets readers in
        self._asker = Lock()  # so that slow questions have one copy at a time
        self._writer = Lock()  # taken first, so that predictions go on while we wait for another process

    @contextmanager
    def reading(self) -> Iterator[TableModel]:
        with self._in_use:
            if self._model is not None and (self._version == self._being_replaced or self._watch.is_unchanged()):
                yield self._model
                return
            with database.reading(self._path, self._patience) as connection:
                found = self._read(connection, self._version)
            model = self._take(*found)
            self._watch.mark_read()
            yield model

    @contextmanager
    def changing(self, dry_run: bool = False) -> Iterator[TableModel]:
        """What the block changes is on disk when it ends, or else is not changed at all."""
        if dry_run:
            with self._changer, self.reading() as model, Undo() as undo:
                yield model
                undo.roll_back()
            return
        with self._writer, saving.sole_access(self._path, self._patience) as connection, self._changer, self._in_use:
            model = self._take(*self._read(_unless_blank(connection), self._version))
            with Undo() as undo:
                undo.attributes(model)
                yield model
                self._version = model.catch_up_file(self._path, connection, self._letting_readers_in())

    def change(self, work: Callable[[TableModel], _Answer], dry_run: bool = False) -> _Answer:
        """`changing`, without keeping readers waiting. Work that proves slow is taken back, and done on a copy."""
        with suppress(SlowWorkRefused), self.changing(dry_run) as model, refusing_slow_work():
            return work(model)
        with self._writer, sparing_a_core():  # for a dry run too, so that there is one copy at a time
            return self._try_on_copy(work) if dry_run else self._change_copy(work)

    def ask(self, work: Callable[[TableModel], _Answer]) -> _Answer:
        """`reading`, without keeping others waiting. Work that proves slow is done on a copy."""
        with suppress(SlowWorkRefused), self.reading() as model, refusing_slow_work():
            return work(model)
        with self._asker, sparing_a_core():
            return self._try_on_copy(work)

    def _try_on_copy(self, work: Callable[[TableModel], _Answer]) -> _Answer:
        with database.reading(self._path, self._patience) as connection:
            _, found = self._read(connection)
        return work(self._build(found))

    def _change_copy(self, work: Callable[[TableModel], _Answer]) -> _Answer:
        with saving.sole_access(self._path, self._patience) as connection:
            version, found = self._read(_unless_blank(connection))
            copy = self._build(found)
            answer = work(copy)
            copy.warm_up()
            with self._replacing(version):
                version = copy.catch_up_file(self._path, connection)
                with self._in_use:
                    self._model = copy
                    self._version = version
        return answer

    @contextmanager
    def _letting_readers_in(self) -> Iterator[None]:
        """For the holder of `_in_use`, while it only writes to the disk."""
        self._being_replaced = self._version
        self._in_use.release()
        try:
            yield
        finally:
            self._in_use.acquire()
            self._being_replaced = None

    @contextmanager
    def _replacing(self, version: object) -> Iterator[None]:
        """Readers that have this version keep off the file, where they would wait for us and then load it again."""
        with self._in_use:
            self._being_replaced = version
        try:
            yield
        finally:
            self._being_replaced = None

    def _read(self, connection: Connection | None, held: object = None) -> tuple[object, contents.Contents | None]:
        """The file's version, and a database's contents unless that is the version `held`."""
        if connection is None:
            status = self._path.stat()
            return (status.st_ino, status.st_mtime_ns, status.st_size), None
        with container.blaming(self._path):
            version = tables.latest_change(connection)[1]
        return version, None if version == held else contents.of_file(connection, self._path)

    def _take(self, version: object, found: contents.Contents | None) -> TableModel:
        if self._model is None or version != self._version:
            self._model = self._build(found)
            self._version = version
        return self._model

    def _build(self, found: contents.Contents | None) -> TableModel:
        return load_table_model(self._path) if found is None else _built(found, self._path)


def _unless_blank(connection: Connection | None) -> Connection | None:
    return None if connection is None or database.is_blank(connection) else connection


def _built(found: contents.Contents, path: Path) -> TableModel:
    state, members = contents.to_state(found, path)
    with container.blaming(path):
        return TableModel.of_state(state, {path.resolve(): saving.seen_now(state, members)})


def _load_container(path: Path) -> Any:
    entries = format1_files.journal_entries(path)  # first, so that a checkpoint in between cannot hide any
    format, saved = container.read(path)
    with container.blaming(path):
        if not format1_files.is_table_model(saved):
            return from_tree(saved, format)
        state = format1.to_state(saved, entries, int(path.stat().st_mtime))
        return TableModel.of_state(state, {path.resolve(): saving.seen_now(state, None)})


def _table_model(model: Any, path: Path) -> TableModel:
    if not isinstance(model, TableModel):
        kind = type(model).__name__
        raise ModelFileError(f"{path} holds a bare {kind}, which has no named columns. Use it from Python.")
    return model
