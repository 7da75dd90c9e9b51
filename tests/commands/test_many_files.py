"""`tag --out FOLDER`: a file out for each file in."""

import json
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from loopback import Loopback

import structseq
from structseq._util.errors import DataWarning
from structseq.tasks.many_files.jobs import TagJob

pd = pytest.importorskip("pandas")
pq = pytest.importorskip("pyarrow.parquet")

TEXTS = ["Nora Quill left Oakmere", "Then Ivo saw\r\n  Yarrowby", "nobody came"]
SPANS = [[[0, 10, "PER"], [16, 23, "LOC"]], [[5, 8, "PER"], [16, 24, "LOC"]], []]


@pytest.fixture(scope="module")
def trained():
    records = [{"text": text, "spans": spans} for text, spans in zip(TEXTS, SPANS, strict=True)]
    return structseq.train(records * 4)


@pytest.fixture
def model(trained, run):
    trained.save("model")
    Path("in").mkdir()
    return trained


def frame(texts=TEXTS):
    return pd.DataFrame(
        {"id": pd.array(range(len(texts)), "int16"), "body": pd.array(texts, "string")}
    )


def outputs(folder="out"):
    return sorted(str(path.relative_to(folder)) for path in Path(folder).rglob("[!.]*.*"))


def spans_in(path):
    if path.endswith(".parquet"):
        records = pq.read_table(path).to_pylist()
    else:
        records = list(map(json.loads, Path(path).read_text().splitlines()))
    return [[[s["start"], s["end"], s["label"]] for s in record["spans"]] for record in records]


@pytest.mark.parametrize("where", ["here", "in two forks"])
def test_each_file_gets_the_spans_of_the_model_alone(run, model, where):
    Path("in/deep").mkdir()
    frame().to_parquet("in/a.parquet")
    frame().to_csv("in/a.csv", index=False)
    frame().to_json("in/a.jsonl", orient="records", lines=True)
    frame().to_csv("in/deep/b.csv.gz", index=False)
    command = "tag model in/**/*.* --columns body --spans --out out"
    if where == "here":
        run(command)
    else:  # only a process without threads forks
        subprocess.run(
            [sys.executable, "-m", "structseq", *command.split(), "--jobs=2"], check=True
        )
    assert outputs() == ["a.csv.jsonl", "a.jsonl", "a.parquet", "deep/b.jsonl"]
    assert [[list(span[:3]) for span in spans] for spans in model.predict(TEXTS)] == SPANS
    for name in outputs():
        assert spans_in(f"out/{name}") == SPANS
    assert Path("out/a.csv.jsonl").read_text() == run("tag model in/a.csv --columns body").out


def test_parquet_outputs_have_one_schema_and_keep_their_columns(run, model):
    for name, texts in {"a": TEXTS, "empty": [], "gaps": [None, "nobody came"]}.items():
        frame(texts).assign(spans=1.5).to_parquet(f"in/{name}.parquet")
    run("tag model in/*.parquet --columns body --out out")
    schemas = [pq.read_schema(f"out/{name}") for name in outputs()]
    assert len(schemas) == 3 and all(schema.equals(schemas[0]) for schema in schemas)
    whole = pq.read_table("out")
    assert whole.column_names == ["id", "body", "input_spans", "spans"]
    assert whole.columns[:3] == pq.read_table("in").columns
    assert whole["spans"].to_pylist()[-2:] == [None, []]


def test_the_ids_of_terms_reach_parquet(run):
    structseq.train(terms=[("Ivo", "PER", 7), ("Oakmere", "LOC", "Q1")], out="model")
    frame().to_parquet("a.parquet")
    run("tag model a.parquet --columns body --out out")
    found = pq.read_table("out/a.parquet")["spans"].to_pylist()
    assert [[span["id"] for span in spans] for spans in found] == [["Q1"], ["7"], []]


def test_pandas_reads_back_whatever_types_it_wrote(run, model):
    for name, texts in {"a": pd.Categorical(TEXTS), "empty": [], "gaps": [None]}.items():
        columns = {"body": texts, "spans": pd.array([None] * len(texts), "Int64")}
        pd.DataFrame(columns).to_parquet(f"in/{name}.parquet")
    run("tag model in/*.parquet --columns body --out out")
    assert pq.read_schema("out/empty.parquet").equals(pq.read_schema("out/gaps.parquet"))
    tagged = pd.read_parquet("out/a.parquet")
    assert list(map(str, tagged.dtypes)) == ["category", "Int64", "object"]
    assert list(map(len, tagged["spans"])) == [2, 2, 0]


def test_a_second_run_does_only_what_is_missing_or_changed(run, model):
    for name in "abcd":
        Path(f"in/{name}.txt").write_text("nobody came\n")
    Path("in/b.txt").write_bytes(b"Zo\xeb\n")
    error = run("tag model in/*.txt --out out", status=2).err
    assert "1 of 4 files" in error and "in/b.txt is not utf-8" in error
    assert sorted(os.listdir("out")) == [".structseq.json", "a.jsonl", "c.jsonl", "d.jsonl"]
    run("tag model in/b.txt --out out --encoding cp1252")

    untouched = os.stat("out/a.jsonl").st_ino
    Path("in/b.txt").write_text(TEXTS[0])
    os.remove("out/c.jsonl")
    Path("out", f".{'0' * 32}.part").touch()
    assert "Wrote 2 files" in run("tag model in/*.txt --out out").err
    assert os.stat("out/a.jsonl").st_ino == untouched and spans_in("out/b.jsonl") == SPANS[:1]
    assert len(os.listdir("out")) == 5


def test_no_other_work_is_overwritten_or_mixed_in(run, model):
    Path("in/a.jsonl").write_text(text := '{"text": "nobody came"}\n')
    assert "would overwrite" in run("tag model in/*.jsonl --out in", status=2).err
    assert Path("in/a.jsonl").read_text() == text
    for _ in range(2):  # the pattern now matches the output too
        run("tag model in/**/*.jsonl --out in/out")
    assert outputs("in") == ["a.jsonl", "out/a.jsonl"]
    structseq.train([{"text": "nobody came", "spans": [[0, 6, "X"]]}] * 4, out="other")
    assert "another model" in run("tag other in/a.jsonl --out in/out", status=2).err
    assert "need --out" in run("tag model in/**/*.jsonl", status=2).err
    assert "No such file" in run("tag model in/b.jsonl --out out", status=2).err


def test_an_output_belongs_to_its_input_even_if_that_moves(run, model):
    Path("more").mkdir()
    Path("in/a.txt").write_text(TEXTS[0])
    Path("more/a.txt").write_text("nobody came")
    run("tag model in/a.txt --out out")
    assert "holds the answers for" in run("tag model more/a.txt --out out", status=2).err
    os.rename("in", "moved")
    assert "Wrote 0 files" in run("tag model moved/a.txt --out out").err
    assert spans_in("out/a.jsonl") == SPANS[:1]


def test_no_fault_in_one_file_stops_the_rest(run, model, monkeypatch):
    def write(self, model, source, options, out):
        out.write(b"%d" % (1 // len(source.text())))

    monkeypatch.setattr(TagJob, "write", write)
    files = {"in/a.txt": "", "in/b.txt": "b"}
    assert "in/a.txt: ZeroDivisionError" in run("tag model in/* --out out", 2, **files).err
    assert outputs() == ["b.jsonl"]


def test_a_token_tagger_keeps_each_files_layout_in_python(run):
    model = structseq.train([{"tokens": ["Ivo", "left"], "labels": ["B-PER", "O"]}] * 4)
    Path("a.csv").write_text("sentence,word\n1,Ivo\n1,left\n2,a,b\n")
    with pytest.warns(DataWarning, match="Skipped 1"):
        pairs = list(structseq.tag(model, "*.csv", out="out", skip_bad=True))
    assert pairs == [{"input": "a.csv", "output": os.path.join("out", "a.csv")}]
    assert Path("out/a.csv").read_text() == "sentence,word,predicted\n1,Ivo,B-PER\n1,left,O\n"


def kill_its_reader(fifo, kill_worker):
    """A worker that opens the pipe is surely in mid-file. A plain file then takes its place."""

    def kill():
        with open(fifo, "w"):
            Path("plain").write_text(TEXTS[0])
            os.replace("plain", fifo)
            kill_worker()
            time.sleep(0.2)

    os.mkfifo(fifo)
    thread = threading.Thread(target=kill, daemon=True)
    thread.start()
    return thread


def readers_of_a_deleted_pipe(processes):
    for process in processes:
        links = Path(f"/proc/{process.pid}/fd").iterdir()
        if any(os.path.realpath(link).endswith("b.txt (deleted)") for link in links):
            yield process


def kill_reader(processes):
    while not (readers := list(readers_of_a_deleted_pipe(processes))):
        time.sleep(0.01)
    os.kill(readers[0].pid, signal.SIGKILL)


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="needs /proc")
@pytest.mark.parametrize("on_cluster", [False, True])
def test_a_worker_is_killed_in_mid_file(run, model, tmp_path, on_cluster, monkeypatch):
    for name in "acd":
        Path(f"in/{name}.txt").write_text(TEXTS[0])
    if on_cluster:
        pytest.importorskip("distributed")
        # Dask then gives up at once on all that the worker held, as it does after a few deaths.
        monkeypatch.setenv("DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES", "0")
        with Loopback(tmp_path) as cluster:
            workers = cluster.add_workers(2)
            killer = kill_its_reader("in/b.txt", lambda: kill_reader(workers))
            run(f"tag model in/*.txt --out out --scheduler {cluster.address}")
            assert len(cluster.client.nthreads()) == 1
            monkeypatch.setattr("structseq._util.dask.__version__", "0.0")
            refusal = run(f"tag model in/*.txt --out more --scheduler {cluster.address}", 2).err
            assert "Install 0.0 on it" in refusal
    else:
        killer = kill_its_reader("in/b.txt", lambda: kill_reader(multiprocessing.active_children()))
        run("tag model in/*.txt --out out --jobs 2")
    killer.join()
    assert [spans_in(f"out/{name}.jsonl") for name in "abcd"] == [SPANS[:1]] * 4
    assert len(os.listdir("out")) == 5
