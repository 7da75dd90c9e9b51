"""`python -m structseq.run FILE`, which is `structseq run FILE`."""

import sys

from structseq.__main__ import main

if __name__ == "__main__":
    sys.exit(main(["run", *sys.argv[1:]]))
