import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from structseq import datasets
from structseq.datasets import sources
from structseq.datasets.cache import fetch

NAME, CONTENT = "cora/tagged_references.txt", b"<title> Made up </title>\n"


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A folder that stands in for the download site, on a loopback server."""
    (folder := tmp_path / "served").mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(sources, "HOST", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setattr(sources, "FOLDERS", dict.fromkeys(sources.FOLDERS, ""))
        monkeypatch.setitem(sources.SHA256, NAME, hashlib.sha256(CONTENT).hexdigest())
        monkeypatch.setenv("STRUCTSEQ_DATA", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield folder
        server.shutdown()


def test_a_file_is_downloaded_once(served, tmp_path):
    (original := served / "tagged_references.txt").write_bytes(CONTENT)
    assert fetch(NAME) == tmp_path / "cache" / NAME
    original.unlink()
    assert fetch(NAME).read_bytes() == CONTENT


def test_a_damaged_copy_is_replaced_only_by_a_good_one(served):
    (original := served / "tagged_references.txt").write_bytes(CONTENT)
    (copy := fetch(NAME)).write_bytes(b"edited")
    original.write_bytes(b"tampered")
    with pytest.raises(OSError, match=r"does not match its SHA-256.*wrong SHA-256"):
        fetch(NAME)
    assert [path.read_bytes() for path in copy.parent.iterdir()] == [b"edited"]
    original.write_bytes(CONTENT)
    assert fetch(NAME).read_bytes() == CONTENT


def test_a_failed_download_names_the_file_and_the_remedy(served):
    with pytest.raises(OSError, match=r"references\.txt is missing.*404.*STRUCTSEQ_DATA"):
        datasets.load_cora()


def test_a_private_spice_set_whose_training_file_has_no_hash(served, monkeypatch):
    files = {
        "train/7.spice.train": "2 3\n2 0 1\n0\n",
        "prefixes/7.spice.prefix.private": "2 3\n1 2\n",
        "targets/7.spice.target.private": "1.0 1 1.0\n",
    }
    for name, text in files.items():
        (served / name).parent.mkdir()
        (served / name).write_bytes(text.encode())
        if sources.SHA256[f"spice/{name}"]:
            monkeypatch.setitem(
                sources.SHA256, f"spice/{name}", hashlib.sha256(text.encode()).hexdigest()
            )
    assert datasets.load_spice(7, "private") == ([[0, 1], []], None, [[2]], [(1, {1: 1})])


def test_every_spice_problem_has_its_files():
    for problem in range(16):
        assert f"spice/train/{problem}.spice.train" in sources.SHA256
        for test in ("public", "private") if problem else ("public",):
            assert sources.SHA256[f"spice/prefixes/{problem}.spice.prefix.{test}"]
            assert sources.SHA256[f"spice/targets/{problem}.spice.target.{test}"]
    with pytest.raises(ValueError, match="from 0 to 15"):
        datasets.load_spice(16)
