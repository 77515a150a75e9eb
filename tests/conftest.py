import os

import pytest
from hypothesis import HealthCheck, settings

from benchmarks import datasets
from livesvm.cli import main

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets."""
    if not datasets.FOLDER.is_dir():
        reason = f"no real data in {datasets.FOLDER}; set LIVESVM_DATA"
        if os.environ.get("LIVESVM_REQUIRE_DATA"):
            pytest.fail(reason)
        pytest.skip(reason)
    return datasets.FOLDER


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a command in a scratch folder, and gives what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(command, *more, status=0):
        try:
            main([*command.split(), *map(str, more)])
            ended = 0
        except SystemExit as leaving:
            ended = leaving.code
        printed = capsys.readouterr()
        assert ended == status, printed.err
        return printed

    return run
