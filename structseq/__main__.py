"""The process behind `structseq` and `python -m structseq`."""

import sys

from structseq.commands.main import main

__all__ = ["main"]

if __name__ == "__main__":
    sys.exit(main())
