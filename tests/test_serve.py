import errno
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import numpy as np
import pytest

from benchmarks.server import running
from livesvm import ModelFileError, TableModel, load
from livesvm.serve.service import Service
from livesvm.simulate import strip_mill
from livesvm.table.journal import Journal
from livesvm.table.storage import changing_model, serving_model

COILS = strip_mill(400)
ROWS = COILS.to_dict("records")


@pytest.fixture
def model(tmp_path):
    TableModel("tensile_strength", "coil", search_seconds=0).fit(COILS[:300]).save(tmp_path / "mill.lsvm")
    return tmp_path / "mill.lsvm"


def test_a_days_work(model):
    secret = ROWS[300] | {"coil": "secret id", "carbon": 0.1234567}
    with running(model) as (_, client):
        assert client.post("/predict", json={"rows": ROWS[300:]}).json()["rows"] == load(model).predict(
            COILS[300:]
        ).to_dict("records")
        assert client.post("/learn", json={"rows": [secret, *ROWS[300:350]]}).json()["added"] == 51
        assert len(load(model).ids_) == client.get("/info").json()["rows_held"] == 351
        with pytest.raises(ValueError, match="server is using"), changing_model(model):
            pass
        assert client.post("/forget", json={"ids": ["secret id"]}).json() == {"forgotten": 1}
        assert not any(
            trace in file.read_bytes() for file in model.parent.iterdir() for trace in (b"secret", b"0.1234567")
        )
        client.post("/learn", json={"rows": ROWS[350:]})
        metrics = client.get("/metrics").text
        assert all(
            line in metrics
            for line in ("livesvm_rows_held 400.0", "livesvm_recent_mae{", 'seconds_count{route="learn"} 2.0')
        )

        for status, request in (
            (422, {"url": "/learn", "json": {"rows": [ROWS[0] | {"coil": "bad", "carbon": "trace"}]}}),
            (422, {"url": "/predict", "json": {"rows": [{}] * 10_001}}),
            (404, {"url": "/forget", "json": {"ids": ["C00001", "absent"]}}),
            (415, {"url": "/forget", "content": '{"ids": ["C00001"]}', "headers": {"content-type": "text/plain"}}),
            (400, {"url": "/forget", "json": {"ids": ["C00001"]}, "headers": {"host": "elsewhere.example"}}),
            (413, {"url": "/learn", "json": {"rows": [{"note": "x" * 2**23}]}}),
            (
                413,
                {"url": "/learn", "content": iter([b" " * 2**20] * 9), "headers": {"content-type": "application/json"}},
            ),
        ):
            assert client.post(**request).status_code == status
    assert (len(load(model).ids_), Journal(model).entries()) == (400, [])


def test_a_token_is_enforced_and_schemathesis_finds_no_server_error(model):
    with running(model, "--token", "opening") as (_, client):
        assert [
            client.get("/info", headers={"authorization": f"Bearer {each}"}).status_code
            for each in ("wrong", "opening")
        ] == [401, 200]
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{client.base_url}/openapi.json", "--seed=0"]
        options = ["--checks=not_a_server_error", "--max-examples=40", "--header=Authorization: Bearer opening"]
        done = subprocess.run(command + options, cwd=model.parent, capture_output=True, text=True)
        assert (done.returncode, "passed" in done.stdout) == (0, True), done.stdout + done.stderr


def test_no_acknowledged_row_is_lost_to_a_kill(model):
    random, acknowledged = np.random.default_rng(0), set(COILS["coil"][:300])

    def send(client, route, name):
        with suppress(httpx.TransportError):
            for number in range(5000):
                row = ROWS[number % 400] | {"coil": f"{name} {number}"}
                client.post(route, json={"rows": [row]}).raise_for_status()
                acknowledged.update([row["coil"]] if route == "/learn" else [])

    for kill in range(int(os.environ.get("LIVESVM_KILLS", 3))):
        with running(model) as (process, client), ThreadPoolExecutor(3) as pool:
            client.post("/learn", json={"rows": [ROWS[0] | {"coil": f"first {kill}"}]})
            senders = [
                pool.submit(send, client, route, f"{kill} {at}")
                for at, route in enumerate(("/learn", "/learn", "/predict"))
            ]
            time.sleep(random.uniform(0.05, 0.6))
            process.kill()
            [sender.result() for sender in senders]
        assert acknowledged <= set(load(model).ids_)
    with changing_model(model) as changed:
        changed.forget("C00001")
    assert len(acknowledged) > 310
    assert acknowledged - {"C00001"} <= set(load(model).ids_)


@pytest.mark.parametrize("failing", ["append", "write_checkpoint"])
def test_a_change_that_cannot_be_stored_is_not_made(model, failing, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with serving_model(model) as live:
        service = Service(live, model)
        with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):  # noqa: PT012
            patch.setattr(Journal if failing == "append" else TableModel, failing, full)
            service.learn(ROWS[300:310]) if failing == "append" else service.forget(["C00001"])
        service.learn(ROWS[310:315])
        assert live.ids_.tolist() == load(model).ids_.tolist() == [*COILS["coil"][:300], *COILS["coil"][310:315]]


def test_a_crash_between_saving_and_clearing_the_journal_replays_nothing(model, monkeypatch):
    with serving_model(model) as live:
        service = Service(live, model)
        service.learn(ROWS[300:301])
        monkeypatch.setattr(Journal, "clear", lambda self: None)
        service.forget(["C00301"])
    assert (len(Journal(model).entries()), len(load(model).ids_)) == (1, 300)


def test_a_missing_extra_gives_the_install_command(model):
    script = "import sys; sys.modules['uvicorn'] = None; from livesvm.cli import main; main()"
    assert (
        'pip install ".[serve]"'
        in subprocess.run(
            [sys.executable, "-c", script, "serve", "--model", model], capture_output=True, text=True
        ).stderr
    )


def test_python_sees_the_journal_and_cannot_write_under_a_server(model):
    with serving_model(model) as live:
        Service(live, model).learn(COILS[300:305].to_dict("records"))
        loaded = load(model)
        assert len(loaded.ids_) == 305
        with pytest.raises(ValueError, match="A server is using"):
            loaded.save(model)
    loaded.forget(COILS["coil"][300]).save(model)
    assert len(load(model).ids_) == 304  # the journal's rows do not come back


def test_a_forgotten_row_leaves_the_journal_and_the_file(model):
    row = COILS[300:301].assign(coil="secret", thickness=7.654321)
    with serving_model(model) as live:
        (service := Service(live, model)).learn(row.to_dict("records"))
        assert b"7.654321" in Journal(model).path.read_bytes()
        service.forget(["secret"])
    stored = b"".join(path.read_bytes() for path in model.parent.iterdir())
    assert not any(trace in stored for trace in (b"secret", b"7.654321", np.float64(7.654321).tobytes()))


def test_a_damaged_journal_is_named_or_still_whole(model):
    journal, random, refused = Journal(model), np.random.default_rng(0), 0
    for start in range(300, 320, 5):
        journal.append("checkpoint", COILS[start : start + 5].to_dict("records"))
    whole, entries = journal.path.read_bytes(), journal.entries()
    for place in random.integers(0, len(whole), int(os.environ.get("LIVESVM_FUZZ", 400))):
        for damaged in (whole[: place + 100], whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :]):
            journal.path.write_bytes(damaged)
            try:
                assert journal.entries() == entries
            except (ModelFileError, OSError) as error:
                refused += journal.path.name in str(error)
    assert refused > 0
