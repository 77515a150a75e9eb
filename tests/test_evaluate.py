import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics, svm

from livesvm import IncrementalSVC, IncrementalSVR
from livesvm.evaluate import replay
from tests.samples import simulate


@pytest.mark.parametrize(("batch", "delay"), [(1, 0), (7, 0), (1, 5), (4, 9)])
def test_each_row_is_predicted_from_the_labels_known_then(batch, delay):
    X, y = simulate(IncrementalSVR(), 60)
    result = replay(IncrementalSVR(gamma=0.3, tol=1e-8), pd.DataFrame(X), y, start=30, batch=batch, delay=delay)
    known = [row - (row - 30) % batch - delay for row in range(30, 60)]
    refits = [svm.SVR(gamma=0.3, tol=1e-8).fit(X[:count], y[:count]).predict(X[30:]) for count in known]
    assert_allclose(result.predictions["model"], np.diagonal(refits), atol=1e-5)
    assert_allclose(result.predictions["static"], refits[0], atol=1e-5)
    assert_array_equal(result.predictions["persistence"], y[np.array(known) - 1])
    assert result.scores["model"]["mse"] == pytest.approx(metrics.mean_squared_error(y[30:], np.diagonal(refits)), 1e-4)


def test_classification_scores():
    X, y = simulate(IncrementalSVC(), 200, classes=3)
    result = replay(IncrementalSVC(), X, y.astype(str), start=50, batch=10)
    assert result.rows_scored == 150
    for name, guess in result.predictions.items():
        assert result.scores[name] == {
            "accuracy": pytest.approx(metrics.accuracy_score(y[50:].astype(str), guess)),
            "balanced_accuracy": pytest.approx(metrics.balanced_accuracy_score(y[50:].astype(str), guess)),
        }


@pytest.mark.parametrize("plan", [{"start": 20}, {"start": 0}, {"start": 5, "delay": 5}, {"start": 5, "batch": 0}])
def test_impossible_plans_are_refused(plan):
    with pytest.raises(ValueError, match=list(plan)[-1]):
        replay(IncrementalSVR(), *simulate(IncrementalSVR(), 20), **plan)
