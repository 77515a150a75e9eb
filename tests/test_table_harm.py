"""A wrong record does harm only for as long as it stands."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from livesvm import TableModel, TableWarning, load
from livesvm.limits import MOST_WAITING
from livesvm.simulate import strip_mill
from livesvm.table.files import read_table
from tests.plant import COILS, DATED, PREDICTED, PROBES, TARGET, assert_twins, error, facts, kinds, quick, results

pytestmark = pytest.mark.filterwarnings("ignore::livesvm.TableWarning")

SETTINGS = {
    "fixed": {"search_seconds": 0},
    "lags": {"search_seconds": 0, "lags": 2, "kernel": "linear", "C": 0.1, "delay": 3},
    "automatic": {},
    "automatic series": {"ordered": True},
}
with_each_setting = pytest.mark.parametrize("settings", SETTINGS.values(), ids=SETTINGS)


def fed(settings, first, *later):
    model = TableModel(TARGET, "coil", **settings).fit(first)
    for table in later:
        model.update(table)
    return model


def days(table, length=20):
    return [table[start : start + length] for start in range(0, len(table), length)]


@with_each_setting
@pytest.mark.parametrize("fitted", [1000, 600])
@pytest.mark.parametrize("mending", ["forget", "correct"])
def test_overflow_codes_spoil_only_their_own_rows_and_only_while_they_stand(settings, fitted, mending):
    good = COILS[:1000]
    is_bad = np.isin(good.index, [90, 310, 311, 500, 640, 777, 900, 985])
    table = good.assign(thickness=good["thickness"].mask(is_bad, 3.4e38))
    model = fed(settings, table[:fitted], *days(table[fitted:]))
    if mending == "forget":
        twin = fed(settings, *(each[~is_bad[each.index]] for each in (good[:fitted], *days(good[fitted:]))))
    else:
        twin = fed(settings, good[:fitted], *days(good[fitted:]))
    assert error(model, COILS[1000:1030]) < 1.15 * error(twin, COILS[1000:1030])
    model.forget(good["coil"][is_bad]) if mending == "forget" else model.update(good[is_bad][["coil", "thickness"]])
    assert_twins(model, twin)


def test_a_wild_input_is_reported_and_flagged():
    model = quick().fit(COILS[:300])
    (note,) = model.update(COILS[300:301].assign(thickness=3.4e38)).notes
    assert (note.kind, note.column, note.ids) == ("wild_input", "thickness", ("C00301",))
    with pytest.warns(TableWarning, match="cannot be readings"):
        assert model.predict(COILS[301:302].assign(thickness=3.4e38))["unusual_input"].all()


def test_an_input_that_starts_to_range_widely_is_learned_from_its_real_values():
    random = np.random.default_rng(0)
    speed = np.where(COILS.index < 600, random.normal(5, 0.01, 1500), random.uniform(5, 15, 1500))
    table = COILS.assign(speed=speed, **{TARGET: COILS[TARGET] + 12 * speed})
    model = fed({"search_seconds": 0}, table[:600], *days(table[600:800], 5))
    assert_allclose(model.predict(table)[PREDICTED], quick().fit(table[:800]).predict(table)[PREDICTED], atol=0.07)
    assert error(model, table[800:850]) < 12  # the input alone moves the result by 35


@pytest.mark.parametrize(
    ("settings", "factor"),
    [*((each, 145.038) for each in SETTINGS.values()), *(({}, each) for each in (6.895, 10, 1 / 6.895, 0.001))],
)
def test_a_day_in_another_unit_is_held_back_and_forgotten_whole(settings, factor):
    psi = COILS[500:520].assign(**{TARGET: COILS[TARGET] * factor})
    model, twin = fed(settings, COILS[:500]), fed(settings, COILS[:500])
    (note,) = model.update(psi).notes
    assert (note.kind, note.ids) == ("suspect_result", tuple(psi["coil"]))
    for each in (model, twin):
        for day in days(COILS[520:600]):
            each.update(day)
    assert facts(model)["suspect_labels"] == psi["coil"].tolist()
    assert_twins(model.forget(psi["coil"]), twin)


def test_results_that_are_held_back_are_learned_once_confirmed(tmp_path):
    strong = COILS[300:320].assign(grade="wire", **{TARGET: COILS[TARGET] * 40})
    model = quick(C=1000).fit(COILS[:300]).partial_fit(strong)
    assert facts(model)["rows_learned"] == 300
    model.confirm(strong["coil"][:1]).save(tmp_path / "model.lsvm")
    assert facts(load(tmp_path / "model.lsvm"))["rows_learned"] == 320
    assert facts(model.undo())["rows_learned"] == 300


@with_each_setting
def test_junk_that_was_learned_and_forgotten_leaves_the_twin(settings):
    random = np.random.default_rng(0)
    junk = COILS[600:720].assign(grade=[f"junk {n}" for n in range(120)], **{TARGET: random.normal(480, 90, 120)})
    new = COILS[720:800].assign(grade="X70", **{TARGET: COILS[TARGET] + 60})
    model = fed(settings, COILS[:600], junk, new[:20]).forget(junk["coil"]).partial_fit(new[20:60])
    assert_twins(model, fed(settings, COILS[:600], new[:20], new[20:60]), new[60:])
    assert not model.predict(new[60:])["unusual_input"].any()


def test_junk_classes_make_room_again():
    table = COILS.assign(kind=np.where(COILS[TARGET] > 470, "strong", "mild")).drop(columns=TARGET)
    junk = table[300:398].assign(kind=[f"junk {number}" for number in range(98)])
    new = table[400:440].assign(kind="odd", thickness=20.0)
    model = quick("kind").fit(table[:300]).partial_fit(junk)
    with pytest.raises(ValueError, match="over 100 classes"):
        model.update(new)
    model.forget(junk["coil"]).update(new)
    twin = quick("kind").fit(table[:300]).partial_fit(new)
    pd.testing.assert_frame_equal(model.predict(table[400:]), twin.predict(table[400:]), atol=0.01)


def test_three_hundred_products_are_all_learned(tmp_path):
    random = np.random.default_rng(0)
    products = np.append(np.repeat(np.arange(300), 6), np.arange(300))
    table = pd.DataFrame({"product": [f"P{each}" for each in products], "x": random.normal(size=2100)})
    table["y"] = random.normal(0, 10, 300)[products] + table["x"]
    model = quick("y", None, kernel="linear", epsilon=0.01).fit(table[:300])
    for part in days(table[300:1800], 250):
        model.update(part)
    model.save(tmp_path / "model.lsvm")
    result = load(tmp_path / "model.lsvm").predict(table[1800:])
    assert ((result["y_predicted"] - table["y"][1800:]).abs().max() < 1, result["unusual_input"].any()) == (True, False)


@pytest.mark.parametrize("mending", ["forget", "correct"])
def test_a_row_dated_2072_blocks_nothing(mending):
    model = quick(time="time", lags=1).fit(DATED[:400])
    (note,) = model.update(DATED[400:401].assign(time=pd.Timestamp("2072-01-27"))).notes
    assert (note.kind, note.ids, model.info()["future_rows"]) == ("future_time", ("C00401",), ["C00401"])
    assert model.update(DATED[401:420]).counts.added == 19
    twin = quick(time="time", lags=1).fit(DATED[:400]).partial_fit(DATED[401:420])
    assert_twins(model, twin)
    if mending == "correct":
        assert model.update(DATED[400:401][["coil", "time"]]).counts.corrected == 1
        twin = quick(time="time", lags=1).fit(DATED[:400]).partial_fit(DATED[400:401]).partial_fit(DATED[401:420])
    else:
        model.forget("C00401")
    assert_twins(model, twin)


def test_a_row_that_comes_out_of_order_is_put_in_its_place():
    model = quick(time="time", lags=2).fit(DATED[:400].drop(350)).partial_fit(DATED[350:351])
    assert model.ids_.tolist() == DATED["coil"][:400].tolist()
    assert_twins(model, quick(time="time", lags=2).fit(DATED[:400]))


@pytest.mark.parametrize("day_first", [True, None])
def test_a_date_in_the_other_order_is_refused_and_flips_nothing(day_first):
    table = DATED.assign(time=DATED["time"].dt.strftime("%d/%m/%Y %H:%M"))
    model = quick(time="time", day_first=day_first).fit(table[:300])
    with pytest.raises(
        ValueError, match=r"row 300, column 'time': '06/25/2026 10:00' is not a date with the day first"
    ):
        model.update(table[300:301].assign(time="06/25/2026 10:00"))
    model.update(table[560:561])  # 01/02/2027
    assert model.rows()["time"].iloc[-1] == DATED["time"][560]


def test_a_decimal_mark_is_settled_once(tmp_path):
    def table(name, lines):
        (tmp_path / name).write_text("\n".join(["coil;force;y", *lines]))
        return read_table(tmp_path / name)

    first = [f"A{number};1.{300 + number % 50};{number},5" for number in range(60)]
    quick("y").fit(table("first.csv", first)).save(tmp_path / "model.lsvm")
    model = load(tmp_path / "model.lsvm")
    model.update(later := table("later.csv", ["B1;1.350;7"]))
    model.update([{"coil": "B2", "force": 1.125, "y": 7}, {"coil": "B3", "force": "1.125", "y": 7}])
    assert model.rows(["A40", "B1", "B2", "B3"])["force"].tolist() == [1340, 1350, 1.125, 1125]
    assert model.predict(later).iloc[0, 0] == model.predict(pd.DataFrame({"force": [1350]})).iloc[0, 0]
    with pytest.raises(ValueError, match=r"line 2, column 'force'.*two ways.*--decimal"):
        model.update(table("points.csv", ["B4;1.350;7.25"]))


def test_missing_value_codes_are_judged_on_all_the_records_and_never_by_a_prediction():
    random = np.random.default_rng(0)
    cold = np.append([-20] * 3, random.uniform(0, 5, 27).round(1))
    table = pd.DataFrame({"outside": np.append(cold, random.uniform(-25, 5, 170).round(1))})
    table["y"] = 100 + 2 * table["outside"]
    model = quick("y", None, kernel="linear").fit(table[:30])
    assert kinds(model.notes_) == ["missing_code"]
    undeclared = quick("y", None, kernel="linear").fit(table[:30]).set_params(na=[])
    assert undeclared.predict(table[:1])["y_predicted"][0] == pytest.approx(60, abs=2)
    assert "code_withdrawn" in kinds(model.update(table[30:]).notes)
    assert model.predict(table[:1])["y_predicted"][0] == pytest.approx(60, abs=2)
    coded = table[30:70].assign(outside=table["outside"].mask(table.index < 40, -200))
    assert model.predict(coded).iloc[0, 0] == model.predict(coded[:1]).iloc[0, 0]


@pytest.mark.parametrize("spell", [bool, str], ids=["booleans", "text"])
def test_another_spelling_of_a_class_is_that_class(spell):
    table = COILS.assign(passed=(COILS[TARGET] > 470).map(spell)).drop(columns=TARGET)
    model = quick("passed").fit(table[:200])
    for row, word in enumerate(["yes", 1, "FALSE", 0.0, True], 200):
        model.update(table[row : row + 1].assign(passed=word))
    assert model.classes_["passed"] == [spell(False), spell(True)]
    assert [str(each).lower() for each in model.rows()["passed"][200:]] == ["true", "true", "false", "false", "true"]
    if spell is bool:
        with pytest.raises(ValueError, match="'7' is neither true nor false"):
            model.update(table[300:301].assign(passed=7))
    else:
        assert kinds(model.update(table[300:301].assign(passed=7)).notes) == ["new_class"]
    assert set(model.predict(table[:200])["passed_predicted"]) == {spell(False), spell(True)}


@pytest.mark.parametrize("settings", [{}, {"ordered": True}, {"method": "window", "size": 200}])
@pytest.mark.parametrize("flicker", [0, 1])
def test_a_standstill_does_not_shrink_the_intervals(settings, flicker):
    still = COILS.iloc[[499] * 3000].assign(coil=[f"S{number}" for number in range(3000)])
    still["coiling_temperature"] += flicker * np.random.default_rng(0).integers(2, size=3000)
    model = fed(settings, COILS[:500], *days(still, 500))
    assert kinds(model.notes_) == ["standstill"]
    covered = 0
    for row in range(500, 600):
        low, high = model.predict(COILS[row : row + 1]).iloc[0, 1:3]
        covered += low <= COILS[TARGET][row] <= high
        model.update(COILS[row : row + 1])
    assert covered >= 80


def test_a_budget_goes_on_learning_from_heavy_tailed_results():
    random = np.random.default_rng(1)
    table = pd.DataFrame({"x": random.normal(size=900)})
    table["y"] = table["x"] + random.standard_t(1.2, 900)
    model = quick("y", None, method="budget", size=40, ordered=True).fit(table[:60])
    for part in days(table[60:], 7):
        model.update(part)
    assert (len(model.ids_), facts(model, "y")["rows_learned"] <= 40) == (900, True)
    assert np.diff(model.predict(pd.DataFrame({"x": [-1, 1]}))["y_predicted"])[0] > 0.5


@pytest.mark.parametrize("method", ["kkt", "support-vectors", "budget"])
def test_a_row_that_was_discarded_or_merged_can_be_corrected(method):
    table = pd.DataFrame({"id": range(300), "x": np.random.default_rng(0).uniform(-3, 3, 300)})
    table["y"] = np.sin(table["x"])
    size = 30 if method == "budget" else None
    model = (
        quick("y", "id", method=method, size=size, C=100, gamma=30, epsilon=0.2)
        .fit(table[:200])
        .partial_fit(table[200:])
    )
    estimator = model.fitted_targets()["y"].estimator
    row = table[~estimator.holds(range(300))][-1:]
    near = table[(table["x"] - row["x"].iloc[0]).abs() < 0.15]
    before = model.predict(row).iloc[0, 0]
    assert model.update(near.assign(y=near["y"] + 0.8)).counts.corrected == len(near)
    assert model.predict(row).iloc[0, 0] > before + 0.3


def test_raising_a_budget_gives_that_budgets_weights():
    model = quick(method="budget", size=20).fit(strip_mill(3000)).set_params(size=200)
    assert model.fitted_targets()[TARGET].estimator.weights_.sum() == pytest.approx(3000)


def test_rows_whose_results_never_come_are_bounded():
    assert TableModel(TARGET).most_waiting == MOST_WAITING
    model = quick(method="window", size=50, most_waiting=200).fit(COILS[:100])
    notes = [note for day in days(COILS[100:].drop(columns=TARGET), 100) for note in model.update(day).notes]
    assert facts(model)["rows_waiting"] <= 200
    assert {*model.ids_, *(each for note in notes if note.kind == "overdue" for each in note.ids)} == set(COILS["coil"])
    assert model.update(results(COILS[-50:])).counts.labelled == 50


def test_first_choices_are_made_again_as_the_records_grow():
    hour = DATED["time"].dt.hour
    late = pd.Series(np.random.default_rng(0).normal(size=1500)).mask(DATED.index < 100)
    table = DATED.assign(late=late, **{TARGET: DATED[TARGET] + 30 * np.sin(hour / 12 * np.pi) + 30 * late.fillna(0)})
    table["late"] = table["late"].map("{:.3f}".format).replace("nan", "")
    model = TableModel(TARGET, "coil", time="time").fit(table[:30])
    assert (model.ignored_, model.fitted_targets()[TARGET].dates) == ({"late": "empty"}, [])
    notes = [note for day in days(table[30:800], 70) for note in model.update(day).notes]
    refit = TableModel(TARGET, "coil", time="time").fit(table[:800])
    assert {"column_used", "new_settings"} <= set(kinds(notes))
    assert (model.settings_, model.features_) == (refit.settings_, refit.features_)
    assert_allclose(model.predict(table[800:900])[PREDICTED], refit.predict(table[800:900])[PREDICTED], atol=0.1)
    assert error(model, table[800:850]) < 28  # the hour and the late column together move the result by 37


def test_changed_parameters_take_effect_at_the_next_call():
    model = quick().fit(COILS[:600])
    assert_twins(model.set_params(level=0.5), quick(level=0.5).fit(COILS[:600]))
    assert_twins(
        model.set_params(method="window", size=50), quick(level=0.5, method="window", size=50).fit(COILS[:600])
    )
    assert_twins(model.undo(2), quick().fit(COILS[:600]))
    assert (model.level, model.method) == (0.9, "auto")
    with pytest.raises(ValueError, match="'id' was settled by the fit"):
        model.set_params(id="grade").predict(PROBES)
    assert_twins(model.set_params(id="coil", ignore="carbon"), quick(ignore="carbon").fit(COILS[:600]))


def test_a_small_budget_of_work_cuts_the_search_short_at_the_same_place_each_time():
    short, again, whole = (TableModel(TARGET, "coil", ordered=True, search_seconds=each) for each in (0.3, 0.3, 30))
    assert short.fit(COILS[:600]).settings_ == again.fit(COILS[:600]).settings_ != whole.fit(COILS[:600]).settings_


@pytest.mark.parametrize("rows", [5, 30])
def test_intervals_after_a_small_fit_and_a_large_update_are_a_refits(rows):
    assert_twins(quick().fit(COILS[:rows]).partial_fit(COILS[rows:400]), quick().fit(COILS[:400]))


def test_a_forgotten_word_does_not_decide_what_an_empty_column_holds():
    table = COILS.assign(late=COILS["thickness"].map(str).mask(COILS.index < 100, ""))
    model = quick().fit(table[:100])
    assert kinds(model.update(table[100:101].assign(late="broken")).notes) == ["text_column"]
    assert model.forget("C00101").partial_fit(table[101:300]).kinds_["late"] == "number"


def test_two_results_are_not_two_classes():
    assert quick().fit(COILS[:2]).classes_ == {}
