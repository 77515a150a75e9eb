"""What each kind of transformer does when the rows change, and fitting one in a way that can be undone."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal

from sklearn.base import BaseEstimator, clone
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    PolynomialFeatures,
    RobustScaler,
    StandardScaler,
)
from sklearn.utils import _safe_indexing, get_tags  # in scikit-learn's public API, despite the underscore

from livesvm._undo import Undo
from livesvm.estimators.exact import IncrementalSVM
from livesvm.retention import Budget, MarginFilter

Role = Literal["stateless", "follows", "frozen"]
Steps = list[tuple[str, Any]]

# These need no targets or random numbers, and fit any number of rows. A subclass might, so types must match exactly.
_FOLLOWERS = (StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler, SimpleImputer, TfidfTransformer)


def is_placeholder(step: Any) -> bool:
    """Whether a step is None, "passthrough" or "drop"."""
    return step is None or isinstance(step, str)


def role_of(step: Any) -> Role:
    """For a step that has no parts."""
    if type(step) in _FOLLOWERS:
        return "follows"
    return "stateless" if _is_stateless(step) else "frozen"


def why_nothing_follows(estimator: Any) -> str | None:
    """What keeps this last step from being moved to a new scaling, if anything does."""
    if not isinstance(estimator, IncrementalSVM):
        return f"the clusters of {type(estimator).__name__} belong to one scaling"
    if isinstance(estimator.retention, Budget | MarginFilter):
        return f"{type(estimator.retention).__name__} keeps only a part of the rows that the model stands for"
    if estimator.kernel == "precomputed":
        return "a precomputed kernel matrix has no rows of features to scale again"
    return None


def leaves(steps: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    """The steps, with composite ones replaced by their parts, which are named as in `get_params`."""
    for name, step in steps:
        parts = _parts(step)
        if parts is None:
            yield name, step
        else:
            yield from leaves((f"{name}__{part_name}", part) for part_name, part in parts)


def follows(step: Any) -> bool:
    """Whether the step or any part of it follows the rows."""
    return any(role_of(leaf) == "follows" for _, leaf in leaves([("", step)]))


def transform(steps: Steps, X: Any) -> Any:
    for _, step in steps:
        if not is_placeholder(step):
            X = step.transform(X)
    return X


def fit_transform(steps: Steps, X: Any, y: Any, undo: Undo) -> Any:
    """Fit every step, frozen or not."""
    for _, step in steps:
        if not is_placeholder(step):
            X = _fit_in_place(step, X, y, undo)
    return X


def refit_transform(steps: Steps, X: Any, undo: Undo) -> Any:
    """Fit all but the frozen steps again. Stateless ones are included, as an imputer may hand them other columns."""
    for _, step in steps:
        if not is_placeholder(step):
            X = _refit(step, X, undo)
    return X


def unfit(steps: Steps, undo: Undo) -> None:
    """Erase what the following steps have learned, for when no rows are left."""
    for _, step in steps:
        if type(step) is ColumnTransformer:
            unfit([(name, part) for name, part, _ in step.transformers_], undo)
        elif (parts := _parts(step)) is not None:
            unfit(parts, undo)
        elif role_of(step) == "follows":
            _become(step, clone(step), undo)


def _parts(step: Any) -> Steps | None:
    if type(step) is Pipeline:
        return list(step.steps)
    if type(step) is FeatureUnion:
        return list(step.transformer_list)
    if type(step) is ColumnTransformer:
        remainder = [] if is_placeholder(step.remainder) else [("remainder", step.remainder)]
        return [(name, part) for name, part, _ in step.transformers] + remainder
    return None


def _is_stateless(step: Any) -> bool:
    if is_placeholder(step) or type(step) is PolynomialFeatures:
        return True
    if type(step) in (OneHotEncoder, OrdinalEncoder):
        return not isinstance(step.categories, str) and step.min_frequency is None and step.max_categories is None
    if isinstance(step, FrozenEstimator) or not isinstance(step, BaseEstimator):
        return False
    return not get_tags(step).requires_fit


def _fit_in_place(step: Any, X: Any, y: Any, undo: Undo) -> Any:
    """A copy does the fitting, since nothing could undo what a step writes into its own arrays and parts."""
    twin = clone(step, safe=False)
    X = twin.fit_transform(X, y) if hasattr(twin, "fit_transform") else twin.fit(X, y).transform(X)
    _become(step, twin, undo)
    return X


def _become(step: Any, twin: Any, undo: Undo) -> None:
    """The object stays the same, so that a reference to it, or a slice of the pipeline, stays up to date."""
    undo.attributes(step)
    step.__dict__ = twin.__dict__


def _refit(step: Any, X: Any, undo: Undo) -> Any:
    if type(step) is Pipeline:
        return refit_transform(step.steps, X, undo)
    if type(step) is FeatureUnion:
        for part in step.transformer_list:
            refit_transform([part], X.copy(), undo)
    elif type(step) is ColumnTransformer:
        _refit_columns(step, X, undo)
    elif role_of(step) != "frozen":
        return _fit_in_place(step, X, None, undo)
    return step.transform(X)


def _refit_columns(step: ColumnTransformer, X: Any, undo: Undo) -> None:
    """Part by part, so that a scaler follows though the encoder beside it is frozen."""
    places = dict(step.output_indices_)
    start = 0
    for name, part, columns in step.transformers_:
        if is_placeholder(part) or (selected := _safe_indexing(X, columns, axis=1)).shape[1:] == (0,):
            continue
        stop = start + _refit(part, selected.copy(), undo).shape[1]
        places[name] = slice(start, stop)
        start = stop
    undo.attributes(step)
    step.output_indices_ = places
