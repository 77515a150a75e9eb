"""Exports, run by onnxruntime and by LIBSVM itself."""

import json

import numpy as np
import pytest
from libsvm import svmutil
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import is_regressor
from sklearn.decomposition import PCA
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

from livesvm import ClusteredSVR, IncrementalSVC, IncrementalSVR, LivePipeline, TableModel
from livesvm.cli import main
from livesvm.export import export
from livesvm.forecast.committee import tuning
from livesvm.simulate import strip_mill
from tests.reference import outputs, tanimoto
from tests.samples import ESTIMATORS, simulate

onnxruntime = pytest.importorskip("onnxruntime")

COILS = strip_mill(500).assign(constant=3.0)
COILS["quality"] = np.array(["mild", "medium", "strong"])[np.digitize(COILS["tensile_strength"], [420, 500])]


def by_libsvm(path, X):
    labels, _, decisions = svmutil.svm_predict([], X, svmutil.svm_load_model(str(path)), "-q")
    return np.array(labels), np.array(decisions)


@pytest.mark.parametrize(("estimator", "classes"), [(IncrementalSVC, 4), *((each, 2) for each in ESTIMATORS)])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "sigmoid"])
def test_estimators(estimator, classes, kernel, tmp_path):
    model = estimator(kernel=kernel, coef0=0.3, **({"decision_function_shape": "ovo"} if classes > 2 else {}))
    X, y = simulate(model, 400, classes=classes)
    X = (X + 1).astype(np.float32)
    model.fit((sparse.csr_matrix if kernel == "poly" else np.asarray)(X[:300]), 2 * y[:300] - 1)
    export(model, tmp_path / "model.onnx", "onnx")
    export(model, tmp_path / "model.txt", "libsvm")
    results = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"X": X[300:]})
    labels, decisions = by_libsvm(tmp_path / "model.txt", X[300:].astype(float))
    expected = outputs(model, X[300:])
    for values in (results[-1], decisions * (-1 if estimator is IncrementalSVC and classes == 2 else 1)):
        assert_allclose(values.reshape(expected.shape), expected, atol=1e-4 * np.ptp(expected), rtol=0)
    if not is_regressor(model):
        assert_array_equal(results[0], model.predict(X[300:]))
        assert_array_equal(labels, results[0])


def by_onnx(model, X, path):
    export(model, path, "onnx")
    return onnxruntime.InferenceSession(path).run(None, {"X": X.astype(np.float32)})[-1].ravel()


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize(
    "steps",
    [
        ["passthrough", StandardScaler()],
        [StandardScaler(with_mean=False)],
        [make_pipeline(RobustScaler(), MinMaxScaler((2, 5)))],
        [FrozenEstimator(StandardScaler().fit([[0, 0, 0, 0], [1, 200, 3, 4]])), MaxAbsScaler()],
    ],
)
def test_a_pipelines_scalers_are_folded_in(estimator, steps, tmp_path):
    pipe = LivePipeline([*steps, estimator()])
    X, y = simulate(pipe, 200)
    X = X * [1, 30, 0.01, 5] + [0, 100, 0, -20]
    pipe.fit(X[:50], y[:50]).partial_fit(X[50:100], y[50:100])
    expected = pipe.predict(X) if is_regressor(pipe) else pipe.decision_function(X)
    assert_allclose(by_onnx(pipe, X, tmp_path / "model.onnx"), expected, atol=1e-4 * np.ptp(expected), rtol=0)
    model_file, range_file, _ = export(pipe, tmp_path / "model.txt", "libsvm")
    _, low, high = np.loadtxt(range_file, skiprows=2).T
    labels, _ = by_libsvm(model_file, -1 + 2 * (X - low) / (high - low))
    assert_allclose(labels, pipe.predict(X), atol=1e-4)


@pytest.mark.parametrize("step", [SimpleImputer(), MinMaxScaler(clip=True)])
def test_only_onnx_fills_and_clips(step, tmp_path):
    X, y = simulate(IncrementalSVR(), 100)
    pipe = LivePipeline([("odd", step), ("svm", IncrementalSVR())]).fit(X, y)
    with pytest.raises(ValueError, match="'odd' fills or clips"):
        export(pipe, tmp_path / "model", "libsvm")
    assert list(tmp_path.iterdir()) == []
    probes = np.where(X > 1, np.nan if isinstance(step, SimpleImputer) else 9, X)
    assert_allclose(by_onnx(pipe, probes, tmp_path / "model"), pipe.predict(probes), atol=1e-4)


@pytest.mark.parametrize("kind", ["onnx", "libsvm"])
@pytest.mark.parametrize("step", [PCA(), SimpleImputer(add_indicator=True)])
def test_other_steps_are_refused(step, kind, tmp_path):
    pipe = LivePipeline([("odd", step), ("svm", IncrementalSVR())]).fit(*simulate(IncrementalSVR(), 30))
    with pytest.raises(ValueError, match=f"'odd' .{type(step).__name__}. cannot be exported"):
        export(pipe, tmp_path / "model", kind)
    assert list(tmp_path.iterdir()) == []


def test_matern_in_onnx(tmp_path):
    X, y = simulate(IncrementalSVR(), 100)
    X = X.astype(np.float32).astype(float)  # so that some rows are at no distance from a support vector
    model = IncrementalSVR(kernel="matern", tol=1e-9).fit(X[:60], y[:60])
    assert_allclose(by_onnx(model, X, tmp_path / "model"), model.predict(X), atol=1e-9)


@pytest.mark.parametrize(
    ("name", "kind"),
    [("matern", "libsvm"), *((name, kind) for name in ("precomputed", "callable") for kind in ("onnx", "libsvm"))],
)
def test_other_kernels_are_refused(name, kind, tmp_path):
    X, y = simulate(IncrementalSVR(), 30)
    model = IncrementalSVR(kernel=tanimoto if name == "callable" else name).fit(X @ X.T, y)
    with pytest.raises(ValueError, match=f"{name} kernel cannot be exported as {kind}"):
        export(model, tmp_path / "model", kind)
    assert list(tmp_path.iterdir()) == []


@pytest.fixture(scope="module")
def table_model():
    return TableModel(["tensile_strength", "quality"], "coil", ordered=True, batch=50, exportable=True).fit(COILS[:400])


def test_a_table_model_in_onnx(table_model, tmp_path):
    table_model.save(tmp_path / "model.lsvm")
    main(
        [
            "export",
            "--model",
            str(tmp_path / "model.lsvm"),
            "--format",
            "onnx",
            "--output",
            str(tmp_path / "model.onnx"),
        ]
    )
    rows = COILS[400:].assign(
        carbon=COILS["carbon"].mask(COILS.index % 7 == 0), grade=COILS["grade"].mask(COILS.index % 9 == 0, "new")
    )
    feed = {name: rows[[name]].to_numpy(object if name == "grade" else np.float32) for name in table_model.features_}
    strength, quality = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(
        ["tensile_strength_predicted", "quality_predicted"], feed
    )
    expected = table_model.predict(rows)
    assert_allclose(strength, expected["tensile_strength_predicted"], atol=1e-4 * np.ptp(strength), rtol=0)
    assert quality.tolist() == expected["quality_predicted"].tolist()


@pytest.mark.filterwarnings("ignore::livesvm.TableWarning")
@pytest.mark.parametrize("case", ["table", "series", "timed series", "long history"])
def test_a_committee_in_onnx(case, tmp_path, monkeypatch):
    monkeypatch.setattr(tuning, "TABLE_ROWS", 1152)
    count = 1600 if case == "long history" else 300
    table = strip_mill(count + 60).assign(minute=np.arange(count + 60) * 2.5)
    table["quality"] = np.array(["low", "mid", "high"])[np.digitize(table["tensile_strength"], [440, 520])]
    table = table.assign(thickness=table["thickness"].mask(table.index % 11 == 0, -200))
    table = table.assign(grade=table["grade"].mask(table.index % 13 == 0))
    parameters = {"series": {"ordered": True, "group": "grade"}, "timed series": {"time": "minute"}}.get(case, {})
    if case != "timed series":
        table = table.drop(columns="minute")
    if case == "long history":
        table = table.sample(frac=1, random_state=0)
    model = TableModel(["tensile_strength", "quality"], "coil", lags=0, search_seconds=1, **parameters).fit(
        table[:count]
    )
    if case == "series":
        model.retune(changed_at="C00200")
    assert (model.fitted_targets()["quality"].archive is not None) == (case == "long history")
    (path,) = export(model, tmp_path / "model.onnx", "onnx")
    rows = table[count:].assign(grade=table["grade"].mask(table.index % 9 == 0, "new"))
    feed = {name: rows[[name]].to_numpy(np.float32) for name in model.features_ if name != "grade"}
    feed["grade"] = rows[["grade"]].fillna("").to_numpy(object)
    strength, quality = onnxruntime.InferenceSession(path).run(
        ["tensile_strength_predicted", "quality_predicted"], feed
    )
    expected = model.predict(rows[model.features_])  # with no time, each is the next row
    assert_allclose(strength, expected["tensile_strength_predicted"], atol=1e-4 * np.ptp(strength), rtol=0)
    assert quality.tolist() == expected["quality_predicted"].tolist()
    with pytest.raises(ValueError, match=r"committee.*--exportable"):
        export(model, tmp_path / "model.txt", "libsvm", target="quality")


@pytest.mark.parametrize("target", ["tensile_strength", "quality"])
def test_a_table_model_in_libsvm(table_model, target, tmp_path):
    model_file, range_file, legend_file = export(table_model, tmp_path / "model.txt", "libsvm", target=target)
    legend, (_, low, high) = json.loads(legend_file.read_text()), np.loadtxt(range_file, skiprows=2).T
    columns = [
        COILS[each] if isinstance(each, str) else COILS[each["column"]] == each["equals"]
        for each in legend["features"].values()
    ]
    X = np.where(high > low, -1 + 2 * (np.column_stack(columns)[400:] - low) / np.where(high > low, high - low, 1), 0)
    labels, expected = by_libsvm(model_file, X)[0], table_model.predict(COILS[400:])[f"{target}_predicted"]
    if target == "quality":
        assert [legend["labels"][f"{label:.0f}"] for label in labels] == expected.tolist()
    else:
        assert_allclose(labels, expected, atol=1e-4 * np.ptp(labels), rtol=0)


def test_what_cannot_be_expressed_is_refused(table_model, tmp_path):
    X, y = simulate(IncrementalSVR(), 100)
    for model, kind, message in (
        (ClusteredSVR().fit(X, y), "onnx", "ClusteredSVR cannot"),
        (TableModel("tensile_strength", lags=1, search_seconds=0).fit(COILS[:50]), "libsvm", "lags"),
        (table_model, "libsvm", "--target"),
        (IncrementalSVR(gamma=0.3).fit(X + 1.7e9, y), "onnx", "float32"),
    ):
        with pytest.raises(ValueError, match=message):
            export(model, tmp_path / "model", kind)
    assert list(tmp_path.iterdir()) == []
