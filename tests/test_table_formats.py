"""Table models that a release wrote open whole, predict as they did, and go on learning."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from filelock import FileLock

from livesvm import ModelFileError, TableModel, load
from livesvm.table.shared import SharedModel
from tests import fixture_models

pytestmark = pytest.mark.filterwarnings("ignore::livesvm.TableWarning")

FOLDERS = sorted(fixture_models.FOLDER.glob("format-*/tables"))
FILES = [path for folder in FOLDERS for path in sorted(folder.glob("*.lsvm"))]


def copied(source, folder):
    source = source if isinstance(source, Path) else FOLDERS[0] / f"{source}.lsvm"
    for each in source.parent.glob(f"{source.name}*"):
        shutil.copy(each, folder)
    return folder / source.name, json.loads(source.with_suffix(".json").read_text())


def assert_as_it_was(model, expected):
    predicted = model.predict(pd.DataFrame(expected["probe"])).drop(columns="unusual_reason")
    pd.testing.assert_frame_equal(
        predicted, pd.DataFrame(expected["predicted"]), check_dtype=False, rtol=2e-4, atol=1e-4
    )
    ids = model.ids_.tolist()
    assert expected["ids"] in (ids, {"count": len(ids), "last": ids[-10:]})
    info = model.info()
    for fact in ("id", "features", "ignored", "rows_seen", "rows_held"):
        assert info[fact] == expected["info"][fact]
    for name, facts in expected["info"]["targets"].items():
        for fact in ("task", "settings", "rows_learned", "rows_waiting", "suspect_labels", "classes"):
            assert info["targets"][name].get(fact) == facts.get(fact)


@pytest.mark.parametrize("source", FILES, ids=lambda path: f"{path.parents[1].name}-{path.stem}")
def test_it_opens_as_it_was_and_goes_on_learning(source, tmp_path):
    path, expected = copied(source, tmp_path)
    assert_as_it_was(old := load(path), expected)
    old.save(path)
    assert_as_it_was(load(path), expected)
    assert list(tmp_path.iterdir()) == [path]

    more = pd.DataFrame(expected["more"])
    with SharedModel(path).changing() as model:
        assert model.update(more).counts.added == len(more)
    model = load(path)
    assert len(model.ids_) == len(old.ids_) + len(more)
    for name in (name for name, settings in model.settings_.items() if not settings.lags):
        misses = [each.predict(more)[f"{name}_predicted"] for each in (model, old)]
        misses = [
            (each != more[name]).mean() if name in model.classes_ else (each - more[name]).std() for each in misses
        ]
        assert misses[0] <= 1.3 * misses[1] + 0.1


@pytest.mark.parametrize(
    "name", ["exact", "decay", "lags", "dates", "several-targets", "killed", "long-window", "automatic"]
)
def test_after_a_change_it_is_the_model_of_its_records(name, tmp_path):
    path, expected = copied(name, tmp_path)
    model = load(path).partial_fit(pd.DataFrame(expected["more"]))
    probe = pd.DataFrame(expected["probe"])
    parameters = model.get_params() | {"ignore": ()}
    new = TableModel(**parameters).fit(model.rows()).predict(probe).filter(like="_predicted")
    pd.testing.assert_frame_equal(model.predict(probe)[new.columns], new, atol=0.07)


def test_the_first_fixture_too():
    model = load(path := fixture_models.FOLDER / "format-1" / "table.lsvm")
    X = fixture_models.rows(1000, 1010)[0]
    probe = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "kind": np.where(X[:, 2] > 0, "hot", "cold")})
    expected = json.loads(path.with_suffix(".json").read_text())["saved"]
    np.testing.assert_allclose(model.predict(probe).select_dtypes(float).to_numpy().ravel(), expected, atol=1e-3)


def test_an_id_that_aged_out_is_skipped_and_can_be_forgotten(tmp_path):
    path, expected = copied("long-window", tmp_path)
    model = load(path)
    row = expected["more"][0] | {model.id: "C00001"}
    assert model.update([row]).counts.aged_out == 1
    model.forget("C00001").save(path)
    assert b"C00001" not in path.read_bytes()


def test_rows_that_were_merged_and_let_go_are_not_lost(tmp_path):
    path, expected = copied("long-budget", tmp_path)
    weight = next(iter(load(path).fitted_targets().values())).estimator.weights_.sum()
    load(path).partial_fit(pd.DataFrame(expected["more"])).save(path)
    model = load(path)
    assert next(iter(model.fitted_targets().values())).estimator.weights_.sum() >= weight
    with pytest.raises(ValueError, match=r"0\.1 merged"):
        model.forget(model.ids_[:50])


def test_a_command_converts_the_file_unless_an_old_server_has_it(tmp_path, run):
    path, expected = copied("killed", tmp_path)
    stale = load(path)
    pd.DataFrame(expected["more"]).to_csv("more.csv", index=False)
    with FileLock(f"{path}.serving"):
        assert "Stop it first" in run("update more.csv --model killed.lsvm", status=1).err
    run("update more.csv --model killed.lsvm")
    assert sorted(each.name for each in tmp_path.iterdir()) == ["killed.lsvm", "more.csv"]
    with pytest.raises(ModelFileError, match="has change 2"):
        stale.save(path)


def test_a_damaged_journal_is_named(tmp_path):
    path, _ = copied("killed", tmp_path)
    with closing(sqlite3.connect(f"{path}.journal", isolation_level=None)) as connection:
        connection.execute("UPDATE entries SET crc = 0 WHERE number = 2")
    with pytest.raises(ModelFileError, match="journal is damaged at entry 2"):
        load(path)
