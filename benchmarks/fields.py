"""Records from references, and the cutting of plain text.

    python benchmarks/fields.py records [MODEL]    # needs pybtex, and pandoc through pypandoc
    python benchmarks/fields.py names
    python benchmarks/fields.py addresses          # needs usaddress and sklearn-crfsuite
    python benchmarks/fields.py cutting

`records` trains on AnyStyle, unless given that model, and parses ParsCit's files. A title or a
list of authors is right if its letters and digits are those of the marked field. `names` splits
UMass's marked lists of authors, and compares the family names with the marked ones.
"""

import json
import re
import subprocess
import sys
import tempfile
import warnings
from collections import defaultdict
from pathlib import Path

import structseq
from structseq._util.text import offsets_of
from structseq.datasets.cache import data_home, fetch
from structseq.encoding.cutting import Cutter, cutting_of_tokens
from structseq.formats import read_labelled
from structseq.formats.records.names import split_names
from structseq.metrics import tagging_scores

PARSCIT = "iconip", "en-humanities", "cora"  # AnyStyle's data holds Cora's references
TREEBANKS = "ud_english_ewt/en_ewt", "ud_chinese_gsdsimp/zh_gsdsimp"


def records(model: str | None = None) -> None:
    import pypandoc
    from pybtex.database import parse_string

    with tempfile.TemporaryDirectory() as folder:
        if model is None:
            structseq.train("anystyle", out=(model := f"{folder}/model"))
        print("file           entries  pandoc  pybtex  titles  years  authors")
        for name in PARSCIT:
            X, y = read_labelled(fetch(f"parscit/{name}.tagged.txt"), skip_bad=True)
            (text := Path(folder, "text")).write_text("\n".join(map(" ".join, X)), encoding="utf-8")
            csl, bibtex = (_tag(model, text, to) for to in ("csl-json", "bibtex"))
            by_pandoc = json.loads(pypandoc.convert_text(csl, "csljson", "csljson"))
            counts = len(X), len(by_pandoc), len(parse_string(bibtex, "bibtex").entries)
            shares = zip(*map(_are_right, X, y, json.loads(csl)), strict=True)
            print(f"{name:14}", *(f"{n:7}" for n in counts), *map(_per_cent, shares))


def names() -> None:
    def text_of(marked: str) -> str:  # UMass has a space before each punctuation mark
        return re.sub(r" ([.,;:)])", r"\1", " ".join(re.sub("<.*?>", " ", marked).split()))

    text = (data_home() / "umass/testing.docs").read_text(encoding="utf-8")
    are_right = []
    for authors in re.findall("<authors>(.*?)</authors>", text):
        true = re.findall("<person-last>(.*?)</person-last>", authors)
        found = [name.get("family", "") for name in split_names(text_of(authors))]
        are_right.append(list(map(_letters, true)) == list(map(_letters, filter(None, found))))
    print(f"{_per_cent(tuple(are_right))} % of {len(are_right)} lists have every family name right")


def addresses() -> None:
    """The peer is CRFsuite with usaddress's features, and is given the marked words."""
    from sklearn_crfsuite import CRF
    from usaddress import tokens2features

    train, test = (data_home() / f"usaddress/{name}.xml" for name in ("training", "test"))
    (X, y), (X_test, y_test) = map(read_labelled, (train, test))
    y = [[label or "O" for label in labels] for labels in y]
    peer = CRF(c1=0.1, c2=0.01).fit(list(map(tokens2features, X)), y)
    answers = [peer.predict_single(tokens2features(words)) for words in X_test]
    rows = {
        "structseq": structseq.evaluate(structseq.train(train), test),
        "CRFsuite": tagging_scores(y_test, answers),
    }
    for name, scores in rows.items():
        print(
            name, *(f"{key} {100 * scores[key]:.1f}" for key in ("instance_accuracy", "accuracy"))
        )


def cutting() -> None:
    for name in TREEBANKS:
        known, path = (data_home() / f"{name}-ud-{p}.conllu" for p in ("dev", "test"))
        cutter = Cutter(cutting_of_tokens(read_labelled(known).X))
        texts = re.findall(r"^# text = (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
        n_right = n_tokens = 0
        for text, words in zip(texts, read_labelled(path).X, strict=True):
            if "".join(text.split()) == "".join(words):
                true, found = offsets_of(words, text), offsets_of(cutter.words(text), text)
                n_right += len(set(true) & set(found))
                n_tokens += len(true) + len(found)
        print(f"{name}: F1 {200 * n_right / n_tokens:.1f}")


def _tag(model: str, text: Path, to: str) -> str:
    command = [sys.executable, "-m", "structseq", "tag", model, str(text), "--to", to]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout


def _are_right(words: list[str], labels: list[str], item: dict) -> list[bool | None]:
    """Of the title, the year and the authors; None where the reference has none."""
    true = defaultdict(str)
    for word, label in zip(words, labels, strict=True):
        true[label] += f" {word}"
    year = re.search(r"\d{4}", true["date"])
    names = [_letters(" ".join(name.values())) for name in item.get("author", ())]
    true_names = [_letters(" ".join(name.values())) for name in split_names(true["author"])]
    return [
        _letters(item.get("title", "")) == _letters(true["title"]) if true["title"] else None,
        year and item.get("issued", {}).get("date-parts", [[0]])[0][0] == int(year[0]),
        names == true_names if true["author"] else None,
    ]


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text))


def _per_cent(answers: tuple[bool | None, ...]) -> str:
    known = [each for each in answers if each is not None]
    return f"{100 * sum(known) / len(known):7.1f}"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    {"records": records, "names": names, "addresses": addresses, "cutting": cutting}[sys.argv[1]](
        *sys.argv[2:]
    )
