"""Writing a file so that a crash or an error leaves the old one whole."""

import errno
import os
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from livesvm._drafts import new_draft, remove_stale_drafts

if sys.platform == "darwin":
    import fcntl

__all__ = ["remove_stale_drafts", "replacing", "require_folder_of", "require_writable"]

_ANY_WRITE = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH
_NEW_FILE_MODE = 0o666  # less the umask
_ACCESS_LIST = "system.posix_acl_access"
# Windows refuses to replace a file while a reader, a backup or a virus scanner has it open.
_PAUSES_FOR_READERS = (0.01, 0.05, 0.1, 0.25, 0.5, 1.0, 1.0) if sys.platform == "win32" else ()  # seconds


def require_folder_of(path: Path) -> None:
    """For a check before long work whose result goes to `path`."""
    if not path.resolve().parent.is_dir():
        raise ValueError(f"The folder {path.parent} does not exist.")


def require_writable(path: str | os.PathLike[str]) -> None:
    """Refuse a file that is there and is protected, which a rename would not notice. Mode 444 binds root too."""
    try:
        mode = Path(path).stat().st_mode
    except FileNotFoundError:
        return
    is_allowed = os.access(path, os.W_OK, effective_ids=os.access in os.supports_effective_ids)
    if not (is_allowed and mode & _ANY_WRITE):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A draft that durably takes the place, owner and permissions of `path` if the block succeeds."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():  # such as /dev/null, which must not be replaced
        with target.open("wb") as file:
            yield file
        return
    require_writable(path)
    remove_stale_drafts(target)  # first, since they may hold the space that we need
    old = target.stat() if target.exists() else None
    # Access is checked on opening, so a draft must be private from its first moment until it has the right group.
    mode = _NEW_FILE_MODE if old is None else old.st_mode & stat.S_IRWXU
    with _naming(path, target), new_draft(target, mode) as (draft, descriptor):
        with os.fdopen(descriptor, "wb") as file:
            if old is not None:
                _copy_access(target, old, descriptor)
            yield file
            file.flush()
            _sync(descriptor)
        _rename(draft, target)
    _sync_folder(target.parent)


@contextmanager
def _naming(path: str | os.PathLike[str], target: Path) -> Iterator[None]:
    """Errors about the draft name `path`, since the draft's name would only confuse."""
    try:
        yield
    except OSError as cause:
        draft_prefix = str(target.with_name(f".{target.name}."))
        if cause.filename is not None and not str(cause.filename).startswith(draft_prefix):
            raise
        raise type(cause)(cause.errno, cause.strerror, str(path)) from None


def _copy_access(target: Path, old: os.stat_result, draft: int) -> None:
    """Give the draft the target's owner, group and mode, as far as this process and file system allow."""
    if sys.platform == "win32":
        return  # its one mode bit is read-only, which was refused
    with suppress(OSError):
        os.fchown(draft, -1, old.st_gid)
    mode = stat.S_IMODE(old.st_mode)
    if os.fstat(draft).st_gid == old.st_gid:
        _copy_access_list(target, draft)
    else:  # people move between "group" and "others", so each gets only what both had
        shared = mode & (mode >> 3) & stat.S_IRWXO
        mode = (mode & stat.S_IRWXU) | (shared << 3) | shared
    with suppress(OSError):
        os.fchmod(draft, mode)
    with suppress(OSError):
        os.fchown(draft, old.st_uid, -1)  # last, since the draft is then no longer ours to change


def _copy_access_list(target: Path, draft: int) -> None:
    """Where there is an ACL the group's mode bits are its mask, and would grant too much without it."""
    if sys.platform == "linux":
        with suppress(OSError):
            if _ACCESS_LIST in os.listxattr(target):
                os.setxattr(draft, _ACCESS_LIST, os.getxattr(target, _ACCESS_LIST))
            else:
                os.removexattr(draft, _ACCESS_LIST)  # one inherited from the folder


def _sync(descriptor: int) -> None:
    os.fsync(descriptor)
    if sys.platform == "darwin":  # whose fsync leaves the bytes in the drive's cache
        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


def _rename(draft: Path, target: Path) -> None:
    for pause in _PAUSES_FOR_READERS:
        with suppress(PermissionError):
            draft.replace(target)
            return
        time.sleep(pause)
    draft.replace(target)


def _sync_folder(folder: Path) -> None:
    """The new file is in place by now, so this must not fail. Windows and some network mounts cannot do it."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            _sync(descriptor)
        finally:
            os.close(descriptor)
