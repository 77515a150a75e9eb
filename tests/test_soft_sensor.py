"""Process rows in one table and lab results in another."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

from livesvm import TableModel, TableWarning, load
from livesvm.simulate import distillation_column
from livesvm.table.replay import replay_table
from tests.plant import COILS, DATED, TARGET, assert_twins, kinds, quick, results

PROCESS, SAMPLES = distillation_column(7000)
MINUTE = pd.Timedelta("1min")


def sensor(**parameters):
    return TableModel("impurity", **{"search_seconds": 0} | parameters)


def until(row):
    return SAMPLES[SAMPLES["sampled_at"] < PROCESS["time"][row]]


@pytest.fixture(scope="module")
def column():
    return TableModel("impurity").fit(PROCESS[:6000], lab=until(5999))


def test_a_sample_joins_the_last_row_at_or_before_its_time():
    rows = sensor().fit(PROCESS.sample(frac=1, random_state=0), lab=SAMPLES[::-1]).rows()
    joined = pd.merge_asof(SAMPLES, PROCESS, left_on="sampled_at", right_on="time")
    assert_array_equal(rows.dropna()[["reflux", "impurity"]], joined[["reflux", "impurity"]])
    assert len(rows) == len(PROCESS)


def test_dead_time_and_averaging_are_found(column, tmp_path):
    found = column.info()["targets"]["impurity"]["dead_times"]
    assert [each["input"] for each in found] == ["reflux", "feed"]
    assert_allclose([[each["dead_rows"], each["averaged_rows"]] for each in found], [[20, 10], [45, 20]], atol=4)
    assert found[0]["dead_seconds"] == 60 * found[0]["dead_rows"]
    column.save(tmp_path / "m")
    predicted = load(tmp_path / "m").predict(PROCESS[6000:])["impurity_predicted"]
    assert_allclose(predicted, column.predict(PROCESS[6000:])["impurity_predicted"])
    reflux, feed = PROCESS["reflux"].rolling(10).mean().shift(20), PROCESS["feed"].rolling(20).mean().shift(45)
    truth = 2 - 0.2 * (reflux - 40) + 0.05 * (feed - 120)
    assert (predicted - truth[6000:]).std() < 0.15 * truth.std()


def test_no_dead_time_is_found_in_noise():
    noise = SAMPLES.assign(impurity=np.random.default_rng(0).normal(size=len(SAMPLES)))
    assert "dead_times" not in TableModel("impurity").fit(PROCESS, lab=noise).info()["targets"]["impurity"]


def test_rows_that_are_held_are_predicted_from_the_rows_before_them(column):
    predicted = column.predict(PROCESS[:6000])["impurity_predicted"]
    assert_allclose(column.predict(PROCESS[3000:3010])["impurity_predicted"], predicted[3000:3010], atol=0.02)
    pieces = column.predict_chunks([PROCESS[6000:6100].drop(columns=[]), PROCESS[6100:6200]])
    assert_allclose(
        pd.concat(added for _, added in pieces)["impurity_predicted"],
        column.predict(PROCESS[6000:6200])["impurity_predicted"],
        atol=0.02,
    )


def test_a_suggestion_is_for_inputs_that_are_held_through_their_dead_times(column):
    rows = PROCESS[6000:6010]
    found = column.suggest(rows, "impurity=2", "reflux").dropna()
    changed = rows.loc[found.index].assign(reflux=found["reflux_suggested"])
    truth = 2 - 0.2 * (changed["reflux"] - 40) + 0.05 * (changed["feed"] - 120)
    assert (len(found) >= 8, truth.between(found["impurity_expected_low"], found["impurity_expected_high"]).all()) == (
        True,
        True,
    )
    assert_allclose(column.predict(changed, settled=True)["impurity_predicted"], 2, atol=0.01)


def test_rows_are_put_in_order_of_time_among_those_held(column):
    rows = PROCESS[6000:6100]
    assert_frame_equal(column.predict(rows[::-1]), column.predict(rows)[::-1])
    held = column.predict(PROCESS[3000:3100])
    assert_allclose(column.predict(PROCESS[3000:3100:7]).iloc[:, 0], held.iloc[::7, 0], atol=0.02)
    assert not held["unusual_input"].any()


@pytest.mark.parametrize("rows", [PROCESS[6300:6340], PROCESS[6000:6200:2][20:]], ids=["gap", "spacing"])
def test_a_row_that_lacks_the_rows_before_it_is_flagged_and_wide(column, rows):
    predicted = column.predict(rows)
    assert predicted["unusual_reason"].str.contains("rows before it are missing").all()
    assert (predicted["impurity_high"] - predicted["impurity_low"]).min() > 3 * SAMPLES["impurity"].std()


@pytest.mark.filterwarnings("ignore::livesvm.TableWarning")
def test_a_sample_in_a_short_gap_goes_to_its_own_row_when_that_comes():
    at = PROCESS["time"].searchsorted(SAMPLES["sampled_at"][20], "right") - 1
    model = sensor().fit(PROCESS.drop([at - 1, at]), lab=SAMPLES).partial_fit(PROCESS[at - 1 : at + 1])
    model.update(lab=SAMPLES)
    assert_array_equal(model.rows()["impurity"], sensor().fit(PROCESS, lab=SAMPLES).rows()["impurity"])


def test_a_lab_file_is_not_joined_by_the_wrong_column():
    shifts = SAMPLES.assign(shift_start=SAMPLES["sampled_at"].dt.floor("8h"))
    assert sensor().fit(PROCESS, lab=shifts).last_update_.labelled == len(SAMPLES)
    with pytest.raises(ValueError, match="no time of day"):
        sensor().fit(PROCESS, lab=SAMPLES.assign(sampled_at=SAMPLES["sampled_at"].dt.floor("D")))
    with pytest.raises(ValueError, match="has ids in 'coil no'"):
        quick(time="time").fit(DATED[:100]).update(
            lab=DATED[:50][["coil", "time", TARGET]].rename(columns={"coil": "coil no"})
        )


@pytest.mark.filterwarnings("ignore::livesvm.TableWarning")
def test_the_model_is_the_same_however_the_two_files_came(tmp_path):
    whole = sensor().fit(PROCESS, lab=SAMPLES)
    model = sensor().fit(PROCESS[:3000], lab=until(3200))
    assert (kinds(model.notes_)[-1], model.info()["results_waiting"]) == ("unmatched_result", 3)
    model.save(tmp_path / "m")
    model = load(tmp_path / "m")
    assert model.update(PROCESS[3000:5000]).counts[:2] == (2000, 3)
    model.update(lab=until(6000))
    model.update(PROCESS[4000:], lab=SAMPLES)
    assert_frame_equal(*(each.rows().reset_index(drop=True) for each in (model, whole)))
    assert_frame_equal(*(each.predict(PROCESS[-50:]).iloc[:, :1] for each in (model, whole)), atol=1e-6)
    changes = len(model.history())
    model.update(PROCESS, lab=SAMPLES)
    assert len(model.history()) == changes
    assert (len(model.undo().rows()), model.info()["results_waiting"]) == (5000, len(until(6000)) - len(until(5000)))


def test_samples_outside_the_rows_or_in_a_gap_wait_and_two_on_one_row_are_averaged():
    process = PROCESS.drop(range(1000, 1200))[100:3000]
    twice = pd.DataFrame({"sampled_at": PROCESS["time"][500] + pd.to_timedelta([1, 30], "s"), "impurity": [2.0, 2.2]})
    lab = pd.concat([until(3100), twice])
    with pytest.warns(TableWarning) as caught:
        model = sensor().fit(process, lab=lab)
    assert [each.message.note.kind for each in caught] == ["shared_row", "unmatched_result"]
    has_no_row = ~lab["sampled_at"].dt.floor("min").isin(process["time"])
    assert model.info()["results_waiting"] == has_no_row.sum() >= 4
    assert model.rows().set_index("time")["impurity"][PROCESS["time"][500]] == pytest.approx(2.1)
    corrected = model.update(lab=twice[:1])
    assert (corrected.counts.corrected, model.info()["targets"]["impurity"]["rows_waiting"] < 200) == (1, True)


def test_rows_between_samples_do_not_count_as_waiting():
    model = sensor(most_waiting=500).fit(PROCESS, lab=SAMPLES)
    assert (len(model.rows()), len(model.rows(waiting=True)) < 70, model.status()["alarms"]) == (7000, True, [])


def test_a_lab_file_is_joined_by_id_or_else_by_time():
    rows, whole = DATED[:300].drop(columns=TARGET), quick(time="time").fit(DATED[:300])
    by_id = quick(time="time").fit(rows, lab=results(DATED[:300])[::-1].assign(analyst="AB"))
    assert kinds(by_id.notes_) == ["lab_columns"]
    assert_twins(by_id, whole)
    by_time = quick().fit(rows, lab=DATED[:300][["time", TARGET]])
    assert_twins(by_time, whole)


def test_results_for_an_id_that_is_used_twice_go_by_their_dates():
    rows = DATED[:200].assign(coil=[*COILS["coil"][:100]] * 2)
    lab = rows[["coil", "time", TARGET]].assign(time=rows["time"] + 120 * MINUTE)
    assert_array_equal(quick(time="time").fit(rows.drop(columns=TARGET), lab=lab).rows()[TARGET], rows[TARGET])


@pytest.mark.parametrize(
    ("process", "lab", "message"),
    [
        (PROCESS, SAMPLES.rename(columns={"impurity": "impurty"}), "Is it 'impurty'"),
        (PROCESS, SAMPLES[["impurity"]], "has no times"),
        (PROCESS.drop(columns="time"), SAMPLES, "--time"),
        (PROCESS.assign(logged=PROCESS["time"]), SAMPLES, "dates in 'time', 'logged'"),
        (PROCESS, SAMPLES.assign(sampled_at=SAMPLES["sampled_at"] + pd.Timedelta("365D")), "No result in the lab file"),
        (PROCESS, SAMPLES.assign(sampled_at=SAMPLES["sampled_at"].mask(SAMPLES.index == 3)), "row 3 has no time"),
    ],
)
def test_files_that_cannot_be_joined_are_refused_by_name(process, lab, message):
    with pytest.raises(ValueError, match=message):
        sensor().fit(process, lab=lab)


@pytest.mark.parametrize(
    ("delay", "rows"),
    [("90min", 1), ("4h", 4), ("1h 40min", 1), ("101 minutes", 2), ("0.5d", 14), (pd.Timedelta("4h"), 4)],
)
def test_a_delay_in_time_is_that_many_rows(delay, rows):
    twin = quick(time="time", delay=rows).fit(DATED[:300])
    assert_frame_equal(quick(delay=delay).fit(DATED[:300]).predict(DATED[300:310]), twin.predict(DATED[300:310]))


def test_a_delay_in_time_needs_dates():
    with pytest.raises(ValueError, match="--time"):
        quick(delay="4h").fit(COILS[:50])
    with pytest.raises(ValueError, match="--time"):
        quick().fit(COILS[:50]).retune(delay="4h")
    with pytest.raises(ValueError, match="a duration such as"):
        quick(delay="soon").fit(DATED[:50])


@pytest.mark.parametrize(
    "settings", [{"search_seconds": 1}, {"lags": 2, "kernel": "linear"}], ids=["committee", "lags"]
)
@pytest.mark.parametrize(
    ("delay", "reported_after", "known_after"), [(0, 0, 0), ("150min", 0, 150), ("30min", 200, 200)]
)
def test_no_prediction_uses_a_result_before_it_was_known(settings, delay, reported_after, known_after):
    lab = until(3990).assign(reported_at=lambda each: each["sampled_at"] + reported_after * MINUTE)

    def replayed(lab):
        result = replay_table(sensor(**settings), PROCESS[:4000], lab=lab, start=3000, delay=delay)
        target = result.targets["impurity"]
        return result.predicted[["impurity_predicted", "impurity_high"]].join(
            pd.DataFrame(target.predictions, target.rows)
        )

    before, after = replayed(lab), replayed(lab.assign(impurity=lab["impurity"] + 0.3 * (lab.index == 55)))
    first = PROCESS["time"].searchsorted(lab["sampled_at"][55] + known_after * MINUTE)
    assert (len(before), before["impurity_predicted"].notna().all()) == (1000, True)
    assert_frame_equal(before.loc[: first - 1], after.loc[: first - 1], check_exact=True)
    assert before["impurity_predicted"][first] != after["impurity_predicted"][first]


def test_the_commands_take_two_files_and_no_settings(run):
    PROCESS[:5000].to_csv("process.csv", index=False)
    PROCESS[5000:].to_csv("later.csv", index=False, sep=";")
    until(4999).to_csv("lab.csv", index=False, date_format="%d.%m.%Y %H:%M:%S")
    SAMPLES.to_csv("all.csv", index=False)
    scores = json.loads(
        run("replay process.csv --lab lab.csv --target impurity --day-first --json --output rows.csv").out
    )
    assert scores["scores"]["impurity"]["model"]["mse"] < 0.2 * scores["scores"]["impurity"]["mean"]["mse"]
    assert pd.read_csv("rows.csv")["impurity_predicted"].count() == 5000 - 5000 // 3
    assert "reflux acts after" in run("fit process.csv --lab lab.csv --target impurity --day-first --model m").err
    assert (
        pd.read_csv(io.StringIO(run("predict later.csv --model m").out), sep=";")["impurity_predicted"].count() == 2000
    )
    assert (
        f"2000 added, {len(SAMPLES) - len(until(4999))} labelled" in run("update later.csv --lab all.csv --model m").err
    )


@pytest.mark.parametrize(("name", "rows", "most"), [("debutanizer", 2394, 0.25), ("sru_y1", 6000, 0.35)])
def test_sparse_samples_of_real_plants(data, name, rows, most):
    from benchmarks.soft_sensors import soft_sensor

    assert soft_sensor(name, 0, rows, 0)["model"] < most
