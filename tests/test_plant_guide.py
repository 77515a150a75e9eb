"""Runs the commands of the guide and the README, as a new user would."""

import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize(("page", "output"), [("docs/plant-guide.md", "status.html"), ("README.md", "report.html")])
def test_every_command_works_on_the_demos_files(run, page, output):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)
    lines = [line for line in "".join(blocks).replace("\\\n", "").splitlines() if line.startswith("livesvm ")]
    printed = ""
    for line in lines:
        printed += "".join(run("", *shlex.split(line, comments=True)[1:], status=3 * ("exits with 3" in line)))
    assert "beats every other way" in Path(output).read_text(encoding="utf-8")
    if "guide" in page:
        assert "From C00961 on, results of 'tensile_strength' came about 29 higher" in printed
        assert "The inputs say little" not in printed
        assert "reflux acts after 20 min, averaged over 10 min" in printed
        assert pd.read_csv("suggested.csv")["suggestion"].str.startswith("Lower coiling_temperature").any()


def test_the_demo_writes_over_none_of_the_users_files(run):
    run("demo --files .")
    run("demo --files .")
    Path("today.csv").write_text("mine")
    Path("coils.csv").unlink()
    assert "today.csv exists" in run("demo --files .", status=1).err
    assert (Path("today.csv").read_text(), Path("coils.csv").exists()) == ("mine", False)
