"""The group, and retuning from Python and the command line."""

import json
import pickle
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from livesvm import TableWarning, load
from livesvm.forecast.committee.tuning import Tuner
from livesvm.forecast.forecaster import Forecaster
from livesvm.forecast.step import Landmarks
from livesvm.persist import tables
from tests.plant import COILS, DATED, PROBES, TARGET, assert_twins, kinds, quick, results

pytestmark = pytest.mark.filterwarnings("error::livesvm.TableWarning")

SENSOR = "finishing_temperature"
LINES = DATED.assign(line=np.arange(len(DATED)) % 3 + 1)
OLD_TABLES = Path(__file__).parent / "fixtures/format-1/tables"


@pytest.fixture
def model():
    return quick().fit(COILS[:200])


@pytest.fixture
def steps(monkeypatch):
    """Each step that a forecaster is told of."""
    told = []
    judge = Forecaster.judge

    def recording(self, series, log, step, undo):
        told.append(step)
        return judge(self, series, log, step, undo)

    monkeypatch.setattr(Forecaster, "judge", recording)
    return told


def reloaded(model, folder):
    model.save(folder / "mill.lsvm")
    return load(folder / "mill.lsvm")


def all_about(model):
    return model.get_params(), model.info(), model.history(), model.rows().to_csv(), model.predict(PROBES).to_csv()


def test_the_group_is_an_input_of_categories_whatever_it_looks_like(steps, tmp_path):
    model = quick(group="LINE").fit(LINES[:200])
    assert model.kinds_["line"] == "category"
    columns = LINES.columns.drop(["coil", TARGET])
    expected = Landmarks((columns.get_loc("time"),), columns.get_loc("line"))
    assert steps[-1].landmarks == expected
    steps.clear()
    assert reloaded(model, tmp_path).group == "LINE"
    assert steps[-1].landmarks == expected
    assert "order" in quick(group="order").fit(COILS[:50].assign(order=range(50))).features_


@pytest.mark.parametrize(
    ("group", "at_fit", "later"),
    [
        (TARGET, "two roles", "is a target"),
        ("coil", "two roles", "is an id column"),
        ("time", "two roles", "is the time"),
        ("carbon", "is ignored", "is ignored"),
        ("grades", "Is it 'grade'", "Is it 'grade'"),
    ],
)
def test_a_column_that_cannot_be_the_group_is_refused(group, at_fit, later):
    with pytest.raises(ValueError, match=at_fit):
        quick(group=group, time="time", ignore="carbon").fit(DATED[:50])
    with pytest.raises(ValueError, match=later):
        quick(time="time", ignore="carbon").fit(DATED[:50]).retune(group=group)


def test_the_group_can_change_later_but_not_to_numbers(model, steps):
    model.set_params(group="grade").info()
    assert (steps[-1].has_new_options, steps[-1].landmarks.group) == (True, 0)
    model.update(COILS[200:201])
    assert (steps[-1].has_new_options, steps[-1].landmarks.group) == (False, 0)
    with pytest.raises(ValueError, match="'carbon' was read as numbers"):
        model.retune(group="carbon")
    assert model.retune(group="").group is None


def test_a_new_column_can_be_the_group(model):
    lines = LINES.drop(columns="time")
    model.retune(use="line", group="line").forget("C00003")
    model.update(lines[200:230].astype({"line": float}))
    model.update(lines[230:231].to_dict("records"))
    assert model.kinds_["line"] == "category"
    assert set(model.rows()["line"].dropna()) == {"1", "2", "3"}


def test_a_file_with_no_group_or_marks_opens(model, tmp_path):
    model.save(path := tmp_path / "mill.lsvm")
    with closing(sqlite3.connect(path)) as connection, connection:
        header = json.loads(tables.read_part(connection, "header"))
        del header["marks"], header["parameters"]["group"]
        tables.write_part(connection, "header", json.dumps(header))
    assert load(path).get_params() == model.checked_parameters()


def test_retuning_searches_on_every_row_once(model, steps, monkeypatch, tmp_path):
    searched = []
    choose = Tuner.choose
    monkeypatch.setattr(Tuner, "choose", lambda self: searched.append(len(self._known)) or choose(self))
    model = reloaded(model.retune(), tmp_path)
    model.update(COILS[200:205])
    assert (searched, steps[-1].landmarks.retuned) == ([200], 200)
    assert [change["kind"] for change in model.history()] == ["fit", "retune", "update"]
    model.undo(2)
    assert (searched, steps[-1].landmarks.retuned) == ([200, 160], 0)


def test_a_row_dated_far_ahead_is_not_the_newest(steps):
    model = quick(time="time").fit(DATED[:100])
    with pytest.warns(TableWarning, match="far after"):
        model.update(DATED[100:101].assign(time=pd.Timestamp("2072-01-01")))
    model.retune().update(DATED[101:110])
    assert steps[-1].landmarks.retuned == 100


def test_settings_are_fixed_and_handed_back(model):
    model.retune(method="window", size=80, C=3)
    assert_twins(model, quick(method="window", size=80, C=3).fit(COILS[:200]))
    assert (model.retune(method=None).method, model.size, model.C) == ("auto", None, 3)
    assert_twins(model.retune(C=None), quick().fit(COILS[:200]).retune())
    assert (model.undo(2).method, model.size, model.C) == ("window", 80, 3)


def test_changes_are_positions_that_follow_the_rows(steps, tmp_path):
    model = quick(time="time").fit(DATED[:200])
    model.retune(changed_at=["C00151", DATED["time"][50], "2030-01-01"])
    assert (steps[-1].landmarks.changes, steps[-1].has_new_options) == ((50, 150, 200), True)
    model.retune(changed_at=DATED["time"][50] - pd.Timedelta("1min"))
    assert steps[-1].landmarks.changes == (50, 150, 200)
    model = reloaded(model.forget(["C00010", "C00151"]), tmp_path)
    assert steps[-1].landmarks[2:] == ((49, 149, 198), 198)
    assert model.changed_at_[2:] == [str(DATED["time"][150]), "2030-01-01 00:00:00"]
    assert b"C00151" not in (tmp_path / "mill.lsvm").read_bytes()
    assert len(model.retune(changed_at=["", "C00020"]).changed_at_) == 1
    assert model.retune(changed_at=[]).changed_at_ == []
    assert len(pickle.loads(pickle.dumps(model.undo(2))).changed_at_) == 4


def test_without_a_time_column_a_change_is_a_row():
    model = quick().fit(DATED[:200]).retune(changed_at=[str(DATED["time"][70]), "2030-01-01"])
    assert model.changed_at_ == ["C00071", None]
    model.update(DATED[200:210])
    assert model.forget("C00071").changed_at_ == ["C00072", "C00201"]


def test_a_held_id_wins_over_a_time():
    model = quick(time="hour").fit(COILS[:100].assign(coil=range(100), hour=np.arange(100) * 10.0))
    assert model.retune(changed_at=[30, 505]).changed_at_ == [300, 505]


def test_an_id_with_no_one_place_is_refused():
    model = quick(time="time").fit(DATED[:100])
    with pytest.warns(TableWarning):
        model.update([*DATED[100:101].assign(coil="C00005").to_dict("records"), {"coil": "early", TARGET: 500}])
    for row, message in ("C00005", "names 2 rows"), ("early", "Only a result"), ("C9", "not a whole date"):
        with pytest.raises(ValueError, match=message):
            model.retune(changed_at=row)


def test_changes_and_fixed_settings_exclude_each_other(model):
    with pytest.raises(ValueError, match=r"fixed setting \(C\).*forget --to"):
        quick(C=1).fit(COILS[:100]).retune(changed_at="C00050")
    model.retune(changed_at="C00050")
    with pytest.raises(ValueError, match=r"fixed setting \(exportable\)"):
        model.retune(exportable=True)
    with pytest.raises(ValueError, match=r"fixed setting \(kernel\)"):
        model.set_params(kernel="linear").info()
    assert model.retune(changed_at="").settings_[TARGET].kernel == "linear"


def test_a_retired_column_is_not_needed_until_it_is_brought_back(model, tmp_path):
    model = reloaded(model.retune(ignore=SENSOR), tmp_path)
    assert model.update(COILS[200:210].drop(columns=SENSOR)).notes == []
    assert model.update(COILS[210:220].assign(**{SENSOR: "I/O Timeout"})).notes == []
    assert_twins(model, quick(ignore=SENSOR).fit(COILS[:220]), PROBES.drop(columns=SENSOR))
    assert (model.retune(use=SENSOR).ignore, model.use) == ([], [SENSOR])
    assert model.rows()[SENSOR].count() == 200
    with pytest.raises(ValueError, match=f"no column named '{SENSOR}'"):
        model.update(COILS[220:230].drop(columns=SENSOR))


@pytest.mark.parametrize("ignore", [(), SENSOR])
def test_an_added_column_gives_the_model_that_always_had_it(ignore, tmp_path):
    model = quick(ignore=ignore).fit(COILS[:200] if ignore else COILS[:200].drop(columns=SENSOR)).retune()
    before = model.predict(PROBES)
    model = reloaded(model.retune(use=SENSOR), tmp_path)
    assert model.ignored_ == {SENSOR: "empty"}
    assert np.allclose(model.predict(PROBES.drop(columns=SENSOR)).iloc[:, 0], before.iloc[:, 0], atol=0.5)
    assert "column_used" in kinds(model.update(COILS[200:220]).notes)
    assert model.update(COILS[:200][["coil", SENSOR]]).counts.corrected == 200
    model = reloaded(model, tmp_path)
    twin = quick().fit(COILS[:200]).retune().partial_fit(COILS[200:220])
    assert np.allclose(model.predict(PROBES).iloc[:, 0], twin.predict(PROBES).iloc[:, 0], atol=0.5)
    model = reloaded(model.undo(3), tmp_path)
    assert (SENSOR in model.rows(), model.ignored_) == (False, {SENSOR: "as asked"} if ignore else {})
    assert np.allclose(model.predict(PROBES).iloc[:, 0], before.iloc[:, 0], atol=0.5)


def test_classes_and_retests_survive_an_added_column(tmp_path):
    model = quick(["grade", TARGET], retest="mean").fit(COILS[:200])
    model.update(results(COILS[:5]).assign(**{TARGET: COILS[TARGET][:5] + 2}))
    rows, grades = model.rows(details=True), model.predict(PROBES)["grade_predicted"]
    for each in model.retune(use="crew"), reloaded(model, tmp_path):
        pd.testing.assert_frame_equal(each.rows(details=True).drop(columns="crew"), rows)
        assert each.predict(PROBES)["grade_predicted"].equals(grades)
    with pytest.warns(TableWarning, match="now taken as text"):
        model.update(COILS[200:240].assign(crew=["A", "B"] * 20))
    pd.testing.assert_frame_equal(model.undo(2).rows(details=True), rows)


def test_a_new_columns_first_cell_may_be_in_a_result_that_waits(model):
    with pytest.warns(TableWarning, match="waits"):
        model.retune(use="width").update([{"coil": "early", "width": 1200, TARGET: 500}])
    assert np.isfinite(model.predict(PROBES.assign(width=1200)).iloc[:, 0]).all()


def test_rows_are_still_rows_once_every_first_input_is_retired():
    model = quick().fit(COILS[:100][["coil", "carbon", TARGET]]).retune(use=SENSOR)
    model.update(COILS[:100][["coil", SENSOR]])
    assert model.retune(ignore="carbon").update(COILS[100:110][["coil", SENSOR, TARGET]]).counts.added == 10


def test_without_ids_rows_sent_again_with_other_columns_are_not_doubled():
    rows = DATED[:100].drop(columns="coil")
    model = quick(id=None, time="time").fit(rows.drop(columns=SENSOR)).retune(use=SENSOR, ignore="carbon")
    assert model.update(rows.drop(columns="carbon")).counts.corrected == 100
    assert model.update(rows.drop(columns=SENSOR)).counts.unchanged == 100


def test_a_name_like_another_can_be_added():
    model = quick().fit(COILS[:100].rename(columns={SENSOR: "TEMP6"}))
    assert list(model.retune(use="TEMP7", add="cooling_temperature").ignored_) == ["TEMP7", "cooling_temperature"]


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"use": "carbn"}, "Is it 'carbon'"),
        ({"use": " "}, "cannot be empty"),
        ({"use": TARGET}, "is a target"),
        ({"ignore": "coil"}, "is an id column"),
        ({"ignore": "width"}, "no column named 'width'"),
        ({"use": "carbon", "ignore": "CARBON"}, "both used and ignored"),
        ({"use": "width", "ignore": COILS.columns.drop(["coil", TARGET])}, "No column is left"),
        ({"use": "width", "changed_at": "2027-01-01"}, "No row with the id.*--time"),
        ({"use": "width", "C": -1}, "'C' parameter"),
        ({"use": "width", "size": 10}, "A size needs"),
        ({"time": "carbon"}, "settled by the fit"),
        ({"gama": 1}, "no parameter 'gama'"),
    ],
)
def test_a_refused_request_changes_nothing(model, request_, message):
    before = all_about(model)
    with pytest.raises(ValueError, match=message):
        model.retune(**request_)
    assert all_about(model) == before


def test_a_dry_run_changes_nothing(model):
    before = all_about(model)
    would = model.retune(use="width", ignore=SENSOR, changed_at="C00100", dry_run=True)
    assert would["ignored"] == {SENSOR: "as asked", "width": "empty"}
    assert (all_about(model), model.changed_at_) == (before, [])


def test_rows_that_format_1_merged_are_not_lost_unasked(tmp_path):
    model = load(shutil.copy(OLD_TABLES / "long-budget.lsvm", tmp_path))
    assert model.group is None
    with pytest.raises(ValueError, match="would lose them"):
        model.retune()
    assert model.retune(method="exact").history()[-1]["kind"] == "retune"


def test_the_command_changes_only_what_it_is_given(run):
    LINES[:200].drop(columns=SENSOR).to_csv("old.csv", index=False)
    LINES[200:220].to_csv("new.csv", index=False)
    fit = f"fit old.csv --target {TARGET} --id coil --model mill.lsvm --search-seconds 0"
    assert "line (category)" in run(f"{fit} --group line --ordered --delay 3 --level 0.8 --C 2 --method exact").err
    assert f"use `livesvm retune --use '{SENSOR}'`" in run("update new.csv --model mill.lsvm --dry-run").err
    fitted, saved = load("mill.lsvm").get_params(), Path("mill.lsvm").read_bytes()

    retune = f"retune --model mill.lsvm --use {SENSOR} --ignore carbon --method auto --auto C --changed-at C00100"
    printed = run(f"{retune} --dry-run").err
    assert Path("mill.lsvm").read_bytes() == saved
    assert all(each in printed for each in ("changed at: C00100", "carbon (as asked)", f"{TARGET}: regression"))
    assert printed == run(retune).err + "Dry run, so nothing was changed.\n"
    changed = {"use": [SENSOR], "ignore": ["carbon"], "method": "auto", "C": None}
    assert load("mill.lsvm").get_params() == fitted | changed
    assert f"'{SENSOR}' is now an input" in run("update new.csv --model mill.lsvm").err

    assert "either --C or --auto C" in run("retune --model mill.lsvm --C 1 --auto C", status=2).err
    run("retune --model mill.lsvm --unordered --delay 0 --lags 0 --changed-at", "")
    model = load("mill.lsvm")
    assert (model.ordered, model.delay, model.lags, model.changed_at_) == (False, 0, 0, [])
    assert run("undo 3 --model mill.lsvm").err.count("retune") == 2
    assert load("mill.lsvm").get_params() == fitted
