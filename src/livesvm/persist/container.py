"""A tree as one safetensors container with a checksum. docs/model-file.md gives the format."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from livesvm.persist import FORMAT, ModelFileError, require_known_format
from livesvm.persist.entries import SavedModel, SavedRecipe, Tensors, decode, encode

__all__ = ["SavedModel", "SavedRecipe", "blaming", "checksum", "pack", "read", "unpack"]

_HEADER = "livesvm.json"
_CHECKSUM = "livesvm.sha256"


def pack(tree: Any) -> bytes:
    """The container for a tree of None, numbers, text, lists, tuples, dicts, arrays, RandomStates and Saved tuples."""
    tensors: Tensors = {}
    header = json.dumps({"format": FORMAT, "model": encode(tree, tensors)}, allow_nan=False)
    tensors[_HEADER] = np.frombuffer(header.encode(), np.uint8)
    tensors[_CHECKSUM] = np.frombuffer(checksum(tensors), np.uint8)
    return safetensors.numpy.save(tensors)


def unpack(content: bytes, source: object) -> tuple[int, Any]:
    """The format and the tree, as they were written. Errors name `source`."""
    with _refusing_foreign(source):
        tensors = safetensors.numpy.load(content)
    return _format_and_tree(tensors, source)


def read(path: str | os.PathLike[str]) -> tuple[int, Any]:
    """`unpack` for a file. It is mapped, so that its bytes are copied once, and a foreign file's not at all."""
    with Path(path).open("rb"):  # for the usual errors about missing and unreadable files
        pass
    with _refusing_foreign(path), safetensors.safe_open(path, "numpy") as file:
        names = file.keys()
        tensors = {name: file.get_tensor(name) for name in names} if _HEADER in names else {}
    return _format_and_tree(tensors, path)


@contextmanager
def blaming(source: object) -> Iterator[None]:
    """Around work on saved contents: the errors that false ones cause become a ModelFileError that names `source`."""
    try:
        yield
    except ModelFileError:
        raise
    except (ArithmeticError, AttributeError, LookupError, MemoryError, RecursionError, TypeError, ValueError) as cause:
        raise ModelFileError(f"{source} is damaged: its contents do not fit together ({cause!r}).") from cause


def checksum(tensors: Tensors) -> bytes:
    digest = hashlib.sha256()
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype.name} {list(tensor.shape)}\n".encode())
        digest.update(tensor.data)
    return digest.digest()


@contextmanager
def _refusing_foreign(source: object) -> Iterator[None]:
    try:
        yield
    except (safetensors.SafetensorError, AttributeError, KeyError, TypeError, ValueError) as cause:
        raise ModelFileError(f"{source} is not a livesvm model, or is truncated or damaged ({cause}).") from cause


def _format_and_tree(tensors: Tensors, source: object) -> tuple[int, Any]:
    if _HEADER not in tensors:
        raise ModelFileError(f"{source} is not a livesvm model, or is damaged.")
    claimed = tensors.pop(_CHECKSUM, None)
    if claimed is None or claimed.tobytes() != checksum(tensors):
        raise ModelFileError(f"{source} is damaged: its checksum does not match its contents.")
    with blaming(source):
        header = json.loads(tensors[_HEADER].tobytes())
        require_known_format(header["format"], source)
        return header["format"], decode(header["model"], tensors)
