import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

HERE = Path(__file__).parent
BACKENDS = ["torch", "jax", "tensorflow"]
# The process is spared Keras's slow, optional imports.
SCRIPT = """
import os, sys
sys.modules.update(dict.fromkeys({hidden}))
import keras_checks
keras_checks.run_all(*sys.argv[1:])
os._exit(0)  # tearing a framework down takes a second
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("keras")


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_layer_on_each_back_end(backend, folder):
    """Each process also opens the model that the one before it saved."""
    if not (find_spec("keras") and find_spec(backend)):
        pytest.skip(f"needs Keras and {backend}")
    earlier = sorted(folder.glob("*.keras"))[:1]
    hidden = {"jax", "tensorflow", "matplotlib", "pandas", "sklearn"} - {backend}
    settings = {
        "KERAS_BACKEND": backend,
        "JAX_DISABLE_MOST_OPTIMIZATIONS": "1",
        "PYTHONPATH": os.pathsep.join([str(HERE), str(HERE.parent)]),
    }
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT.format(hidden=hidden), folder / f"{backend}.keras", *earlier],
        env=os.environ | settings,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
