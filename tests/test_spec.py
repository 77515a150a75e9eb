"""The chance of being in spec, and what a replay makes of it."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats

from livesvm import TableModel, TableWarning, load
from livesvm.table.replay import replay_table
from tests.plant import COILS, PREDICTED, TARGET, quick

CHANCE = f"{TARGET}_in_spec"
BY_GRADE = {"Q235B": (430, None), "q355b": (500, 540), None: (None, 400)}


def line(rows, noise, seed=0):
    random = np.random.default_rng(seed)
    x = random.uniform(0, 10, rows)
    return pd.DataFrame({"x": x, "y": 2 * x + noise.rvs(rows, random_state=random)})


@pytest.fixture(scope="module")
def mill():
    return quick(group="grade", ordered=True).fit(COILS[:600])


@pytest.mark.parametrize("noise", [stats.norm(0, 1), stats.gamma(2, -2)], ids=["normal", "skewed"])
@pytest.mark.parametrize("settings", [{}, {"level": 0.5}, {"level": 0.999}, {"method": "exact", "kernel": "linear"}])
def test_chances_are_those_of_the_true_noise(noise, settings):
    probes = pd.DataFrame({"x": np.linspace(2, 8, 100)})
    chances = TableModel("y", **settings).fit(line(1500, noise)).predict(probes, spec="y=8:12")["y_in_spec"]
    truth = noise.cdf(12 - 2 * probes["x"]) - noise.cdf(8 - 2 * probes["x"])
    assert np.abs(chances - truth).mean() < 0.04


def test_a_result_that_rounds_to_the_limit_passes():
    table = line(1500, stats.norm(0, 0.6)).round({"y": 0})
    chance = TableModel("y").fit(table).predict(pd.DataFrame({"x": [5.0]}), spec="y=10:10")["y_in_spec"][0]
    assert chance == pytest.approx(2 * stats.norm(0, 0.6).cdf(0.5) - 1, abs=0.1)


def test_a_rows_own_interval_has_its_levels_chance(mill):
    row = COILS[600:601]
    for level in (0.5, 0.8, 0.95):
        low, high = mill.predict(row, level=level).iloc[0, 1:3]
        assert mill.predict(row, spec={TARGET: (low, high)})[CHANCE].item() == pytest.approx(level, abs=0.08)


def test_another_level_is_that_of_a_model_fitted_with_it(mill):
    twin = quick(group="grade", ordered=True, level=0.6).fit(COILS[:600])
    assert_frame_equal(mill.predict(COILS[600:620], level=0.6), twin.predict(COILS[600:620]))
    with pytest.raises(ValueError, match="level must be between 0 and 1"):
        mill.predict(COILS[:1], level=90)


def test_each_group_gets_its_own_limits(mill):
    rows = COILS[600:700]
    chances = mill.predict(rows, spec={TARGET: BY_GRADE})[CHANCE]
    for grade, limits in zip(("Q235B", "Q355B", "SPHC"), BY_GRADE.values(), strict=True):
        is_own = rows["grade"] == grade
        assert_allclose(chances[is_own], mill.predict(rows, spec={TARGET: limits})[CHANCE][is_own])
    new = rows[:1].assign(grade="X70")
    assert mill.predict(new, spec=f"{TARGET}@x70=0:")[CHANCE].item() > 0.9


def test_a_group_with_no_limits_has_no_chance_and_a_note(mill):
    rows = COILS[600:640]
    with pytest.warns(TableWarning, match="no spec for (SPHC, Q355B|Q355B, SPHC)"):
        chances = mill.predict(rows, spec=f"{TARGET}@Q235B=430:")[CHANCE]
    assert chances.isna().tolist() == (rows["grade"] != "Q235B").tolist()
    with pytest.warns(TableWarning, match="No row has the group 'x70'"):
        quick(group="grade", spec=f"{TARGET}@X70=430:").fit(COILS[:50])


@pytest.mark.parametrize("slip", ["Q235", "Q253B", "Q-235B"])
def test_a_slip_in_a_groups_name_does_not_give_it_the_others_limits(mill, slip):
    spec = [f"{TARGET}@{slip}=430:", f"{TARGET}=300:"]
    with pytest.raises(ValueError, match="Is it 'Q235B'"):
        mill.predict(COILS[600:610], spec=spec)
    with pytest.raises(ValueError, match="Is it 'Q235B'"):
        quick(group="grade", spec=spec).fit(COILS[:50])


def test_a_group_that_is_a_number_is_matched_as_one():
    model = quick(group="line").fit(COILS[:100].assign(line=lambda each: 1 + each.index % 2))
    assert model.predict(COILS[:1].assign(line=2), spec={TARGET: {2.0: (0, None)}})[CHANCE].item() > 0.99


def test_a_limit_at_the_results_floor_costs_nothing():
    table = line(600, stats.norm(0, 1)).assign(y=lambda each: (each["y"] - 6).clip(lower=0))
    model = TableModel("y").fit(table)
    assert_frame_equal(model.predict(table[:50], spec="y=0:5"), model.predict(table[:50], spec="y=:5"))


def test_a_model_of_a_few_rows_is_not_sure_of_itself():
    probes = line(200, stats.norm(0, 1), 99)
    covered = []
    for seed in range(10):
        predicted = TableModel("y").fit(line(5, stats.norm(0, 1), seed)).predict(probes)
        covered.append(probes["y"].between(predicted["y_low"], predicted["y_high"]).mean())
    assert np.mean(covered) > 0.85


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (f"{TARGET}=500:400", "low end is above"),
        (f"{TARGET}=500", "COL=LOW:HIGH"),
        (f"{TARGET}=:", "COL=LOW:HIGH"),
        (TARGET, "COL=LOW:HIGH"),
        (f"{TARGET}=1,350:", "'1,350' is not a number"),
        (f"{TARGET}=nan:", "not a number"),
        ("carbon=0:1", "'carbon' is not one"),
        ("tensile_strenght=0:1", "Is it 'tensile_strength'"),
        ([f"{TARGET}=1:", f"{TARGET}=:2"], "two specs"),
        ((400, 500), "is not a range"),
    ],
)
def test_a_bad_spec_is_refused_by_name(mill, spec, message):
    with pytest.raises(ValueError, match=message):
        mill.predict(COILS[:1], spec=spec)
    with pytest.raises(ValueError, match=message):
        mill.retune(spec=spec)
    assert (mill.spec, len(mill.history())) == (None, 1)


def test_a_spec_is_kept_in_the_file_and_can_be_changed_and_undone(run):
    COILS[:300].rename(columns={TARGET: "Rm = [MPa]"}).to_csv("coils.csv", index=False)
    run("fit coils.csv --id coil --model m --search-seconds 0 --target", "Rm = [MPa]", "--spec", "rm = [mpa]=450:")

    def chances(*more):
        return pd.read_csv(io.StringIO(run("predict coils.csv --model m", *more).out)).get("Rm = [MPa]_in_spec")

    above = chances()
    assert_allclose(chances("--spec", "Rm = [MPa]=:449"), 1 - above, atol=1e-9)
    run("retune --model m --spec", "")
    assert chances() is None
    run("undo --model m")
    assert_allclose(chances(), above, atol=1e-9)
    assert load("m").spec == ["rm = [mpa]=450:"]


def test_a_replays_chances_are_those_that_predict_would_have_given():
    model = quick(group="grade", ordered=True, spec={TARGET: BY_GRADE})
    replayed = replay_table(model, COILS[:330], start=300).predicted
    model.fit(COILS[:300])
    for at in range(300, 330):
        given = model.predict(COILS[at : at + 1])
        assert_allclose(
            replayed.loc[at, [PREDICTED, CHANCE]].astype(float), given[[PREDICTED, CHANCE]].iloc[0], atol=1e-6
        )
        model.update(COILS[at : at + 1])


def test_the_business_case_counts_the_rows_that_are_written(run):
    formula = COILS[TARGET] + np.random.default_rng(0).normal(5, 10, len(COILS))
    COILS.assign(formula=formula)[:500].to_csv("coils.csv", index=False)
    command = f"replay coils.csv --target {TARGET} --id coil --group grade --search-seconds 0 --baseline formula"
    summary = json.loads(run(f"{command} --spec {TARGET}=430: --json --output rows.csv").out)
    rows = pd.read_csv("rows.csv")
    is_bad = rows[TARGET] < 430
    case = summary["spec"][TARGET]
    assert (case["rows"], case["out_of_spec"], rows["coil"].tolist()) == (
        334,
        is_bad.sum(),
        COILS["coil"][166:500].tolist(),
    )
    for each in case["thresholds"]:
        is_skipped = rows[CHANCE] >= each["threshold"]
        assert (each["skipped"], each["missed"]) == (is_skipped.sum(), (is_skipped & is_bad).sum())
    assert case["thresholds"][0]["skipped"] > 100

    past = COILS[:500]
    guesses = {
        "model": rows[PREDICTED],
        "baseline": rows["formula"],
        "mean": past[TARGET].expanding().mean().shift()[166:],
        "group_mean": past.groupby("grade")[TARGET].transform(lambda each: each.expanding().mean().shift())[166:],
    }
    for name, guess in guesses.items():
        assert summary["scores"][TARGET][name]["mse"] == pytest.approx(np.mean((guess.to_numpy() - rows[TARGET]) ** 2))
    assert "formula" not in summary["features"]
