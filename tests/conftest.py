import json
import os
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=150,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference_folder():
    folder = os.environ.get("FASTMEDEVAL_REFERENCE_DATA")
    if not folder:
        pytest.skip("FASTMEDEVAL_REFERENCE_DATA does not name the folder of public data")
    return Path(folder)


@pytest.fixture(scope="session")
def reference(reference_folder):
    """Load a public table or its known answers."""

    def load(name):
        path = reference_folder / name
        if path.suffix == ".json":
            return json.loads(path.read_text())
        return pd.read_csv(path)

    return load
