import os

import pytest
from hypothesis import HealthCheck, settings

from benchmarks import datasets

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
