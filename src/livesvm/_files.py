"""Writing a file so that a crash or an error leaves the old one whole."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


def require_folder_of(path: Path) -> None:
    """For a check before long work whose result goes to `path`."""
    if not path.resolve().parent.is_dir():
        raise ValueError(f"The folder {path.parent} does not exist.")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A draft that durably takes the place and permissions of `path` if the block succeeds."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():  # such as /dev/null, which must not be replaced
        with target.open("wb") as file:
            yield file
        return
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.part")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as cause:
        if cause.filename not in (None, str(draft)):
            raise
        raise type(cause)(cause.errno, cause.strerror, str(path)) from None  # the draft's name would only confuse
    finally:
        draft.unlink(missing_ok=True)
    if os.name == "posix":
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
