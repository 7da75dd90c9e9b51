"""The process behind `structseq` and `python -m structseq`."""

import atexit
import gc
import sys
from collections.abc import Sequence

from structseq._util.memory import seldom_collecting


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. Searching the modules for garbage would take a fifth of a short one."""
    atexit.register(gc.freeze)
    with seldom_collecting():
        from structseq.commands import main as command
    return command.main(argv)


if __name__ == "__main__":
    sys.exit(main())
