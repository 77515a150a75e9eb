"""Models for systems without Python. docs/deploying.md describes the files."""

import os
from pathlib import Path
from typing import Any

from livesvm.export.libsvm import write_libsvm
from livesvm.export.portable import EXPORTABLE, PortableCommittee, portables

__all__ = ["export"]


def export(model: Any, path: str | os.PathLike[str], format: str, *, target: str | None = None) -> list[Path]:
    """Write an estimator, a LivePipeline or a TableModel as "onnx" or "libsvm", and return the files written.

    What the format cannot express is a ValueError, and nothing is written.
    """
    if format not in ("onnx", "libsvm"):
        raise ValueError(f"The format must be 'onnx' or 'libsvm', not {format!r}.")
    parts = portables(model, target)
    if format == "onnx":
        from livesvm.export.onnx import write_onnx  # needs its extra

        return write_onnx(model, parts, Path(path))
    if len(parts) > 1:
        raise ValueError(f"A LIBSVM file holds one target. Give --target, one of {[part.name for part in parts]}.")
    if isinstance(parts[0], PortableCommittee):
        raise ValueError(f"A LIBSVM file holds one SVM, and this model is a committee. {EXPORTABLE}")
    return write_libsvm(parts[0], Path(path))
