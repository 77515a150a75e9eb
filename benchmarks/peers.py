"""The other SVMs, set up as well as we know how."""

import warnings
from collections.abc import Callable, Iterator
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
import sklearn.svm

try:
    import sklearnex.svm
except ImportError:
    sklearnex = None
    warnings.warn("scikit-learn-intelex is missing, so the ratios are against scikit-learn alone", stacklevel=1)

_CLASSES = {
    "classification": "SVC",
    "regression": "SVR",
    "one-class": "OneClassSVM",
    "ν-classification": "NuSVC",
    "ν-regression": "NuSVR",
}


class Peer(NamedTuple):
    name: str
    make: Callable[[], Any]
    dtype: type


def peers(task: str, **settings: Any) -> Iterator[Peer]:
    """The likeliest winner comes first. intelex has no one-class SVM."""

    def maker(library: Any) -> Callable[[], Any]:
        return lambda: getattr(library, _CLASSES[task])(cache_size=2000, **settings)

    if sklearnex is not None and task != "one-class":
        yield Peer("intelex f32", maker(sklearnex.svm), np.float32)
        yield Peer("intelex f64", maker(sklearnex.svm), np.float64)
    yield Peer("scikit-learn", maker(sklearn.svm), np.float64)


def best_time(act: Callable[[], Any], patience: float = 2.0) -> float:
    """The least of up to five runs, stopping early once `patience` seconds are spent."""
    times: list[float] = []
    while len(times) < 5 and sum(times) < patience:
        started = perf_counter()
        act()
        times.append(perf_counter() - started)
    return min(times)
