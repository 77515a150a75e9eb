"""A table model's one file: shared, whole after any failure, and with nothing of a forgotten row."""

import os
import pickle
import shutil
import signal
import sqlite3
import struct
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from textwrap import dedent

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

from livesvm import IncrementalSVR, ModelFileError, TableModel, load
from livesvm.persist import FORMAT, database
from livesvm.simulate import strip_mill
from livesvm.table import contents
from livesvm.table.shared import SharedModel
from tests.plant import COILS, PREDICTED, PROBES, TARGET, facts, quick, results

pytestmark = pytest.mark.filterwarnings("ignore::livesvm.TableWarning")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits, signals or counters")

SECRET = {"coil": "secret id", "grade": "secret grade", "carbon": 0.1234567, TARGET: 456.789}


@pytest.fixture
def path(tmp_path):
    quick().fit(COILS[:300]).save(tmp_path / "mill.lsvm")
    return tmp_path / "mill.lsvm"


def python(script, *arguments):
    command = [sys.executable, "-c", dedent(script), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[1])


def everything_in(folder):
    """The files' bytes, and their compressed parts unpacked."""
    found = b"".join(each.read_bytes() for each in folder.iterdir())
    for each in folder.glob("*.lsvm"):
        with closing(sqlite3.connect(each)) as connection:
            parts = dict(connection.execute("SELECT name, content FROM parts"))
        found += contents.decompressed(parts["members"]) + contents.decompressed(parts["tuning"])
        found += pa.ipc.open_stream(parts["rows by column"]).read_next_batch().serialize().to_pybytes()
    return found


def traces(content):
    numbers = [each for each in SECRET.values() if isinstance(each, float)]
    spellings = [
        spelled
        for each in numbers
        for spelled in (struct.pack("<d", each), struct.pack(">d", each), str(each).encode())
    ]
    return [each for each in (b"secret", *spellings) if each in content]


def test_the_file_is_ordinary_tables(tmp_path):
    table = COILS[:100].rename(
        columns={"carbon": 'C"t', "manganese": 'c"T', "thickness": "row", "grade": "); DROP TABLE rows"}
    )
    model = quick().fit(table)
    model.save(tmp_path / "model.lsvm")
    with closing(sqlite3.connect(tmp_path / "model.lsvm")) as connection:
        rows = pd.read_sql("SELECT * FROM rows", connection)
    assert rows.iloc[:, 1:9].to_numpy().tolist() == table.to_numpy().tolist()
    assert_frame_equal(load(tmp_path / "model.lsvm").rows(), model.rows())
    assert [each.name for each in tmp_path.iterdir()] == ["model.lsvm"]


def test_more_columns_than_one_sql_table_holds(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2100))).add_prefix("x")
    model = quick("x0", None).fit(table[:30])
    model.save(tmp_path / "model.lsvm")
    model.partial_fit(table[30:]).save(tmp_path / "model.lsvm")
    assert_array_equal(load(tmp_path / "model.lsvm").rows()[table.columns], table)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"lags": 1},
        {"method": "window", "size": 30},
        {"method": "budget", "size": 30},
        {"method": "kkt"},
        {"method": "clustered"},
        {"search_seconds": 30, "ordered": True},
    ],
    ids=str,
)
def test_nothing_of_a_forgotten_row_stays(tmp_path, settings):
    """It is corrected, has aged out of the window, and was predicted, saved and named in the history."""
    model, path = quick(**settings).fit(COILS[:150]), tmp_path / "model.lsvm"
    for table, source in (
        (COILS[150:151].assign(**SECRET), "secret id.csv"),
        (COILS[151:260], None),
        ([{"coil": "secret id", "grade": "SPHC"}], None),
    ):
        model.save(path)
        model.update(table, source=source)
    model.save(path)
    assert b"secret" in everything_in(tmp_path)
    issued = model.rows(COILS["coil"][151:260], details=True)[PREDICTED]
    model.forget("secret id").save(path)
    assert traces(everything_in(tmp_path) + pickle.dumps(model)) == []
    assert_array_equal(load(path).rows(COILS["coil"][151:260], details=True)[PREDICTED], issued)


@pytest.mark.parametrize("method", ["auto", "exact", "budget", "clustered"])
def test_no_scale_or_setting_depends_on_a_forgotten_row(method):
    """Models that differed only in that row are the same once it is forgotten."""
    models = []
    for carbon, result in ((0.05, 420.0), (0.3, 610.0)):
        table = COILS[:200].copy()
        table.loc[60, ["carbon", TARGET]] = carbon, result
        models.append(TableModel(TARGET, "coil", method=method).fit(table).forget("C00061"))
    one, other = (model.fitted_targets()[TARGET] for model in models)
    assert (models[0].settings_, one.shift, one.unit) == (models[1].settings_, other.shift, other.unit)
    assert_array_equal(one.scale, other.scale)
    if method == "auto":
        assert_array_equal(*(each.members[0][1].sources.numbers for each in (one, other)))
    else:
        assert_array_equal(*(np.sort(each.estimator.held_rows()[0], axis=0) for each in (one, other)))
    assert_frame_equal(*(model.predict(PROBES) for model in models), atol=0.07)


def test_nothing_of_an_undone_row_stays(path):
    model = load(path).partial_fit(COILS[300:301].assign(**SECRET)).partial_fit(COILS[301:400])
    model.update([SECRET | {"thickness": 3}])
    model.save(path)
    model.undo(3).save(path)
    assert traces(everything_in(path.parent)) == []


def test_a_forgotten_class_leaves_the_log_of_predictions(tmp_path):
    table = COILS.assign(kind=np.where(COILS.index < 40, "secret class", np.where(COILS[TARGET] > 470, "a", "b")))
    table = table.assign(thickness=table["thickness"].mask(table.index < 41, 20)).drop(columns=TARGET)
    model = quick("kind").fit(table.drop(40)[:200]).partial_fit(table[40:41])
    assert model.rows("C00041", details=True)["kind_predicted"].item() == "secret class"
    model.forget(table["coil"][:40]).save(tmp_path / "model.lsvm")
    assert traces(everything_in(tmp_path)) == []


def test_a_stale_model_cannot_write_over_newer_changes(path):
    stale = load(path)
    with SharedModel(path).changing() as model:
        model.partial_fit(COILS[300:400]).forget("C00001")
    shutil.copy(path, copy := path.with_name("copy.lsvm"))
    for model, target in ((stale, path), (stale, copy), (pickle.loads(pickle.dumps(stale)), path)):
        with pytest.raises(ModelFileError, match=r"has change 3 \(forget, .*Load the file again"):
            model.partial_fit(COILS[400:401]).save(target)
    with pytest.raises(ModelFileError, match="by change 3"):
        stale.fit(stale.rows()).save(path)
    assert len(load(path).ids_) == 399
    quick().fit(COILS[:50]).save(path)  # a new fit is meant to replace it
    with pytest.raises(ModelFileError, match="has been replaced"):
        stale.save(path)


def test_an_older_copy_is_brought_up_to_date(path):
    shutil.copy(path, backup := path.with_name("backup.lsvm"))
    load(path).partial_fit(COILS[300:310]).save(path)
    load(path).save(backup)
    assert len(load(backup).ids_) == 310


@pytest.mark.parametrize("put", [shutil.copyfile, os.replace])
def test_the_file_that_is_there_is_the_model(path, put):
    shared = SharedModel(path)
    with shared.changing() as model:
        model.update(COILS[300:310])
    quick().fit(COILS[:50]).partial_fit(COILS[50:51]).save(other := path.with_name("other.lsvm"))
    put(other, path)
    with shared.changing() as model:
        model.update(COILS[400:401])
    with shared.reading() as model:
        assert len(model.ids_) == len(load(path).ids_) == 52


@on_linux
def test_an_update_writes_in_proportion_to_the_change(tmp_path):
    def written():
        return int(Path("/proc/self/io").read_text().split()[3])

    coils, sizes = strip_mill(12_100), []
    for rows in (1000, 12_000):
        quick(C=1).fit(coils[:rows]).save(path := tmp_path / f"{rows}.lsvm")
        model, costs = load(path), []
        for row in range(rows, rows + 9):
            model.update(coils[row : row + 1])
            before = written()
            model.save(path)
            costs.append(written() - before)
        sizes.append(np.median(costs))
        assert_allclose(load(path).predict(PROBES)[PREDICTED], model.predict(PROBES)[PREDICTED], atol=0.07)
    assert 0 < sizes[1] < 1.5 * sizes[0] < path.stat().st_size / 10


@on_linux
@pytest.mark.parametrize("change", ["update(strip_mill(900)[300:])", "forget('C00001')"])
def test_a_full_disk_loses_nothing(path, change):
    """No file may grow past a limit, which rises until the change fits."""
    done = python(
        f"""
        import resource, signal, sys
        from pathlib import Path
        from livesvm import load
        from livesvm.simulate import strip_mill
        from livesvm.table.shared import SharedModel

        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        shared, refused = SharedModel(path := Path(sys.argv[1])), 0
        with shared.changing(dry_run=True) as model:  # compiles, which writes files too
            model.{change}
        for limit in range(0, 10**6, 9000):
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
            try:
                with shared.changing() as model:
                    model.{change}
                break
            except OSError:
                refused += 1
            resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
            with shared.reading() as model:
                assert len(model.ids_) == len(load(path).ids_) == 300
        print(refused)
        """,
        path,
    )
    assert (done.returncode, done.stdout.strip() > "1") == (0, True), done.stderr
    assert len(load(path).ids_) == (299 if "forget" in change else 900)


@on_linux
@pytest.mark.parametrize("is_new", [False, True])
def test_nothing_stays_of_a_save_that_was_killed(tmp_path, is_new, run):
    path = tmp_path / "mill.lsvm"
    if not is_new:
        quick().fit(COILS[:100]).save(path)
    done = python(
        """
        import os, sys
        from livesvm.persist import database
        from tests.plant import COILS, quick

        def killed(connection):
            connection.execute("PRAGMA cache_size = 1")  # so that the pages reach the file
            connection.execute("CREATE TABLE filler AS SELECT zeroblob(100000)")
            os.kill(os.getpid(), 9)

        database.commit = killed
        quick().fit(COILS[:1000].assign(grade="secret grade")).save(sys.argv[1])
        """,
        path,
    )
    assert (done.returncode, b"secret" in path.read_bytes()) == (-signal.SIGKILL, True)
    if is_new:
        COILS[:100].to_csv("old.csv", index=False)
        run(f"fit old.csv --target {TARGET} --id coil --model mill.lsvm --search-seconds 0")
    assert len(load(path).ids_) == 100
    assert (traces(everything_in(tmp_path)), list(tmp_path.glob("*mill*"))) == ([], [path])


def test_a_commit_stands_if_only_the_folder_cannot_be_synced():
    class Failing:
        def __init__(self, code):
            self.error = sqlite3.OperationalError("disk I/O error")
            self.error.sqlite_errorcode = code

        def execute(self, _):
            raise self.error

    database.commit(Failing(sqlite3.SQLITE_IOERR_DIR_FSYNC))
    with pytest.raises(sqlite3.OperationalError):
        database.commit(Failing(sqlite3.SQLITE_IOERR_FSYNC))


@on_linux
def test_mode_and_owner_are_kept_and_respected(path):
    path.chmod(0o600)
    if os.geteuid() == 0:
        os.chown(path, 1234, 5678)
    before = path.stat()
    with database.writing(path, 1) as connection:
        connection.execute("DELETE FROM rows")
        assert Path(f"{path}-journal").stat().st_mode == before.st_mode
    load(path).forget("C00001").save(path)
    quick().fit(COILS[:50]).save(path)
    after = path.stat()
    assert (after.st_mode, after.st_uid, after.st_gid) == (before.st_mode, before.st_uid, before.st_gid)
    path.chmod(0o444)
    with pytest.raises(PermissionError):
        load(path).partial_fit(COILS[300:301]).save(path)
    assert len(load(path).ids_) == 50


@pytest.mark.parametrize("name", ["mill.lsvm", "mill.lsvm-journal", "mill.lsvm.journal", "link", "other", "estimator"])
@pytest.mark.parametrize("command", ["predict new.csv", "rows", "export --format libsvm"])
def test_no_output_may_take_a_name_of_the_models(path, run, command, name):
    COILS[:5].to_csv("new.csv", index=False)
    shutil.copy(path, "other")
    IncrementalSVR().fit([[0], [1]], [0, 1]).save("estimator")
    path.with_name("link").hardlink_to(path)
    assert "another file" in run(f"{command} --model mill.lsvm --output {name}", status=1).err
    assert len(load(path).ids_) == 300


def test_damage_is_named_or_harmless(path):
    load(path).partial_fit(results(COILS[:5]).assign(**{TARGET: 480})).save(path)
    whole, random, refused = path.read_bytes(), np.random.default_rng(0), 0
    model = load(path)
    for place in random.integers(0, len(whole), int(os.environ.get("LIVESVM_FUZZ", 400)) // 4):
        for damaged in (whole[:place], whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :]):
            path.write_bytes(damaged)
            try:
                opened = load(path)
            except ModelFileError:
                refused += 1
                continue
            assert_frame_equal(opened.rows(), model.rows())
            assert_frame_equal(opened.predict(PROBES), model.predict(PROBES), atol=0.07)
    assert refused > 100
    path.write_bytes(whole[: len(whole) // 2])
    model.fit(COILS[:50]).save(path)
    assert len(load(path).ids_) == 50


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("UPDATE rows SET carbon = 0.5 WHERE row = 7", "row 7 does not match"),
        ("DELETE FROM rows WHERE row = 7", "299 rows where it should have 300"),
        ("CREATE TRIGGER t AFTER INSERT ON rows BEGIN DELETE FROM changes; END", "trigger 't'"),
        (f"PRAGMA user_version = {FORMAT + 1}", "newer livesvm"),
        ("PRAGMA application_id = 1", "not a livesvm model"),
    ],
)
def test_a_file_that_another_program_changed_is_refused(path, statement, message):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute(statement)
    with pytest.raises(ModelFileError, match=message):
        load(path)


def test_the_estimators_and_the_copy_of_the_rows_are_only_caches(path):
    expected = load(path).predict(PROBES)
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute("DELETE FROM parts WHERE name IN ('members', 'rows by column')")
    assert_frame_equal(load(path).predict(PROBES), expected, atol=0.07)
    assert facts(load(path))["rows_learned"] == 300
