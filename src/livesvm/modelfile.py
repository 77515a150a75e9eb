"""The model file: arrays and JSON in one safetensors container. docs/model-file.md gives the format."""

import hashlib
import importlib
import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from sklearn.base import BaseEstimator

from livesvm._files import replacing

FORMAT = 1
_HEADER, _DIGEST = "livesvm.json", "livesvm.sha256"
_MODELS = ("IncrementalSVC", "IncrementalSVR", "IncrementalOneClassSVM", "ClusteredSVR", "TableModel")
_RECIPE_HOMES = ("livesvm.retention", "livesvm.cluster", "sklearn.cluster", "sklearn.mixture")


class ModelFileError(ValueError):
    """The file is damaged, is not a livesvm model, or comes from a newer livesvm."""


class Saveable(BaseEstimator):
    """For models that can be written to a file. They give their state as nested dicts, lists and arrays."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to `path`. A reader sees the old file or the new one, never a part of either."""
        tensors: dict[str, np.ndarray] = {}
        header = json.dumps({"format": FORMAT, "model": _encode(self, tensors)})
        tensors[_HEADER] = np.frombuffer(header.encode(), np.uint8)
        tensors[_DIGEST] = np.frombuffer(_digest(tensors), np.uint8)
        with replacing(path) as file:
            file.write(safetensors.numpy.save(tensors))

    def _saved_parameters(self) -> dict[str, Any]:
        return self.get_params(deep=False)

    def _state(self) -> dict[str, Any]:
        raise NotImplementedError

    def _restore(self, state: dict[str, Any]) -> None:
        raise NotImplementedError


def read_file(path: str | os.PathLike[str]) -> Any:
    """The model that `save` wrote. Nothing in the file is run or unpickled."""
    with Path(path).open("rb"):  # for the usual errors about missing and unreadable files
        pass
    try:
        with safetensors.safe_open(path, "numpy") as file:
            names = file.keys()
            tensors = {name: file.get_tensor(name) for name in names} if _HEADER in names else {}
    except (safetensors.SafetensorError, TypeError, ValueError, AttributeError) as cause:
        raise ModelFileError(f"{path} is not a livesvm model, or is truncated or damaged ({cause}).") from cause
    if not tensors:
        raise ModelFileError(f"{path} is not a livesvm model, or is damaged.")
    if _DIGEST not in tensors or tensors.pop(_DIGEST).tobytes() != _digest(tensors):
        raise ModelFileError(f"{path} is damaged: its checksum does not match its contents.")
    try:
        header = json.loads(tensors[_HEADER].tobytes())
        if header["format"] > FORMAT:
            raise ModelFileError(
                f"{path} has format {header['format']}, from a newer livesvm. Upgrade livesvm to open it."
            )
        model = _decode(header["model"], tensors)
        if not isinstance(model, Saveable):
            raise TypeError("it holds no model")
        return model
    except ModelFileError:
        raise
    except (ArithmeticError, AttributeError, LookupError, MemoryError, RecursionError, TypeError, ValueError) as cause:
        raise ModelFileError(f"{path} is damaged: its contents do not fit together ({cause!r}).") from cause


def _digest(tensors: dict[str, np.ndarray]) -> bytes:
    digest = hashlib.sha256()
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype.name} {list(tensor.shape)}\n".encode())
        digest.update(tensor.data)
    return digest.digest()


def _is_plain(items: list[Any]) -> bool:
    """The quick way through a long list of ids."""
    return set(map(type, items)) <= {int, str}


def _encode(value: Any, tensors: dict[str, np.ndarray]) -> Any:
    """JSON for `value`. Each JSON object has one key, which says how to read it."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return value if _is_plain(value) else [_encode(each, tensors) for each in value]
    if isinstance(value, tuple):
        return {"tuple": _encode(list(value), tensors)}
    if isinstance(value, dict):
        return {"dict": [_encode(list(item), tensors) for item in value.items()]}
    if isinstance(value, np.ndarray) and value.dtype.kind in "OU":
        return {"objects" if value.dtype.kind == "O" else "strings": _encode(value.tolist(), tensors)}
    if isinstance(value, np.ndarray):
        tensors[name := str(len(tensors))] = np.ascontiguousarray(value)
        return {"array": name}
    if isinstance(value, np.random.RandomState):
        return {"random": _encode(value.get_state(), tensors)}
    if isinstance(value, Saveable) and type(value).__name__ in _MODELS:
        parts = [type(value).__name__, value._saved_parameters(), value._state()]
        return {"model": _encode(parts, tensors)}
    if isinstance(value, BaseEstimator) and not isinstance(value, Saveable):
        parts = [_public_home(type(value)), type(value).__qualname__, value.get_params(deep=False)]
        return {"recipe": _encode(parts, tensors)}
    raise TypeError(f"A model file cannot hold a {type(value).__name__}.")


def _decode(value: Any, tensors: dict[str, np.ndarray]) -> Any:
    if isinstance(value, list):
        return value if _is_plain(value) else [_decode(each, tensors) for each in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    content = _decode(content, tensors)
    match kind:
        case "tuple":
            return tuple(content)
        case "dict":
            return dict(content)
        case "objects" | "strings":
            return np.array(content, dtype=object if kind == "objects" else str)
        case "array":
            return tensors[content]
        case "random":
            generator = np.random.RandomState()
            generator.set_state(content)
            return generator
        case "recipe":
            return _recipe_class(content[0], content[1])(**content[2])
        case "model" if content[0] in _MODELS:
            name, parameters, state = content
            model = getattr(importlib.import_module("livesvm"), name)(**parameters)
            model._restore(state)
            return model
    raise ValueError(f"unknown entry {kind!r}")


def _public_home(kind: type) -> str:
    return next((home for home in _RECIPE_HOMES if f"{kind.__module__}.".startswith(f"{home}.")), kind.__module__)


def _recipe_class(home: str, name: str) -> type:
    """The class of a policy or clusterer. A file never makes us import a module other than the known ones."""
    if home in _RECIPE_HOMES:
        importlib.import_module(home)
    unseen = [BaseEstimator]
    while unseen:
        kind = unseen.pop()
        if (_public_home(kind), kind.__qualname__) == (home, name):
            return kind
        unseen += kind.__subclasses__()
    raise ModelFileError(f"The model uses {home}.{name}. Import that class before loading it.")
