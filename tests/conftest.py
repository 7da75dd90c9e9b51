import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_home():
    """The folder of benchmark data. Tests that ask for it skip without it."""
    folder = os.environ.get("STRUCTSEQ_DATA")
    if not folder or not (Path(folder) / "cora").is_dir():
        pytest.skip("STRUCTSEQ_DATA does not name a folder of benchmark data")
    return Path(folder)
