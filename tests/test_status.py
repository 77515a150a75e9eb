"""Logged predictions, their scores, and alarms."""

import json
import time

import numpy as np
import pandas as pd
import pytest

from benchmarks.known_plant import known_plant
from livesvm import TableModel, load
from livesvm.records.history import MOST_UNDONE
from livesvm.table.replay import replay_table
from tests.plant import COILS, PREDICTED, TARGET, assert_twins, quick, results

STEADY = known_plant(1500, 0).rename_axis("id").reset_index()


def alarms(model):
    return [(each["kind"], each["column"]) for each in model.status()["alarms"]]


def steady(rows=400, **parameters):
    return TableModel("y", "id", **parameters).fit(STEADY[:rows])


def test_status_scores_the_predictions_that_were_issued():
    model = quick(group="grade", ordered=True).fit(COILS[:300])
    issued = []
    for at in range(300, 600, 50):
        issued.append(model.predict(COILS[at : at + 50].drop(columns=TARGET), log=True))
        model.update(lab=results(COILS[at : at + 50]))
    rows = COILS.join(pd.concat(issued), how="inner").assign(error=lambda each: each[PREDICTED] - each[TARGET])
    rows["is_covered"] = rows[TARGET].between(rows[f"{TARGET}_low"], rows[f"{TARGET}_high"])
    facts = model.status()["targets"][TARGET]

    def check(figures, some):
        expected = len(some), np.sqrt((some["error"] ** 2).mean()), some["error"].mean(), some["is_covered"].mean()
        assert [figures[each] for each in ("rows", "rmse", "bias", "coverage")] == pytest.approx(expected)

    assert (facts["results_scored"], facts["verdict"]["outcome"]) == (300, "wins")
    check(facts["recent"], rows[-200:])
    check(facts["groups"]["SPHC"], rows[rows["grade"] == "SPHC"])
    check(facts["periods"][1], rows[50:100])
    assert (facts["periods"][1]["from"], facts["periods"][1]["to"]) == ("C00351", "C00400")
    last_known = COILS[TARGET][(rows.index[-200:] // 50) * 50 - 1].to_numpy()
    assert facts["baselines"]["persistence"]["mae"] == pytest.approx(np.abs(last_known - rows[TARGET][-200:]).mean())
    assert [each["predicted"] for each in model.trend(5)[TARGET]] == pytest.approx(rows[PREDICTED][-5:].tolist())


def test_undo_passes_over_logged_rows(tmp_path):
    model = quick().fit(COILS[:200])
    model.update(COILS[200:220].assign(**{TARGET: COILS[TARGET] + 40}), source="wrong.csv")
    model.save(path := tmp_path / "m")
    waiting = COILS[300 : 305 + MOST_UNDONE].drop(columns=TARGET)
    for row in waiting.to_dict("records"):
        model.predict_records([row], log=True)
    model.save(path)
    model = load(path)
    assert [(each["kind"], each["counts"]) for each in model.history()[2:]] == [("log", {"added": len(waiting)})]
    assert model.take_back(1)[0]["source"] == "wrong.csv"
    assert [each["undone"] for each in model.history()] == [False, True, False, False]
    model.update(results(COILS[300 : 305 + MOST_UNDONE]))
    assert_twins(model, quick().fit(pd.concat([COILS[:200], COILS[300 : 305 + MOST_UNDONE]])))


def test_logging_a_row_again_takes_back_no_correction():
    rows = COILS[100:110].drop(columns=TARGET)
    model = quick().fit(COILS[:100])
    model.predict(rows.assign(thickness=np.nan), log=True)
    model.update([{"coil": "C00101", "carbon": 0.2}])
    with pytest.warns(UserWarning, match="holds other values, and keeps them, for 1 id: C00101"):
        model.predict(rows, log=True)
    assert model.rows("C00101")[["carbon", "thickness"]].iloc[0].tolist() == [0.2, rows["thickness"][100]]


def test_a_log_that_fails_or_has_nothing_to_find_rows_by_changes_nothing():
    model = quick().fit(COILS[:100])
    with pytest.raises(ValueError, match="no column named 'coil'"):
        model.predict(COILS[100:110].drop(columns="coil"), log=True)
    assert len(model.history()) == 1
    with pytest.raises(ValueError, match="neither an id nor a time"):
        quick(id=None).fit(COILS[:100]).predict(COILS[100:110], log=True)


@pytest.mark.parametrize("settings", [{}, {"ordered": True, "group": "grade"}, {"method": "exact"}], ids=str)
def test_steady_data_raises_no_alarm(settings):
    model = steady(300, **settings)
    for at in range(300, 1500, 20):
        model.update(STEADY[at : at + 20])
        assert alarms(model) == []


@pytest.mark.parametrize("noise", [0, 10])
@pytest.mark.parametrize("settings", [{}, {"ordered": True}, {"ordered": True, "method": "exact"}], ids=str)
def test_a_roll_change_raises_an_alarm_within_20_results(settings, noise):
    random = np.random.default_rng(0)
    coils = COILS[:700].assign(
        **{TARGET: lambda each: each[TARGET] + random.normal(0, noise, 700) + 30 * (each.index >= 500)}
    )
    model = TableModel(TARGET, "coil", **settings).fit(coils[:450])
    for at in range(450, 520):
        model.update(coils[at : at + 1])
        assert at != 499 or alarms(model) == []
    (alarm,) = model.status()["alarms"]
    assert (alarm["kind"], "C00497" <= alarm["since"] <= "C00504", "higher" in alarm["message"]) == (
        "shift",
        True,
        True,
    )
    if "method" in settings:
        return
    model.update(coils[520:550])
    probes = COILS[550:600].assign(**{TARGET: COILS[TARGET] + 30})
    if model.ordered:  # a series follows it unasked
        assert abs((model.predict(probes)[PREDICTED] - probes[TARGET]).mean()) < 5
    assert alarms(model.retune(changed_at=alarm["since"])) == []
    assert abs((model.predict(probes)[PREDICTED] - probes[TARGET]).mean()) < 5


def test_a_shift_in_one_small_group_is_put_down_to_it():
    table = STEADY[:900].assign(grade=lambda each: each["grade"].where(each.index % 10 > 0, "S"))
    table.loc[table["grade"] == "S", "y"] = table["y"] - STEADY["grade"].map({"P": 0, "Q": 3, "R": -2})
    table.loc[(table.index >= 800) & (table["grade"] == "S"), "y"] -= 3
    model = TableModel("y", "id", group="grade").fit(table[:400])
    for at in range(400, 900, 100):
        model.update(table[at : at + 100])
    assert [(each["kind"], each["group"]) for each in model.status()["alarms"]] == [("shift", "S")]


def test_an_old_shift_no_longer_stands():
    table = STEADY.assign(y=STEADY["y"] + 5 * (STEADY.index >= 400))
    model = steady(ordered=True).partial_fit(table[400:700])
    assert alarms(model) == [("shift", "y")]  # though it lies far back, these results have only just come
    assert alarms(model.partial_fit(table[700:720])) == []


@pytest.mark.parametrize("has_classes", [False, True])
def test_mixed_up_results_lose_the_model_its_skill(has_classes):
    table = STEADY.assign(y=np.where(STEADY["y"] > 51, "pass", "fail")) if has_classes else STEADY
    model = TableModel("y", "id").fit(table[:400]).partial_fit(table[400:600])
    model.update(table[600:660].assign(y=table["y"][700:760].to_numpy()))
    assert alarms(model) == [("lost_skill", "y")]
    assert alarms(model.undo()) == []


def test_results_that_are_set_aside_raise_an_alarm():
    model = steady()
    with pytest.warns(UserWarning, match="grossly wrong"):
        model.update(STEADY[400:410].assign(y=STEADY["y"] * 145))
    assert alarms(model) == [("suspect_results", "y")]


@pytest.mark.parametrize(
    ("kind", "fault"),
    [
        ("stuck_sensor", lambda cells: 0 * cells + 0.7),
        ("missing_sensor", lambda cells: np.nan * cells),
        ("missing_sensor", lambda cells: cells.where(cells.index % 4 == 0)),
        ("drifting_sensor", lambda cells: cells + np.linspace(0, 3, len(cells))),
    ],
)
def test_a_faulty_sensor_raises_an_alarm_until_it_is_retired(kind, fault):
    model = steady().partial_fit(STEADY[400:500].assign(junk=lambda each: fault(each["junk"])))
    assert alarms(model) == [(kind, "junk")]
    assert 'retune(ignore="junk")' in model.status()["alarms"][0]["message"]
    assert alarms(model.retune(ignore="junk")) == []


def test_a_sensor_that_drifts_within_its_range_is_told_from_its_twin():
    random = np.random.default_rng(0)
    table = STEADY[:600].assign(**{name: STEADY["a"][:600] + random.normal(0, 0.05, 600) for name in ("left", "right")})
    table.loc[550:, "left"] += 0.4
    assert alarms(quick("y", "id").fit(table)) == [("drifting_sensor", "left")]


def test_settings_that_change_seldom_are_neither_stuck_nor_drifting():
    table = STEADY.assign(
        diameter=np.repeat([10, 16, 12, 10, 14, 16, 12, 10, 14, 14], 150), rain=1.0 * (STEADY.index % 97 == 0)
    )
    assert alarms(quick("y", "id").fit(table)) == []


def test_a_sensor_that_is_removed_or_added_points_to_retune(run):
    table = STEADY.rename(columns={"junk": "TEMP5"})
    table[:200].to_csv("old.csv", index=False)
    table[200:300].rename(columns={"TEMP5": "TEMP6"}).to_csv("new.csv", index=False)
    run("fit old.csv --target y --id id --model m --search-seconds 0")
    refusal = run("update new.csv --model m", status=1).err
    assert ("retune --ignore" in refusal, "Is it" in refusal) == (True, False)
    run("retune --model m --ignore TEMP5")
    assert "retune --use 'TEMP6'" in run("update new.csv --model m --dry-run").err
    run("retune --model m --use TEMP6")
    run("update new.csv --model m")
    assert "TEMP6" in load("m").features_


def test_results_are_overdue_by_how_late_they_usually_come(monkeypatch):
    model = quick("y", "id").fit(STEADY[:200])
    inputs = STEADY.drop(columns="y")
    for at in range(200, 400, 50):
        assert alarms(model.partial_fit(inputs[at : at + 50])) == []
        model.update(STEADY[at : at + 50][["id", "y"]])
    assert alarms(model.partial_fit(inputs[400:500])) == []
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda now=time.time(): now + 4 * 86_400)  # noqa: B008
        assert alarms(model) == [("overdue_results", "y")]
    assert alarms(model.partial_fit(inputs[500:600])) == [("overdue_results", "y")]
    assert alarms(model.partial_fit(STEADY[400:600][["id", "y"]])) == []
    assert alarms(quick("y", "id", delay=10).fit(STEADY[:200]).partial_fit(inputs[200:300])) == [
        ("overdue_results", "y")
    ]


def test_the_command_exits_with_3_while_an_alarm_stands(run, tmp_path):
    model = quick("y", "id").fit(STEADY[:300].rename(columns={"junk": "<i>junk"}))
    model.save("m")
    assert json.loads(run("status --model m --json").out)["alarms"] == []
    model.partial_fit(STEADY[300:340].assign(junk=1.5).rename(columns={"junk": "<i>junk"})).save("m")
    assert json.loads(run("status --model m --json", status=3).out)["alarms"][0]["kind"] == "stuck_sensor"
    assert "ALARM (stuck_sensor)" in run("status --model m --report status.html", status=3).out
    page = (tmp_path / "status.html").read_text()
    assert ("&lt;i&gt;junk&#39; has read 1.5" in page, "<i>junk" in page) == (True, False)


@pytest.mark.parametrize("seed", range(3))
def test_a_model_that_only_ties_the_mean_says_so_and_what_to_try(run, tmp_path, seed):
    STEADY[:450].assign(y=np.random.default_rng(seed).normal(size=450)).to_csv("noise.csv", index=False)
    printed = run("replay noise.csv --target y --id id --batch 10 --report report.html").out
    page = (tmp_path / "report.html").read_text()
    for text in (printed, page):
        assert ("only ties always guessing the mean" in text, "Add inputs that cause it" in text) == (True, True)
    assert 'class="verdict wins"' not in page


def test_a_formula_that_is_better_wins():
    table = STEADY[:450].assign(exact=lambda each: each["y"] + np.random.default_rng(0).normal(0, 0.1, 450))
    verdict = replay_table(quick("y", "id"), table, baseline="exact", batch=10).summary()["review"]["y"]["verdict"]
    assert (verdict["outcome"], "own formula" in verdict["words"]) == ("loses", True)
