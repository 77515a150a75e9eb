"""Figures that others have published."""

import numpy as np
import pytest
from sklearn.preprocessing import MinMaxScaler

from benchmarks.datasets import read
from livesvm import IncrementalSVC

pytestmark = pytest.mark.usefixtures("data")


def test_libsvm_on_heart_scale():
    X, y = read("heart_scale")
    model = IncrementalSVC(gamma=1 / 13, tol=1e-9).fit(X, y)
    assert model.objective_ == pytest.approx(-100.877292, abs=1e-5)
    assert model.intercept_[0] == pytest.approx(-0.424508, abs=1e-5)
    assert len(model.support_) == 132
    assert np.sum(np.abs(model.dual_coef_.toarray()) == 1) == 107
    assert np.sum(model.predict(X) == y) == 234


@pytest.mark.parametrize(
    ("name", "scaled", "C", "gamma", "right"),
    [
        ("svmguide1", False, 1, "auto", 2677),
        ("svmguide1", True, 1, "auto", 3846),
        ("svmguide1", True, 2, 2, 3875),
        ("svmguide3", False, 1, "auto", 1),
        ("svmguide3", True, 1, "auto", 5),
        ("svmguide3", True, 128, 0.125, 36),
    ],
)
def test_the_practical_guide(name, scaled, C, gamma, right):
    """Hsu, Chang and Lin, "A Practical Guide to Support Vector Classification"."""
    (X, y), (X_test, y_test) = read(name), read(f"{name}.t")
    if scaled:
        scaler = MinMaxScaler((-1, 1)).fit(X)
        X, X_test = scaler.transform(X), scaler.transform(X_test)
    model = IncrementalSVC(C=C, gamma=gamma).fit(X, y)
    is_right, is_clear = model.predict(X_test) == y_test, np.abs(model.decision_function(X_test)) > model.tol
    assert np.sum(~is_clear) <= 1  # a row within tol of the boundary may fall either way, here and in LIBSVM
    assert np.sum(is_right & is_clear) <= right <= np.sum(is_right | ~is_clear)
