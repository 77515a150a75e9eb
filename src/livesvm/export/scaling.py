"""A pipeline's transformers as arithmetic on each column, which both formats can express."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

from livesvm.pipeline.steps import is_placeholder


class Scaling(NamedTuple):
    """One step: replace NaN by `fill`, subtract `shift`, multiply by `factor`, and clip to `limits`."""

    step: str
    shift: np.ndarray | float = 0.0
    factor: np.ndarray | float = 1.0
    fill: np.ndarray | None = None
    limits: tuple[float, float] | None = None


def scalings_of(name: str, step: Any) -> list[Scaling]:
    """What a fitted step does, or a ValueError that names it."""
    if is_placeholder(step):
        return []
    if type(step) is FrozenEstimator:
        return scalings_of(name, step.estimator)
    if type(step) is Pipeline:
        return [each for part_name, part in step.steps for each in scalings_of(f"{name}__{part_name}", part)]
    return [_scaling(name, step)]


def unscaled(X: np.ndarray, scalings: tuple[Scaling, ...]) -> np.ndarray:
    """Raw rows that the scalings turn into `X`."""
    for scaling in reversed(scalings):
        X = X / scaling.factor + scaling.shift
    return X


def _scaling(name: str, step: Any) -> Scaling:
    if type(step) is StandardScaler:
        return _centred(name, step.mean_ if step.with_mean else None, step.scale_)
    if type(step) is RobustScaler:
        return _centred(name, step.center_, step.scale_)
    if type(step) is MaxAbsScaler:
        clips = getattr(step, "clip", False)  # older versions of scikit-learn lack it
        return _centred(name, None, step.scale_)._replace(limits=(-1.0, 1.0) if clips else None)
    if type(step) is MinMaxScaler:
        factor = _doubles(step.scale_)
        return Scaling(name, -_doubles(step.min_) / factor, factor, limits=step.feature_range if step.clip else None)
    if type(step) is SimpleImputer and _only_fills_nan(step):
        return Scaling(name, fill=_doubles(step.statistics_))
    raise ValueError(
        f"The step {name!r} ({type(step).__name__}) cannot be exported. Only StandardScaler, MinMaxScaler, "
        "MaxAbsScaler, RobustScaler, and a SimpleImputer of NaN that adds and drops no column, can be. "
        "Export the last step alone, and transform its input yourself."
    )


def _centred(name: str, centre: np.ndarray | None, scale: np.ndarray | None) -> Scaling:
    return Scaling(name, 0.0 if centre is None else _doubles(centre), 1.0 if scale is None else 1 / _doubles(scale))


def _only_fills_nan(imputer: SimpleImputer) -> bool:
    looks_for_nan = isinstance(imputer.missing_values, float) and np.isnan(imputer.missing_values)
    return looks_for_nan and not imputer.add_indicator and not np.isnan(_doubles(imputer.statistics_)).any()


def _doubles(values: np.ndarray) -> np.ndarray:
    return np.asarray(values, np.float64)
