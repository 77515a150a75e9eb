"""Fitted scikit-learn transformers and held rows as plain trees. Only listed classes and functions are ever built."""

import importlib
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import feature_selection
from sklearn.base import BaseEstimator
from sklearn.compose import make_column_selector

from livesvm.persist.container import SavedRecipe

_TRANSFORMER_HOMES = (
    "sklearn.compose",
    "sklearn.decomposition",
    "sklearn.feature_extraction",
    "sklearn.feature_extraction.text",
    "sklearn.feature_selection",
    "sklearn.frozen",
    "sklearn.impute",
    "sklearn.kernel_approximation",
    "sklearn.pipeline",
    "sklearn.preprocessing",
    "sklearn.random_projection",
)
_SCORES = ("chi2", "f_classif", "f_regression", "mutual_info_classif", "mutual_info_regression", "r_regression")


def _is_numpy_constant(value: Any) -> bool:
    return isinstance(value, np.ufunc) or (isinstance(value, type) and issubclass(value, np.generic))


# Saved by name alone.
_CONSTANTS: dict[tuple[str, str], Any] = {
    **{("builtins", kind.__name__): kind for kind in (bool, int, float, str, object)},
    **{("numpy", value.__name__): value for value in vars(np).values() if _is_numpy_constant(value)},
    **{("sklearn.feature_selection", name): getattr(feature_selection, name) for name in _SCORES},
    ("pandas", "NA"): pd.NA,
}
_CONSTANT_NAMES = {id(value): name for name, value in _CONSTANTS.items()}


def to_plain(value: Any) -> Any:
    """A tree that `livesvm.persist` can store. A TypeError says what there is in `value` that it cannot."""
    if value is None or isinstance(value, int | float | str | np.bool_ | np.integer | np.floating):
        return value
    if isinstance(value, np.random.RandomState):
        return value
    if type(value) is np.ndarray and value.dtype.kind in "biufU":
        return value
    if type(value) in (list, tuple):
        return type(value)(to_plain(item) for item in value)
    if isinstance(value, dict):
        return {to_plain(key): to_plain(item) for key, item in value.items()}
    if id(value) in _CONSTANT_NAMES:
        return SavedRecipe(*_CONSTANT_NAMES[id(value)], {})
    module, name, contents = _taken_apart(value)
    return SavedRecipe(module, name, to_plain(contents))


def from_plain(tree: Any) -> Any:
    """What `to_plain` was given. Call it within `blaming`, which knows what a false tree may raise."""
    if isinstance(tree, SavedRecipe):
        return _put_together(tree.module, tree.name, from_plain(tree.parameters))
    if type(tree) in (list, tuple):
        return type(tree)(from_plain(item) for item in tree)
    if isinstance(tree, dict):
        return {from_plain(key): from_plain(item) for key, item in tree.items()}
    return tree


def _taken_apart(value: Any) -> tuple[str, str, dict[str, Any]]:
    match value:
        case BaseEstimator():
            return _transformer_parts(value)
        case make_column_selector() if type(value) is make_column_selector:
            return "sklearn.compose", "make_column_selector", vars(value)
        case slice():
            return "builtins", "slice", {"ends": [value.start, value.stop, value.step]}
        case set() | frozenset():
            return "builtins", "frozenset", {"items": sorted(value, key=repr)}
        case np.dtype() if value.fields is None:
            return "numpy", "dtype", {"code": value.str}
        case np.ndarray() if value.dtype == object:
            return "numpy", "ndarray", {"shape": value.shape, "items": value.ravel().tolist()}
        case pd.Index():
            return "pandas", "Index", {"items": value.tolist()}
        case pd.DataFrame():
            columns = [column for _, column in value.items()]
            return "pandas", "DataFrame", {"names": value.columns.tolist(), "columns": columns}
        case pd.Series() if isinstance(value.dtype, pd.CategoricalDtype):
            contents = {"codes": value.cat.codes.to_numpy(), "ordered": value.cat.ordered}
            return "pandas", "Categorical", contents | {"categories": value.cat.categories}
        case pd.Series():
            return "pandas", "Series", {"data": _cells(value), "dtype": str(value.dtype)}
        case sparse.spmatrix() | sparse.sparray():
            rows = value.tocsr()
            return (
                "scipy.sparse",
                type(rows).__name__,
                {"arrays": (rows.data, rows.indices, rows.indptr), "shape": rows.shape},
            )
    raise TypeError(f"the function {value.__name__}" if callable(value) and hasattr(value, "__name__") else _a(value))


def _put_together(module: str, name: str, contents: dict[str, Any]) -> Any:
    if (module, name) in _CONSTANTS:
        return _CONSTANTS[module, name]
    match module, name:
        case "sklearn.compose", "make_column_selector":
            return make_column_selector(**contents)
        case "builtins", "slice":
            return slice(*contents["ends"])
        case "builtins", "frozenset":
            return frozenset(contents["items"])
        case "numpy", "dtype":
            return np.dtype(contents["code"])
        case "numpy", "ndarray":
            return np.fromiter(contents["items"], object).reshape(contents["shape"])
        case "pandas", "Index":
            return pd.Index(contents["items"])
        case "pandas", "DataFrame":
            return pd.DataFrame(dict(zip(contents["names"], contents["columns"], strict=True)))
        case "pandas", "Categorical":
            return pd.Categorical.from_codes(contents["codes"], contents["categories"], contents["ordered"])
        case "pandas", "Series":
            return pd.Series(contents["data"], dtype=contents["dtype"])
        case "scipy.sparse", "csr_matrix" | "csr_array":
            rows = getattr(sparse, name)(contents["arrays"], shape=contents["shape"])
            rows.check_format()
            return rows
    return _transformer(module, name, contents)


def _cells(column: pd.Series) -> np.ndarray:
    if column.dtype.kind in "Mm":
        return column.astype(str).to_numpy(object)
    if isinstance(column.dtype, np.dtype):
        return column.to_numpy()
    return column.to_numpy(object, na_value=None)


def _transformer_parts(step: BaseEstimator) -> tuple[str, str, dict[str, Any]]:
    name = type(step).__name__
    home = next((home for home in _TRANSFORMER_HOMES if _listed_class(home, name) is type(step)), None)
    if home is None:
        raise TypeError(_a(step))
    _require_no_files(step)
    parameters = step.get_params(deep=False)
    fitted = {attribute: value for attribute, value in vars(step).items() if attribute not in parameters}
    return home, name, {"parameters": parameters, "fitted": fitted}


def _transformer(home: str, name: str, contents: dict[str, Any]) -> BaseEstimator:
    kind = _listed_class(home, name)
    if kind is None:
        raise ValueError(f"{home}.{name} is not a step that a model file may hold")
    step = kind(**contents["parameters"])
    vars(step).update(contents["fitted"])
    _require_no_files(step)
    return step


def _listed_class(home: str, name: str) -> type[BaseEstimator] | None:
    kind = vars(importlib.import_module(home)).get(name) if home in _TRANSFORMER_HOMES else None
    return kind if isinstance(kind, type) and issubclass(kind, BaseEstimator) else None


def _require_no_files(step: BaseEstimator) -> None:
    """A Pipeline's cache is made of pickles, and a vectorizer can be told to open the files that its rows name."""
    for setting, harmless in (("memory", None), ("input", "content")):
        if vars(step).get(setting, harmless) != harmless:
            raise TypeError(f"{_a(step)} that reads files ({setting}={vars(step)[setting]!r})")


def _a(value: Any) -> str:
    return f"an object of type {type(value).__name__}"
