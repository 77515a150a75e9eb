"""The routes that answer the plant's questions, files as bodies and answers, metrics and OpenAPI."""

import json
import shutil
import tempfile
import zipfile
from io import BytesIO, StringIO

import pandas as pd
import pytest
from fastapi.testclient import TestClient
from prometheus_client.parser import text_string_to_metric_families

from livesvm import load
from livesvm.limits import MOST_REQUEST_ROWS
from livesvm.serve.app import create_app
from livesvm.serve.service import Service
from livesvm.serve.uploads import XLSX
from tests.plant import COILS, PREDICTED, TARGET, quick, results

NEW = COILS[260:263].drop(columns=TARGET)
ROWS = NEW.to_dict("records")
CSV_IN = {"content-type": "text/csv"}
CSV_OUT = {"accept": "text/csv"}


@pytest.fixture(scope="module")
def mill_file(tmp_path_factory):
    model = quick(group="grade").fit(COILS[:200])
    model.update(COILS[200:260])
    model.save(path := tmp_path_factory.mktemp("made") / "mill.lsvm")
    return path


@pytest.fixture
def path(mill_file, tmp_path):
    return shutil.copy(mill_file, tmp_path / "mill.lsvm")


@pytest.fixture
def client(path):
    return client_of(path)


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """Where temporary files go."""
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def client_of(path, token=None, log=False):
    return TestClient(create_app(Service(path), token, None, log))


def answered(response):
    assert response.status_code == 200, response.text
    return response.json()


def metrics(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return {(sample.name.removeprefix("livesvm_"), *sample.labels.values()): sample.value for sample in samples}


def test_predict_takes_the_models_options_and_gives_ids_and_the_version(client, path):
    options = {"level": 0.5, "spec": [f"{TARGET}=430:"], "explain": True, "similar": 2}
    model = load(path)
    answer = answered(client.post("/predict", json={"rows": ROWS} | options))
    expected = model.predict(NEW, **options)
    given = pd.DataFrame(answer["rows"], NEW.index)
    pd.testing.assert_frame_equal(given[expected.columns], expected, check_dtype=False)
    assert (given["coil"].tolist(), answer["version"]) == (NEW["coil"].tolist(), model.version_)
    for bad in {"level": 2}, {"spec": ["absent=1:"]}, {"similar": -1}, {"explain": "yes"}:
        assert client.post("/predict", json={"rows": ROWS} | bad).status_code == 422


@pytest.mark.parametrize(("default", "asked"), [(False, None), (False, True), (True, None), (True, False)])
def test_a_requests_own_log_wins(path, default, asked):
    answer = answered(client_of(path, log=default).post("/predict", json={"rows": ROWS, "log": asked}))
    is_logged = default if asked is None else asked
    assert (len(load(path).rows(waiting=True)), answer["version"]) == (3 * is_logged, load(path).version_)


def test_logged_rows_get_their_results_from_the_lab(client, path):
    answered(client.post("/predict?log=true", content=NEW[:1].to_csv(index=False), headers=CSV_IN))
    answered(client.post("/predict", json={"rows": ROWS[1:], "log": True}))
    answer = answered(client.post("/learn", json={"lab": results(COILS[260:262]).to_dict("records")}))
    assert (answer["labelled"], answer["version"]) == (2, load(path).version_)
    for logs, kinds in ("true", ["log", "update"]), ("false", ["update", "update"]):
        assert [each["kind"] for each in answered(client.get(f"/history?logs={logs}&last=2"))["changes"]] == kinds
    assert "lab" in client.post("/learn", json={}).json()["detail"]


def test_the_views_are_the_models(client, path):
    model = load(path)
    assert answered(client.get("/status")) == model.status(interface="http")
    assert answered(client.get("/trend?count=7")) == {"targets": model.trend(7), "version": model.version_}
    assert answered(client.get("/columns"))["columns"] == model.columns()
    assert client.get("/trend?count=0").status_code == 422


def test_suggest_from_json_or_a_file(client, path):
    request = {"aim": [f"{TARGET}=450"], "vary": ["coiling_temperature", "carbon"]}
    notes = []
    expected = load(path).suggest(NEW, notes=notes, **request).assign(coil=NEW["coil"])
    for response in (
        client.post("/suggest", json={"rows": ROWS} | request),
        client.post("/suggest", params=request, content=NEW.to_csv(index=False), headers=CSV_IN),
    ):
        answer = answered(response)
        pd.testing.assert_frame_equal(pd.DataFrame(answer["rows"], NEW.index), expected, check_like=True)
        assert answer["notes"] == [note.plain("http") for note in notes]
    assert client.post("/suggest", json={"rows": ROWS} | request | {"vary": ["absent"]}).status_code == 422


def test_retune_takes_a_spec(client):
    answered(client.post("/retune", json={"spec": [f"{TARGET}=:9000"]}))
    assert answered(client.post("/predict", json={"rows": ROWS}))["rows"][0][f"{TARGET}_in_spec"] > 0.95


def test_every_dialect_gives_the_same_predictions(client, scratch):
    expected = answered(client.post("/predict", json={"rows": ROWS}))["rows"]
    german = "Schicht früh\n\n" + NEW.to_csv(index=False, sep=";", decimal=",")
    NEW.to_excel(workbook := BytesIO(), index=False)
    for query, kind, body in (
        ("?encoding=cp1252", "text/csv", german.encode("cp1252")),
        ("", 'text/csv; charset="UTF-16"', NEW.to_csv(index=False, sep="\t").encode("utf-16")),
        ("", XLSX, workbook.getvalue()),
    ):
        assert answered(client.post(f"/predict{query}", content=body, headers={"content-type": kind}))["rows"] == [
            pytest.approx(row) for row in expected
        ]
    assert list(scratch.iterdir()) == []


def test_csv_comes_back_with_its_notes_and_no_formula(client, path):
    body = NEW.assign(coil=["=1+1", "b", "c"]).to_csv(index=False) + "Total,,1,1,1,1,1\n"
    response = client.post("/predict?similar=2", content=body, headers=CSV_IN | CSV_OUT)
    table = pd.read_csv(StringIO(response.text))
    expected = load(path).predict(NEW, similar=2)
    assert table.columns.tolist() == [*NEW, *expected, "livesvm_notes"]
    assert table[PREDICTED].tolist() == pytest.approx(expected[PREDICTED].tolist())
    assert (table["coil"][0], table["similar_ids"][0].split("; ")) == ("'=1+1", expected["similar_ids"].iloc[0])
    assert "'Total', is skipped" in table["livesvm_notes"][0]
    assert (response.headers["livesvm-notes"], response.headers["livesvm-version"]) == ("footer", load(path).version_)
    held = pd.read_csv(StringIO(client.get("/rows?last=2", headers=CSV_OUT).text))
    assert held["coil"].tolist() == ["C00259", "C00260"]
    assert client.get("/rows?waiting=true", headers=CSV_OUT).text.startswith("coil,")


@pytest.mark.parametrize(
    ("accepted", "kind"),
    [
        ("text/csv, */*", "text/csv"),
        ("application/json, text/csv", "application/json"),
        ("application/json;q=0.5, text/csv", "text/csv"),
        ("text/csv;q=0", "application/json"),
    ],
)
def test_csv_is_given_only_to_those_who_prefer_it(client, accepted, kind):
    response = client.post("/predict", json={"rows": ROWS}, headers={"accept": accepted})
    assert (response.status_code, response.headers["content-type"].partition(";")[0]) == (200, kind)


def swollen_workbook():
    with zipfile.ZipFile(body := BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", bytes(130_000_000))
    return body.getvalue()


GOOD = COILS[260:263].to_csv(index=False)
BAD_FILES = {
    "a misspelt option": ("dryrun=true", "text/csv", lambda: GOOD, "dryrun"),
    "an unknown encoding": ("encoding=hex", "text/csv", lambda: GOOD, "not a known encoding"),
    "another encoding": ("name=lab.csv", "text/csv", lambda: GOOD.encode("utf-16"), "lab.csv is not utf-8 text"),
    "empty": ("", "text/csv", lambda: "", "The body has no rows"),
    "long": ("", "text/csv", lambda: "a,b\n" + "1,2\n" * (MOST_REQUEST_ROWS + 1), "over the limit of 10,000"),
    "blank lines": ("", "text/csv", lambda: GOOD + "\n" * 5_000_000, "lines"),
    "ragged": ("", "text/csv", lambda: "a," * 9000 + "\n" + "1\n" * 9000, "rows × columns"),
    "sparse": ("", "text/csv", lambda: "1 3000:1\n" * 1000, "cells, over the limit"),
    "a long cell": ("", "text/csv", lambda: GOOD.replace("C00261", "x" * 10_001), "characters in a cell"),
    "no workbook": ("", XLSX, lambda: GOOD, "The body is plain text"),
    "a swollen workbook": ("", XLSX, swollen_workbook, "bytes when unpacked"),
    "options beside JSON": ("dry_run=true", "application/json", lambda: json.dumps({"rows": ROWS}), "in the body"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_is_refused_and_leaves_nothing(client, path, scratch, name):
    query, kind, body, words = BAD_FILES[name]
    before = path.read_bytes()
    response = client.post(f"/learn?{query}", content=body(), headers={"content-type": kind})
    assert (response.status_code, words in response.text.replace("\\u00d7", "×")) == (422, True), response.text
    assert (path.read_bytes(), list(scratch.iterdir()), "scratch" in response.text) == (before, [], False)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"origin": "http://testserver"}, 200),
        ({"origin": "https://proxy.example", "sec-fetch-site": "same-origin"}, 200),
        ({"origin": "http://testserver:81"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "same-site"}, 403),
        ({"content-type": "application/x-www-form-urlencoded"}, 415),
        ({"content-type": "multipart/form-data; boundary=text/csv"}, 415),
        ({"content-type": "text/plain; text/csv"}, 415),
    ],
)
def test_only_our_own_page_may_make_a_change(client, path, headers, status):
    assert client.post("/learn", content=GOOD, headers=CSV_IN | headers).status_code == status
    assert len(load(path).ids_) == (263 if status == 200 else 260)


def test_an_undo_is_overtaken_by_an_update_but_not_by_a_log(client, path):
    shown = answered(client.post("/undo", json={"dry_run": True}))["undone"]
    answered(client.post("/learn", content=GOOD, headers=CSV_IN))
    assert client.post("/undo", json={"expect": shown}).status_code == 409
    assert answered(client.get("/info"))["rows_held"] == len(load(path).ids_) == 263
    shown = answered(client.post("/undo", json={"dry_run": True}))["undone"]
    answered(client.post("/predict", json={"rows": [ROWS[0] | {"coil": "logged"}], "log": True}))
    assert answered(client.post("/undo", json={"expect": shown}))["undone"] == shown


def test_metrics_follow_the_status_and_keep_no_stale_label(client):
    stuck = COILS[260:320].assign(coiling_temperature=611.0)
    answered(client.post("/learn", json={"rows": stuck.to_dict("records")}))
    health = answered(client.get("/status"))["targets"][TARGET]
    found = metrics(client)
    for name in "rmse", "bias", "coverage":
        assert found[f"status_{name}", TARGET] == health["recent"][name]
    assert found["group_rmse", "SPHC", TARGET] == health["groups"]["SPHC"]["rmse"]
    assert found["baseline_rmse", "mean", TARGET] == health["baselines"]["mean"]["rmse"]
    assert found["alarm", "coiling_temperature", "stuck_sensor"] == 1 <= found["alarms",]

    answered(client.post("/undo", json={}))
    answered(client.post("/forget", json={"ids": COILS[:260].query("grade == 'SPHC'")["coil"].tolist()}))
    assert [key for key in metrics(client) if "SPHC" in key or "stuck_sensor" in key] == []


def test_openapi_follows_the_model_and_hides_it_without_the_token(path):
    client = client_of(path, "opening")
    for address in "/", "/docs", "/openapi.json", "/page/main.js":
        response = client.get(address)
        assert (response.status_code, "carbon" in response.text) == (200, False)
        assert "frame-ancestors 'none'" in response.headers["content-security-policy"]
    assert {client.get(address).status_code for address in ("/columns", "/status", "/trend", "/metrics")} == {401}

    client.headers["authorization"] = "Bearer opening"
    document = answered(client.get("/openapi.json"))
    row = document["components"]["schemas"]["InputRow"]
    assert (row["required"], row["properties"]["grade"]["examples"][0]) == (load(path).features_, "Q235B")
    for route in "/predict", "/suggest", "/learn":
        example = document["paths"][route]["post"]["requestBody"]["content"]["application/json"]["example"]
        answered(client.post(route, json=example))
    assert len(load(path).ids_) == 260
    answered(client.post("/retune", json={"ignore": "carbon"}))
    assert "carbon" not in answered(client.get("/openapi.json"))["components"]["schemas"]["InputRow"]["properties"]


def test_a_library_is_sent_once(client):
    first = client.get("/page/plotly.min.js")
    again = client.get("/page/plotly.min.js", headers={"if-none-match": first.headers["etag"]})
    assert (first.status_code, again.status_code) == (200, 304)
