"""A worker imports whichever module a task names, so none may need another to go first."""

import subprocess
import sys

SCRIPT = """
import importlib, pkgutil, sys
from structseq import commands
for module in list(pkgutil.walk_packages(commands.__path__, "structseq.commands.")):
    for name in [name for name in sys.modules if name.startswith("structseq.commands")]:
        del sys.modules[name]
    importlib.import_module(module.name)
"""


def test_any_module_of_the_commands_can_be_imported_first():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
