"""`python -m structseq` is the `structseq` command."""

import sys

from structseq.cli import main

if __name__ == "__main__":
    sys.exit(main())
