"""POST /retune, and predictions that go on while settings are chosen."""

import errno
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event, Semaphore

import pytest
from anyio import to_thread
from fastapi.testclient import TestClient

from livesvm import TableModel, TableWarning, load
from livesvm.forecast.committee.tuning import Tuner
from livesvm.persist import database
from livesvm.serve import app
from livesvm.serve.bodies import Retuning
from livesvm.serve.service import Service
from livesvm.table import contents
from livesvm.table.parameters import _SETTLED_BY_FIT
from tests.plant import COILS, TARGET, kinds, quick

ROWS = COILS.to_dict("records")
PROBE = {"rows": ROWS[-1:]}
PATIENCE = 30  # seconds, which only a failing test waits for
SLOW_CHANGES = [
    ("/retune", {"ignore": "carbon"}),
    ("/learn", {"rows": ROWS[200:300]}),
    ("/forget", {"ids": COILS["coil"][:50].tolist()}),
]


class Gate:
    """Holds up whoever calls a function, before or after it runs, until it is opened."""

    def __init__(self, monkeypatch, owner, name, is_after=False):
        self.reached = Event()
        self.opened = Event()
        function = getattr(owner, name)

        def held(*arguments):
            result = function(*arguments) if is_after else None
            self.reached.set()
            assert self.opened.wait(2 * PATIENCE)
            return result if is_after else function(*arguments)

        monkeypatch.setattr(owner, name, held)

    def __enter__(self):
        assert self.reached.wait(PATIENCE)

    def __exit__(self, *_):
        self.opened.set()


@pytest.fixture
def path(tmp_path):
    quick().fit(COILS[:200]).save(tmp_path / "mill.lsvm")
    return tmp_path / "mill.lsvm"


@pytest.fixture
def client(path):
    with TestClient(app.create_app(Service(path), None, None)) as client:
        yield client


@pytest.fixture
def pool():
    with ThreadPoolExecutor(64) as pool:
        yield pool


@pytest.fixture
def loads(client, monkeypatch):
    """An entry for each time that the model is loaded."""
    loaded = []
    to_state = contents.to_state
    monkeypatch.setattr(contents, "to_state", lambda *arguments: loaded.append(1) or to_state(*arguments))
    return loaded


def predicted(client, pool):
    return pool.submit(client.post, "/predict", json=PROBE).result(PATIENCE).json()["rows"][0][f"{TARGET}_predicted"]


def predicted_by(path):
    return pytest.approx(load(path).predict_records(PROBE["rows"])[0][f"{TARGET}_predicted"], abs=0.05)


def test_the_route_retunes_and_refuses(client, path):
    answer = client.post("/retune", json={"use": ["width"], "ignore": "carbon", "C": 2}).json()
    assert answer["ignored"] == {"carbon": "as asked", "width": "empty"}
    row = {name: cell for name, cell in ROWS[200].items() if name != "carbon"} | {"width": 1250}
    assert client.post("/learn", json={"rows": [row]}).json()["notes"][0]["kind"] == "column_used"
    for body in {"changed_at": "C00100"}, {"use": "carbn"}, {"dryrun": True}, {"level": None}, {"use": 3}:
        assert client.post("/retune", json=body).status_code == 422
    assert client.post("/retune", json={"changed_at": "C00100", "C": None}).status_code == 200
    assert (load(path).C, load(path).changed_at_, load(path).history()[-1]["source"]) == (None, ["C00100"], "HTTP")
    assert client.post("/undo", json={"count": 3}).status_code == 200
    assert client.get("/info").json()["ignored"] == {}


def test_the_route_takes_every_parameter_that_may_change():
    assert set(TableModel(TARGET).get_params()) - set(Retuning.model_fields) == set(_SETTLED_BY_FIT)


@pytest.mark.parametrize("dry_run", [False, True])
@pytest.mark.parametrize(("route", "body"), SLOW_CHANGES[:2])
def test_predictions_go_on_during_a_search(client, path, pool, loads, monkeypatch, route, body, dry_run):
    before = predicted(client, pool)
    search = Gate(monkeypatch, Tuner, "choose")
    change = pool.submit(client.post, route, json=body | {"dry_run": dry_run})
    with search:
        assert predicted(client, pool) == before
        for other in "/info", "/metrics", "/health":
            assert pool.submit(client.get, other).result(PATIENCE).status_code == 200
    assert change.result().status_code == 200
    after = predicted(client, pool)
    assert (after == before, len(loads)) == (dry_run, 1)
    assert (after, len(load(path).history())) == (predicted_by(path), 1 if dry_run else 2)


@pytest.mark.parametrize(("route", "body"), SLOW_CHANGES)
def test_predictions_keep_off_the_file_while_the_copy_is_saved(client, pool, loads, monkeypatch, route, body):
    before = predicted(client, pool)
    saved = Gate(monkeypatch, database, "commit", is_after=True)
    change = pool.submit(client.post, route, json=body)
    with saved:
        assert predicted(client, pool) == before
    assert change.result().status_code == 200
    assert (predicted(client, pool) != before, len(loads)) == (True, 1)


def test_changes_that_queue_leave_threads_for_predictions(client, path, pool, monkeypatch):
    search = Gate(monkeypatch, Tuner, "choose")
    changes = [pool.submit(client.post, "/retune", json={})]
    with search:
        queued = Semaphore(0)
        run_sync = to_thread.run_sync
        monkeypatch.setattr(to_thread, "run_sync", lambda *work, **how: queued.release() or run_sync(*work, **how))
        changes += [pool.submit(client.post, "/learn", json={"rows": [row]}) for row in ROWS[200:250]]
        assert all(queued.acquire(timeout=PATIENCE) for _ in range(50))
        predicted(client, pool)
    assert {change.result().status_code for change in changes} == {200}
    assert len(load(path).ids_) == 250


def test_a_quick_change_needs_no_copy(client, loads):
    assert client.post("/learn", json={"rows": ROWS[200:201]}).json()["added"] == 1
    assert loads == []


def test_a_change_that_is_tried_twice_is_noted_once(path):
    with pytest.warns(TableWarning) as warned:
        answer = Service(path).learn([row | {"shift": "night"} for row in ROWS[200:300]])
    assert kinds(each.message.note for each in warned) == ["unknown_column"]
    assert [note["kind"] for note in answer["notes"]].count("unknown_column") == 1


def test_a_copy_that_cannot_be_saved_changes_nothing(client, path, pool, monkeypatch):
    def fail(connection):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = predicted(client, pool), path.read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(database, "commit", fail)
        assert client.post("/retune", json={"ignore": "carbon", "use": "width"}).status_code == 507
    assert (predicted(client, pool), path.read_bytes()) == before
    load(path).retune(ignore="grade").save(path)
    assert client.get("/info").json()["ignored"] == {"grade": "as asked"}


def test_predictions_go_on_while_the_command_searches(client, path, pool, run, monkeypatch):
    before = predicted(client, pool)
    search = Gate(monkeypatch, Tuner, "choose")
    command = pool.submit(run, "retune --ignore carbon --model", path)
    with search:
        assert predicted(client, pool) == before
    command.result()
    assert before != predicted(client, pool) == predicted_by(path)


def test_a_file_of_format_1_is_retuned(tmp_path):
    path = Path(shutil.copy(Path(__file__).parent / "fixtures/format-1/tables/exact.lsvm", tmp_path))
    service = Service(path)
    service.retune(use="new sensor")
    assert service.info()["ignored"]["new sensor"] == load(path).ignored_["new sensor"] == "empty"
