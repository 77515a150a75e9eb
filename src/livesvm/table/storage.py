"""A table model's file, shared safely between commands and a server."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock

from livesvm._files import require_folder_of
from livesvm.modelfile import ModelFileError, read_file
from livesvm.table.journal import Journal
from livesvm.table.model import TableModel


def load(path: str | os.PathLike[str]) -> Any:
    """Open a saved model, with every change that a server has acknowledged since. Nothing in the file is run."""
    entries = Journal(path).entries()  # first, so that a checkpoint in between cannot hide any
    model = read_file(path)
    for checkpoint, records in entries:
        if isinstance(model, TableModel) and checkpoint == model.checkpoint_:
            with warnings.catch_warnings(action="ignore"):  # they were given the first time
                model.partial_fit(pd.DataFrame(records, dtype=object))
    return model


def load_table_model(path: Path) -> TableModel:
    if not isinstance(model := load(path), TableModel):
        kind = type(model).__name__
        raise ModelFileError(f"{path} holds a bare {kind}, which has no named columns. Use it from Python.")
    return model


@contextmanager
def changing_model(path: Path) -> Iterator[TableModel]:
    """Load, change and save, while any other change waits its turn."""
    path.stat()  # a missing model should not leave a lock file behind
    with _turn(path):
        yield (model := load_table_model(path))
        model.write_checkpoint(path)


@contextmanager
def serving_model(path: Path) -> Iterator[TableModel]:
    """Commands that would change the file are refused until the block ends."""
    path.stat()
    with _turn(path):
        lease = Journal(path).lease().acquire()
    with lease:
        model = load_table_model(path)
        model.write_checkpoint(path)
        yield model


def write_new_model(model: TableModel, path: Path, overwrite: bool) -> None:
    with _turn(path):
        check_new_model(path, overwrite)
        model.write_checkpoint(path)


def check_new_model(path: Path, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise ValueError(f"{path} exists. Give --force to replace it, or use `livesvm update` to add to it.")
    require_folder_of(path)


@contextmanager
def _turn(path: Path) -> Iterator[None]:
    with FileLock(f"{path.resolve()}.lock"):
        Journal(path).require_no_server()
        yield
