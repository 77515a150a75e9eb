"""LivePipeline, against scikit-learn's Pipeline and SVMs fitted afresh on the rows held."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.base import BaseEstimator, TransformerMixin, clone, is_regressor
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.exceptions import InconsistentVersionWarning, NotFittedError
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.kernel_approximation import Nystroem
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import (
    Binarizer,
    FunctionTransformer,
    KBinsDiscretizer,
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    OneHotEncoder,
    PolynomialFeatures,
    PowerTransformer,
    RobustScaler,
    StandardScaler,
)
from sklearn.random_projection import SparseRandomProjection
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

import livesvm
from livesvm import (
    ClusteredSVR,
    FrozenStepWarning,
    IncrementalOneClassSVM,
    IncrementalSVC,
    IncrementalSVR,
    LivePipeline,
    ModelFileError,
)
from livesvm.persist.container import SavedRecipe, pack, read
from livesvm.retention import Budget, Decay, Plan, Policy, Reserve, Window
from livesvm.selection import WarmSearchCV
from tests.reference import gamma_of
from tests.samples import ESTIMATORS, simulate

pytestmark = pytest.mark.filterwarnings("error::livesvm.FrozenStepWarning")

PEERS = {IncrementalSVC: svm.SVC, IncrementalSVR: svm.SVR, IncrementalOneClassSVM: svm.OneClassSVM}
SCALERS = [StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler]
TIGHT = {"tol": 1e-7}


class EveryOther(Policy):
    def screen(self, view):
        return Plan(expire=(view.seen - view.ages) % 2 == 0)


class Pairs(Policy):
    def prune(self, view):
        return Plan(merge=np.arange(len(view)) // 2)


class Halve(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return X / 2


def measurements(model, count, seed=0):
    X, y = simulate(model, count, seed=seed)
    return X * [1, 30, 0.01, 500] + [0, 100, 0, -2000], y


def coils(count):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "carbon": random.normal(size=count),
            "speed": random.normal(900, 50, count),
            "grade": pd.Categorical(random.choice(["a", "b", "c"], count)),
            "passes": pd.array(random.choice([3, 4, None], count), "Int64"),
            "crew": random.choice(["day", "night"], count),
            "time": pd.date_range("2027-03-27", periods=count, freq="h", tz="Europe/Berlin"),
        },
        index=random.permutation(count),
    )
    y = (frame["carbon"] + (frame["grade"] == "a")).to_numpy()
    frame.loc[frame.index % 7 == 3, "speed"] = np.nan
    return frame, y


def texts(count):
    random = np.random.default_rng(0)
    y = np.arange(count) % 2
    return [" ".join(f"word{each}" for each in random.integers(10 * label, 30 + 10 * label, 8)) for label in y], y


def outputs(pipe, X):
    return pipe.predict(X) if is_regressor(pipe) else pipe.decision_function(X)


def assert_equals_fresh(pipe, X, y, probes, weights=None):
    peer = PEERS[type(pipe[-1])](kernel=pipe[-1].kernel, **TIGHT)
    if weights is not None:  # which scikit-learn's "scale" leaves out
        peer.set_params(gamma=gamma_of(peer, clone(pipe[:-1]).fit_transform(X.copy()), weights))
    fresh = Pipeline([*clone(pipe[:-1]).steps, ("svm", peer)]).fit(X, y, svm__sample_weight=weights)
    # A step with copy=False writes over its input.
    assert_allclose(outputs(pipe, probes.copy()), outputs(fresh, probes.copy()), atol=2e-4)


def reloaded(pipe, tmp_path):
    pipe.save(tmp_path / "pipe.lsvm")
    return livesvm.load(tmp_path / "pipe.lsvm")


@pytest.fixture
def reencodings(monkeypatch):
    calls = []
    original = IncrementalSVR.reencode
    monkeypatch.setattr(IncrementalSVR, "reencode", lambda *args: calls.append(1) or original(*args))
    return calls


@parametrize_with_checks(
    [
        *(LivePipeline([StandardScaler(), estimator()]) for estimator in ESTIMATORS),
        LivePipeline([MaxAbsScaler(), IncrementalSVC()]),
        LivePipeline([IncrementalSVR()]),
    ],
    expected_failed_checks=lambda _: {
        "check_estimators_overwrite_params": "Like Pipeline, it fits the objects in its `steps` parameter in place."
    },
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_feature_names_are_checked():
    check_dataframe_column_names_consistency("LivePipeline", LivePipeline([StandardScaler(), IncrementalSVC()]))


@pytest.mark.parametrize("retention", [None, Window(45), Decay(5), EveryOther()], ids=repr)
@pytest.mark.parametrize(
    ("scaler", "estimator"),
    [
        *((scaler, IncrementalSVR) for scaler in SCALERS),
        (StandardScaler, IncrementalSVC),
        (MinMaxScaler, IncrementalOneClassSVM),
    ],
)
def test_any_mix_of_changes_equals_a_fresh_pipeline(scaler, estimator, retention, tmp_path):
    # The bare estimator says which rows are to be held, and with what weights.
    twin = estimator(retention=retention, **TIGHT)
    pipe = LivePipeline([scaler(copy=False), clone(twin)])
    X, y = measurements(twin, 400)
    random = np.random.default_rng(1)
    source = {}
    used = 0
    for count in (60, 1, 7, 1, 70, 3):
        corrected = random.choice(pipe.ids_, 2, replace=False).tolist() if used else []
        ids = [f"row {used + at}" for at in range(count)] + corrected
        rows = used + np.arange(len(ids))
        used += len(ids)
        source.update(zip(ids, rows, strict=True))
        weights = random.uniform(0.5, 2, len(ids))
        for model in (pipe, twin):
            model.partial_fit(X[rows], y[rows], ids=ids, sample_weight=weights)
        if count > 1:
            leaving = random.choice(pipe.ids_, 3, replace=False)
            for model in (pipe, twin):
                model.forget(leaving)
        held = [source[each] for each in twin.ids_]
        assert_array_equal(pipe.ids_, twin.ids_)
        assert_equals_fresh(pipe, X[held], y[held], X[300:], twin.weights_)
        pipe = reloaded(pipe, tmp_path) if count == 1 else pickle.loads(pickle.dumps(pipe))


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("scaler", [StandardScaler, MinMaxScaler, MaxAbsScaler])
@pytest.mark.parametrize("way_out", ["forget", "correct", "window"])
def test_a_huge_outlier_leaves_no_trace(scaler, kernel, way_out):
    pipe = LivePipeline([scaler(), IncrementalSVR(kernel=kernel, retention=Window(50), **TIGHT)])
    X, y = measurements(pipe, 120)
    pipe.fit(X[:49], y[:49], ids=range(49)).partial_fit([[1e12, 0, -1e12, 0]], [0], ids=[49])
    if way_out == "forget":
        pipe.forget([49])
    else:
        rows = np.arange(49, 50) if way_out == "correct" else np.arange(50, 100)
        pipe.partial_fit(X[rows], y[rows], ids=rows)
    assert_equals_fresh(pipe, X[pipe.ids_], y[pipe.ids_], X[100:])


@pytest.mark.filterwarnings("ignore:Skipping features without any observed values")
@pytest.mark.parametrize("output", ["default", "pandas"])
def test_row_by_row_while_the_columns_change(output):
    steps = [SimpleImputer(add_indicator=True), "passthrough", PolynomialFeatures(), StandardScaler(), Normalizer()]
    pipe = LivePipeline([*steps, IncrementalSVR(retention=Window(6), **TIGHT)]).set_output(transform=output)
    X, y = measurements(pipe, 16)
    X[[0, 1, 7], [1, 1, 2]] = np.nan
    X = pd.DataFrame(X, columns=list("abcd"))
    for at in range(len(X)):
        pipe.partial_fit(X[at : at + 1], y[at : at + 1])
        if at > 1:
            assert_equals_fresh(pipe, X.iloc[pipe.ids_], y[pipe.ids_], X)
    assert list(pipe.roles_.values()) == ["follows", "stateless", "stateless", "follows", "stateless"]
    assert pipe.feature_names_in_.tolist() == list("abcd")


@pytest.mark.parametrize("weighting", ["passthrough", TfidfTransformer()])
def test_text(weighting, tmp_path):
    X, y = texts(80)
    pipe = LivePipeline([HashingVectorizer(n_features=2**10), weighting, IncrementalSVC(**TIGHT)])
    pipe = reloaded(pipe.partial_fit(X[:1], y[:1], classes=[0, 1]), tmp_path)
    pipe.partial_fit(X[1:60], y[1:60]).forget(range(10))
    assert_equals_fresh(pipe, X[10:60], y[10:60], X[60:])


def test_sparse_and_dense_batches():
    pipe = LivePipeline([make_union(MaxAbsScaler(), Binarizer()), IncrementalSVR(**TIGHT)])
    X, y = measurements(pipe, 80)
    X[X < 0] = 0
    pipe.fit(sparse.coo_array(X[:20]), y[:20]).partial_fit(X[20:40], y[20:40])
    pipe.partial_fit(sparse.csc_matrix(X[40:60]), y[40:60]).forget([0])
    assert_equals_fresh(pipe, X[1:60], y[1:60], X[60:])


@pytest.mark.parametrize("output", ["default", "pandas"])
def test_a_scaler_follows_beside_a_frozen_encoder(output, tmp_path):
    X, y = coils(90)
    numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    columns = ColumnTransformer(
        [
            ("numbers", numbers, make_column_selector(dtype_include=float)),
            ("none", MinMaxScaler(), []),
            ("grade", OneHotEncoder(sparse_output=False), pd.Index(["grade"])),
            ("crew", OneHotEncoder(categories=[["day", "night"]], sparse_output=False), slice(4, 5)),
        ]
    )
    pipe = LivePipeline([("columns", columns), ("svm", IncrementalSVR(**TIGHT))]).set_output(transform=output)
    pipe = reloaded(pipe.fit(X[:30], y[:30]), tmp_path)
    pd.testing.assert_frame_equal(pipe._rows.X, X[:30].reset_index(drop=True))
    with pytest.warns(FrozenStepWarning, match=r"fit: 'columns__grade' \(OneHotEncoder\)\. "):
        pipe.partial_fit(X.iloc[30:70, ::-1], y[30:70])
    assert pipe.roles_["columns__numbers__standardscaler"] == "follows"
    assert_equals_fresh(pipe, X[:70], y[:70], X[70:])
    pipe.forget(X[:70]["speed"].isna().to_numpy().nonzero()[0])  # and the indicator's column goes too
    assert_equals_fresh(pipe, X.iloc[pipe.ids_], y[pipe.ids_], X[70:])
    with pytest.raises(ValueError, match=r"lacks the columns \['speed'\]"):
        pipe.partial_fit(X.drop(columns="speed"), y)


@pytest.mark.parametrize("retention", [None, Window(30), Decay(3)], ids=repr)
def test_the_estimator_is_moved_once_and_only_if_the_scaler_moves(retention, reencodings):
    X, y = measurements(IncrementalSVR(), 60)
    pipe = LivePipeline([StandardScaler(), IncrementalSVR(retention=retention)]).fit(X[:50], y[:50])
    assert len(reencodings) == 0
    pipe.partial_fit(X[50:], y[50:])
    assert len(reencodings) == 1


def test_ordered_categories_keep_their_codes():
    X, y = coils(40)
    X["grade"] = pd.Categorical(X["grade"], ["unused", "c", "a", "b"], ordered=True)
    codes = FunctionTransformer(lambda grades: grades.cat.codes.to_frame())
    columns = ColumnTransformer([("scale", StandardScaler(), ["carbon"]), ("codes", codes, "grade")])
    pipe = LivePipeline([columns, IncrementalSVR(**TIGHT)]).fit(X[:1], y[:1]).partial_fit(X[1:], y[1:])
    assert_equals_fresh(pipe, X, y, X)


def test_rows_inside_the_range_do_not_move_the_estimator(reencodings):
    X, y = measurements(IncrementalSVR(), 50)
    pipe = LivePipeline([MinMaxScaler(), IncrementalSVR()]).fit(X, y)
    pipe.partial_fit([X.mean(axis=0)], [0]).forget([50])
    assert len(reencodings) == 0


def test_a_frozen_step_says_so_once(tmp_path):
    X, y = measurements(IncrementalSVR(), 80)
    pipe = LivePipeline([PCA(3), StandardScaler(), IncrementalSVR(**TIGHT)]).partial_fit(X[:30], y[:30])
    assert pipe.roles_ == {"pca": "frozen", "standardscaler": "follows"}
    with pytest.warns(FrozenStepWarning, match="'pca'.*forgotten rows stays in it") as caught:
        pipe.forget([0])
    assert [each.filename for each in caught] == [__file__]
    pipe = reloaded(pipe, tmp_path).partial_fit(X[30:60], y[30:60])

    on_purpose = LivePipeline([FrozenEstimator(PCA(3).fit(X[:30])), StandardScaler(), IncrementalSVR(**TIGHT)])
    on_purpose = reloaded(on_purpose.fit(X[1:5], y[1:5]), tmp_path).partial_fit(X[5:60], y[5:60])
    assert_equals_fresh(on_purpose, X[1:60], y[1:60], X[60:])
    assert_allclose(pipe.predict(X), on_purpose.predict(X), atol=1e-4)


@pytest.mark.parametrize(
    ("estimator", "cause"),
    [
        (IncrementalSVR(retention=Budget(20)), "Budget"),
        (IncrementalSVR(retention=Reserve()), "Reserve"),
        (ClusteredSVR(), "ClusteredSVR"),
    ],
)
def test_scalers_are_frozen_where_they_cannot_follow(estimator, cause):
    X, y = measurements(estimator, 80)
    pipe = LivePipeline([StandardScaler(), estimator]).fit(X[:40], y[:40])
    with pytest.warns(FrozenStepWarning, match=f"cannot follow here.*{cause}"):
        pipe.partial_fit(X[40:], y[40:])
    assert pipe.roles_ == {"standardscaler": "frozen"}
    scale = StandardScaler().fit(X[:40]).transform
    expected = clone(estimator).fit(scale(X[:40]), y[:40]).partial_fit(scale(X[40:]), y[40:])
    assert_allclose(pipe.predict(X), expected.predict(scale(X)))


def test_a_users_policy_that_merges_is_refused():
    with pytest.raises(ValueError, match="merges rows"):
        LivePipeline([StandardScaler(), IncrementalSVR(retention=Pairs())]).fit(*measurements(IncrementalSVR(), 20))


@pytest.mark.parametrize("scaler", SCALERS)
def test_a_file_has_nothing_of_a_forgotten_row(scaler, tmp_path):
    X, y = coils(40)
    X = X.fillna({"speed": 900})
    secret = X[:1].assign(speed=987654.321, crew="secret crew", grade=pd.Categorical(["secret grade"]))
    pipe = LivePipeline([ColumnTransformer([("scale", scaler(), ["carbon", "speed"])]), IncrementalSVR(**TIGHT)])
    never_saw_it = clone(pipe).fit(X, y, ids=range(40))
    pipe.fit(secret, [0], ids=["secret id"]).partial_fit(X, y, ids=range(40)).forget(["secret id"])
    loaded = reloaded(pipe, tmp_path)
    for content in ((tmp_path / "pipe.lsvm").read_bytes(), pickle.dumps(pipe)):
        assert b"secret" not in content
        assert np.float64(987654.321).tobytes() not in content
    np.testing.assert_equal(*(vars(each[0].named_transformers_["scale"]) for each in (loaded, never_saw_it)))
    assert_array_equal(loaded[-1].held_rows()[0], never_saw_it[-1].held_rows()[0])


@pytest.mark.parametrize(
    "nest", [lambda step: step, lambda step: ColumnTransformer([("all", make_pipeline(step), slice(4))])]
)
def test_forgetting_every_row_empties_the_scaler(nest, tmp_path):
    X, y = measurements(IncrementalSVR(), 40)
    pipe = LivePipeline([nest(StandardScaler()), IncrementalSVR(**TIGHT)]).fit(X[:1], y[:1]).forget([0])
    pipe = reloaded(pipe, tmp_path)
    assert X[0, 1].tobytes() not in (tmp_path / "pipe.lsvm").read_bytes()
    with pytest.raises(NotFittedError):
        pipe.predict(X)
    assert_equals_fresh(pipe.partial_fit(X[1:30], y[1:30]), X[1:30], y[1:30], X[30:])


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (ValueError, lambda pipe, X, y: pipe.partial_fit(X, y * np.nan)),
        (ValueError, lambda pipe, X, y: pipe.partial_fit(X * np.nan, y)),
        (ValueError, lambda pipe, X, y: pipe.partial_fit(X[:, :2], y)),
        (ValueError, lambda pipe, X, y: pipe.partial_fit(X, y, ids=range(len(X)))),
        (ValueError, lambda pipe, X, y: pipe.partial_fit(X, y, sample_weight=-1)),
        (ValueError, lambda pipe, X, y: pipe.fit(X[:, :2], y[1:])),
        (ValueError, lambda pipe, X, y: pipe.fit(X, y, ids=[1])),
        (ValueError, lambda pipe, X, y: pipe.fit(X, y, pca__sample_weight=y)),
        (KeyError, lambda pipe, X, y: pipe.forget([3, 99])),
        (FrozenStepWarning, lambda pipe, X, y: pipe.partial_fit(X, y)),  # an error here, once all the work is done
        (FrozenStepWarning, lambda pipe, X, y: pipe.forget([3])),
    ],
)
def test_a_failed_call_changes_nothing(error, call, tmp_path):
    X, y = measurements(IncrementalSVR(), 60)
    pipe = LivePipeline([make_pipeline(StandardScaler()), PCA(2), IncrementalSVR()]).fit(X[:30], y[:30])
    pipe.save(tmp_path / "before")
    with pytest.raises(error):
        call(pipe, X[30:], y[30:])
    pipe.save(tmp_path / "after")
    assert (tmp_path / "after").read_bytes() == (tmp_path / "before").read_bytes()


def test_an_interrupted_call_changes_nothing(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    X, y = measurements(IncrementalSVR(), 60)
    pipe = LivePipeline([StandardScaler(), IncrementalSVR(**TIGHT)]).fit(X[:30], y[:30])
    with monkeypatch.context() as patch:
        patch.setattr(IncrementalSVR, "reencode", interrupt)
        with pytest.raises(KeyboardInterrupt):
            pipe.forget(range(10))
    assert_equals_fresh(pipe, X[:30], y[:30], X)
    assert_equals_fresh(pipe.partial_fit(X[30:], y[30:]), X, y, X)


def test_changed_parameters():
    X, y = measurements(IncrementalSVR(), 60)
    steps = [("norm", Normalizer()), ("scale", StandardScaler()), ("svm", IncrementalSVR(**TIGHT))]
    pipe = LivePipeline(steps).fit(X[:50], y[:50])
    pipe.set_params(scale__with_std=False, svm__retention=Window(20), norm__norm="l2").partial_fit(X[50:], y[50:])
    assert_equals_fresh(pipe, X[40:], y[40:], X)
    for change in ({"norm__norm": "l1"}, {"scale": "passthrough"}, {"svm__retention": Budget(9)}):
        with pytest.raises(ValueError, match=r"has changed.*Call fit"):
            clone(pipe).fit(X, y).set_params(**change).partial_fit(X, y)
    pipe[-1].forget([59])
    with pytest.raises(ValueError, match="outside the pipeline"):
        pipe.partial_fit(X, y)
    with pytest.raises(NotFittedError, match="fitted outside"):
        LivePipeline(steps).partial_fit(X, y)


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([], "must be a list"),
        ([StandardScaler(), ("svm", IncrementalSVC())], "must be a list"),
        ([("a", StandardScaler()), ("a", IncrementalSVC())], "unique"),
        ([StandardScaler, IncrementalSVC()], r"StandardScaler\(\)"),
        ([IncrementalSVC(), IncrementalSVC()], "must be a transformer"),
        ([StandardScaler(), svm.SVC()], "one of livesvm's"),
    ],
)
def test_bad_steps_are_named(steps, message):
    with pytest.raises((TypeError, ValueError), match=message):
        LivePipeline(steps).fit([[0], [1]], [0, 1])


def test_it_has_a_pipelines_manners():
    X, y = measurements(IncrementalSVC(), 50)
    scaler = StandardScaler()
    pipe = LivePipeline([scaler, IncrementalSVC()]).fit(X[:20], y[:20])
    front = pipe[:-1]
    pipe.partial_fit(X[20:], y[20:])
    assert pipe["standardscaler"] is pipe[0] is scaler
    assert_allclose(front.transform(X), StandardScaler().fit_transform(X))
    assert not hasattr(clone(pipe), "roles_")
    assert "StandardScaler" in pipe._repr_html_()
    for last in (IncrementalSVC(), IncrementalSVR(), IncrementalOneClassSVM()):
        for method in ("predict_proba", "decision_function", "score_samples", "fit_predict", "score", "transform"):
            assert hasattr(LivePipeline([scaler, last]), method) == hasattr(last, method)


@pytest.mark.parametrize("search", [GridSearchCV, WarmSearchCV])
def test_in_a_search(search):
    X, y = measurements(IncrementalSVR(), 90)
    grid = {"scale": [StandardScaler(), MinMaxScaler(), "passthrough"], "svm__C": [0.1, 10]}
    ours = search(LivePipeline([("scale", None), ("svm", IncrementalSVR(**TIGHT))]), grid, cv=3).fit(X, y)
    theirs = GridSearchCV(Pipeline([("scale", None), ("svm", svm.SVR(**TIGHT))]), grid, cv=3).fit(X, y)
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"], atol=1e-4)
    assert_equals_fresh(ours.best_estimator_.set_params(svm__C=1).forget([0]), X[1:], y[1:], X)


def test_weights_go_to_the_last_step_alone():
    X, y = measurements(IncrementalSVR(), 40)
    weights = np.linspace(0, 3, 40)
    pipe = LivePipeline([("scale", StandardScaler()), ("svm", IncrementalSVR(**TIGHT))])
    for name in ("sample_weight", "svm__sample_weight"):
        assert_equals_fresh(pipe.fit(X, y, **{name: weights}), X, y, X, weights)
    with sklearn.config_context(enable_metadata_routing=True):
        pipe[0].set_fit_request(sample_weight=True)
        with pytest.raises(ValueError, match="only to its last step"):
            pipe.fit(X, y, sample_weight=weights)


@pytest.mark.parametrize(
    "step",
    [
        FunctionTransformer(np.arcsinh),
        KBinsDiscretizer(3, strategy="uniform"),
        Nystroem(n_components=5, gamma=1e-6, random_state=np.random.RandomState(0)),
        PowerTransformer(),
        SelectKBest(k=2),
        SparseRandomProjection(2, random_state=0),
        make_pipeline(TfidfVectorizer(stop_words="english"), TruncatedSVD(random_state=0)),
    ],
    ids=lambda step: type(step).__name__,
)
def test_saved_steps_transform_alike(step, tmp_path):
    X, y = texts(40) if isinstance(step, Pipeline) else measurements(IncrementalSVC(), 40)
    pipe = LivePipeline([step, IncrementalSVC()]).fit(X, y)
    loaded = reloaded(pipe, tmp_path)
    assert_allclose(loaded.decision_function(X), pipe.decision_function(X), atol=1e-9)
    clone(loaded).fit(X, y)


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (FunctionTransformer(lambda X: X), "<lambda>"),
        (Halve(), "Halve"),
        (make_pipeline(Normalizer(), memory="cache"), "memory"),
    ],
)
def test_what_a_file_cannot_hold_is_refused(step, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pipe = LivePipeline([("odd", step), ("svm", IncrementalSVR())]).fit(*measurements(IncrementalSVR(), 9))
    with pytest.raises(TypeError, match=f"'odd'.*{cause}.*pickle"):
        pipe.save("pipe.lsvm")
    assert not list(tmp_path.glob("*pipe*"))


def test_a_file_builds_only_what_is_listed(tmp_path):
    def altered(**entries):
        (tmp_path / "altered").write_bytes(pack(saved._replace(state=saved.state | entries)))
        return tmp_path / "altered"

    LivePipeline([StandardScaler(), IncrementalSVR()]).fit(*measurements(IncrementalSVR(), 9)).save(tmp_path / "pipe")
    _, saved = read(tmp_path / "pipe")
    empty = {"parameters": {}, "fitted": {}}
    for recipe in (
        SavedRecipe("sklearn.svm", "SVC", empty),
        SavedRecipe("sklearn.preprocessing", "scale", empty),
        SavedRecipe("numpy", "load", {}),
        SavedRecipe("sklearn.pipeline", "Pipeline", {"parameters": {"steps": []}, "fitted": {"memory": "cache"}}),
    ):
        with pytest.raises(ModelFileError, match=r"may hold|reads files"):
            livesvm.load(altered(transformers=[("step", recipe)]))
    with pytest.raises(ModelFileError, match="rows"):
        livesvm.load(altered(rows=saved.state["rows"] | {"X": np.zeros((2, 4))}))
    with pytest.warns(InconsistentVersionWarning):
        livesvm.load(altered(scikit_learn="1.0"))
