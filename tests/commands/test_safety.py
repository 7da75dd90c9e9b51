"""No command loses a file, and input past a limit is refused."""

import gzip
import lzma
import os
import stat
import subprocess
import sys
import threading
import zipfile
from pathlib import Path

import pytest

from structseq import HRF, ICRF, HMMPredictor, load
from structseq._util import memory
from structseq.datasets import make_toy1

NAMES = "Ada B-PER\nleft O\nLondon B-LOC\n\nIvo B-PER\nstayed O\n\n"

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs pipes, modes or ulimit")


def in_shell(line):
    command = line.replace("structseq ", f"'{sys.executable}' -m structseq ")
    return subprocess.run(command, shell=True, capture_output=True, text=True, timeout=120)


@posix_only
def test_out_writes_into_a_pipe(run):
    os.mkfifo("pipe")
    copy = threading.Thread(target=lambda: Path("copy").write_bytes(Path("pipe").read_bytes()))
    copy.daemon = True
    copy.start()
    run("train data --out pipe", data=NAMES)
    copy.join()
    assert Path("pipe").is_fifo()
    assert load("copy").classes_ == ["B-LOC", "B-PER", "O"]


@posix_only
def test_out_keeps_a_mode_and_a_link(run):
    Path("model").touch(0o600)
    Path("link").symlink_to("model")
    run("train data --out link", data=NAMES)
    assert Path("link").is_symlink()
    assert stat.S_IMODE(Path("model").stat().st_mode) == 0o600
    assert load("model").classes_


@posix_only
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("structseq train - --out data < data", "would overwrite"),
        ("ln data same; structseq train data --out same", "would overwrite"),
        ("structseq tag model data >> data", "same file"),
        ("structseq tag model - < data >> data", "same file"),
        ("structseq check data >> data", "same file"),
    ],
)
def test_an_input_is_never_written_to(run, line, message):
    run("train data --out model", data=NAMES)
    result = in_shell(line)
    assert result.returncode == 2 and message in result.stderr
    assert Path("data").read_text() == NAMES


def test_a_model_replaces_only_a_model(run):
    error = run("train a.conll --out b.conll", status=2, **{"a.conll": NAMES, "b.conll": NAMES}).err
    assert "not a structseq model" in error and "Read" not in error
    assert Path("b.conll").read_text() == NAMES
    with zipfile.ZipFile("book.xlsx", "w") as archive:
        archive.writestr("[Content_Types].xml", "")
    run("train a.conll --out book.xlsx", status=2)
    for c2 in 1, 2:
        run(f"train a.conll --out model --set c2={c2}")
    assert load("model").c2 == 2


def test_a_page_of_mistakes_replaces_only_such_a_page(run):
    run("train data --out model", data='{"text": "Ada left", "spans": [[0, 3, "PER"]]}\n' * 3)
    run("train data --out other")
    own = {"notes.txt": "keep me", "index.html": "<!DOCTYPE html><title>Mistakes: mine</title>"}
    for name in *own, "other":
        error = run(f"evaluate model data --errors {name}", status=2, **own).err
        assert "not a page of mistakes" in error
    assert {name: Path(name).read_text() for name in own} == own
    for _ in range(2):
        run("evaluate model data --errors page.html")
    run("train data --out page.html", status=2)


def test_a_failed_save_names_the_path_and_keeps_the_file(run, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    run("train data --out model", data=NAMES)
    earlier = Path("model").read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    error = run("train data --out model --set c2=5", status=2).err
    assert "model: No space left" in error
    assert Path("model").read_bytes() == earlier
    assert sorted(os.listdir()) == ["data", "model"]


def test_a_lone_surrogate_is_a_bad_record(run):
    data = '{"tokens": ["a"], "labels": ["A"]}\n{"tokens": ["\\ud83d"], "labels": ["B"]}\n'
    assert "line 2: \\ud83d is half" in run("check data", status=2, data=data).err
    assert "Skipped 1 faulty record" in run("train data --out model --skip-bad").err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lzma.compress(NAMES.encode()), "unpack an archive"),
        (gzip.compress(NAMES.encode() * 50)[:-12], "incomplete gzip"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01", "is not utf-8 text"),
    ],
    ids=["xz", "cut gzip", "image"],
)
def test_what_is_not_text_is_refused(run, content, message):
    Path("data").write_bytes(content)
    error = run("check data", status=2).err
    assert message in error


def test_skip_bad_refuses_to_drop_much_of_a_file(run):
    faulty = "a O\nb O\nc O\nd e f O\n\n"
    assert "Skipped 1" in run("check data --skip-bad", data=NAMES * 3 + faulty).err
    assert "drop too much" in run("check data --skip-bad", 2, data=NAMES * 3 + faulty * 5).err


def test_labels_that_are_words_are_refused_until_named(run):
    data = "".join(f"{'abc'[n % 3]}x word{n}\n" + "\n" * (n % 5 == 4) for n in range(100))
    assert "seem to be words" in run("train data --out model", status=2, data=data).err
    assert "3 labels" in run("check data --label 0").out
    assert "100 labels" in run("check data --label 1").out


@pytest.mark.parametrize(
    "make",
    [
        lambda: HRF(n_init=10**6).fit([[["a"]]], [["A"]]),
        lambda: HMMPredictor(n_init=10**6).fit([[1, 2]]),
        lambda: make_toy1(10**9),
    ],
)
def test_counts_have_limits(make):
    with pytest.raises(ValueError, match="must be from 1 to"):
        make()


def test_an_n_best_list_is_limited_by_memory_and_by_the_paths_that_exist():
    model = ICRF().fit([[["a"], ["b"]]], [["A", "B"]])
    assert len(model.predict_nbest([[["a"]] * 3], 10**15)[0]) == 8
    with pytest.raises(ValueError, match="Ask for fewer"):
        model.predict_nbest([[["a"]] * 100], 10**15)
    every = [log_p for _, log_p in model.predict_nbest([[["a"], ["b"]] * 5], 1024)[0]]
    some = [log_p for _, log_p in model.predict_nbest([[["a"], ["b"]] * 5], 7)[0]]
    assert some == pytest.approx(every[:7])


def test_a_long_experiment_file_is_refused(run):
    error = run("run file", status=2, file="title: [" + "1," * 30_000 + "1]").err
    assert "limit of 20,000" in error


@posix_only
@pytest.mark.parametrize(
    ("line", "name"),
    [("0::/a/b", "a/memory.max"), ("4:memory:/a/b", "memory/memory.limit_in_bytes")],
)
def test_the_memory_limit_heeds_control_groups(tmp_path, monkeypatch, line, name):
    (tmp_path / "own").write_text(f"3:cpu:/\n{line}\n")
    (tmp_path / name).parent.mkdir()
    (tmp_path / name).write_text("123456\n")
    monkeypatch.setattr(memory, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    assert memory.memory_limit() == 123456


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces ulimit -v")
@pytest.mark.skipif(
    "libasan" in os.environ.get("LD_PRELOAD", ""),
    reason="the address sanitizer reserves terabytes, and so cannot start under ulimit -v",
)
def test_the_memory_limit_heeds_ulimit():
    code = "from structseq._util.memory import memory_limit; print(memory_limit())"
    result = in_shell(f"ulimit -v 500000; '{sys.executable}' -c \"{code}\"")
    assert 0 < int(result.stdout) < 500_000 * 1024
