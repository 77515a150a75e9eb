"""A tree as JSON values and named tensors. Each JSON object has one key, which says how to read it."""

from datetime import datetime
from math import isfinite
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np

Tensors = dict[str, np.ndarray]

_AS_THEY_ARE = frozenset({int, str, bool, type(None)})
_TENSOR_KINDS = "biuf"


class SavedModel(NamedTuple):
    """One of livesvm's models: its class name, its constructor's arguments, and what it has learned."""

    name: str
    parameters: dict[str, Any]
    state: dict[str, Any]


class SavedRecipe(NamedTuple):
    """A policy or clusterer, of which only the constructor's arguments are kept."""

    module: str
    name: str
    parameters: dict[str, Any]


def encode(value: Any, tensors: Tensors) -> Any:
    """JSON for `value`. Its numeric arrays are added to `tensors`."""
    if type(value) in _AS_THEY_ARE:
        return value
    if type(value) is datetime:  # a subclass may hold nanoseconds
        return {"datetime": value.isoformat()}
    if isinstance(value, np.datetime64):
        return {"datetime64": str(value)}
    if isinstance(value, UUID):
        return {"uuid": str(value)}
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return value if isfinite(value) else {"float": str(value)}
    if isinstance(value, np.ndarray):
        return _encode_array(value, tensors)
    if isinstance(value, dict):
        return {"dict": [[encode(key, tensors), encode(each, tensors)] for key, each in value.items()]}
    if isinstance(value, list):
        return value if _is_plain(value) else [encode(each, tensors) for each in value]
    if isinstance(value, SavedModel):
        return {"model": encode([value.name, value.parameters, value.state], tensors)}
    if isinstance(value, SavedRecipe):
        return {"recipe": encode([value.module, value.name, value.parameters], tensors)}
    if isinstance(value, tuple):
        return {"tuple": encode(list(value), tensors)}
    if isinstance(value, np.random.RandomState):
        return {"random": encode(value.get_state(), tensors)}
    if value is None or isinstance(value, int | str):
        return value
    raise TypeError(f"A model file cannot hold a {type(value).__name__}.")


def decode(value: Any, tensors: Tensors) -> Any:
    """The tree that `encode` was given."""
    if type(value) is list:
        return value if _is_plain(value) else [decode(each, tensors) for each in value]
    if type(value) is not dict:
        return value
    ((kind, content),) = value.items()
    match kind:
        case "array":
            return tensors[content]
        case "dict":
            return {decode(key, tensors): decode(each, tensors) for key, each in content}
        case "tuple":
            return tuple(decode(content, tensors))
        case "float" if content in ("inf", "-inf", "nan"):
            return float(content)
        case "datetime":
            return datetime.fromisoformat(content)
        case "datetime64" if isinstance(content, str):
            return np.datetime64(content)
        case "uuid":
            return UUID(content)
        case "objects":
            return np.array(decode(content, tensors), dtype=object)
        case "strings":
            return np.array(content, dtype=str)
        case "random":
            generator = np.random.RandomState()
            generator.set_state(decode(content, tensors))
            return generator
        case "model":
            return SavedModel(*decode(content, tensors))
        case "recipe":
            return SavedRecipe(*decode(content, tensors))
    raise ValueError(f"unknown entry {kind!r}")


def _is_plain(items: list[Any]) -> bool:
    """The quick way through a long list of ids."""
    return set(map(type, items)) <= _AS_THEY_ARE


def _encode_array(array: np.ndarray, tensors: Tensors) -> dict[str, Any]:
    if array.dtype.kind == "O":
        return {"objects": encode(array.tolist(), tensors)}
    if array.dtype.kind == "U":
        return {"strings": array.tolist()}
    if array.dtype.kind not in _TENSOR_KINDS:
        raise TypeError(f"A model file cannot hold an array of {array.dtype}.")
    name = str(len(tensors))
    # Little-endian, as safetensors stores it, so that the checksum is of the bytes that will be read.
    tensors[name] = np.asarray(array, array.dtype.newbyteorder("<"), order="C")
    return {"array": name}
