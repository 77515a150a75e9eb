"""The river adapters, against river's own checks and against scikit-learn on `DictVectorizer`'s matrix."""

import os
import pickle
import subprocess
import sys
from enum import Enum

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction import DictVectorizer
from sklearn.metrics.pairwise import laplacian_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR, NuSVR, OneClassSVM

from livesvm import (
    IncrementalNuSVC,
    IncrementalNuSVR,
    IncrementalOneClassSVM,
    IncrementalSVC,
    IncrementalSVR,
    LivePipeline,
)
from livesvm.retention import Budget, Window

pytest.importorskip("river")

from river import anomaly, checks, datasets, ensemble, evaluate, metrics, preprocessing

from livesvm.river import RiverAnomalyDetector, RiverClassifier, RiverRegressor

TOL = 1e-7
SHORTER = 5  # leaves 40 rows: some checks pass unseen on 30 or fewer


def gauges(count, seed=0):
    """Keys come late, come in any order, go missing, and may be there with only zeros."""
    rng = np.random.default_rng(seed)
    for at in range(count):
        keys = rng.permutation(2 + at // 8)[at // 20 :]
        yield {f"g{key}": rng.normal(1) for key in keys} | ({f"idle{at}": 0} if at % 9 == 0 else {})


def documents(count, seed=0):
    rng = np.random.default_rng(seed)
    for at in range(count):
        common = {f"w{word}": int(rng.integers(3)) for word in rng.integers(20, size=5)}
        yield common | {("rare", at, word): 1 for word in range(4)}


def target(x):
    return float(np.sin(sum(x.values())))


def refitted(reference, rows, y, queries, method="predict", **params):
    vectorizer = DictVectorizer(sparse=False, sort=False)
    reference.fit(vectorizer.fit_transform(rows), y, **params)
    return getattr(reference, method)(vectorizer.transform(queries))


def assert_regresses_like(model, reference, rows, queries, **params):
    expected = refitted(reference, rows, [target(x) for x in rows], queries, **params)
    np.testing.assert_allclose([model.predict_one(x) for x in queries], expected, atol=1e-4)
    assert model.columns_.keys() == {key for x in rows for key in x}


def taught(model, rows):
    for x in rows:
        model.learn_one(x, target(x))
    return model


@pytest.mark.parametrize("adapter", [RiverClassifier, RiverRegressor, RiverAnomalyDetector])
def test_rivers_checks_pass_with_none_skipped(adapter, monkeypatch):
    monkeypatch.setattr(datasets, "CreditCard", datasets.Shuttle)  # the first is a download
    if not os.environ.get("LIVESVM_FULL_RIVER_CHECKS"):  # at full length they take a minute
        take = datasets.base.Dataset.take
        monkeypatch.setattr(datasets.base.Dataset, "take", lambda dataset, count: take(dataset, count // SHORTER))
    assert not adapter()._unit_test_skips()
    checks.check_estimator(adapter())


def test_progressive_validation():
    scores = metrics.Accuracy(), metrics.LogLoss(), metrics.ROCAUC()
    for metric in scores:
        model = preprocessing.StandardScaler() | RiverClassifier()
        evaluate.progressive_val_score(datasets.Phishing().take(150), model, metric)
    accuracy, log_loss, auc = (metric.get() for metric in scores)
    assert accuracy > 0.8
    assert log_loss < 0.69
    assert auc > 0.85
    model = preprocessing.StandardScaler() | RiverRegressor(IncrementalSVR(C=10))
    assert evaluate.progressive_val_score(datasets.TrumpApproval().take(200), model, metrics.MAE()).get() < 1


@pytest.mark.parametrize("stream", [gauges, documents])
@pytest.mark.parametrize("gamma", ["scale", "auto", 0.1])
def test_a_window_equals_a_fresh_fit_while_keys_come_and_go(stream, gamma):
    rows = list(stream(90))
    model = RiverRegressor(IncrementalSVR(gamma=gamma, tol=TOL, retention=Window(30)))
    for stop in range(10, 91, 10):
        taught(model, rows[stop - 10 : stop])
        assert_regresses_like(model, SVR(gamma=gamma, tol=TOL), rows[:stop][-30:], rows)


@pytest.mark.parametrize("stream", [gauges, documents])
def test_corrected_and_forgotten_rows_take_their_keys_with_them(stream):
    rows = list(stream(60))
    model = RiverRegressor(IncrementalSVR(tol=TOL))
    for at, x in enumerate(rows):
        model.learn_one(x | {"secret": 7}, 0, id=at)
    for at, x in enumerate(rows):
        model.learn_one(x, target(x), id=at)
    assert_regresses_like(model, SVR(tol=TOL), rows, rows)
    assert b"secret" not in pickle.dumps(model)
    model.forget(range(5, 60))
    assert_regresses_like(model, SVR(tol=TOL), rows[:5], rows)
    model.forget(range(5))
    assert model.predict_one(rows[0]) == 0
    assert model.columns_ == {}


def test_a_weight_counts_as_repeated_rows():
    rows = list(documents(30))
    model = RiverRegressor(IncrementalSVR(tol=TOL))
    for at, x in enumerate(rows):
        model.learn_one(x, target(x), w=1 + at % 2)
    assert_regresses_like(model, SVR(tol=TOL), rows + rows[1::2], rows)


@pytest.mark.parametrize("retention", [Window(40), Budget(40)])
def test_ever_new_keys_stay_sparse_and_seldom_move_the_rows(retention, monkeypatch):
    calls = []
    reencode = IncrementalSVR.reencode
    monkeypatch.setattr(IncrementalSVR, "reencode", lambda *args: calls.append(reencode(*args)))
    rows = list(documents(200))
    model = taught(RiverRegressor(IncrementalSVR(retention=retention)), rows[:20])
    calls.clear()
    taught(model, rows[20:])
    assert len(calls) <= 3
    assert model.estimator_.held_rows()[0].nnz <= 200 * 9
    if isinstance(retention, Window):
        assert model.estimator_.n_features_in_ <= 2 * (20 + 41 * 4)


@pytest.mark.parametrize(
    ("ours", "reference"),
    [
        (IncrementalNuSVR(tol=TOL), NuSVR(tol=TOL)),
        (
            IncrementalSVR(kernel=lambda A, B: laplacian_kernel(A, B, gamma=0.2), tol=TOL),
            SVR(kernel=lambda A, B: laplacian_kernel(A, B, gamma=0.2), tol=TOL),
        ),
    ],
)
def test_other_machines_and_kernels(ours, reference):
    rows = list(documents(25))
    assert_regresses_like(taught(RiverRegressor(ours), rows), reference, rows, rows)


def test_a_live_pipeline_scales_by_the_rows_held_and_refuses_new_keys():
    rows = [x for x, _ in datasets.TrumpApproval().take(30)]
    model = taught(RiverRegressor(LivePipeline([StandardScaler(), IncrementalSVR(tol=TOL)])), rows)
    with pytest.raises(ValueError, match=r"\['late'\] are new"):
        model.learn_one({"late": 1}, 0)
    model.forget(range(10))
    model.mutate({"estimator": {"incrementalsvr__C": 5}})
    assert_regresses_like(model, make_pipeline(StandardScaler(), SVR(C=5, tol=TOL)), rows[10:], rows)


def test_classes_and_probabilities_equal_a_fresh_fit():
    rows = list(gauges(60))
    labels = ["abc"[int(sum(x.values())) % 3] for x in rows]
    model = RiverClassifier(IncrementalSVC(probability=True, tol=TOL))
    for x, label in zip(rows, labels, strict=True):
        model.learn_one(x, label)
    assert [model.predict_one(x) for x in rows] == refitted(SVC(tol=TOL), rows, labels, rows).tolist()
    chances = pd.DataFrame([model.predict_proba_one(x) for x in rows])[["a", "b", "c"]]
    np.testing.assert_allclose(
        chances, refitted(model.clone().estimator, rows, labels, rows, "predict_proba"), atol=1e-3
    )


def test_a_nu_classifier_learns_from_the_first_row():
    model = preprocessing.StandardScaler() | RiverClassifier(IncrementalNuSVC(nu=0.2))
    assert evaluate.progressive_val_score(datasets.Phishing().take(100), model, metrics.Accuracy()).get() > 0.75
    with pytest.raises(NotImplementedError, match="probability=True"):
        model.predict_proba_one({})


class Grade(str, Enum):  # noqa: UP042, as older programs spell it
    LOW = "l"
    HIGH = "h"


@pytest.mark.parametrize(
    "labels", [(False, True), ("no", "yes"), (3, -1), (1.0, 2), (True, 2), (np.False_, np.True_), tuple(Grade)]
)
def test_labels_come_back_with_their_own_type(labels):
    model = RiverClassifier()
    for at, label in enumerate(labels):
        model.learn_one({"x": at}, label)
    for at, label in enumerate(labels):
        assert model.predict_one({"x": at}) is label
    assert set(map(repr, model.predict_proba_one({"x": 0}))) == set(map(repr, labels))


def test_a_forgotten_label_is_gone():
    model = RiverClassifier()
    model.learn_one({"x": 0}, "plain")
    model.learn_one({"x": 1}, "secret")
    model.forget(1)
    assert b"secret" not in pickle.dumps(model)


def test_anomaly_scores_are_scikit_learns_turned_over_and_scaled():
    rows = list(gauges(50))
    model = RiverAnomalyDetector(IncrementalOneClassSVM(nu=0.2, tol=TOL))
    for x in rows:
        model.learn_one(x)
    decisions = refitted(OneClassSVM(nu=0.2, tol=TOL), rows, None, rows, "decision_function")
    np.testing.assert_allclose([model.score_one(x) for x in rows], -decisions / (0.2 * 50), atol=1e-5)


@pytest.mark.parametrize("protect", [True, False])
def test_a_quantile_filter_flags_the_unusual_rows(protect):
    rng = np.random.default_rng(0)
    model = anomaly.QuantileFilter(RiverAnomalyDetector(), q=0.95, protect_anomaly_detector=protect)
    for row in rng.normal(size=(300, 3)):
        model.learn_one(dict(enumerate(row)))
    flags = [model.classify(model.score_one(dict(enumerate(row)))) for row in rng.normal(size=(100, 3))]
    assert np.mean(flags) < 0.15
    assert model.classify(model.score_one({0: 8, 1: -8}))


def test_in_an_ensemble():
    model = preprocessing.StandardScaler() | ensemble.BaggingClassifier(RiverClassifier(), n_models=3, seed=0)
    assert evaluate.progressive_val_score(datasets.Phishing().take(80), model, metrics.Accuracy()).get() > 0.7


@pytest.mark.parametrize(
    ("x", "y", "more", "message"),
    [
        ({"new": 1, "a": None}, 1, {}, "'a' must be a number, but is None"),
        ({"new": 1, "a": "3"}, 1, {}, "OneHotEncoder"),
        ({"new": 1, "a": np.nan}, 1, {}, "'a' must be finite"),
        ({"new": 1}, None, {}, "A label must be"),
        ({"new": 1}, 0.5, {}, "A label must be"),
        # These fail after the rows held have been widened.
        ({"new": 1}, "text", {}, "do not mix"),
        ({"new": 1}, 5, {"w": -1}, "negative"),
        ({"new": 1}, 5, {"id": "named"}, "ids"),
        ({"new": 1e200}, 5, {}, "overflow"),
    ],
)
def test_a_bad_row_changes_nothing(x, y, more, message):
    model = RiverClassifier()
    for at, row in enumerate(gauges(10)):
        model.learn_one(row, at % 2)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=message):
        model.learn_one(x, y, **more)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("at_once", [False, True])
def test_a_frame_is_learned_whole_or_not_at_all(at_once):
    frame = pd.DataFrame(gauges(30), index=range(100, 130)).fillna(0)
    rows = frame.to_dict("records")
    y = pd.Series(map(target, rows))
    model = RiverRegressor(IncrementalSVR(tol=TOL))
    model.learn_many(frame[:20], y[:20], ids=frame.index[:20], at_once=at_once)
    with pytest.raises(ValueError, match="negative"):
        model.learn_many(frame[20:].assign(new=1), y[20:], [1] * 9 + [-1], ids=frame.index[20:], at_once=at_once)
    assert_regresses_like(model, SVR(tol=TOL), rows[:20], rows)
    model.learn_many(frame[20:], y[20:], ids=frame.index[20:], at_once=at_once)
    assert_regresses_like(model, SVR(tol=TOL), rows, rows)
    assert model.predict_many(frame).index.equals(frame.index)


def test_mutate_pickle_and_clone_leave_the_given_estimator_alone():
    given = IncrementalSVR(tol=TOL).fit([[0], [1]], [0, 1])
    before = pickle.dumps(given)
    rows = list(documents(40))
    model = taught(RiverRegressor(given), rows[:30])
    model.mutate({"estimator": {"C": 5}})
    with pytest.raises(ValueError, match="C"):
        model.mutate({"estimator": {"C": -1}})
    with pytest.raises(ValueError, match="start again"):
        model.mutate({"estimator": IncrementalNuSVR()})
    assert_regresses_like(model, SVR(C=5, tol=TOL), rows[:30], rows)
    assert_regresses_like(taught(pickle.loads(pickle.dumps(model)), rows[30:]), SVR(C=5, tol=TOL), rows, rows)
    assert_regresses_like(taught(model.clone(), rows[30:]), SVR(C=5, tol=TOL), rows[30:], rows)
    assert pickle.dumps(given) == before


def test_rows_with_no_keys_or_no_weight():
    model = RiverRegressor()
    model.learn_one({}, 9, w=0)
    assert model.predict_one({"a": 1}) == 0
    model.learn_one({}, 3)
    model.learn_one({"a": 1}, 3)
    assert model.predict_one({}) == pytest.approx(3, abs=0.11)


def test_the_wrong_estimator_is_refused():
    with pytest.raises(TypeError, match="wraps an IncrementalSVC or IncrementalNuSVC"):
        RiverClassifier(IncrementalSVR())
    with pytest.raises(ValueError, match="precomputed"):
        RiverRegressor(IncrementalSVR(kernel="precomputed"))


def test_a_missing_extra_is_named():
    program = "import sys; sys.modules['river'] = None; import livesvm.river"
    assert (
        'pip install ".[river]"'
        in subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    )
