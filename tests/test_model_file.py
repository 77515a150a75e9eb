"""Saving and loading."""

import dataclasses
import errno
import json
import os
import pickle
import re
import signal
import stat
import struct
import subprocess
import sys
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from livesvm import ClusteredSVR, IncrementalSVC, IncrementalSVR, ModelFileError, _drafts, _files, load
from livesvm._files import remove_stale_drafts, replacing, require_writable
from livesvm.modelfile import from_tree, to_tree
from livesvm.persist import FORMAT, container
from livesvm.persist.container import SavedModel, SavedRecipe, blaming, pack, read, unpack
from livesvm.persist.migrations import STEPS
from livesvm.persist.schemas import ESTIMATOR_STATES, Array, DictOf, Omissible, OneOf, TupleOf, check
from tests import fixture_models
from tests.reference import outputs
from tests.samples import ESTIMATORS, simulate

ROOT = Path(__file__).parents[1]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions or signals")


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
            with pytest.raises(ModelFileError, match=r"the cache .*damaged"):
                unpack(damaged, "the cache")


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
    with pytest.raises(ModelFileError, match="not a livesvm model"):
        unpack(content, "the cache")


def test_a_newer_format_asks_for_an_upgrade(saved, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(container, "FORMAT", FORMAT + 1)
        load(saved).save(saved)
    with pytest.raises(ModelFileError, match="newer livesvm"):
        load(saved)
    with pytest.raises(ModelFileError, match="newer livesvm"):
        from_tree(SavedModel("FutureSVC", {}, {}), FORMAT + 1)


def test_a_full_disk_leaves_the_old_file(saved, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*model\.lsvm"):
        load(saved).forget([0]).save(saved)
    assert (saved.read_bytes(), list(saved.parent.iterdir())) == (before, [saved])


def write(path, content=b"new"):
    with replacing(path) as file:
        file.write(content)


def others_beside(path):
    return sorted(set(path.parent.iterdir()) - {path})


def test_a_folder_that_cannot_be_synced_does_not_fail_the_save(saved, monkeypatch):
    def files_only(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(os, "fsync", files_only)
    load(saved).forget([0]).save(saved)
    assert len(load(saved).ids_) == 29


PAUSED_WRITER = """
import sys
from livesvm._files import replacing
with replacing(sys.argv[1]) as file:
    file.write(b"from the other process")
    file.flush()
    print("writing", flush=True)
    sys.stdin.read()
"""


@contextmanager
def paused_writer(path):
    """A process in the middle of a save, which it finishes when the block ends."""
    command = [sys.executable, "-c", PAUSED_WRITER, path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "writing\n"
        yield process


@pytest.mark.parametrize("clean", [remove_stale_drafts, lambda path: load(path).save(path)], ids=["alone", "save"])
def test_nothing_stays_of_a_killed_save(clean, saved):
    before = saved.read_bytes()
    with paused_writer(saved) as process:
        process.kill()
        process.wait()
    assert os.name != "posix" or process.returncode == -signal.SIGKILL
    assert others_beside(saved)
    assert saved.read_bytes() == before
    clean(saved)
    assert not others_beside(saved)


def test_a_live_save_is_not_taken_for_a_killed_one(saved):
    with paused_writer(saved) as process:
        write(saved)
    assert process.returncode == 0
    assert saved.read_bytes() == b"from the other process"
    assert not others_beside(saved)


def test_many_writers_at_once_all_succeed(saved):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, [saved] * 200))
    assert not others_beside(saved)


@posix_only
def test_a_draft_removed_before_it_is_locked_is_made_again(saved, monkeypatch):
    def cleaned_first(*arguments):
        monkeypatch.undo()
        remove_stale_drafts(saved)
        assert not others_beside(saved)
        _drafts.fcntl.flock(*arguments)

    monkeypatch.setattr(_drafts.fcntl, "flock", cleaned_first)
    write(saved)
    assert saved.read_bytes() == b"new"


def test_only_this_paths_drafts_are_removed(tmp_path):
    kept = [".a[1].lsvm.notes.part", ".a[1].lsvm.old.0123abcd.part", ".a1.lsvm.0123abcd.part", "a[1].lsvm.part"]
    for name in [*kept, ".a[1].lsvm.0123abcd.part"]:
        (tmp_path / name).touch()
    write(tmp_path / "a[1].lsvm")
    assert {each.name for each in others_beside(tmp_path / "a[1].lsvm")} == set(kept)


@posix_only
def test_without_locks_only_old_drafts_are_removed(saved, monkeypatch):
    def no_locks(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    old = saved.with_name(".model.lsvm.00000000.part")
    recent = saved.with_name(".model.lsvm.11111111.part")
    old.touch()
    recent.touch()
    os.utime(old, (0, 0))
    monkeypatch.setattr(_drafts.fcntl, "flock", no_locks)
    write(saved)
    assert others_beside(saved) == [recent]


def test_the_windows_way_spares_a_live_draft_and_waits_for_a_reader(saved, monkeypatch):
    """Windows is imitated: it will neither delete the open marker nor, at first, replace the file."""
    unlink = Path.unlink
    replace = Path.replace
    in_use = []

    def unlink_unless_open(path, missing_ok=False):
        if path in in_use:
            raise PermissionError(errno.EACCES, "in use")
        unlink(path, missing_ok)

    def refuse_once(draft, target):
        in_use.append(draft.with_suffix(".live"))
        remove_stale_drafts(target)  # the draft is closed by now
        in_use.clear()
        monkeypatch.setattr(Path, "replace", replace)
        raise PermissionError(errno.EACCES, "in use")

    monkeypatch.setattr(_drafts, "_claimed", _drafts._claimed_by_marker)
    monkeypatch.setattr(_drafts, "_remove_if_stale", _drafts._remove_unless_marked)
    monkeypatch.setattr(_files, "_PAUSES_FOR_READERS", (0,))
    monkeypatch.setattr(Path, "unlink", unlink_unless_open)
    monkeypatch.setattr(Path, "replace", refuse_once)
    for left in ("00000000.part", "00000000.live", "11111111.live", "22222222.part"):
        saved.with_name(f".model.lsvm.{left}").touch()
    write(saved)
    assert saved.read_bytes() == b"new"
    assert not others_beside(saved)


@pytest.mark.parametrize("act", [require_writable, write, lambda path: load(path).save(path)])
def test_a_read_only_file_is_refused(act, saved):
    before = saved.read_bytes()
    saved.chmod(0o444)
    with pytest.raises(PermissionError, match=r"model\.lsvm"):
        act(saved)
    assert saved.read_bytes() == before
    assert not others_beside(saved)


def test_a_missing_folder_is_reported_by_the_path_that_was_given(tmp_path):
    with pytest.raises(FileNotFoundError) as raised:
        write(tmp_path / "missing" / "model.lsvm")
    assert raised.value.filename == str(tmp_path / "missing" / "model.lsvm")


@posix_only
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666])
def test_a_draft_is_never_more_readable_than_its_target(mode, saved, monkeypatch):
    modes = []
    flock = _drafts.fcntl.flock

    def watch(descriptor, operation):  # the first thing that is done to a draft
        modes.append(stat.S_IMODE(os.fstat(descriptor).st_mode))
        flock(descriptor, operation)

    saved.chmod(mode)
    monkeypatch.setattr(_drafts.fcntl, "flock", watch)
    write(saved)
    assert modes == [0o600]
    assert stat.S_IMODE(saved.stat().st_mode) == mode


@pytest.fixture
def given_away(saved):
    """The saved file, with another group, and as root with another owner too."""
    groups = [4321] if os.geteuid() == 0 else sorted(set(os.getgroups()) - {saved.stat().st_gid})
    if not groups:
        pytest.skip("needs root or a second group")
    os.chown(saved, 1234 if os.geteuid() == 0 else -1, groups[0])
    saved.chmod(0o664)
    return saved


@posix_only
def test_owner_and_group_are_kept(given_away):
    before = given_away.stat()
    write(given_away)
    after = given_away.stat()
    assert (after.st_uid, after.st_gid, after.st_mode) == (before.st_uid, before.st_gid, before.st_mode)


@posix_only
def test_another_group_does_not_inherit_the_old_groups_rights(given_away, monkeypatch):
    def refuse(*_):
        raise PermissionError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "fchown", refuse)
    write(given_away)
    assert stat.S_IMODE(given_away.stat().st_mode) == 0o644


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's access lists")
def test_an_access_list_is_kept(saved):
    unnamed = 2**32 - 1
    owner_and_one_reader = [
        (0x01, 6, unnamed),
        (0x02, 4, 1234),
        (0x04, 0, unnamed),
        (0x10, 4, unnamed),
        (0x20, 0, unnamed),
    ]
    access = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *each) for each in owner_and_one_reader)
    try:
        os.setxattr(saved, "system.posix_acl_access", access)
    except OSError:
        pytest.skip("this file system has no access lists")
    write(saved)
    assert os.getxattr(saved, "system.posix_acl_access") == access


@posix_only
def test_saving_keeps_permissions_and_links(saved):
    saved.chmod(0o600)
    (link := saved.with_name("link.lsvm")).symlink_to(saved)
    load(link).forget([0]).save(link)
    assert (link.is_symlink(), saved.stat().st_mode & 0o777, len(load(saved).ids_)) == (True, 0o600, 29)


def assert_goes_on_learning(name, model, format):
    expected = json.loads((fixture_models.FOLDER / f"format-{format}" / f"{name}.json").read_text())
    model.set_params(gamma=model.gamma_)  # the figures are from when "scale" let it stand through small changes
    assert_allclose(fixture_models.advance(name, model, 80, 80), expected["saved"], atol=1e-3)
    assert_allclose(fixture_models.advance(name, model, 80, 100), expected["after more rows"], atol=0.02)


@pytest.mark.parametrize("name", fixture_models.models())
@pytest.mark.parametrize("format", range(1, FORMAT + 1))
def test_kept_models_open_and_go_on_learning(name, format):
    path = fixture_models.FOLDER / f"format-{format}" / f"{name}.lsvm"
    assert read(path)[0] == format
    assert_goes_on_learning(name, load(path), format)


@pytest.mark.parametrize("name", ["svc", "svr-sparse", "clustered", "budget"])
def test_pickles_from_the_time_of_format_1_go_on_learning(name):
    model = pickle.loads((fixture_models.FOLDER / "format-1" / f"{name}.pickle").read_bytes())
    assert_goes_on_learning(name, model, format=1)


def test_every_older_format_has_a_step():
    assert list(STEPS) == list(range(1, FORMAT))


@pytest.mark.parametrize("name", fixture_models.models())
def test_saved_trees_match_the_schemas_and_lose_nothing(name):
    model = fixture_models.models()[name]
    fixture_models.advance(name, model, 0, 80)
    tree = to_tree(model)
    format, unpacked = unpack(pack(tree), name)
    for each in (tree, unpacked):
        check(each.state, ESTIMATOR_STATES[each.name])
    assert pack(to_tree(from_tree(unpacked, format))) == pack(tree)


def with_one_more_field(kind):
    if dataclasses.is_dataclass(kind):
        frozen = kind.__dataclass_params__.frozen
        return dataclasses.make_dataclass(kind.__name__, [("added", int, 0)], bases=(kind,), frozen=frozen)
    fields = namedtuple(kind.__name__, [*kind._fields, "added"], defaults=[*kind._field_defaults.values(), 0])
    return type(kind.__name__, (fields,), {name: each for name, each in vars(kind).items() if name not in vars(fields)})


@pytest.mark.parametrize(
    "where",
    [
        "livesvm.estimators.fitted.Update",
        "livesvm.estimators.clustered.Clusters",
        "livesvm.local.clusters.Witnesses",
        "livesvm.machine.machine.Kernel",
        "livesvm.machine.machine.Ledger",
        "livesvm.solver.problem.Rounding",
        "livesvm.store.totals.Totals",
    ],
)
@pytest.mark.parametrize("format", range(1, FORMAT + 1))
def test_a_field_added_to_a_saved_class_touches_no_file(where, format, monkeypatch):
    path = fixture_models.FOLDER / f"format-{format}" / "clustered.lsvm"
    before = pack(to_tree(load(path)))
    module, name = where.rsplit(".", 1)
    monkeypatch.setattr(where, with_one_more_field(getattr(sys.modules[module], name)))
    assert pack(to_tree(load(path))) == before


def test_a_state_that_breaks_its_schema_is_refused_by_its_path(saved):
    _, tree = read(saved)
    tree.state["machine"]["problems"][0, 2]["rows"] = np.zeros(3)
    saved.write_bytes(pack(tree))
    with pytest.raises(ModelFileError, match=r"model\.lsvm is damaged.*machine\.problems\[\(0, 2\)\]\.rows should be"):
        load(saved)


SCHEMA = {
    "size": float,
    "note": Omissible(str | None),
    "rows": [{"id": int | str}],
    "X": OneOf(Array(np.float64, 2), {"width": int}),
    "pairs": DictOf(TupleOf(int), (bool, Array(np.str_, 1))),
}
TREE = {"size": 1, "rows": [{"id": np.int64(1)}], "X": np.eye(2), "pairs": {(0, 1): (True, np.array(["a"]))}}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"size": True}, "size should be float, not bool"),
        ({"note": 1}, "note should be str or None, not int"),
        ({"other": 1}, "other is not expected"),
        ({"rows": [{"id": "a"}, {}]}, "rows[1].id is missing"),
        ({"rows": ()}, "rows should be list, not tuple"),
        ({"X": np.ones(2)}, "X should be a 2-D array of float64 or dict, not a 1-D array of float64"),
        ({"X": np.eye(2, dtype=np.float32)}, "not a 2-D array of float32"),
        ({"X": {"width": None}}, "X.width should be int, not None"),
        ({"pairs": {(0, "b"): ()}}, "pairs[(0, 'b')][1] should be int, not str"),
        ({"pairs": {(0,): (True,)}}, "pairs[(0,)] should be a tuple of 2, not tuple"),
    ],
)
def test_check_names_the_path(change, message):
    check(TREE, SCHEMA)
    with pytest.raises(ValueError, match=re.escape(message)):
        check(TREE | change, SCHEMA)


def test_any_tree_comes_back_through_valid_json():
    tree = {
        "floats": [np.inf, -np.inf, np.nan, -0.0, 0.1],
        (1, "a"): (None, True, 2**70, "厚度"),
        np.inf: {},
        "objects": np.array([1, "a", np.nan], object),
        "arrays": [np.array(["a", "bc"]), np.array(2.5), np.empty((0, 3)), np.arange(6).reshape(2, 3).T],
        "model": SavedModel("Unknown", {"policy": SavedRecipe("no.such", "Class", {"n": 1})}, {}),
    }
    content = pack(tree)
    json.loads(safetensors.numpy.load(content)["livesvm.json"].tobytes(), parse_constant=pytest.fail)
    assert repr(unpack(content, "a tree")) == repr((FORMAT, tree))
    assert unpack(pack(np.random.RandomState(1)), "a tree")[1].rand() == np.random.RandomState(1).rand()


@pytest.mark.parametrize("value", [{1}, b"bytes", np.array(["2026"], "M8[D]"), IncrementalSVR()], ids=repr)
def test_what_a_file_cannot_hold_is_refused(value):
    with pytest.raises(TypeError, match="cannot hold"):
        pack([value])


def test_a_table_model_of_format_1_comes_out_as_a_plain_tree():
    format, tree = read(fixture_models.FOLDER / "format-1" / "table.lsvm")
    assert (format, type(tree), tree.name) == (1, SavedModel, "TableModel")
    estimators = [from_tree(each["estimator"], format) for each in tree.state["stream"]["learners"]]
    assert [type(each) for each in estimators] == [IncrementalSVR, IncrementalSVC]


def test_blaming_names_the_source_and_lets_other_errors_through():
    with pytest.raises(ModelFileError, match=r"the cache is damaged.*KeyError"), blaming("the cache"):
        raise KeyError("rows")
    with pytest.raises(PermissionError), blaming("the cache"):
        raise PermissionError


def test_trees_are_read_without_the_libraries_that_build_models():
    code = "import sys, livesvm.persist.migrations, livesvm.persist.schemas; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"sklearn", "scipy", "numba", "pandas"} & set(modules)


def test_big_endian_labels_load(tmp_path):
    IncrementalSVC().fit([[0], [1]], np.array([3, 700], ">i4")).save(tmp_path / "model.lsvm")
    assert load(tmp_path / "model.lsvm").predict([[0], [1]]).tolist() == [3, 700]


def test_recipes_inside_recipes_survive(tmp_path):
    model = ClusteredSVR(clusterer=make_pipeline(StandardScaler(), KMeans(2, random_state=0)))
    model.fit(*simulate(model, 30)).save(tmp_path / "model.lsvm")
    assert repr(load(tmp_path / "model.lsvm")) == repr(model)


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
