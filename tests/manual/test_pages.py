"""The manual's examples run, its links lead somewhere, and its reference is complete."""

import doctest
import importlib.util
import inspect
import os
import re
import subprocess
import sysconfig
from pathlib import Path

import pytest
from public import MODULES, public_objects

from structseq.experiment.runner import make_plan

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# A word in an example, and the module that the example then needs.
EXTRAS = {"LSTMPredictor": "keras", "keras": "keras", "torch": "torch", "roberta": "transformers"}
EXTRAS["spacy"] = "spacy"


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
    return [(language, code) for language, code in found if language in languages]


def has_its_extras(code):
    return all(importlib.util.find_spec(EXTRAS[word]) for word in EXTRAS if word in code)


def pages_with(*languages):
    pages = [page for page in PAGES if blocks(page, *languages)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.stem)


@pages_with("python", "sh")
def test_examples_run_in_order(page, tmp_path, monkeypatch, request):
    if page.stem == "own-model":  # which needs Cora
        request.getfixturevalue("data_home")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    names, printed = {}, None
    for language, code in blocks(page, "python", "sh", "text"):
        if not has_its_extras(code):
            printed = None
        elif language == "sh":
            command = ["bash", "-euo", "pipefail", "-c", code]
            printed = subprocess.check_output(command, encoding="utf-8")
        elif language == "python":
            if "spacy" in code:  # a checkout that is not installed has no entry points
                importlib.import_module("structseq.spacy_component")
            exec(compile(code, page.name, "exec"), names)
            printed = None
        elif printed is not None:  # text after a command is what it prints, with ... for anything
            assert doctest.OutputChecker().check_output(code, printed, doctest.ELLIPSIS), printed


def test_docstring_examples_print_what_they_show():
    runner = doctest.DocTestRunner()
    for module in MODULES:
        names = public_objects(module)
        for name, thing in names.items():
            text = inspect.getdoc(thing) if callable(thing) else None
            runner.run(doctest.DocTestParser().get_doctest(text or "", names, name, None, 0))
    assert runner.tries and not runner.failures


@pages_with("yaml")
def test_experiment_examples_are_valid(page, tmp_path, data_home):
    for _, code in blocks(page, "yaml"):
        if has_its_extras(code):
            (tmp_path / "example.yaml").write_text(code)
            assert make_plan(tmp_path / "example.yaml", None, None, None, ()).runs


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text("utf-8"), flags=re.S)
    for file, heading in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists()
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert heading in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]


def test_the_reference_shows_every_public_name():
    pages = "".join(page.read_text("utf-8") for page in (ROOT / "docs/reference").glob("*.md"))
    shown = set(re.findall(r"^::: (.*)", pages, re.M))
    missing = {
        f"{module}.{name}" for module in set(MODULES) - shown for name in public_objects(module)
    }
    assert missing - shown == {"structseq.END", "structseq.UNKNOWN"}  # these have no docstring


def test_the_architecture_names_files_that_exist():
    text = (ROOT / "docs/architecture.md").read_text("utf-8")
    paths = re.findall(r"`(\w+/[\w/]*\w\.(?:py|pxi))`", text)
    folders = ROOT, ROOT / "structseq"
    assert paths
    assert [path for path in paths if not any((each / path).exists() for each in folders)] == []
