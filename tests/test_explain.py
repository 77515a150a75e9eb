"""Why a prediction is what it is, why a row is unusual, and what to change."""

import io
from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from benchmarks.known_plant import formula, known_plant
from livesvm import TableModel
from tests.plant import COILS, DATED, PREDICTED, TARGET, kinds, quick, results

PROBES = known_plant(400, 1)


@pytest.fixture(scope="module")
def known():
    return TableModel("y").fit(known_plant(800, 0))


@pytest.fixture(scope="module")
def mill():
    return TableModel(TARGET, "coil", group="grade").fit(COILS[:400])


def shares(predicted, target="y"):
    return predicted.filter(like=f"{target}_from_").rename(columns=lambda name: name.partition("_from_")[2])


def test_shares_recover_a_known_formula(known):
    found = shares(known.predict(PROBES, explain=True))
    truth = formula(PROBES) - formula(PROBES).mean()
    assert (1 - ((found[truth.columns] - truth) ** 2).mean() / truth.var()).min() > 0.95
    assert found["junk"].abs().mean() < 0.02 * found.abs().mean().sum()
    assert (found["drift"] == 0).all()


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"time": "time", "group": "grade"},
        *({"method": "exact", "kernel": kernel} for kernel in ("linear", "poly", "rbf", "sigmoid", "matern")),
        {"method": "window", "size": 100, "lags": 2},
        {"method": "budget", "size": 100},
        {"method": "clustered"},
    ],
    ids=str,
)
def test_shares_sum_to_the_prediction_with_nothing_left_for_drift_at_the_next_row(settings):
    model = quick(**settings).fit(DATED[:300])
    rows = DATED[300:340].copy()
    rows.loc[301, "carbon"], rows.loc[302, "grade"] = np.nan, "new"
    predicted = model.predict(rows, explain=True)
    found = shares(predicted, TARGET)
    assert list(found) == [*model.features_, "drift"]
    assert_allclose(predicted[f"{TARGET}_typical"] + found.sum(axis=1), predicted[PREDICTED], rtol=1e-12)
    assert np.ptp(predicted[f"{TARGET}_typical"]) < 1e-6
    if "lags" not in settings:
        alone = model.predict(rows[5:6], explain=True)
        assert_allclose(shares(alone, TARGET), found[5:6], atol=1e-3)
        # At one time, all that differs between rows is the inputs' doing.
        same_time = shares(model.predict(rows.assign(time=rows["time"].iloc[0]), explain=True), TARGET)
        assert np.ptp(same_time["drift"]) < 0.05


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "matern"])
def test_one_svms_shares_are_near_its_shapley_values(kernel):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(300, 3)), columns=list("abc"))
    model = quick("y", None, kernel=kernel, gamma=0.1, C=10).fit(X.assign(y=X["a"] - 2 * X["b"] + np.tanh(X["c"])))
    rows = X[:5]
    worth = {
        own: np.array([model.predict(X.assign(**row[list(own)]))["y_predicted"].mean() for _, row in rows.iterrows()])
        for own in ("", "a", "b", "c", "ab", "ac", "bc", "abc")
    }
    weights = {0: 1 / 3, 1: 1 / 6, 2: 1 / 3}
    exact = {
        name: sum(
            weights[len(own)] * (worth["".join(sorted(own + name))] - worth[own]) for own in worth if name not in own
        )
        for name in "abc"
    }
    assert_allclose(shares(model.predict(rows, explain=True))[list("abc")], pd.DataFrame(exact), atol=0.08)


def test_many_categories_and_a_long_history_are_explained_too():
    random = np.random.default_rng(0)
    offsets = random.normal(size=250)
    product_of, x = random.integers(0, 250, 3000), random.normal(size=3000)
    table = pd.DataFrame({"product": [f"P{each}" for each in product_of], "x": x, "y": offsets[product_of] + 2 * x})
    for model in (quick("y", None), quick("y", None, kernel="rbf", gamma=0.05)):
        found = shares(model.fit(table).predict(table[:100], explain=True))
        assert np.corrcoef(found["product"], offsets[product_of[:100]])[0, 1] > 0.95
        assert np.corrcoef(found["x"], x[:100])[0, 1] > 0.99


def test_drift_gets_a_share_of_its_own():
    table = known_plant(700, 0)
    table.loc[600:, "y"] += 10
    found = shares(TableModel("y", ordered=True).fit(table).predict(PROBES, explain=True))
    assert found["drift"].mean() == pytest.approx(10 - 10 / 7, abs=1)
    assert np.corrcoef(found["a"], PROBES["a"])[0, 1] > 0.99


def test_lags_are_folded_into_their_column():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(700, 2)), columns=["late", "drift"])
    table["y"] = 3 * table["late"].shift(1, fill_value=0) + random.normal(0, 0.1, 700)
    model = TableModel("y", ordered=True).fit(table[:600])
    found = shares(model.predict(table[600:], explain=True))
    assert (model.settings_["y"].lags > 0, list(found)) == (True, ["late", "drift", "drift_"])
    assert np.corrcoef(found["late"][:20], table["y"][600:620])[0, 1] > 0.95


def test_a_class_is_explained_by_its_probability():
    table = known_plant(400, 0).assign(y=lambda each: np.where(each["a"] > 0, "pass", "fail"))
    predicted = TableModel("y").fit(table).predict(PROBES[:50], explain=True)
    found = shares(predicted)
    assert_allclose(predicted["y_typical"] + found.sum(axis=1), predicted.filter(like="probability").max(axis=1))
    assert found.abs().mean().idxmax() == "a"


def test_similar_rows_come_with_their_values_and_results(run):
    model = quick().fit(COILS[:200]).partial_fit(COILS[200:210].drop(columns=TARGET))
    (row,) = model.predict_records(COILS[7:8].to_dict("records"), similar=2)
    assert row["similar_rows"][0] == COILS.loc[7].to_dict()
    assert not set(model.predict(COILS[200:210], similar=1)["similar_ids"].str[0]) & set(COILS["coil"][200:])
    model.save("m")
    COILS[7:8].to_csv("one.csv", index=False)
    printed = pd.read_csv(io.StringIO(run("predict one.csv --model m --similar 2").out)).iloc[0]
    assert printed["similar_ids"] == "; ".join(row["similar_ids"])
    assert f"{TARGET} {COILS[TARGET][7]:.0f}; coil " in printed["similar_rows"]


def rebar(rows=600):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(rows, 10))).add_prefix("s")
    table["diameter"] = random.choice([10, 12, 14, 16], rows)
    table["temperature"] = random.integers(501, 650, rows)
    strength = 500 - 3 * table["diameter"] - 0.1 * table["temperature"] + 4 * table.iloc[:, :6].sum(axis=1)
    return table.assign(y=strength + random.normal(0, 3, rows))


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        ({"diameter": 32}, r"^diameter is 32 \(usually 10 to 16\)$"),
        ({"temperature": 0}, r"^temperature is 0 \(usually 50\d to 64\d\)$"),
        ({f"s{at}": np.nan for at in range(6)}, r"^s0 is missing \(usually -[\d.]+ to [\d.]+\); s1 .* s5 is missing"),
    ],
)
def test_an_odd_input_is_named_with_its_range_and_widens_the_interval(cells, reason):
    table = rebar().rename_axis("id").reset_index()
    model = TableModel("y", "id").fit(table[:500])
    usual, rows = table[500:].drop(columns="y"), table[500:].drop(columns="y").assign(**cells)
    model.update(rows[:30])  # rows that only wait teach it nothing
    before, after = model.predict(usual), model.predict(rows)
    assert (before["unusual_input"].mean() <= 0.02, after["unusual_input"].all()) == (True, True)
    assert after["unusual_reason"].str.contains(reason).mean() >= 0.98
    assert ((before["unusual_reason"] != "") == before["unusual_input"]).all()
    assert (after["y_high"] - after["y_low"]).mean() > 1.5 * (before["y_high"] - before["y_low"]).mean()


def test_a_new_grade_is_flagged_and_wide_until_it_is_learned_and_leaves_the_others_alone():
    model = TableModel(TARGET, "coil", ordered=True).fit(COILS[:600])
    new = COILS[600:640].assign(grade="X70", **{TARGET: COILS[TARGET] + 100})

    def look(rows):
        predicted = model.predict(rows)
        return predicted["unusual_reason"].iloc[0], (predicted[f"{TARGET}_high"] - predicted[f"{TARGET}_low"]).mean()

    _, usual = look(COILS[700:800])
    model.update(new[:20].drop(columns=TARGET))
    reason, width = look(new[20:])
    assert (reason, width > 3 * usual) == ("grade is X70, which has not been learned", True)
    model.update(results(new[:20]))
    assert look(new[20:])[0] == ""
    assert look(COILS[700:800])[1] == pytest.approx(usual, rel=0.15)


def test_suggestions_land_within_the_interval_of_the_true_formula_and_are_nearly_the_smallest(known):
    rows, notes = PROBES[:30], []
    found = known.suggest(rows, "y=53", ["a", "d"], notes)
    assert (kinds(notes), found["reaches_aim"].mean() > 0.8) == (["association"], True)
    found = found[found["reaches_aim"]]
    changed = rows.loc[found.index].assign(a=found["a_suggested"], d=found["d_suggested"])
    assert (50 + formula(changed).sum(axis=1)).between(found["y_expected_low"], found["y_expected_high"]).all()
    assert_allclose(known.predict(changed)["y_predicted"], found["y_expected"])
    assert_allclose(found["y_expected"], 53, atol=0.05)

    grid = pd.DataFrame(product(np.linspace(-1.9, 1.9, 60), repeat=2), columns=["a", "d"])
    for at in found.index[:6]:
        row = rows.loc[at]
        predicted = known.predict(grid.assign(**row.drop(["a", "d"])))["y_predicted"]
        is_past_aim = (predicted > 53) != (found["y_predicted"][at] > 53)
        smallest = np.hypot(grid["a"] - row["a"], grid["d"] - row["d"])[is_past_aim].min()
        assert np.hypot(changed["a"][at] - row["a"], changed["d"][at] - row["d"]) < 1.15 * smallest + 0.03


def test_a_suggestion_says_when_there_is_none_or_none_is_needed(mill):
    row = COILS[400:401].assign(grade="SPHC", carbon=0.08, manganese=0.35, coiling_temperature=620)

    def suggested(aim, vary):
        return mill.suggest(row, f"{TARGET}={aim}", vary).iloc[0]

    assert suggested("300:", "carbon")[["carbon_suggested", "suggestion"]].tolist() == [0.08, "No change is needed."]
    now = mill.predict(row)[PREDICTED].item()
    assert suggested(f"{now + 5}:", "carbon")["suggestion"].startswith("Raise carbon from 0.08 to 0.08")
    assert not suggested(f"{now + 5}:", "carbon=:0.081")["reaches_aim"]
    # Other grades have had the manganese that would do it, but this one never has.
    far = suggested(f"{now + 60}:", "manganese")
    assert (far["reaches_aim"], np.isnan(far["manganese_suggested"])) == (False, True)
    assert far["suggestion"].startswith("None among rows like those seen. The nearest is")
    assert "unlike those" in mill.suggest(row.assign(grade="X70"), {TARGET: 400}, "carbon")["suggestion"].item()


def test_a_setting_takes_only_values_that_it_has_had_and_two_aims_are_met_together():
    table = rebar().assign(z=lambda each: each["s0"] - each["s1"])
    model = quick(["y", "z"], None).fit(table[:500])
    found = model.suggest(table[500:520], {"y": (405, None), "z": (-0.2, 0.2)}, ["diameter", "s0", "s1"])
    found = found[found["reaches_aim"]]
    assert (len(found) > 10, set(found["diameter_suggested"]) <= {10, 12, 14, 16}) == (True, True)
    assert (found["y_expected"].min() >= 405, found["z_expected"].abs().max() <= 0.2) == (True, True)


def test_a_class_can_be_the_aim():
    table = known_plant(400, 0).assign(y=lambda each: np.where(each["a"] > 0, "pass", "fail"))
    found = TableModel("y").fit(table).suggest(PROBES[PROBES["a"] < -1][:5], "y=PASS", "a")
    assert (found["y_expected"].tolist(), found["a_suggested"].between(-0.2, 0.3).all()) == (["pass"] * 5, True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--aim carbon=1 --vary carbon", "'carbon' is not one"),
        (f"--aim {TARGET} --vary carbon", "COL=VALUE"),
        (f"--aim {TARGET}=high --vary carbon", "'high' is not a number"),
        (f"--aim {TARGET}=400 --vary grade", "'grade' is not one"),
        (f"--aim {TARGET}=400 --vary {TARGET}", "is not one"),
        (f"--aim {TARGET}=400 --vary carbn", "Is it 'carbon'"),
        (f"--aim {TARGET}=400 --vary carbon=5:6", "outside what the model has learned"),
        (f"--aim {TARGET}=400 --vary carbon --vary CARBON", "twice"),
    ],
)
def test_a_bad_request_for_a_suggestion_is_refused_by_name(run, mill, options, message):
    mill.save("m")
    COILS[:2].to_csv("rows.csv", index=False)
    assert message in run(f"suggest rows.csv --model m {options}", status=1).err
