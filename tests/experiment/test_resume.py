"""Stored trials: what is run again, and what survives a crash."""

import errno
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import structseq
from structseq.commands.main import main
from structseq.experiment import read_results, run_experiment
from structseq.experiment.execution import store

FILE = "{data: {train: a.conll, test: b.conll}, seed: 0, models: {LR: {type: LogisticRegression}}}"


def stored():
    return sorted(Path("out/trials").glob("*.json"))


def test_only_what_is_missing_is_run(run, trained):
    run(models=["LR"])
    assert len(trained) == 2
    whole = run()
    assert len(trained) == 16
    assert run() == whole
    assert len(trained) == 16
    assert run(fresh=True)["summary"] == whole["summary"]
    assert len(trained) == 32


@pytest.mark.parametrize("change", ["train", "test", "seed", "setting", "version", "name"])
def test_a_stored_trial_answers_only_the_same_question(run, write, trained, monkeypatch, change):
    for name in "a.conll", "b.conll":
        write("a X\nb Y\n", name)
    run(FILE)
    if change in ("train", "test"):
        write("a Y\nb X\n", "a.conll" if change == "train" else "b.conll")
    if change == "version":
        monkeypatch.setattr(structseq, "__version__", "99")
    edits = {"seed": ("0", "1"), "setting": ("}}}", ", c2: 3}}}"), "name": ("LR", "Other")}
    run(FILE.replace(*edits.get(change, ("", ""))))
    assert len(trained) == (1 if change == "name" else 2)


@pytest.mark.parametrize("damage", [b"", b'{"key": ', b"[]", b"\xff\0"])
def test_a_damaged_record_is_made_again(run, trained, damage):
    first = run(models=["LR"])
    stored()[0].write_bytes(damage)
    assert run(models=["LR"])["summary"] == first["summary"]
    assert len(trained) == 3


def test_a_run_killed_at_several_points_ends_as_an_unbroken_one(
    run, write, start, wait_for, trained
):
    text = write().read_text().replace("repeats: 2", "repeats: 6")
    unbroken = run(text, out="unbroken")
    for count in 1, 12, 24:  # in the first search, and in later ones
        process = start("structseq.run", "experiment.yaml", "--out", "out")
        wait_for(lambda count=count: len(stored()) >= count)
        process.kill()
        process.wait()
    n_done = len(stored())
    assert 24 <= n_done < 48
    trained.clear()
    assert run(text)["summary"] == unbroken["summary"]
    assert len(trained) == 48 - n_done


def test_a_failed_trial_is_recorded_and_tried_again(write, monkeypatch, capsys):
    command = ["run", str(write()), "--out", "out"]
    with monkeypatch.context() as patch:
        patch.setattr(structseq.LogisticRegression, "fit", lambda *_: 1 / 0)
        assert main(command) == 1
    assert "ZeroDivisionError" in capsys.readouterr().err
    assert "ZeroDivisionError" in Path("out/report.html").read_text(encoding="utf-8")
    results = read_results("out")
    assert [row["model"] for row in results["summary"]] == ["CRF"]
    assert sum("ZeroDivisionError" in trial.get("error", "") for trial in results["trials"]) == 2
    assert main([*command, "--no-report"]) == 0
    assert "14 of 16 trials are done" in capsys.readouterr().err


def test_a_search_whose_candidates_all_fail_has_no_score(run, monkeypatch):
    monkeypatch.setattr(structseq.ICRF, "fit", lambda *_: 1 / 0)
    results = run(repeats=1)
    assert [row["model"] for row in results["summary"]] == ["LR"]
    assert (
        results["trials"][-1]["error"] == "every candidate of its search failed, or has no span_f1"
    )


def test_a_full_disk_loses_nothing(run, monkeypatch):
    def contents():
        return {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}

    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    run(models=["LR"])
    before = contents()
    monkeypatch.setattr(os, "fsync", full)
    for models in ["LR"], ["CRF"]:  # while writing the results, and while storing a trial
        with pytest.raises(OSError, match=r"No space left.*intact"):
            run(models=models)
        assert contents() == before


def test_a_second_run_on_a_folder_waits_for_the_first(write, trained, monkeypatch):
    waiting = threading.Event()
    monkeypatch.setattr(store, "notify", lambda _: waiting.set())
    with ThreadPoolExecutor() as pool, store.Store(Path("out")).locked():
        second = pool.submit(run_experiment, write(), "out", models=["LR"], report=False)
        assert waiting.wait(60)
        assert not trained
    assert len(second.result()["trials"]) == 2


def test_a_dry_run_lists_what_is_done_and_runs_nothing(run, trained, capsys):
    run(repeats=1)
    assert main(["run", "experiment.yaml", "--out", "out", "--dry-run"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert [line[:5] for line in lines] == ["done "] * 8 + ["to do"] * 8
    assert lines[-2] == 'to do  CRF on toy2, run 2: search {"c2": 10}, fold 3'
    assert len(trained) == len(stored()) == 8


def test_a_long_fit_finds_its_checkpoint_again(run, write, monkeypatch):
    found, real_fit = [], structseq.NGramPredictor.fit

    def fit(self, sequences, y=None, checkpoint=None):
        found.append(checkpoint.exists())
        if not found[-1]:
            checkpoint.mkdir(parents=True)
            raise KeyboardInterrupt
        return real_fit(self, sequences)

    monkeypatch.setattr(structseq.NGramPredictor, "fit", fit)
    write("a b\nb a\na a\n", "a.txt")
    text = "{data: {train: a.txt}, models: {N: {type: NGramPredictor}}}"
    with pytest.raises(KeyboardInterrupt):
        run(text)
    assert run(text)["summary"]
    assert found == [False, True]
    assert not any(Path("out/checkpoints").iterdir())


@pytest.mark.parametrize("name", ["report.html", "results.json", "tables/scores.md", "trials"])
def test_a_file_of_the_users_is_not_replaced(run, write, trained, name):
    Path("out").mkdir()
    path = write("mine", f"out/{name}")
    with pytest.raises(ValueError, match="Choose another name"):
        run()
    assert not trained
    assert path.read_text() == "mine"


def test_a_fresh_run_keeps_the_users_checkpoints_and_replaces_its_own_report(run, write):
    Path("out").mkdir()
    path = write("mine", "out/checkpoints/epoch1")
    for _ in range(2):
        run(models=["LR"], repeats=1, fresh=True, report=True)
    assert path.read_text() == "mine"


def test_two_experiments_with_one_file_name_get_two_folders(write):
    text = "{title: %s, data: {name: toy1, n_train: 5}, models: {A: {type: LogisticRegression}}}"
    for title in "aba":
        run_experiment(write(text % title, f"{title}/study.yaml"), report=False)
    assert [read_results(path)["title"] for path in sorted(Path("results").iterdir())] == ["a", "b"]


def test_a_record_with_a_changed_digit_is_made_again(run, trained):
    first = run(models=["LR"])
    stored()[0].write_text(stored()[0].read_text().replace('"accuracy": 0.', '"accuracy": 0.1'))
    assert run(models=["LR"])["summary"] == first["summary"]
    assert len(trained) == 3
