import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.svm import SVR

from benchmarks.clustered import SPLITS
from livesvm import TableModel, TableWarning, load
from livesvm.forecast.probabilities import Probabilities
from livesvm.simulate import strip_mill
from livesvm.table.methods import METHODS
from livesvm.table.replay import replay_table

COILS, TARGET, PREDICTED = strip_mill(700), "tensile_strength", "tensile_strength_predicted"
GRADED = COILS.assign(quality=np.where(COILS[TARGET] > 470, "strong", "mild")).drop(columns=TARGET)


def quick(target=TARGET, id="coil", **settings):
    return TableModel(target, id, search_seconds=0, **settings)


def predicted(model):
    return model.predict(COILS[600:])[PREDICTED].to_numpy()


def test_it_is_an_svr_on_standardised_columns():
    numbers = COILS.drop(columns=["coil", "grade"])
    scaled = (numbers - numbers[:600].mean()) / numbers[:600].std(ddof=0)
    X = scaled.drop(columns=TARGET).join(pd.get_dummies(COILS["grade"]))
    peer = SVR(C=3, gamma=0.1).fit(X[:600], scaled[TARGET][:600]).predict(X[600:])
    expected = peer * numbers[TARGET][:600].std(ddof=0) + numbers[TARGET][:600].mean()
    assert_allclose(predicted(quick(C=3, gamma=0.1).fit(COILS[:600])), expected, atol=1.0)  # scales lag a little


def test_columns_match_by_name_and_case_only_where_that_is_safe():
    model = quick().fit(COILS[:600])
    messy = COILS[600:].iloc[:, ::-1].rename(columns=lambda name: f" {name.upper()} ").assign(note="hot")
    assert_frame_equal(model.predict(messy), model.predict(COILS[600:]))
    twins = COILS.rename(columns={"carbon": "Ct", "coiling_temperature": "CT"})
    model.fit(twins)
    for spoiled in (twins.drop(columns="Ct"), twins.drop(columns="Ct").rename(columns={"CT": "ct"})):
        with pytest.raises(ValueError, match=r"Ct|CT"):
            model.predict(spoiled)


def test_ids_and_running_numbers_are_not_features():
    table = COILS.assign(n=range(700), shuffled=np.random.default_rng(0).permutation(700) + 50, blank=np.nan)
    assert set(quick(id=None).fit(table).ignored_) == {"coil", "n", "shuffled", "blank"}
    assert "n" in quick(use="n").fit(table).features_


@pytest.mark.parametrize("lags", [0, 2])
def test_late_labels_equal_prompt_ones(lags):
    prompt = quick(lags=lags).fit(COILS[:500]).partial_fit(COILS[500:520])
    late = quick(lags=lags).fit(COILS[:500]).partial_fit(COILS[500:520].drop(columns=TARGET))
    assert late.info()["targets"][TARGET]["rows_waiting"] == 20
    for rows in (COILS[510:520], COILS[500:510]):
        assert late.partial_fit(rows[["coil", TARGET]]).last_update_.labelled == 10
    assert_allclose(predicted(late), predicted(prompt), atol=0.3)


@pytest.mark.parametrize("lags", [0, 2])
@pytest.mark.parametrize("error", [8, 30])
def test_a_correction_undoes_a_slip_and_forgetting_undoes_a_row(lags, error):
    expected = predicted(quick(lags=lags).fit(COILS[:500]).partial_fit(COILS[500:520]))
    spoiled = COILS[500:520].copy()
    spoiled.loc[505, TARGET] += error
    spoiled.loc[515, "thickness"] += 1
    intruder = COILS[[True] + [False] * 699].assign(coil="intruder", **{TARGET: 500})
    model = quick(lags=lags).fit(COILS[:500]).partial_fit(pd.concat([spoiled[:8], intruder, spoiled[8:]]))
    assert model.partial_fit(COILS[500:520]).last_update_.corrected == 2
    assert_allclose(predicted(model.forget("intruder")), expected, atol=0.3)


@pytest.mark.parametrize("settings", [{}, {"lags": 2, "kernel": "linear", "C": 0.1}])
def test_a_gross_label_spoils_nothing(settings):
    clean, model = (quick(**settings).fit(COILS[:599]) for _ in range(2))
    before = predicted(clean.partial_fit(COILS[599:600].drop(columns=TARGET)))
    with pytest.warns(TableWarning, match="C00600"):
        model.partial_fit(COILS[599:600].assign(**{TARGET: COILS[TARGET] * 10}))
    assert_allclose(predicted(model), before, atol=0.05)
    assert model.info()["targets"][TARGET]["suspect_labels"] == ["C00600"]
    assert_allclose(
        predicted(model.partial_fit(COILS[599:600])), predicted(clean.partial_fit(COILS[599:600])), atol=0.1
    )


def test_a_lasting_jump_is_believed():
    model = quick(ordered=True, method="window", size=30).fit(COILS[:500])
    with warnings.catch_warnings(action="ignore", category=TableWarning):
        for row in range(500, 560):
            model.partial_fit(COILS[row : row + 1].assign(**{TARGET: COILS[TARGET] + 2000}))
    assert model.info()["targets"][TARGET]["suspect_labels"] == []
    assert np.abs(predicted(model) - 2000 - COILS[TARGET][600:]).mean() < 40


def test_applying_a_table_twice_changes_nothing_even_after_its_rows_age_out():
    coils = strip_mill(3500)
    model = quick(method="window", size=100).fit(coils[:300]).partial_fit(coils[300:])
    before = predicted(model)
    counts = model.partial_fit(coils).last_update_
    assert counts.unchanged == 3500
    assert_array_equal(predicted(model), before)
    assert (len(model.ids_), model.info()["targets"][TARGET]["rows_learned"]) == (3500, 100)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_learns_and_resumes(method, tmp_path):
    table, target = (COILS, TARGET) if method == "clustered" else (GRADED, "quality")
    model = quick(target, method=method, ordered=True, lags=1, size=150 if method in ("window", "budget") else None)
    model.fit(table[:400]).save(tmp_path / "model.lsvm")
    resumed = load(tmp_path / "model.lsvm")
    for start in range(400, 690, 29):
        for each in (model, resumed):
            each.partial_fit(table[start : start + 29])
    assert_frame_equal(resumed.predict(table), model.predict(table), atol=1e-4)
    guess = model.predict(table[690:])[f"{target}_predicted"]
    assert (
        (guess - table[target][690:]).abs().mean() < 15
        if method == "clustered"
        else (guess == table[target][690:]).mean() >= 0.8
    )


def test_several_targets_with_gaps_and_empty_cells():
    table = GRADED.join(COILS[TARGET]).mask(np.random.default_rng(0).random((700, 9)) < 0.05).assign(coil=COILS["coil"])
    result = quick([TARGET, "quality"]).fit(table[:600]).predict(table[600:])
    assert result.notna().all(axis=None)
    assert (result["quality_predicted"] == GRADED["quality"][600:]).mean() > 0.85


def test_a_new_category_is_flagged_and_then_learned():
    new = COILS[300:].assign(grade="X70", **{TARGET: COILS[TARGET] + 60})
    model = quick().fit(COILS[:300])
    assert model.predict(new)["unusual_input"].all()
    result = model.partial_fit(new[:100]).predict(new[100:150])
    assert ((result[PREDICTED] - new[TARGET][100:150]).abs().mean() < 8, result["unusual_input"].any()) == (True, False)


def test_scaling_follows_a_column_that_starts_constant():
    table = COILS.assign(speed=np.where(COILS.index < 200, 0.1, np.random.default_rng(0).uniform(0, 5000, 700)))
    table[TARGET] += table["speed"] / 50
    model = quick().fit(table[:200])
    for start in range(200, 440, 4):
        model.partial_fit(table[start : start + 4])
    assert (model.predict(table[440:460])[PREDICTED] - table[TARGET][440:460]).abs().mean() < 9


def test_the_hour_of_a_date_is_a_feature_and_time_orders_rows():
    when = pd.date_range("2027-01-01", periods=700, freq="5h")
    table = pd.DataFrame({"when": when.strftime("%d/%m/%Y %H:%M"), "load": np.sin(when.hour / 24 * 2 * np.pi)})
    model = quick("load", None, time="when").fit(table[:600][::-1])
    assert_allclose(model.predict(table[600:])["load_predicted"], table["load"][600:], atol=0.15)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (COILS[500:].astype({"carbon": object}).replace(COILS["carbon"][503], "trace"), "row 503, column 'carbon'"),
        (COILS[500:].drop(columns="carbon"), "no column named 'carbon'"),
        (COILS[["coil", "carbon"]][490:], "new id 'C00501' needs it"),
        (pd.concat([COILS[500:], COILS[500:]]), "stands twice"),
        (COILS[500:].assign(carbon=np.inf), "not a usable number"),
    ],
)
def test_bad_tables_are_named_and_change_nothing(table, message):
    model = quick().fit(COILS[:500])
    before = predicted(model), model.info()
    with pytest.raises(ValueError, match=message):
        model.partial_fit(table)
    assert_array_equal(predicted(model), before[0])
    assert model.info() == before[1]


@pytest.mark.parametrize("method", ["auto", "exact"])
def test_a_failure_on_the_second_target_takes_back_the_first(method, monkeypatch):
    table = GRADED.join(COILS[TARGET])
    model, untouched = (quick([TARGET, "quality"], method=method).fit(table[:500]) for _ in range(2))

    def interrupt(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(Probabilities, "__init__", interrupt)
        model.partial_fit(table[490:600].assign(grade="new"))
    assert_frame_equal(*(each.partial_fit(table[500:550]).predict(table) for each in (model, untouched)))


def test_a_forgotten_row_leaves_no_trace_in_the_file(tmp_path):
    secret = COILS[:1].assign(coil="secret id", grade="secret grade", carbon=0.1234567, **{TARGET: 456.789})
    model = quick(lags=1).fit(pd.concat([COILS[1:200], secret, COILS[200:210]]))
    model.forget("secret id").save(tmp_path / "model.lsvm")
    content = (tmp_path / "model.lsvm").read_bytes()
    assert not any(
        trace in content for trace in (b"secret", np.float64(0.1234567).tobytes(), np.float64(456.789).tobytes())
    )
    with pytest.raises(KeyError, match="secret id"):
        model.forget("secret id")


def test_probabilities_follow_the_classes():
    table = GRADED.assign(quality=np.where(GRADED["quality"] == "strong", 9, 2))
    table.loc[0, "quality"], table.loc[[5, 6], "quality"] = 9, 4
    model = quick("quality").fit(table[:600])
    result, columns = model.predict(table), [f"quality_probability_{label}" for label in (2, 4, 9)]
    assert (model.classes_, result.columns[1:4].tolist()) == ({"quality": [2, 4, 9]}, columns)
    assert_allclose(result[columns].sum(axis=1), 1)
    assert_array_equal(np.array([2, 4, 9])[result[columns].to_numpy().argmax(axis=1)], result["quality_predicted"])


def test_probabilities_are_calibrated():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(8000, 2)), columns=["a", "b"])
    table["passed"] = random.random(8000) < 1 / (1 + np.exp(-2 * table["a"]))
    chance = quick("passed", None, C=1).fit(table[:3000]).predict(table[3000:])["passed_probability_True"]
    for _, part in table[3000:].groupby(pd.cut(chance, [0, 0.25, 0.5, 0.75, 1])):
        assert part["passed"].mean() == pytest.approx(chance[part.index].mean(), abs=0.08)


def test_a_table_sorted_by_class_gets_a_model_of_all_its_rows():
    model = TableModel("quality", "coil").fit(GRADED[:600].sort_values("quality"))
    assert (model.predict(GRADED[600:])["quality_predicted"] == GRADED["quality"][600:]).mean() > 0.85


def test_predicting_stores_nothing_and_flags_and_explains():
    model = quick(lags=1).fit(COILS[:600])
    before = pickle.dumps(model.info()), predicted(model)
    result = model.predict(pd.concat([COILS[7:8], COILS[7:8].assign(thickness=COILS["thickness"] * 1000)]), similar=2)
    assert (result["unusual_input"].tolist(), result["similar_ids"].iloc[0][0]) == ([False, True], "C00008")
    assert pickle.dumps(model.info()) == before[0]
    assert_array_equal(predicted(model), before[1])
    assert model.predict_records(COILS[600:].to_dict("records")) == model.predict(COILS[600:]).to_dict("records")
    assert model.predict(COILS[:0]).shape == (0, 5)


def test_a_missing_value_code_is_reported_and_not_learned():
    table = COILS.assign(**{TARGET: COILS[TARGET].mask(COILS.index % 9 == 0, -200)})
    with pytest.warns(TableWarning, match=r"na=\[-200\]"):
        model = quick().fit(table[:600])
    assert_array_equal(predicted(model), predicted(quick(na=-200).fit(table[:600])))
    assert model.info()["targets"][TARGET]["rows_waiting"] == 67


@pytest.mark.parametrize(("batch", "delay"), [(1, 0), (1, 7), (5, 3)])
def test_replay_never_sees_a_label_early(batch, delay):
    def run(table):
        model = TableModel(TARGET, "coil", lags=2, method="exact", kernel="rbf", gamma=0.1, epsilon=0.1)
        return replay_table(model, table[:260], start=200, batch=batch, delay=delay).targets[TARGET].predictions

    honest = run(COILS)
    for first_changed in (200 - delay, 230 - delay):
        changed = run(COILS.assign(**{TARGET: COILS[TARGET] + 9 * (COILS.index >= first_changed)}))
        unseen = first_changed + delay - 200 + batch
        for name in honest:
            assert_array_equal(changed[name][:unseen], honest[name][:unseen], err_msg=name)
        assert changed["model"][unseen] != honest["model"][unseen]


@pytest.mark.parametrize(("name", "limit"), list(zip(SPLITS, (0.055, 0.018, 0.10, 0.30), strict=True)))
def test_automatic_settings_on_real_streams(data, name, limit):
    (train, stream), table = SPLITS[name], pd.read_csv(data / f"{name}.csv.gz")
    model = TableModel(target := table.columns[-1], ordered="steel" not in name, search_seconds=1000)
    summary = replay_table(model, table[: train + stream], start=train).summary()
    assert summary["scores"][target]["model"]["mse"] / table[target][:train].var(ddof=0) <= limit
    assert 0.87 <= summary["coverage"][target] <= 0.93
    assert summary["unusual_share"] < 0.05


def test_a_rare_grade_far_above_the_rest_is_learned():
    rare = COILS.index % 40 == 0
    table = COILS.assign(grade=COILS["grade"].mask(rare, "22MnB5"), **{TARGET: COILS[TARGET] + 1200 * rare})
    table.loc[rare, "carbon"] += 0.3
    model = quick(C=100).fit(table[:600])
    assert model.info()["targets"][TARGET]["suspect_labels"] == []
    assert np.abs(model.predict(table)[PREDICTED] - table[TARGET])[rare].mean() < 60


def test_a_missing_value_code_that_first_comes_in_small_updates_is_not_learned():
    model = quick(ordered=True).fit(COILS[:300])
    before = predicted(quick(ordered=True).fit(COILS[:300]).partial_fit(COILS[300:340].drop(columns=TARGET)))
    with pytest.warns(TableWarning) as notes:  # noqa: PT031
        for row in range(300, 340):
            model.partial_fit(COILS[row : row + 1].assign(**{TARGET: -200}))
    assert any("na=[-200]" in str(note.message) for note in notes)
    assert_allclose(predicted(model), before, atol=0.1)


@pytest.mark.parametrize("lags", [0, 1])
def test_a_model_that_forgot_every_row_starts_again(lags):
    model = quick(lags=lags).fit(COILS[:20]).forget(COILS["coil"][:20])
    with pytest.raises(ValueError, match="no labelled rows"):
        model.predict(COILS)
    assert np.abs(predicted(model.partial_fit(COILS[400:600])) - COILS[TARGET][600:]).mean() < 25


def test_a_few_rows_are_read_as_many_are():
    coils = strip_mill(340)
    model = TableModel("tensile_strength", "coil", search_seconds=0).fit(coils[:300])
    one_by_one = pd.concat(model.predict(coils[row : row + 1]) for row in range(300, 340))
    pd.testing.assert_frame_equal(one_by_one, model.predict(coils[300:]))


def test_a_class_that_lives_on_in_merged_rows_keeps_its_name():
    x = np.random.default_rng(0).normal(size=2400)
    table = pd.DataFrame({"x": x + 9 * (np.arange(2400) < 60), "kind": np.where(x > 0, "high", "low")})
    table.loc[:59, "kind"] = "rare"
    model = TableModel("kind", method="budget", size=30, search_seconds=0).fit(table)
    model.partial_fit(pd.DataFrame({"x": [-25.0], "kind": ["rare"]})).forget([2400])
    assert model.predict(pd.DataFrame({"x": [9.0]}))["kind_predicted"].tolist() == ["rare"]


def test_a_row_with_no_inputs_at_all_is_flagged():
    coils = strip_mill(102)
    model = TableModel("tensile_strength", "coil", search_seconds=0).fit(coils[:100])
    coils.loc[101, model.features_] = None
    assert model.predict(coils[100:])["unusual_input"].tolist() == [False, True]
