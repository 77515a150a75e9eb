"""The automatic method, on simulated plants whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_limits

from livesvm import TableModel, load
from livesvm.forecast.committee import tuning, window
from livesvm.simulate import strip_mill
from livesvm.table.replay import replay_table
from tests.plant import COILS, PREDICTED, TARGET, facts, kinds, quick

pytestmark = pytest.mark.filterwarnings("ignore::livesvm.TableWarning")

STEADY = strip_mill(20_000)[:1200]  # its fouling is too slow to show


def widths(model, rows, target=TARGET):
    result = model.predict(rows)
    return (result[f"{target}_high"] - result[f"{target}_low"]).to_numpy()


def one_by_one(model, rows, target=TARGET):
    """The errors, each row being predicted and then learned."""
    errors = []
    for row in rows.to_dict("records"):
        errors.append(model.predict_records([row])[0][f"{target}_predicted"] - row[target])
        model.update([row])
    return np.array(errors)


def lagging_process(rows, seed=0):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(rows, 2)), columns=["feed", "heat"])
    return table.assign(y=table["feed"].shift(1).fillna(0) + np.sin(table["heat"]) + random.normal(0, 0.1, rows))


@pytest.fixture(scope="module")
def mill_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("mill") / "mill.lsvm"
    TableModel(TARGET, "coil", ordered=True).fit(STEADY[:800]).save(path)
    return path


@pytest.fixture
def mill(mill_file):
    return load(mill_file)


@pytest.fixture
def small_windows(monkeypatch):
    """So that a history of 1,200 rows is a long one."""
    monkeypatch.setattr(tuning, "SERIES_ROWS", 1152)
    monkeypatch.setattr(tuning, "TABLE_ROWS", 1152)


def test_the_demos_mill_is_predicted_nearly_as_well_as_its_noise_allows():
    model = TableModel(TARGET, "coil", ordered=True)
    result = replay_table(model, strip_mill(1500), start=600, delay=10, batch=5).summary()
    assert result["scores"][TARGET]["model"]["mse"] <= 50
    assert 0.86 <= result["coverage"][TARGET] <= 0.94


def test_the_number_of_cores_changes_nothing(monkeypatch):
    def fitted(threads):
        monkeypatch.setenv("OMP_NUM_THREADS", str(threads))
        with threadpool_limits(threads):
            return TableModel(TARGET, "coil", ordered=True).fit(COILS[:300])

    one, two = fitted(1), fitted(2)
    assert one.settings_ == two.settings_
    pd.testing.assert_frame_equal(one.predict(COILS[300:400]), two.predict(COILS[300:400]), check_exact=True)


def test_irrelevant_inputs_do_little_harm():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(1200, 22))).add_prefix("x")
    table["y"] = np.sin(2 * table["x0"]) + table["x0"] * table["x1"] + random.normal(0, 0.1, 1200)
    predicted = TableModel("y").fit(table[:700]).predict(table[700:])["y_predicted"]
    assert ((predicted - table["y"][700:]) ** 2).mean() < 0.05 * table["y"].var()


def test_a_roll_change_is_followed_within_fifty_results(mill):
    errors = one_by_one(mill, STEADY[800:900].assign(**{TARGET: STEADY[TARGET] + 30}))
    assert errors[0] < -20
    assert np.abs(errors[40:50].mean()) < 5
    assert np.abs(errors[50:]).mean() < 5


def test_a_declared_change_is_learned_from_its_first_results(mill):
    after = STEADY[800:830].assign(**{TARGET: STEADY[TARGET] + 30})
    mill.partial_fit(after[:3]).retune(changed_at="C00801")
    assert np.abs(one_by_one(mill, after[3:]).mean()) < 3


def test_a_new_grade_is_flagged_and_wide_until_learned_and_leaves_the_others_alone(mill):
    new = STEADY[800:1000].assign(grade="X70", **{TARGET: STEADY[TARGET] + 100})
    others = STEADY[1000:]
    before = widths(mill, others)
    mill.update(new[:1].drop(columns=TARGET))
    assert mill.predict(new)["unusual_input"].all()
    assert widths(mill, new).min() > 5 * before.mean()
    one_by_one(mill, new[:20])
    assert widths(mill, others).mean() == pytest.approx(before.mean(), rel=0.15)
    result = mill.predict(new[20:])
    assert not result["unusual_input"].any()
    assert (result[PREDICTED] - new[TARGET][20:]).abs().mean() < 8
    assert (mill.predict(others)[PREDICTED] - others[TARGET]).abs().mean() < 4


def test_odd_and_blank_inputs_get_wider_intervals(mill):
    rows = STEADY[800:820]
    usual = widths(mill, rows)
    for odd in (rows.assign(thickness=32.0), rows.assign(coiling_temperature=0.0), rows.assign(carbon=np.nan)):
        assert (widths(mill, odd) > 1.5 * usual).all()


def test_one_groups_noise_widens_only_its_own_intervals():
    noise = np.random.default_rng(0).normal(0, 15, len(STEADY)) * (STEADY["grade"] == "SPHC")
    table = STEADY.assign(**{TARGET: STEADY[TARGET] + noise})
    later = table[700:]
    result = TableModel(TARGET, "coil", group="grade").fit(table[:700]).predict(later)
    is_covered = later[TARGET].between(result[f"{TARGET}_low"], result[f"{TARGET}_high"])
    by_grade = (result[f"{TARGET}_high"] - result[f"{TARGET}_low"]).groupby(later["grade"]).mean()
    assert by_grade["SPHC"] > 2.5 * by_grade["Q235B"]
    assert is_covered.groupby(later["grade"]).mean().min() > 0.8


def test_each_group_has_its_own_drifting_offset():
    random = np.random.default_rng(0)
    line = random.integers(6, size=900)
    walks = random.normal(0, 0.1, (900, 6)).cumsum(axis=0)
    table = pd.DataFrame({"line": line, "x": random.normal(size=900)})
    table["y"] = table["x"] + walks[np.arange(900), line] + random.normal(0, 0.1, 900)
    model = TableModel("y", ordered=True, group="line", lags=0).fit(table[:750])
    assert "an offset for each group" in model.settings_["y"].describe()
    # A line's offset has moved by a variance of 0.06 since its last row.
    assert (one_by_one(model, table[750:], "y") ** 2).mean() < 0.13


def test_after_a_long_stop_the_offset_counts_for_less_and_the_interval_is_wider():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"time": pd.date_range("2027-01-01", periods=500, freq="min"), "x": random.normal(size=500)})
    offset = pd.Series(random.normal(size=500)).ewm(span=40).mean() * 6
    table["y"] = table["x"] + offset + random.normal(0, 0.05, 500)
    model = TableModel("y", time="time", lags=0).fit(table)
    soon, late = (pd.DataFrame({"time": [table["time"].max() + pd.Timedelta(gap)], "x": 0.0}) for gap in ("1min", "9h"))
    assert model.predict(soon)["y_predicted"][0] == pytest.approx(offset.iloc[-1], abs=0.2)
    assert widths(model, late, "y")[0] > 2 * widths(model, soon, "y")[0]


def test_history_is_used_only_where_it_pays_and_is_allowed(mill):
    table = lagging_process(700)
    model = TableModel("y", ordered=True).fit(table[:600])
    assert ((model.predict(table[600:])["y_predicted"] - table["y"][600:]) ** 2).mean() < 0.4
    assert model.settings_["y"].lags > 0
    assert TableModel("y", ordered=True, lags=0).fit(table[:600]).settings_["y"].lags == 0
    assert mill.settings_[TARGET].lags == 0
    alone = pd.concat(mill.predict(STEADY[row : row + 1]) for row in range(800, 810))
    pd.testing.assert_frame_equal(alone, mill.predict(STEADY[800:810]))


def test_a_fixed_setting_gives_one_svm_that_has_it():
    settings = TableModel(TARGET, "coil", C=3.0, search_seconds=1).fit(COILS[:200]).settings_[TARGET]
    assert (settings.C, settings.method != "committee") == (3.0, True)


def test_the_scales_are_learned_again_soon_after_another_input_takes_over():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(1500, 5))).add_prefix("x")
    table["y"] = np.sin(2 * table["x0"].where(table.index < 1200, table["x1"]) / 2) + random.normal(0, 0.1, 1500)
    model = TableModel("y", ordered=True, lags=0).fit(table[:1200])
    notes = [note for start in range(1200, 1340, 20) for note in model.update(table[start : start + 20]).notes]
    assert "new_settings" in kinds(notes)
    assert model.settings_ == TableModel("y", ordered=True, lags=0).fit(table[:1340]).settings_
    assert (one_by_one(model, table[1340:1400], "y") ** 2).mean() < 0.08


def test_a_model_left_alone_keeps_up_with_a_new_one():
    coils = strip_mill(3200)
    model = TableModel(TARGET, "coil").fit(coils[:100])
    for start in range(100, 3100, 500):
        model.update(coils[start : start + 500])
    new = TableModel(TARGET, "coil").fit(coils[:3100])
    assert_allclose(model.predict(coils[3100:])[PREDICTED], new.predict(coils[3100:])[PREDICTED], atol=0.05)


@pytest.mark.parametrize("ordered", [False, True])
def test_a_thousand_products_are_all_learned_though_the_window_is_short(small_windows, ordered, tmp_path):
    random = np.random.default_rng(0)
    products = np.concatenate([random.permutation(np.repeat(np.arange(1000), 3)), np.arange(1000)])
    table = pd.DataFrame({"product": [f"P{each}" for each in products], "x": random.normal(size=4000)})
    table["y"] = random.normal(0, 10, 1000)[products] + table["x"]
    TableModel("y", ordered=ordered, lags=0).fit(table[:3000]).save(tmp_path / "model.lsvm")
    result = load(tmp_path / "model.lsvm").predict(table[3000:])
    assert ((result["y_predicted"] - table["y"][3000:]) ** 2).mean() < 0.1 * table["y"].var()
    assert not result["unusual_input"].any()


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("has_classes", [False, True])
def test_a_long_history_equals_its_twin_after_changes_to_old_and_new_rows(small_windows, ordered, has_classes):
    table = strip_mill(30_000)[:1900]
    if has_classes:
        table[TARGET] = np.array(["low", "mid", "high"])[np.digitize(table[TARGET], [440, 520])]
    parameters = {"target": TARGET, "id": "coil", "ordered": ordered, "search_seconds": 0.3}
    wrong = table.copy()
    wrong.loc[[5, 1500], "carbon"] += 0.02
    model = TableModel(**parameters).fit(wrong[:1600]).partial_fit(wrong[1600:1800])
    model.partial_fit(table.loc[[5, 1500]]).forget(table["coil"][[7, 1790]]).partial_fit(table[1800:1803])
    twin = TableModel(**parameters).fit(table[:1803].drop([7, 1790]))
    assert "archive" in facts(model)["members"]
    ours, theirs = (each.predict(table[1803:])[PREDICTED] for each in (model, twin))
    if has_classes:
        assert (ours == theirs).mean() > 0.98
    else:
        assert_allclose(ours, theirs, atol=1e-3 * table[TARGET].std(), rtol=0)


@pytest.mark.parametrize("by", [TARGET, "grade"])
def test_a_long_sorted_table_is_learned_all_over_and_stays_so_as_rows_are_added(small_windows, by):
    coils = strip_mill(60_000)[:2400]
    model = TableModel(TARGET, "coil").fit(coils[:2000].sort_values(by)).partial_fit(coils[2000:2100])
    result = model.predict(coils[2100:])
    assert ((result[PREDICTED] - coils[TARGET][2100:]) ** 2).mean() < 16  # the noise is 9
    assert coils[TARGET][2100:].between(result[f"{TARGET}_low"], result[f"{TARGET}_high"]).mean() > 0.83


def test_the_error_reported_after_a_fit_owes_nothing_to_the_rows_scored():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(300, 40))).add_prefix("x").assign(y=random.normal(size=300))
    reported = facts(TableModel("y", ordered=True).fit(table), "y")["predicted_first"]
    tail = table["y"][-reported["rows"] :]
    assert reported["scores"]["model"]["mse"] > 0.95 * tail.var(ddof=0)
    assert reported["scores"]["persistence"]["mse"] == pytest.approx((table["y"].diff()[tail.index] ** 2).mean())
    earlier_means = table["y"].expanding().mean().shift()[tail.index]
    assert reported["scores"]["mean"]["mse"] == pytest.approx(((tail - earlier_means) ** 2).mean())


def test_fit_prints_its_error_beside_the_baselines(run, tmp_path):
    COILS[:300].to_csv(tmp_path / "coils.csv", index=False)
    said = run(f"fit coils.csv --target {TARGET} --id coil --group grade --ordered --model m.lsvm").err
    errors = {line.split()[0]: float(line.split()[1].replace(",", "")) for line in said.splitlines()[-4:]}
    assert errors["model"] < errors["group_mean"] < errors["mean"] < errors["persistence"]
    assert "the row's inputs" in run("info --model m.lsvm").out


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize(
    "results", [[7.0] * 80, [0.0] * 80, list(np.arange(80.0) % 13), [1e-14 * n for n in range(80)]]
)
def test_results_without_noise(results, ordered):
    table = pd.DataFrame({"x": np.array(results) * 1e3 + 0.5, "constant": 1.5, "y": results})
    result = TableModel("y", ordered=ordered, task="regression").fit(table).predict(table[-1:])
    assert np.isfinite(result.iloc[0, :3].to_numpy(float)).all()
    assert result["y_predicted"].iloc[0] == pytest.approx(results[-1], abs=0.05 * np.ptp(results) + 1e-30)


@pytest.mark.parametrize("before", [np.nan, 5.0])
def test_an_input_that_comes_alive_is_learned_soon_and_as_a_new_fit_would(before):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(760, 2)), columns=["x", "late"])
    table.loc[:639, "late"] = before
    table["y"] = table["x"] + 2 * table["late"].where(table.index >= 640, 0) + random.normal(0, 1, 760)
    model = TableModel("y").fit(table[:640])
    for start in range(640, 690, 5):
        model.update(table[start : start + 5])
    assert ((model.predict(table[690:])["y_predicted"] - table["y"][690:]) ** 2).mean() < 2.5
    assert model.settings_ == TableModel("y").fit(table[:690]).settings_


def test_a_time_that_is_a_number_places_a_row_and_may_be_left_out():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"hour": np.arange(400) * 0.5, "x": random.normal(size=400)})
    table["y"] = table["x"] + table["hour"] / 10 + random.normal(0, 0.1, 400)
    model = TableModel("y", time="hour", lags=0).fit(table)
    assert (model.predict(table[50:100])["y_predicted"] - table["y"][50:100]).abs().max() < 0.5
    assert model.predict(pd.DataFrame({"x": [0.0]}))["y_predicted"][0] == pytest.approx(20, abs=0.5)


@pytest.mark.parametrize("noise", [0.0, 0.1])
def test_several_tests_of_each_sample_flatter_neither_the_intervals_nor_the_score(noise):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(700, 4))).add_prefix("x")
    table["y"] = table["x0"] + np.sin(table["x1"]) + random.normal(0, 1, 700)
    tests = table.loc[np.repeat(np.arange(200), 4)]
    model = TableModel("y").fit(tests.assign(y=tests["y"] + random.normal(0, noise, 800)))
    result = model.predict(table[200:])
    assert table["y"][200:].between(result["y_low"], result["y_high"]).mean() > 0.84
    assert facts(model, "y")["predicted_first"]["scores"]["model"]["mse"] > 0.7


def test_many_classes_get_calibrated_probabilities(data):
    table = pd.read_csv(data / "letter.csv.gz")
    result = TableModel("lettr").fit(table[:3000]).predict(table[-2000:])
    accuracy = (result["lettr_predicted"] == table["lettr"][-2000:]).mean()
    assert accuracy > 0.89
    assert result.filter(like="probability").max(axis=1).mean() == pytest.approx(accuracy, abs=0.04)


def test_scores_after_a_retune_say_that_their_rows_chose_the_settings(mill):
    assert not facts(mill)["predicted_first"]["chose_settings"]
    reported = facts(mill.retune())["predicted_first"]
    assert (reported["rows"], reported["chose_settings"]) == (200, True)


def test_a_table_sorted_by_its_results_and_called_ordered_gets_a_note():
    assert kinds(quick(ordered=True).fit(COILS[:100].sort_values(TARGET)).notes_) == ["sorted_results"]
    assert kinds(quick(ordered=True).fit(COILS[:100]).notes_) == []


@pytest.mark.parametrize(("ordered", "by"), [(True, "coil"), (False, "carbon"), (False, TARGET)])
def test_the_window_holds_what_the_archive_lacks_when_the_jumps_are_long(monkeypatch, ordered, by):
    monkeypatch.setattr(window, "_LONG_HISTORY", 3000)
    coils = strip_mill(200_000)[:4300]
    table = coils[:4200].sort_values(by)
    model = TableModel(TARGET, "coil", ordered=ordered, search_seconds=0).fit(table[:3073])
    for stop in (3329, 3455, 3456, 3585, 4096, 4097):
        assert facts(model.partial_fit(table[:stop]))["rows_learned"] == stop
        assert np.isfinite(widths(model, coils[4200:])).all()
