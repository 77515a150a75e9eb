"""Saving and loading."""

import errno
import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from livesvm import IncrementalSVC, IncrementalSVR, ModelFileError, load, modelfile
from tests import fixture_models
from tests.reference import outputs
from tests.samples import ESTIMATORS, simulate

ROOT = Path(__file__).parents[1]


@pytest.fixture
def saved(tmp_path):
    X, y = simulate(IncrementalSVC(), 30, classes=3)
    IncrementalSVC().fit(sparse.csr_matrix(X), y).save(tmp_path / "model.lsvm")
    return tmp_path / "model.lsvm"


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_resuming_equals_never_stopping(estimator, tmp_path):
    model = estimator()
    X, y = simulate(model, 400, classes=3)
    model.fit(X[:300], y[:300]).forget(range(0, 50, 3)).save(tmp_path / "model.lsvm")
    resumed = load(tmp_path / "model.lsvm")
    assert_array_equal(outputs(resumed, X), outputs(model, X))
    for row in range(300, 400):
        for each in (model, resumed):
            each.partial_fit(X[[row]], y[[row]]).forget([row - 200])
    assert_array_equal(resumed.ids_, model.ids_)
    assert_array_equal(outputs(resumed, X), outputs(model, X))


def test_names_labels_and_parameters_survive(tmp_path):
    frame = pd.DataFrame({"厚度": [1.0, 2, 3], "b": [0.0, 1, 0]})
    model = IncrementalSVC(class_weight={"合格": np.float32(2)}, C=np.int64(3), random_state=np.random.RandomState(0))
    model.fit(frame, pd.Series(["合格", "scrap", "合格"]), ids=["007", 7, 2**70]).save(tmp_path / "model.lsvm")
    loaded = load(tmp_path / "model.lsvm")
    assert (loaded.class_weight, loaded.C, loaded.ids_.tolist()) == ({"合格": 2}, 3, ["007", 7, 2**70])
    assert_array_equal(loaded.feature_names_in_, model.feature_names_in_, strict=True)
    assert_array_equal(loaded.predict(frame), model.predict(frame), strict=True)


def test_a_forgotten_row_is_not_in_the_file(tmp_path):
    X, y = simulate(IncrementalSVC(), 30)
    labels = np.where(np.arange(30) == 0, "secret label", y.astype(str))
    model = IncrementalSVC().fit(X, labels, ids=["secret id", *range(29)]).forget(["secret id"])
    model.save(tmp_path / "model.lsvm")
    for content in ((tmp_path / "model.lsvm").read_bytes(), pickle.dumps(model)):
        assert X[1, 0].tobytes() in content
        assert not any(trace in content for trace in (b"secret", *(value.tobytes() for value in X[0])))


def test_any_damage_is_noticed(saved):
    whole, random = saved.read_bytes(), np.random.default_rng(0)
    for place in random.integers(0, len(whole), int(os.environ.get("LIVESVM_FUZZ", 400))):
        for damaged in (
            whole[:place],
            whole[:place] + bytes([whole[place] ^ random.integers(64, 256)]) + whole[place + 1 :],
        ):
            saved.write_bytes(damaged)
            with pytest.raises(ModelFileError, match="damaged"):
                load(saved)


def huge_claim():
    header = json.dumps({"livesvm.json": {"dtype": "U8", "shape": [2**50], "data_offsets": [0, 2**50]}}).encode()
    return len(header).to_bytes(8, "little") + header


@pytest.mark.parametrize(
    "content",
    [b"", b"a,b\n1,2\n", pickle.dumps(IncrementalSVR()), safetensors.numpy.save({"w": np.ones(3)}), huge_claim()],
)
def test_foreign_files_are_refused(content, saved):
    saved.write_bytes(content)
    with pytest.raises(ModelFileError, match="not a livesvm model"):
        load(saved)


def test_a_newer_format_asks_for_an_upgrade(saved, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(modelfile, "FORMAT", modelfile.FORMAT + 1)
        load(saved).save(saved)
    with pytest.raises(ModelFileError, match="newer livesvm"):
        load(saved)


def test_a_full_disk_leaves_the_old_file(saved, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*model\.lsvm"):
        load(saved).forget([0]).save(saved)
    assert (saved.read_bytes(), list(saved.parent.iterdir())) == (before, [saved])


def test_saving_keeps_permissions_and_links(saved):
    saved.chmod(0o600)
    (link := saved.with_name("link.lsvm")).symlink_to(saved)
    load(link).forget([0]).save(link)
    assert (link.is_symlink(), saved.stat().st_mode & 0o777, len(load(saved).ids_)) == (True, 0o600, 29)


@pytest.mark.parametrize("name", fixture_models.models())
def test_kept_models_open_and_go_on_learning(name):
    paths = list(fixture_models.FOLDER.glob(f"format-*/{name}.lsvm"))
    assert paths
    for path in paths:
        model, expected = load(path), json.loads(path.with_suffix(".json").read_text())
        assert_allclose(fixture_models.advance(name, model, 80, 80), expected["saved"], atol=1e-3)
        assert_allclose(fixture_models.advance(name, model, 80, 100), expected["after more rows"], atol=0.02)


def test_a_subclass_is_refused_rather_than_saved_without_its_rows(tmp_path):
    class Mine(IncrementalSVR):
        pass

    with pytest.raises(TypeError, match="Mine"):
        Mine().fit([[0], [1]], [0, 1]).save(tmp_path / "model.lsvm")


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on address space")
def test_false_contents_with_a_true_checksum_are_refused_under_a_memory_cap(tmp_path):
    done = subprocess.run([sys.executable, "-m", "tests.forgeries", tmp_path], capture_output=True, text=True, cwd=ROOT)
    assert done.returncode == 0, done.stdout[-300:] + done.stderr[-2000:]
    assert int(done.stdout.split()[-1]) > 0
