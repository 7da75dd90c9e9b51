"""The process behind `structseq` and `python -m structseq`."""

import sys

from structseq import cli, startup


def main() -> int:
    startup.tags_only = sys.argv[1:2] == ["tag"]
    return cli.main()


if __name__ == "__main__":
    sys.exit(main())
