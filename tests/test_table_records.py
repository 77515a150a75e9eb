"""Keys, retests, notes, history and the ways to pick rows. Nothing is dropped or reinterpreted in silence."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from livesvm import TableWarning, load
from livesvm.records import history
from tests.plant import COILS, DATED, PREDICTED, PROBES, TARGET, assert_twins, facts, kinds, quick, results

pytestmark = pytest.mark.filterwarnings("ignore::livesvm.TableWarning")

FIT = f"fit old.csv --target {TARGET} --id coil --model mill.lsvm --search-seconds 0"


@pytest.fixture
def model():
    return quick(time="time").fit(DATED[:300])


@pytest.mark.parametrize("name", ["tensile_strenght", "Tensile Strength", "tensile", "tensile_strength (MPa)"])
def test_a_near_miss_of_a_target_is_an_error(model, name):
    with pytest.raises(ValueError, match=f"Is its target '{TARGET}' meant"):
        model.update(DATED[300:400].rename(columns={TARGET: name}))
    assert len(model.ids_) == 300


def test_unknown_columns_are_named_but_our_own_output_is_not(model):
    table = DATED[300:310].drop(columns=TARGET).join(model.predict(DATED[300:310]))
    assert model.update(table).notes == []
    with pytest.warns(TableWarning, match="no column 'shift', 'yield_strength'"):
        model.update(DATED[310:320].assign(shift="night", yield_strength=300))


def test_an_id_that_is_used_again_makes_a_new_row(model):
    again = DATED[900:901].assign(coil="C00007")
    counts, (note,) = model.update(again.drop(columns=TARGET))
    assert (counts.added, note.kind, note.ids) == (1, "reused_id", ("C00007",))
    assert model.update(results(again)).counts.labelled == 1
    assert model.rows("C00007")[TARGET].tolist() == DATED[TARGET][[6, 900]].tolist()
    assert model.update(pd.concat([DATED[:300], again])).counts.unchanged == 301
    assert len(model.forget(file=again).rows("C00007")) == 1


def test_repeated_ids_are_all_counted_with_the_ways_out():
    table = DATED[:600].assign(coil=[f"C{number % 366}" for number in range(600)], year=DATED.index[:600] // 366)
    with pytest.raises(ValueError, match=r"234 ids repeat: C0, C1.*229 more.*--time.*wider key.*--retest"):
        quick().fit(table)
    assert len(quick(time="time").fit(table).ids_) == 600
    assert len(quick(retest="last").fit(table).ids_) == 366
    assert len(quick(id=["coil", "year"]).fit(table).ids_) == 600


def test_a_key_of_several_columns(tmp_path):
    table = COILS[:200].assign(coil=[f"H|{number // 4}\\" for number in range(200)], place=np.arange(200) % 4)
    quick(id=["coil", "place"]).fit(table.assign(**{TARGET: table[TARGET][:150]})).save(tmp_path / "model.lsvm")
    model = load(tmp_path / "model.lsvm")
    assert model.update(table[150:][["place", "coil", TARGET]]).counts.labelled == 50
    model.forget(("H|0\\", 1)).forget([("H|0\\", 2), model.ids_[0]])
    assert_frame_equal(
        model.rows()[table.columns], table[3:].astype({"place": str}).reset_index(drop=True), check_dtype=False
    )


@pytest.mark.parametrize(("rule", "learned"), [("last", 470), ("mean", 480), ("min", 460), ("max", 510)])
@pytest.mark.parametrize("files", [1, 3])
def test_retests_count_the_same_in_one_file_or_several(rule, learned, files, tmp_path):
    table = COILS[:201].assign(**{TARGET: COILS[TARGET][:200]})
    lab = pd.DataFrame({"coil": "C00201", TARGET: [510, 460, 470]})
    quick(retest=rule).fit(table).save(path := tmp_path / "model.lsvm")
    for rows in np.array_split(range(3), files):
        load(path).partial_fit(lab.iloc[rows]).save(path)
    model = load(path)
    assert model.rows("C00201")[TARGET].item() == learned
    assert model.update(lab).counts.unchanged == 1
    twin = quick().fit(table.fillna({TARGET: learned}))
    assert np.abs(model.predict(PROBES)[PREDICTED] - twin.predict(PROBES)[PREDICTED]).max() < 0.07
    model.update(lab[:1].assign(**{TARGET: 444}), retest="last")
    assert (model.rows("C00201")[TARGET].item(), model.undo().rows("C00201")[TARGET].item()) == (444, learned)


def test_a_rule_for_one_table_applies_to_its_rows(model, tmp_path):
    held = DATED[TARGET][4]
    model.update([{"coil": "C00005", TARGET: held - 10}], retest="mean")
    model.partial_fit(results(DATED[5:6]).assign(**{TARGET: 444})).save(tmp_path / "model.lsvm")
    assert load(tmp_path / "model.lsvm").rows(["C00005", "C00006"])[TARGET].tolist() == [held - 5, 444]


def test_a_result_before_its_inputs_waits_for_them(model, tmp_path):
    model.update(DATED[300:305].drop(columns=TARGET))
    counts, (note,) = model.update(DATED[300:306][["coil", "time", "grade", TARGET]])
    assert (counts.labelled, note.kind, note.ids) == (5, "unmatched_result", ("C00306",))
    model.save(tmp_path / "model.lsvm")
    model = load(tmp_path / "model.lsvm")
    assert (model.info()["results_waiting"], model.rows(waiting=True)["coil"].tolist()) == (1, ["C00306"])
    assert model.update(DATED[305:306].drop(columns=TARGET)).counts.added == 1
    assert_frame_equal(model.rows(), quick(time="time").fit(DATED[:306]).rows())
    assert model.undo().info()["results_waiting"] == 1


def test_one_input_is_corrected_by_id(model):
    assert model.update([{"coil": "C00005", "carbon": 0.2}]).counts.corrected == 1
    assert_twins(model, quick(time="time").fit(DATED[:300].assign(carbon=DATED["carbon"].mask(DATED.index == 4, 0.2))))


def test_a_record_is_read_the_same_alone_or_beside_others(model):
    whole, lacking = PROBES[:2].assign(time="2027-03-01 10:00").to_dict("records")
    del lacking["carbon"]
    for records in ([lacking], [whole, lacking]):
        with pytest.raises(ValueError, match="no column named 'carbon'"):
            model.predict_records(records)
    shouting = {name.upper(): cell for name, cell in whole.items()}
    assert_frame_equal(*(pd.DataFrame(model.predict_records(rows)) for rows in ([whole, shouting], [whole, whole])))
    assert model.predict_records([whole, shouting])[1][PREDICTED] == pytest.approx(
        model.predict_records([whole])[0][PREDICTED], rel=1e-10
    )


def test_tiny_numbers_keep_their_digits(run):
    COILS[:200].assign(**{TARGET: COILS[TARGET] * 1e-17}).to_csv("old.csv", index=False)
    run(FIT)
    printed = pd.read_csv(io.StringIO(run("predict old.csv --model mill.lsvm").out))
    np.testing.assert_allclose(printed[PREDICTED], printed[TARGET], rtol=0.1)


def test_parameters_of_any_kind_of_sequence_are_saved(tmp_path):
    model = quick(COILS.columns[-1:], np.str_("coil"), ignore=COILS.columns[2:4], C=np.float32(2), na=np.array([-200]))
    model.fit(COILS[:100]).save(tmp_path / "model.lsvm")
    assert load(tmp_path / "model.lsvm").ignore == ["carbon", "manganese"]


def test_a_column_that_is_not_an_input_cannot_stop_an_update():
    model = quick().fit(COILS[:200].assign(counter=range(200)))
    counts, notes = model.update(COILS[200:210].assign(counter="reset"))
    assert (counts.added, kinds(notes)) == (10, ["unread_column"])


def test_undo_takes_back_changes_in_turn_and_stops_at_forget(model):
    before = model.rows(), model.predict(PROBES)
    model.update(DATED[300:320].drop(columns=TARGET), source="today.csv")
    model.update(results(DATED[290:320]).assign(**{TARGET: 500}))
    assert [(each["kind"], each["source"], each["counts"]) for each in model.history()[1:]] == [
        ("update", "today.csv", {"added": 20}),
        ("update", None, {"labelled": 20, "corrected": 10}),
    ]
    assert facts(model.undo())["rows_waiting"] == 20
    assert_frame_equal(model.undo().rows(), before[0])
    assert_frame_equal(model.predict(PROBES), before[1], atol=0.07)
    assert [each["undone"] for each in model.history()] == [False, True, True, False, False]
    with pytest.raises(ValueError, match="made the model"):
        model.undo()
    model.partial_fit(DATED[300:301]).forget("C00001").update(DATED[301:302])
    with pytest.raises(ValueError, match=r"forgetting is final.*Only the 1 after it"):
        model.undo(2)
    assert len(model.ids_) == 301


def test_only_the_latest_changes_are_kept(model, monkeypatch, tmp_path):
    for row in range(300, 300 + history.MOST_UNDONE + 3):
        model.partial_fit(DATED[row : row + 1]).save(tmp_path / "model.lsvm")
    for each in (model, load(tmp_path / "model.lsvm")):
        with pytest.raises(ValueError, match="only the last 100"):
            each.undo(history.MOST_UNDONE + 1)
        assert len(each.undo(history.MOST_UNDONE).ids_) == 303


def test_rows_are_picked_by_time_or_by_a_file(model):
    day = DATED["coil"][:300][DATED["time"].dt.day == 14].tolist()
    assert model.forget(start="2027-01-14", end="14 Jan 2027", dry_run=True) == day
    assert model.rows(end="2027-01-13 00:50")["coil"].tolist() == ["C00001", "C00002"]
    assert (len(model.ids_), len(model.history())) == (300, 1)
    assert len(model.forget(start="2027-01-14", end="2027-01-14").ids_) == 300 - len(day)
    assert kinds(model.forget(file=results(DATED[290:302])).notes_) == ["unknown_id"]
    assert len(model.ids_) == 290 - len(day)
    numbered = quick(id=None).fit(COILS[:100])
    assert numbered.forget(file=COILS[40:43], dry_run=True) == [40, 41, 42]
    for picking, message in (({}, "Say which"), ({"start": 3}, "--time"), ({"ids": [1], "end": 3}, "one way")):
        with pytest.raises(ValueError, match=message):
            numbered.forget(**picking)


def test_a_dry_run_says_what_would_happen_and_changes_nothing(model):
    table = DATED[290:320].assign(grade="X70", **{TARGET: DATED[TARGET] * np.where(DATED.index == 310, 10, 1)})
    before = model.predict(PROBES), model.info(), model.history()
    outcome = model.update(table, dry_run=True, na=-200)
    assert_frame_equal(model.predict(PROBES), before[0], check_exact=True)
    assert (model.info(), model.history(), model.na) == (*before[1:], None)
    assert model.update(table) == outcome


def test_the_commands(run, tmp_path):
    DATED[:300].to_csv("old.csv", index=False)
    DATED[300:320].drop(columns=TARGET).to_csv("today.csv", index=False)
    results(DATED[[*[False] * 300, *[True] * 5, *[False] * 1195]]).assign(**{TARGET: [1, 450, 450, 460, 4500]})[
        1:
    ].to_csv("lab.csv", index=False)
    run(FIT + " --time time")
    run("update today.csv --model mill.lsvm")
    before = (tmp_path / "mill.lsvm").read_bytes()
    assert "4 labelled" in run("update lab.csv --model mill.lsvm --dry-run").err
    assert "Would forget 4 rows: C00302" in run("forget --file lab.csv --model mill.lsvm --dry-run").err
    assert "today.csv" in run("undo --model mill.lsvm --dry-run").err
    assert (tmp_path / "mill.lsvm").read_bytes() == before
    assert (
        "C00305 (4500). Correct what is wrong, and use `livesvm confirm" in run("update lab.csv --model mill.lsvm").err
    )
    shown = pd.read_csv(io.StringIO(run("rows C00301 C00304 C00305 --details --model mill.lsvm").out))
    assert shown[f"{TARGET}_status"].tolist() == ["waiting", "trusted", "suspect"]
    assert "Confirmed 1 row" in run("confirm C00305 --model mill.lsvm").err
    assert "lab.csv" in run("undo 2 --model mill.lsvm").err
    run("rows --waiting --model mill.lsvm --output waiting.csv")
    assert "20 unchanged" in run("update waiting.csv --model mill.lsvm").err
    assert "Forgot 29 rows" in run("forget --from 2027-01-13 --to 2027-01-13 --model mill.lsvm").err
    changes = json.loads(run("history --model mill.lsvm --json").out)
    assert [each["kind"] for each in changes] == ["fit", "update", "update", "confirm", "undo", "forget"]
    assert "since undone" in run("history --model mill.lsvm").out
    assert "final" in run("undo --model mill.lsvm", status=1).err


@pytest.mark.parametrize(
    ("options", "is_sorted", "plan", "most"),
    [
        ("--C 3", False, "the newest 400", 400),
        ("--C 3", True, "100 merged ones", 400),
        ("--ordered", False, "the newest 1,152", 1500),
        ("", True, "a sample of 1,152", 1500),
    ],
)
def test_a_long_fit_has_a_bounded_plan_and_shows_progress_in_a_pipe(run, monkeypatch, options, is_sorted, plan, most):
    monkeypatch.setattr("livesvm.forecast.settings._MOST_ROWS", 400)
    monkeypatch.setattr("livesvm.forecast.committee.tuning.SERIES_ROWS", 1152)
    monkeypatch.setattr("livesvm.forecast.committee.tuning.TABLE_ROWS", 1152)
    monkeypatch.setattr("livesvm.forecast.forecaster._STAND_INS", 100)
    monkeypatch.setattr("livesvm.cli.console._FIRST_LINE_SECONDS", 0)
    (COILS.sort_values(TARGET) if is_sorted else COILS).to_csv("old.csv", index=False)
    printed = run(f"{FIT} {options}").err
    assert f"from all 1,500 rows would be slow, so it uses {plan}. To learn every row, use `livesvm retune" in printed
    assert printed.startswith("Fitting")
    assert (facts(load("mill.lsvm"))["rows_learned"] <= most, len(load("mill.lsvm").ids_)) == (True, 1500)


def test_a_result_for_a_coil_to_come_does_not_overwrite_an_old_one_with_its_number(model):
    again = DATED[1400:1401].assign(coil="C00005")
    assert kinds(model.update(again[["coil", "time", TARGET]]).notes) == ["unmatched_result"]
    model.update(again.drop(columns=TARGET))
    assert model.rows("C00005")[TARGET].tolist() == DATED[TARGET][[4, 1400]].tolist()


def test_without_ids_a_timed_row_is_learned_once():
    model = quick(id=None, time="time").fit(DATED[:100])
    assert model.update(DATED[90:120]).counts[::3] == (20, 10)


def test_what_rows_prints_reads_back_as_the_same_rows(run):
    table = COILS[:60].assign(grade=["+N", "-M", "=1"] * 20, coil=[f"@{number}" for number in range(60)])
    table.rename(columns={"carbon": "-C"}).to_csv("old.csv", index=False)
    run(FIT)
    assert "'+N" in run("rows --model mill.lsvm").out
    run("rows --model mill.lsvm --output back.csv")
    assert run("update back.csv --model mill.lsvm").err == "0 added, 0 labelled, 0 corrected, 60 unchanged.\n"


@pytest.mark.parametrize("as_text", [False, True])
def test_a_time_with_no_zone_is_in_the_columns_own(as_text):
    zoned = DATED["time"].dt.tz_localize("Asia/Shanghai")
    model = quick(time="time").fit(DATED.assign(time=zoned.map(pd.Timestamp.isoformat) if as_text else zoned)[:100])
    assert model.update(DATED[:100]).counts.unchanged == 100
    assert model.update(DATED[:100].assign(time=zoned.dt.tz_convert("UTC"))).counts.unchanged == 100
    assert model.rows(start="2027-01-14", end="2027-01-14")["time"].dt.day.tolist() == [14] * 29
    with pytest.raises(ValueError, match="not a whole date"):
        model.forget(end="2027-01")


def test_a_row_with_only_a_time_is_flagged(model):
    assert model.predict(PROBES[:1].assign(**dict.fromkeys(COILS.columns[1:-1])))["unusual_input"].all()
