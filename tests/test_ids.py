"""Ids of every kind name the same rows in any spelling, and survive saving."""

import pickle
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta, timezone
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from livesvm import ClusteredSVR, IncrementalSVC, IncrementalSVR, load
from livesvm.retention import Budget
from tests.samples import simulate

DAYS = np.array(["1969-12-31", "2026-03-29", "2026-10-25"], "datetime64[D]")
NANOSECONDS = np.datetime64("2026-03-29T00:00:00", "ns") + np.array([-1, 0, 1])
UUIDS = [UUID(int=number) for number in (5, 2**100, 2**128 - 1)]
MIXED = [7, "7", UUID(int=7), datetime(1066, 10, 14), np.datetime64(7, "ns"), str(UUID(int=7))]


def fitted(ids):
    """Each row's target is its position, which shows the row that an id names."""
    positions = np.arange(len(ids), dtype=float)
    return IncrementalSVR().fit(positions[:, None], positions, ids=ids)


def zoned(times):
    return pd.DatetimeIndex(times.astype("datetime64[ns]"), tz="UTC").tz_convert("Asia/Kolkata")


EXACT_SPELLINGS = {
    "array": lambda times: times,
    "numpy scalars": list,
    "nanoseconds": lambda times: times.astype("datetime64[ns]"),
    "big-endian": lambda times: times.astype(">M8[ns]"),
    "index": pd.DatetimeIndex,
    "series": pd.Series,
    "categorical": pd.Categorical,
    "timestamps": lambda times: list(pd.DatetimeIndex(times)),
    "zoned index": zoned,
    "zoned series": lambda times: pd.Series(zoned(times)),
    "zoned timestamps": lambda times: list(zoned(times)),
    "arrow": pa.array,
    "zoned arrow": lambda times: pa.array(zoned(times)),
    "arrow chunks": lambda times: pa.chunked_array([pa.array(zoned(part)) for part in np.split(times, [1])]),
    "arrow dictionary": lambda times: pa.array(times).dictionary_encode(),
    "arrow scalars": lambda times: list(pa.array(zoned(times))),
    "arrow in pandas": lambda times: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(times))),
    "zoned arrow in pandas": lambda times: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(zoned(times)))),
}
COARSE_SPELLINGS = {
    "dates": lambda times: times.tolist(),
    "datetimes": lambda times: times.astype("datetime64[us]").tolist(),
    "zoned datetimes": lambda times: list(zoned(times).to_pydatetime()),
    "hours": lambda times: times.astype("datetime64[h]"),
    "quarter hours": lambda times: times.astype("datetime64[15m]"),
}


@pytest.mark.parametrize(
    ("times", "spell"),
    [pytest.param(DAYS, spell, id=f"days-{name}") for name, spell in (EXACT_SPELLINGS | COARSE_SPELLINGS).items()]
    + [pytest.param(NANOSECONDS, spell, id=f"nanoseconds-{name}") for name, spell in EXACT_SPELLINGS.items()],
)
def test_an_instant_is_one_id_in_any_spelling(times, spell):
    model = fitted(spell(times))
    assert model.ids_.dtype.kind == "M"
    assert_array_equal(model.ids_, times)
    assert not model.holds(times.astype("datetime64[ns]").astype(np.int64)).any()
    model.partial_fit([[9.0]], [9.0], ids=times[2:])
    assert_array_equal(model.forget(times[0]).held_rows()[1], [1, 9])
    assert_array_equal(fitted(times).forget(spell(times[1:])).held_rows()[1], [0])


@pytest.mark.parametrize("unit", ["Y", "M", "W", "D", "h", "m", "s", "ms", "us", "ns", "ps", "fs", "as"])
def test_every_unit_of_numpy(unit):
    step = {"ps": 10**3, "fs": 10**6, "as": 10**9}.get(unit, 1)
    times = (step * np.array([-1, 0, 1])).astype(f"datetime64[{unit}]")
    assert_array_equal(fitted(times).ids_.astype("datetime64[ns]"), times.astype("datetime64[ns]"))


def test_the_hour_that_comes_twice_is_two_ids():
    twice = [datetime(2026, 10, 25, 2, 30, tzinfo=ZoneInfo("Europe/Berlin"), fold=fold) for fold in (0, 1)]
    assert fitted(twice).ids_.tolist() == [datetime(2026, 10, 25, 0, 30), datetime(2026, 10, 25, 1, 30)]


@pytest.mark.parametrize("values", [[3, 2**62 + 1, -1], ["a", "b", ""], UUIDS], ids=["int", "str", "uuid"])
@pytest.mark.parametrize(
    "spell",
    [
        lambda array: array,
        list,
        lambda array: pa.chunked_array([array[:1], array[1:]]),
        lambda array: pd.Series(pd.arrays.ArrowExtensionArray(array)),
    ],
    ids=["array", "scalars", "chunks", "pandas"],
)
def test_arrow_ids_are_the_values_that_they_hold(values, spell):
    array = pa.array([each.bytes for each in values], pa.uuid()) if values is UUIDS else pa.array(values)
    model = fitted(spell(array))
    assert model.ids_.tolist() == values
    assert_array_equal(model.forget(array[1]).forget(values[0]).held_rows()[1], [2])


def test_polars_keeps_its_nanoseconds():
    polars = pytest.importorskip("polars")
    series = polars.Series(NANOSECONDS).dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Kolkata")
    assert_array_equal(fitted(series).ids_, NANOSECONDS)
    assert fitted(polars.Series([4, 2])).ids_.tolist() == [4, 2]


@pytest.mark.parametrize(
    "ids", [DAYS, NANOSECONDS, UUIDS, MIXED, MIXED[3:5]], ids=["days", "nanoseconds", "uuids", "mixed", "far apart"]
)
@pytest.mark.parametrize("way", ["file", "pickle"])
def test_ids_survive_saving_and_can_be_given_back(ids, way, tmp_path):
    model = fitted(ids)
    model.save(tmp_path / "model.lsvm")
    again = load(tmp_path / "model.lsvm") if way == "file" else pickle.loads(pickle.dumps(model))
    assert_array_equal(again.ids_, model.ids_, strict=True)
    assert again.holds(ids).all()
    for position, each in enumerate(again.ids_[:-1]):
        assert_array_equal(again.forget(each).held_rows()[1], np.arange(position + 1, len(ids)))


@pytest.mark.parametrize("ids", [NANOSECONDS[0] + np.arange(120), [UUID(int=number) for number in range(120)]])
def test_the_ids_of_merged_rows_survive_saving(ids, tmp_path):
    model = IncrementalSVC(retention=Budget(20))
    model.fit(*simulate(model, 120), ids=ids).save(tmp_path / "model.lsvm")
    assert model.has_merged(ids).any()
    assert_array_equal(load(tmp_path / "model.lsvm").has_merged(ids), model.has_merged(ids))


def test_times_outlast_compaction_and_name_the_rows_of_an_explanation():
    times = NANOSECONDS[0] + np.arange(300)
    X, y = simulate(ClusteredSVR(), 300)
    model = ClusteredSVR().fit(X, y, ids=times).forget(times[:200])
    assert_array_equal(model.ids_, times[200:])
    assert np.isin(model.explain(X[:1])[0].ids, times[200:]).all()


@pytest.mark.parametrize(
    ("ids", "complaint"),
    [
        (np.array(["2026", "NaT"], "datetime64[ns]"), "missing"),
        (np.ma.array(DAYS[:2], mask=[False, True]), "missing"),
        (pd.DatetimeIndex(["2026", None], tz="UTC"), "missing"),
        ([date(2026, 1, 1), pd.NaT], "missing"),
        ([1, None], "missing"),
        (["a", np.nan], "missing"),
        (pd.array([1, None], "Int64"), "missing"),
        (pd.Series([1, None], dtype="int64[pyarrow]"), "missing"),
        (pd.Series([1, None], dtype="timestamp[ns][pyarrow]"), "missing"),
        (pa.array([1, None]), "missing"),
        (pa.array([1, None], pa.timestamp("ns")), "missing"),
        (list(pa.array(["a", None])), "missing"),
        ([date(2026, 1, 1), datetime(2026, 1, 1, tzinfo=UTC)], "more than once"),
        (np.array([1, 2], "timedelta64[ns]"), "integers or strings"),
        (pa.array([1, 2], pa.duration("ns")), "integers or strings"),
        (pa.array([1.0, 2.0]), "integers or strings"),
        ([True, False], "integers or strings"),
        (np.array([1, 2], "datetime64[ps]"), "whole nanoseconds"),
        (np.array(["2026", "12026"], "datetime64[Y]"), "years 1 to 9999"),
        (np.array([0, 2**62], "datetime64[s]"), "years 1 to 9999"),
        ([1, datetime.min.replace(tzinfo=timezone(timedelta(hours=1)))], "years 1 to 9999"),
        (DAYS[:2, None], "one-dimensional"),
    ],
)
def test_bad_ids_are_refused_and_change_nothing(ids, complaint):
    model = fitted(DAYS)
    with pytest.raises(ValueError, match=complaint):
        model.partial_fit([[5.0], [6.0]], [5.0, 6.0], ids=ids)
    assert_array_equal(model.ids_, DAYS)


def test_ids_need_neither_pandas_nor_arrow():
    program = """
import sys
sys.modules.update(pandas=None, pyarrow=None)
import numpy as np
from livesvm.store.ids import checked_ids
checked_ids(np.arange(3).astype("datetime64[ns]"))
"""
    subprocess.run([sys.executable, "-c", program], check=True)
