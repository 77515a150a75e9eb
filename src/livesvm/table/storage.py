"""A table model's file, shared safely between commands and a server."""

import secrets
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from livesvm.modelfile import ModelFileError, load
from livesvm.table.journal import Journal
from livesvm.table.model import TableModel


def read_model(path: Path) -> TableModel:
    if not isinstance(model := read_any_model(path), TableModel):
        raise ModelFileError(
            f"{path} holds a bare {type(model).__name__}, which has no named columns. Use it from Python."
        )
    return model


def read_any_model(path: Path) -> Any:
    """The saved model, with every change that a server has acknowledged since."""
    entries = Journal(path).entries()  # first, so that a checkpoint in between cannot hide any
    model = load(path)
    with warnings.catch_warnings(action="ignore"):  # they were given the first time
        for checkpoint, records in entries:
            if isinstance(model, TableModel) and checkpoint == model.checkpoint_:
                model.partial_fit(pd.DataFrame(records, dtype=object))
    return model


def write_checkpoint(model: TableModel, path: Path) -> None:
    """Save, and empty the journal. A crash in between leaves entries that the new file no longer answers to."""
    before, model.checkpoint_ = model.checkpoint_, secrets.token_hex(8)
    try:
        model.save(path)
    except BaseException:
        model.checkpoint_ = before
        raise
    Journal(path).clear()


@contextmanager
def changing_model(path: Path) -> Iterator[TableModel]:
    """Load, change and save, while any other change waits its turn."""
    path.stat()  # a missing model should not leave a lock file behind
    with _turn(path):
        yield (model := read_model(path))
        write_checkpoint(model, path)


@contextmanager
def serving_model(path: Path) -> Iterator[TableModel]:
    """Commands that would change the file are refused until the block ends."""
    path.stat()
    with _turn(path):
        lease = _serving_lock(path).acquire()
    with lease:
        write_checkpoint(model := read_model(path), path)
        yield model


def write_new_model(model: TableModel, path: Path, overwrite: bool) -> None:
    with _turn(path):
        check_new_model(path, overwrite)
        write_checkpoint(model, path)


def check_new_model(path: Path, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise ValueError(f"{path} exists. Give --force to replace it, or use `livesvm update` to add to it.")
    if not path.resolve().parent.is_dir():
        raise ValueError(f"The folder {path.parent} does not exist.")


@contextmanager
def _turn(path: Path) -> Iterator[None]:
    with FileLock(f"{path.resolve()}.lock"):
        if Path((serving := _serving_lock(path)).lock_file).exists():
            try:
                with serving:
                    pass
            except Timeout:
                raise ValueError(f"A server is using {path}. Send the change to it, or stop it first.") from None
        yield


def _serving_lock(path: Path) -> FileLock:
    return FileLock(f"{path.resolve()}.serving", timeout=0, thread_local=False)
