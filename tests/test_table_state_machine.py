"""After any sequence of changes, a table model equals a new one made from the same rows.

The rows that it should hold are kept here in a plain DataFrame, apart from the model's own records.
"""

import os
import pickle
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from numpy.testing import assert_allclose

from livesvm import TableModel, TableWarning, load
from livesvm.table.methods import METHODS

EXACT = ("exact", "window", "decay")
INPUTS = ["time", "grade", "a", "b"]
seeds = st.integers(0, 2**16)


def simulated(random, count, has_classes):
    table = pd.DataFrame({"grade": random.choice(["P", "Q", "R"], count), "a": random.normal(size=count)})
    table["b"] = random.uniform(0, 100, count)
    y = 50 + 10 * np.sin(table["a"]) + table["b"] / 10 + 5 * (table["grade"] == "Q") + random.normal(size=count)
    return table.assign(y=np.array(["low", "mid", "high"])[np.digitize(y, [53, 61])] if has_classes else y)


class TableMachine(RuleBasedStateMachine):
    def __init__(self, method, has_classes):
        super().__init__()
        self.method, self.has_classes = method, has_classes
        self.folder = tempfile.TemporaryDirectory()
        self.path = Path(self.folder.name) / "model.lsvm"
        self.made = 0

    def teardown(self):
        self.folder.cleanup()

    def new_rows(self, seed, count):
        numbers = self.made + np.arange(count)
        self.made += count
        rows = simulated(np.random.default_rng(seed), count, self.has_classes)
        times = pd.Timestamp("2027-01-01") + pd.to_timedelta(47 * numbers, "min")
        return rows.assign(time=times, id=[f"R{number}" for number in numbers]).set_index("id")[[*INPUTS, "y"]]

    def send(self, rows):
        """To the model, and to the rows that it should hold."""
        expected = pd.concat([self.expected, rows[~rows.index.isin(self.expected.index)]])
        expected.update(rows)
        self.model.partial_fit(rows.reset_index())
        if not expected.equals(self.expected):
            self.earlier.append(self.expected)
        self.expected = expected

    def some(self, seed, count, among=None):
        rows = self.expected if among is None else self.expected[among]
        return rows.sample(min(count, len(rows)), random_state=seed)

    @initialize(
        seed=seeds,
        count=st.sampled_from([8, 30, 70, 150]),
        lags=st.sampled_from([0, 0, 1, 3]),
        delay=st.sampled_from([0, 2]),
        kernel=st.sampled_from(["rbf", "rbf", "linear"]),
    )
    def fit(self, seed, count, lags, delay, kernel):
        size = {"window": 40, "decay": 6, "budget": 30}.get(self.method)
        fixed = {"method": self.method, "size": size, "kernel": kernel, "C": 3.0, "gamma": 0.2, "epsilon": 0.1}
        if self.method == "auto":
            fixed = {"search_seconds": 0.15}
            lags = lags if lags == 1 else None if lags else 0  # one SVM, a whole committee, or one with no history
        self.parameters = fixed | {"target": "y", "id": "id", "time": "time", "lags": lags, "delay": delay}
        self.expected, self.earlier = self.new_rows(seed, count), []
        self.model = TableModel(**self.parameters).fit(self.expected.reset_index())
        self.probes = self.new_rows(seed + 1, 12)[INPUTS].assign(grade=["P", "Q", "R", "new 0"] * 3)

    @rule(seed=seeds, count=st.sampled_from([1, 1, 3, 25]), is_waiting=st.booleans())
    def add(self, seed, count, is_waiting):
        rows = self.new_rows(seed, count)
        self.send(rows[INPUTS] if is_waiting else rows)

    @precondition(lambda self: self.expected["y"].isna().any())
    @rule(seed=seeds, count=st.sampled_from([1, 5, 30]))
    def late_result(self, seed, count):
        rows = self.some(seed, count, self.expected["y"].isna())
        self.send(simulated(np.random.default_rng(seed), len(rows), self.has_classes).set_index(rows.index)[["y"]])

    @rule(seed=seeds, count=st.sampled_from([1, 4]), column=st.sampled_from(["y", "a", "grade"]))
    def correct(self, seed, count, column):
        rows = self.some(seed, count)
        self.send(simulated(np.random.default_rng(seed), len(rows), self.has_classes).set_index(rows.index)[[column]])

    @rule(seed=seeds, number=st.integers(0, 2))
    def new_category(self, seed, number):
        rows = self.new_rows(seed, 2).assign(grade=f"new {number}")
        self.send(rows.assign(y=f"class {number}") if self.has_classes and seed % 2 else rows)

    @rule(
        seed=seeds,
        count=st.sampled_from([1, 3]),
        value=st.sampled_from([3.4e38, -200.0, 9999.0, 500.0, 7e4]),
        column=st.sampled_from(["a", "b", "y"]),
    )
    def wild_value(self, seed, count, value, column):
        column = "a" if self.has_classes and column == "y" else column
        self.send(self.new_rows(seed, count).assign(**{column: value}))

    @rule(seed=seeds)
    def standstill(self, seed):
        rows = self.new_rows(seed, 14)
        self.send(rows.assign(**rows.iloc[0].drop("time")))

    @rule(seed=seeds, minutes=st.sampled_from([-100, -3000, 24_000_000]), is_new=st.booleans())
    def out_of_order(self, seed, minutes, is_new):
        rows = self.new_rows(seed, 1) if is_new else self.some(seed, 1)[["time"]]
        self.made += 1
        shift = pd.Timedelta(minutes=minutes, seconds=self.made / 64)  # no two times are equal
        if len(rows) and rows["time"].dt.year.max() < 2100:
            self.send(rows.assign(time=rows["time"] + shift.round("ms")))

    @precondition(lambda self: len(self.expected) > 5)
    @rule(seed=seeds, count=st.sampled_from([1, 1, 4, 30]))
    def forget(self, seed, count):
        ids = self.some(seed, min(count, len(self.expected) - 4)).index
        self.model.forget(ids)
        self.expected, self.earlier = self.expected.drop(ids), []

    @precondition(lambda self: self.earlier)
    @rule(count=st.integers(1, 3))
    def undo(self, count):
        count = min(count, len(self.earlier))
        self.model.undo(count)
        self.expected, self.earlier = self.earlier[-count], self.earlier[:-count]

    @rule(way=st.sampled_from(["save", "load", "load", "pickle"]))
    def save_and_load(self, way):
        self.model.save(self.path)
        if way != "save":
            self.model = load(self.path) if way == "load" else pickle.loads(pickle.dumps(self.model))

    @invariant()
    def equals_a_new_model(self):
        expected = self.expected.sort_values("time").reset_index()
        held = self.model.rows()[expected.columns]
        pd.testing.assert_frame_equal(
            held.fillna(np.nan), expected.astype({"time": held["time"].dtype}), check_dtype=False
        )
        if not self.model.info()["targets"]["y"]["rows_learned"]:
            return
        ours = self.model.predict(self.probes)
        assert ours["y_predicted"].notna().all()
        if self.method not in (*EXACT, "auto"):
            return
        new = TableModel(**self.parameters).fit(expected)
        theirs = new.predict(self.probes)
        for fact in ("settings", "rows_learned", "rows_waiting", "suspect_labels", "classes"):
            assert self.model.info()["targets"]["y"].get(fact) == new.info()["targets"]["y"].get(fact), fact
        assert ours["unusual_input"].tolist() == theirs["unusual_input"].tolist()
        if self.has_classes:  # a tie may fall either way
            chances = theirs.filter(like="probability").to_numpy()
            is_clear = np.ptp(np.sort(chances, axis=1)[:, -2:], axis=1) > 1e-3
            assert ours["y_predicted"][is_clear].tolist() == theirs["y_predicted"][is_clear].tolist()
        else:
            statuses = new.rows(details=True)
            deviation = statuses["y"][statuses["y_status"] == "trusted"].std(ddof=0)
            assert_allclose(ours["y_predicted"], theirs["y_predicted"], atol=1e-3 * deviation + 1e-9, rtol=0)


FOR_CLASSES_ONLY = ("error-driven", "density-kkt", "hypersphere")
CASES = [(method, False) for method in ("auto", *METHODS) if method not in FOR_CLASSES_ONLY]
CASES += [(method, True) for method in ("auto", *METHODS) if method != "clustered"]


@pytest.mark.parametrize(("method", "has_classes"), CASES)
def test_any_sequence_of_changes(method, has_classes):
    examples = int(os.environ.get("LIVESVM_EXAMPLES", 8 if method in EXACT else 5 if method == "auto" else 2))
    with warnings.catch_warnings(action="ignore", category=TableWarning):
        run_state_machine_as_test(
            lambda: TableMachine(method, has_classes),
            settings=settings(max_examples=examples, stateful_step_count=25, phases=[Phase.generate]),
        )
