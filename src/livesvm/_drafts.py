"""The hidden files that new contents are written to, and telling a killed writer's from a live one's.

A live writer holds something that the system lets go when it dies. On POSIX that is a lock on the draft. Windows
cannot rename an open draft, so there it is an open marker file beside it, which nobody can delete meanwhile.
"""

import os
import re
import secrets
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

if sys.platform != "win32":
    import fcntl

_TOKEN_BYTES = 4
_DRAFT = ".part"
_MARKER = ".live"
_ABANDONED_SECONDS = 3600  # since the last write, for a draft whose lock cannot be tried
_CREATE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)


def remove_stale_drafts(path: str | os.PathLike[str]) -> None:
    """Delete what killed writers left beside `path`. Drafts in use stay, as do any that we may not delete."""
    target = Path(path).resolve()
    try:
        names = os.listdir(target.parent)  # noqa: PTH208 (a Path for each name is slow in a large folder)
    except OSError:
        return
    prefix = f".{target.name}."
    for name in names:
        if name.startswith(prefix) and _is_token_and_suffix(name.removeprefix(prefix)):
            with suppress(OSError):
                _remove_if_stale(target.with_name(name).with_suffix(_DRAFT))


def _is_token_and_suffix(text: str) -> bool:
    return text.endswith((_DRAFT, _MARKER)) and bool(re.fullmatch(rf"[0-9a-f]{{{2 * _TOKEN_BYTES}}}\.\w+", text))


def _new_name(target: Path) -> Path:
    return target.with_name(f".{target.name}.{secrets.token_hex(_TOKEN_BYTES)}{_DRAFT}")


@contextmanager
def new_draft(target: Path, mode: int) -> Iterator[tuple[Path, int]]:
    """A draft for `target`, and a descriptor for the caller to close. Unless the block renames it, it is deleted."""
    with _claimed(target, mode) as (draft, descriptor):
        try:
            yield draft, descriptor
        finally:
            with suppress(OSError):
                draft.unlink()


@contextmanager
def _claimed_by_marker(target: Path, mode: int) -> Iterator[tuple[Path, int]]:
    draft = _new_name(target)
    marker = draft.with_suffix(_MARKER)
    held = marker.open("xb")
    try:
        yield draft, os.open(draft, _CREATE, mode)
    finally:
        with suppress(OSError):
            held.close()
            marker.unlink()


def _remove_unless_marked(draft: Path) -> None:
    draft.with_suffix(_MARKER).unlink(missing_ok=True)  # a PermissionError while its writer lives
    draft.unlink(missing_ok=True)


if sys.platform == "win32":
    _claimed = _claimed_by_marker
    _remove_if_stale = _remove_unless_marked
else:

    @contextmanager
    def _claimed(target: Path, mode: int) -> Iterator[tuple[Path, int]]:
        while True:
            draft = _new_name(target)
            held = os.open(draft, _CREATE, mode)
            try:
                with suppress(OSError):  # some network mounts have no locks
                    fcntl.flock(held, fcntl.LOCK_EX)
                if draft.exists():  # or another writer took it for stale, in the moment before the lock
                    yield draft, os.dup(held)
                    return
            finally:
                with suppress(OSError):
                    os.close(held)

    def _remove_if_stale(draft: Path) -> None:
        try:
            with os.fdopen(os.open(draft, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                draft.unlink()
        except BlockingIOError:
            return  # its writer lives
        except OSError:
            if time.time() - draft.lstat().st_mtime > _ABANDONED_SECONDS:
                draft.unlink()
