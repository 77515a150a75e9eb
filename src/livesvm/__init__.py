"""Kernel SVMs that keep learning: add, correct and forget rows, and the model equals a full retrain."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from livesvm.estimators.clustered import ClusteredSVR
    from livesvm.estimators.nu_svc import IncrementalNuSVC
    from livesvm.estimators.one_class import IncrementalOneClassSVM
    from livesvm.estimators.svc import IncrementalSVC
    from livesvm.estimators.svr import IncrementalNuSVR, IncrementalSVR
    from livesvm.notes import TableWarning
    from livesvm.persist import ModelFileError
    from livesvm.pipeline import FrozenStepWarning, LivePipeline
    from livesvm.table.model import TableModel
    from livesvm.table.shared import load

__version__ = "0.1.0"
__all__ = [
    "ClusteredSVR",
    "FrozenStepWarning",
    "IncrementalNuSVC",
    "IncrementalNuSVR",
    "IncrementalOneClassSVM",
    "IncrementalSVC",
    "IncrementalSVR",
    "LivePipeline",
    "ModelFileError",
    "TableModel",
    "TableWarning",
    "load",
]

# Imported on first use, so that `livesvm --help` does not wait for Numba and scikit-learn.
_HOMES = {
    "ClusteredSVR": "estimators.clustered",
    "FrozenStepWarning": "pipeline",
    "IncrementalNuSVC": "estimators.nu_svc",
    "IncrementalNuSVR": "estimators.svr",
    "IncrementalOneClassSVM": "estimators.one_class",
    "IncrementalSVC": "estimators.svc",
    "IncrementalSVR": "estimators.svr",
    "LivePipeline": "pipeline",
    "ModelFileError": "persist",
    "TableModel": "table.model",
    "TableWarning": "notes",
    "load": "table.shared",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'livesvm' has no attribute {name!r}")
    return getattr(import_module(f"livesvm.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
