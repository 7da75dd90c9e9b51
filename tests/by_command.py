"""What the command of a release makes of each kind of file. Later releases must answer the same.

    python tests/by_command.py tests/stored/formatN

stores a model and its answers for each file, with the structseq that Python finds.
"""

import json
import subprocess
import sys
from pathlib import Path

FILES = Path(__file__).parent / "stored" / "files"

# Each file, the flags that it is trained with, and the command that answers it with no such flag.
KINDS = {
    "names.conll": ("", "tag"),
    "names.conllu": ("--label xpos", "tag"),
    "names.csv": ("--columns word,length --label tag", "tag"),
    "names.jsonl": ("", "tag"),
    "names.crfsuite": ("", "tag"),
    "addresses.refs": ("", "tag"),
    "spans.jsonl": ("--tokenizer compounds", "tag --spans"),
    "symbols.txt": ("--model ngram", "predict"),
    "claims.csv": (
        "--model boosted --set max_trees=5 --sequence claim --symbol step --columns amount,team",
        "predict",
    ),
}


def answering(name, model):
    """The arguments of the command that answers the file."""
    command, *flags = KINDS[name][1].split()
    return [command, str(model), str(FILES / name), *flags]


def store(folder):
    def structseq(*arguments):
        command = [sys.executable, "-P", "-m", "structseq", *arguments]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    folder.mkdir(exist_ok=True)
    answers = {}
    for name, (flags, _) in KINDS.items():
        model = folder / f"{name}.model"
        structseq("train", FILES / name, "--out", model, *flags.split())
        answers[name] = structseq(*answering(name, model)).splitlines()[:12]
    (folder / "answers.json").write_text(json.dumps(answers, indent=1) + "\n")


if __name__ == "__main__":
    store(Path(sys.argv[1], "commands"))
