"""The process behind `structseq` and `python -m structseq`."""

import sys

from structseq import startup
from structseq.commands import main as command


def main() -> int:
    startup.tags_only = sys.argv[1:2] == ["tag"]
    return command.main()


if __name__ == "__main__":
    sys.exit(main())
