import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
from hypothesis import settings
from tiny_encoder import ENCODERS

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")
os.environ["STRUCTSEQ_ENCODERS"] = str(ENCODERS)  # a tiny stand-in for roberta-base
_STATE = tempfile.TemporaryDirectory()  # where saving a model notes its encoder's folder
os.environ["XDG_STATE_HOME"] = _STATE.name


@pytest.fixture(scope="session")
def data_home():
    """The folder of benchmark data. Tests that ask for it skip without it."""
    folder = os.environ.get("STRUCTSEQ_DATA")
    if not folder or not (Path(folder) / "cora").is_dir():
        pytest.skip("STRUCTSEQ_DATA does not name a folder of benchmark data")
    return Path(folder)


@pytest.fixture
def start():
    """Start `python -m ...`. Whatever is still running at the end of the test is killed."""
    processes = []

    def start(*arguments, **options):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        command = [sys.executable, "-m", *map(str, arguments)]
        processes.append(subprocess.Popen(command, **quiet | options))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture
def wait_for():
    def wait_for(condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline, "gave up waiting"
            time.sleep(0.002)

    return wait_for
