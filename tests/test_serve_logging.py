"""Logged predictions that come in a burst."""

import errno
import time

import pytest
from fastapi.testclient import TestClient
from numpy.testing import assert_allclose

from livesvm import TableModel, load
from livesvm.persist import database
from livesvm.serve import backlog
from livesvm.serve.app import create_app
from livesvm.serve.service import Service
from livesvm.simulate import distillation_column
from tests.plant import COILS, PREDICTED, TARGET, quick

ROWS = COILS[200:260].drop(columns=TARGET).to_dict("records")
RESULTS = COILS[200:260][["coil", TARGET]].to_dict("records")


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(backlog, "_BURST_SECONDS", 60)
    monkeypatch.setattr(backlog, "_WAIT_SECONDS", 60)
    quick(ordered=True).fit(COILS[:200]).save(tmp_path / "m")
    return tmp_path / "m"


def serving(path):
    return TestClient(create_app(Service(path), None, None, log=True))


def predict(client, row):
    return client.post("/predict", json={"rows": [row]})


def test_a_burst_is_stored_together_with_the_very_predictions_that_were_given(path):
    with serving(path) as client:
        given = [predict(client, row).json()["rows"][0] for row in ROWS[:20]]
        assert len(load(path).ids_) == 201
        assert client.post("/learn", json={"rows": [RESULTS[0] | {TARGET: 300}]}).json()["labelled"] == 1
        given += [predict(client, row).json()["rows"][0] for row in ROWS[20:30]]
        assert client.post("/learn", json={"lab": RESULTS[1:25]}).json()["labelled"] == 24
        given += [predict(client, row).json()["rows"][0] for row in ROWS[30:]]
    logged = load(path).rows(details=True)[200:]  # the rest were stored as the service stopped
    assert logged["coil"].tolist() == [row["coil"] for row in ROWS]
    for column in (PREDICTED, f"{TARGET}_high"):
        assert_allclose(logged[column], [row[column] for row in given], rtol=1e-12)


def test_a_burst_is_stored_unasked(path, monkeypatch):
    monkeypatch.setattr(backlog, "_WAIT_SECONDS", 0.05)
    with serving(path) as client:
        for row in ROWS[:5]:
            predict(client, row)
        deadline = time.monotonic() + 60
        while len(load(path).ids_) < 205:
            assert time.monotonic() < deadline


def test_an_odd_row_in_a_burst_is_answered_as_it_would_be_alone(path):
    with serving(path) as client:
        for row in ROWS[:3]:
            predict(client, row)
        assert predict(client, ROWS[3] | {"coil": None}).status_code == 422
        assert predict(client, ROWS[3]).status_code == predict(client, ROWS[4]).status_code == 200
        assert [note["kind"] for note in predict(client, ROWS[4] | {"carbon": 0.2}).json()["notes"]] == ["not_logged"]
        predict(client, ROWS[5]), predict(client, ROWS[6])
        assert client.post("/forget", json={"ids": [ROWS[6]["coil"]]}).json() == {"forgotten": 1}
    assert len(load(path).ids_) == 206


def test_rows_are_kept_while_the_disk_fails_and_no_more_are_taken(path, monkeypatch):
    def fail(connection):
        raise OSError(errno.ENOSPC, "No space left on device")

    with serving(path) as client:
        for row in ROWS[:5]:
            predict(client, row)
        with monkeypatch.context() as patch:
            patch.setattr(database, "commit", fail)
            assert client.get("/rows").json()["total"] == 201
            assert predict(client, ROWS[5]).status_code == 507
        assert client.get("/rows").json()["total"] == 205


def test_a_soft_sensors_rows_follow_those_that_are_not_yet_stored(path):
    process, samples = distillation_column(4000)
    model = TableModel("impurity").fit(process[:3900], lab=samples[:-3])
    model.save(path := path.with_name("column"))
    rows = process[3900:].astype({"time": str}).to_dict("records")
    with serving(path) as client:
        given = [predict(client, row).json()["rows"][0] for row in rows]
        assert len(load(path).ids_) < 3910
    assert_allclose([row["impurity_predicted"] for row in given], model.predict(process[3900:]).iloc[:, 0], atol=0.02)
    assert [row["unusual_reason"] for row in given] == model.predict(process[3900:])["unusual_reason"].tolist()
