import io
import json
import subprocess
import sys

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from livesvm import load
from livesvm.simulate import strip_mill

COILS = strip_mill(400)
FIT = "fit old.csv --target tensile_strength --id coil --model mill.lsvm --search-seconds 0"


@pytest.fixture(autouse=True)
def _files(run):
    COILS[:300].to_csv("old.csv", index=False)
    COILS[300:].to_csv("new.csv", index=False)


def test_a_models_life(run):
    assert "Features: grade (category), carbon" in run(FIT).err
    table = pd.read_csv(io.StringIO(run("predict new.csv --model mill.lsvm --similar 2").out))
    assert table[COILS.columns].equals(COILS[300:].reset_index(drop=True))
    assert_allclose(table["tensile_strength_predicted"], load("mill.lsvm").predict(COILS[300:]).iloc[:, 0])
    assert "100 added" in run("update new.csv --model mill.lsvm").err
    assert "100 unchanged" in run("update new.csv --model mill.lsvm").err
    run("forget C00001 C00002 --model mill.lsvm")
    assert json.loads(run("info --model mill.lsvm --json").out)["rows_held"] == 398
    assert "rows_learned: 398" in run("info --model mill.lsvm").out


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        (FIT, 1, "--force"),
        ("update absent.csv --model mill.lsvm", 1, "absent.csv: No such file"),
        ("info --model old.csv", 1, "not a livesvm model"),
        ("forget C00001 7 --model mill.lsvm", 1, "'7'"),
        ("replay old.csv --target tensile", 1, "Is it 'tensile_strength'?"),
        ("replay old.csv --target carbon --start 300", 1, "none of the 300 rows"),
        ("replay old.csv --target carbon --batch 0", 2, "--batch"),
        ("predict new.csv --model mill.lsvm --output mill.lsvm", 1, "also an input"),
        ("serve --model mill.lsvm --host 0.0.0.0", 1, "needs a token"),
    ],
)
def test_errors_are_one_line_and_change_nothing(run, tmp_path, command, status, message):
    run(FIT)
    before, printed = (tmp_path / "mill.lsvm").read_bytes(), run(command, status=status)
    assert (printed.out, printed.err.count("\n"), message in printed.err) == ("", 1, True), printed.err
    assert (tmp_path / "mill.lsvm").read_bytes() == before


def test_two_updates_at_once_lose_nothing(run):
    run(FIT)
    for part in range(3):
        COILS[300 + part :: 3].to_csv(f"{part}.csv", index=False)
    updates = [
        subprocess.Popen([sys.executable, "-m", "livesvm", "update", f"{part}.csv", "--model", "mill.lsvm"])
        for part in range(3)
    ]
    assert [update.wait() for update in updates] == [0, 0, 0]
    assert len(load("mill.lsvm").ids_) == 400


def test_users_text_stays_text(run, tmp_path):
    name = "=<b>strength</b>"
    table = COILS.rename(columns={"tensile_strength": name}).assign(note=["@SUM(A1)", "-1.5e3", "-cmd", "+2"] * 100)
    table.to_csv("odd.csv", index=False)
    run(f"replay odd.csv --target {name} --ignore note --method clustered --search-seconds 0 --report report.html")
    page = (tmp_path / "report.html").read_text()
    assert (
        "<b>strength" in page,
        "=&lt;b&gt;strength" in page,
        "http" in page.split("base64")[0],
        "Clusters, on the two main axes" in page,
    ) == (False, True, False, True)
    run(f"fit odd.csv --target {name} --ignore note --model odd.lsvm --search-seconds 0")
    output = pd.read_csv(io.StringIO(run("predict odd.csv --model odd.lsvm").out), dtype=str)
    assert (output["note"][:4].tolist(), f"'{name}_low" in output) == (["'@SUM(A1)", "-1.5e3", "'-cmd", "+2"], True)


def test_replay_says_when_a_baseline_wins(run):
    printed = run("replay old.csv --target tensile_strength --kernel linear -C 1e-4 --search-seconds 0").out
    assert "The model does worse than a linear model" in printed


@pytest.mark.parametrize("method", ["som-kmeans", "fuzzy", "som --clusters 3", "graph"])
def test_cluster_finds_the_grades(run, method):
    printed = run(f"cluster old.csv --ignore finishing_temperature --ignore coiling_temperature --method {method}")
    table = pd.read_csv(io.StringIO(printed.out))
    assert table.groupby("cluster")["grade"].agg(lambda grades: grades.value_counts().max()).sum() > 230


def test_the_demo(run):
    lines = run("demo").out.splitlines()
    errors = {line.split()[0]: float(line.split()[1]) for line in lines if line.startswith(("  model", "  static"))}
    assert ("simulated" in lines[0], errors["model"] < 0.8 * errors["static"]) == (True, True)


def test_help_imports_nothing_heavy():
    script = "import sys; from livesvm.cli import main; main(['fit', '--help']); assert 'numpy' not in sys.modules"
    assert (
        "Example" in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    )


@pytest.mark.parametrize(
    ("name", "target", "features", "scored"),
    [
        ("AirQualityUCI.csv", "CO(GT)", 14, 57),
        ("AirQualityUCI.xlsx", "co(gt)", 14, 57),
        ("bank.csv", "y", 16, 60),
        ("debutanizer_data.txt", "8", 7, 60),
        ("matnavi_low_alloy_steels.csv", "Tensile Strength (MPa)", 19, 60),
        ("nims_fatigue.xlsx", "Fatigue", 25, 60),
        ("steel_guo_1000.csv", "tensile-strength", 29, 60),
    ],
)
def test_raw_files_replay_unedited(run, data, name, target, features, scored):
    rows = {"Air": 9357, "ban": 4521, "deb": 2394, "mat": 915, "nim": 437, "ste": 1000}[name[:3]]
    printed = run(f"replay --json --search-seconds 0 --start {rows - 60}", data / "raw" / name, "--target", target)
    summary = json.loads(printed.out)
    assert (len(summary["features"]), summary["rows_scored"] >= scored) == (features, True)
    assert ("--na -200" in printed.err) == name.startswith("Air")
