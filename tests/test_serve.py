import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

import httpx
import numpy as np
import pandas as pd
import pytest

from benchmarks.server import running
from livesvm import TableModel, load
from livesvm.simulate import strip_mill
from livesvm.table.shared import SharedModel

COILS = strip_mill(400)
ROWS = COILS.to_dict("records")


@pytest.fixture
def model(tmp_path):
    TableModel("tensile_strength", "coil", search_seconds=0).fit(COILS[:300]).save(tmp_path / "mill.lsvm")
    return tmp_path / "mill.lsvm"


def test_a_days_work(model):
    secret = ROWS[300] | {"coil": "secret id", "carbon": 0.1234567}
    expected = load(model).predict(COILS[300:]).assign(coil=COILS["coil"])
    with running(model) as (_, client):
        given = pd.DataFrame(client.post("/predict", json={"rows": ROWS[300:]}).json()["rows"], expected.index)
        pd.testing.assert_frame_equal(given, expected, check_like=True, check_dtype=False, rtol=1e-10)
        assert client.post("/learn", json={"rows": [secret, *ROWS[300:350]]}).json()["added"] == 51
        assert len(load(model).ids_) == client.get("/info").json()["rows_held"] == 351
        assert len(load(shutil.copy(model, model.with_name("copy"))).ids_) == 351
        model.with_name("copy").unlink()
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
    assert (len(load(model).ids_), list(model.parent.iterdir())) == (400, [model])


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


def test_answers_carry_the_notes_and_every_change_is_offered(model, run):
    def post(route, status=200, **body):
        response = client.post(route, json=body)
        assert response.status_code == status, response.text
        return response.json()

    slip = ROWS[300] | {"tensile_strength": 4500}
    with running(model) as (_, client):
        post("/learn", 422, rows=[slip], dryrun=True)
        answer = post("/update", rows=[slip], dry_run=True)
        assert answer["version"] == load(model).version_
        assert post("/learn", rows=[slip]) == answer | {"version": load(model).version_}
        (note,) = answer["notes"]
        assert (note["kind"], note["column"], note["ids"]) == ("suspect_result", "tensile_strength", ["C00301"])
        assert "POST /confirm" in note["message"]
        assert post("/confirm", ids=["C00301"])["confirmed"] == 1
        assert [each["kind"] for each in post("/undo", count=2)["undone"]] == ["confirm", "update"]
        post("/undo", 422)
        mixed = [ROWS[301] | {"tensile_strength": None}, {"coil": "C00001", "tensile_strength": 500}]
        answer = post("/learn", rows=mixed)
        assert (answer["added"], answer["corrected"]) == (1, 1)
        assert client.get("/rows", params={"waiting": True}).json() == {"total": 1, "rows": mixed[:1]}
        assert [client.get(f"/rows?{name}=C00002").json().get("total") for name in ("id", "ids")] == [1, None]
        assert post("/forget", rows=mixed, dry_run=True) == {"forgotten": 2, "ids": ["C00001", "C00302"]}
        lacking = {name: cell for name, cell in ROWS[0].items() if name != "carbon"}
        assert all("'carbon'" in post("/predict", 422, rows=rows)["detail"] for rows in ([lacking], [ROWS[0], lacking]))

        COILS[350:].to_csv("new.csv", index=False)
        run("update new.csv --model mill.lsvm")
        assert client.get("/history").json()["changes"][-1]["source"] == "new.csv"
        model.unlink()
        post("/predict", 503, rows=ROWS[:1])
        TableModel("tensile_strength", "coil", search_seconds=0).fit(COILS[:77]).save(model)
        assert client.get("/info").json()["rows_held"] == 77
    assert len(load(model).ids_) == 77


def test_no_acknowledged_row_is_lost_to_a_kill_while_commands_share_the_file(model):
    random, acknowledged, by_command = np.random.default_rng(0), set(COILS["coil"][:300]), set()

    def send(client, route, name):
        with suppress(httpx.TransportError):
            for number in range(50_000):
                row = ROWS[number % 400] | {"coil": f"{name} {number}"}
                client.post(route, json={"rows": [row]}).raise_for_status()
                acknowledged.update([row["coil"]] if route == "/learn" else [])
                time.sleep(0.02)

    def update(name):
        rows = COILS[:5].assign(coil=[f"{name} {number}" for number in range(5)])
        rows.to_csv(file := model.with_name(f"{name}.csv"), index=False)
        subprocess.run([sys.executable, "-m", "livesvm", "update", file, "--model", model], check=True)
        by_command.update(rows["coil"])

    for kill in range(kills := int(os.environ.get("LIVESVM_KILLS", 3))):
        with ThreadPoolExecutor(4) as pool, running(model) as (process, client):
            jobs = [
                pool.submit(send, client, route, f"{kill} {at}")
                for at, route in enumerate(("/learn", "/learn", "/predict"))
            ]
            jobs.append(pool.submit(update, f"command {kill}"))
            wait(jobs[-1:], timeout=random.uniform(1, 6))  # some kills come before the command's write, some after
            time.sleep(random.uniform(0, 0.3))
            process.kill()
            [job.result() for job in jobs]
        assert acknowledged | by_command <= set(load(model).ids_)
    assert (len(acknowledged) > 310, len(by_command)) == (True, 5 * kills)
    with SharedModel(model).changing() as changed:
        changed.forget("C00001")
    assert (acknowledged - {"C00001"} <= set(load(model).ids_), list(model.parent.glob("mill*"))) == (True, [model])


def test_a_missing_extra_gives_the_install_command(model):
    script = "import sys; sys.modules['uvicorn'] = None; from livesvm.cli import main; main()"
    assert (
        'pip install ".[serve]"'
        in subprocess.run(
            [sys.executable, "-c", script, "serve", "--model", model], capture_output=True, text=True
        ).stderr
    )
