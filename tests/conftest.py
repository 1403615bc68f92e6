import json
import os
from pathlib import Path

import matplotlib
import pytest
from hypothesis import settings

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("real_data") and not os.environ.get("COUNTCLASS_DATA_DIR"):
        pytest.skip("set COUNTCLASS_DATA_DIR to a folder that holds the public data sets")


@pytest.fixture(scope="session")
def reference():
    """A simulated matrix and what the R packages compute from it."""
    return json.loads((Path(__file__).parent / "data" / "r_packages.json").read_text())
