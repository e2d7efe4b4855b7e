"""Traces on a real Dask cluster and in a real S3 server, each started here on loopback."""

import gzip
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import polars as pl
import pytest
from conftest import ROOT
from spans import batch, chain, export, flatten, reranker, retriever, rounded, span

import harness

HOST = "127.0.0.1"
QUIET = ["--host", HOST, "--no-dashboard", "--dashboard-address", f"{HOST}:0"]
IMPATIENT = {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "3s"}
SMALL = export(retriever("q1", "ab"))


def free_port():
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


def until(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


@contextmanager
def running(*arguments, **options):
    command = [sys.executable, "-P", *map(str, arguments)]
    with subprocess.Popen(command, cwd="/", stderr=subprocess.DEVNULL, **options) as started:
        try:
            yield started
        finally:
            started.kill()


class Cluster:
    def __init__(self, stack):
        from distributed import Client

        port = free_port()
        self.stack, self.address, self.workers = stack, f"tcp://{HOST}:{port}", {}
        self.scheduler = stack.enter_context(running("-m", "dask", "scheduler", "--port", port, *QUIET))
        self.client = stack.enter_context(Client(self.address, timeout=60, set_as_default=False))

    def add_workers(self, count, **env):
        command = ["-m", "dask", "worker", self.address, "--nthreads", 1, "--no-nanny", *QUIET]
        started = [self.stack.enter_context(running(*command, env=os.environ | env)) for _ in range(count)]
        self.client.wait_for_workers(count, timeout=120)
        by_pid = {each.pid: each for each in started}
        self.workers = {address: by_pid[pid] for address, pid in self.client.run(os.getpid).items()}


@pytest.fixture
def cluster():
    with ExitStack() as stack:
        yield Cluster(stack)


@pytest.fixture(scope="module")
def month(tmp_path_factory):
    """About 45 MB in three files. Roots come last of all, and some spans twice."""
    spans, folder = [], tmp_path_factory.mktemp("month")
    for n in range(6000):
        query, ids = f"q{n % 50}", "abcd"[n % 3 :] + "xy"
        steps = [retriever(query, ids), *[reranker(query, ids, ids[::-2])] * (n % 4 == 0)] * (n % 5 > 0)
        spans += flatten(chain(*steps, span("model", "LLM", (10, 20), note="x" * 5000)), 60_000 * n)
    spans = sorted(spans + spans[::17], key=lambda each: not each["parentSpanId"])
    lines = [json.dumps(batch(spans[n : n + 20])).encode() + b"\n" for n in range(0, len(spans), 20)]
    (folder / "traces/late").mkdir(parents=True)
    (folder / "traces/1.jsonl").write_bytes(b"".join(lines[:500]))
    (folder / "traces/2.jsonl.gz").write_bytes(gzip.compress(b"".join(lines[500:600])))
    (folder / "traces/late/3.jsonl").write_bytes(b"".join(lines[600:]))
    (folder / "labels.csv").write_text(
        "query,doc_id\n" + "".join(f"q{n},{'abc'[n % 3]}\n" for n in range(45))
    )
    return folder


def figures(report):
    return rounded({key: report[key] for key in ("metrics", "queries", "traffic", "warnings")})


@pytest.fixture(scope="module")
def local(month):
    report = harness.evaluate(month / "traces", month / "labels.csv", k=3).to_dict()
    assert report["traffic"]["requests"]["total"] == 4800
    return figures(report)


@pytest.mark.heavy
def test_a_cluster_gives_the_local_answer(cluster, month, local, process, write, cli):
    cluster.add_workers(2)
    on_cluster = ["--scheduler", cluster.address, "--format", "json"]
    scored = process("score", "traces", "--labels", "labels.csv", "-k", 3, *on_cluster, cwd=month)
    assert (figures(scored.report), scored.err) == (local, "")
    by_client = harness.evaluate(month / "traces", month / "labels.csv", k=3, scheduler=cluster.client)
    assert figures(by_client.to_dict()) == local
    here, there = (harness.read_traces(month / "traces", scheduler=each) for each in (None, cluster.address))
    assert all(here.to_dict()[key] == there.to_dict()[key] for key in ("requests", "spans"))
    done = cluster.client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert len(done) == 2 and all(done.values())
    until(lambda: not any(cluster.client.has_what().values()))

    suite = write("s.yaml", f"k: 3\nlabels: {month / 'labels.csv'}\n")
    assert cli("freeze", suite).code == 0
    harness.accept(suite, results=month / "traces", reason="Scanned here")
    gated = process("gate", suite, "--results", month / "traces", *on_cluster).report
    assert (gated["verdict"], {each["change"] for each in rounded(gated["comparisons"])}) == ("pass", {0})

    cli("traces", write("bad.jsonl", [*SMALL, {"resourceSpans": 1}]), *on_cluster).refused("bad.jsonl:2")
    if sys.platform == "linux":  # There, this path leads each process to its own folder.
        unseen = f"/proc/self/cwd/{write('e.jsonl', SMALL)}"
        cli("traces", unseen, *on_cluster).refused(unseen, "a worker cannot see", "s3://")


@pytest.mark.heavy
def test_a_worker_killed_midway_changes_nothing(cluster, month, local):
    cluster.add_workers(2)
    (victim, process), (survivor, _) = cluster.workers.items()

    def is_stopped_midway():
        """While it is stopped, it can finish nothing."""
        process.send_signal(signal.SIGSTOP)
        time.sleep(0.1)
        held, scanning = cluster.client.has_what()[victim], cluster.client.processing()[victim]
        scanning = [key for key in scanning if key.startswith("harness_scan")]
        if held and scanning:
            return scanning
        process.send_signal(signal.SIGCONT)
        return None

    with ThreadPoolExecutor(1) as background:
        # The survivor waits, so that the work cannot be over too soon.
        cluster.workers[survivor].send_signal(signal.SIGSTOP)
        given = (month / "traces", month / "labels.csv")
        scoring = background.submit(harness.evaluate, *given, k=3, scheduler=cluster.address)
        scanning = until(is_stopped_midway)
        process.kill()
        cluster.workers[survivor].send_signal(signal.SIGCONT)
        assert figures(scoring.result(timeout=120).to_dict()) == local
    log = cluster.client.run(lambda dask_worker: list(dask_worker.state.log))
    assert list(log) == [survivor]
    assert set(scanning) <= {event[0] for event in log[survivor] if event[1] == "put-in-memory"}


@pytest.mark.heavy
@pytest.mark.parametrize("fault", ["cannot import retrieval-harness", "and this is"])
def test_workers_without_this_very_package(cluster, write, process, tmp_path, fault):
    if fault == "and this is":
        shutil.copytree(ROOT / "harness", "other/harness")
        write("other/harness/traces/newer.py", "NEWER = True\n")
    else:
        write("other/harness/__init__.py", "")
    cluster.add_workers(1, PYTHONPATH=str(tmp_path / "other"))
    outcome = process("traces", write("e.jsonl", SMALL), "--scheduler", cluster.address)
    outcome.refused(fault, "same version")


@pytest.mark.heavy
def test_no_workers_and_no_scheduler(cluster, write, process):
    def traces(address):
        return process("traces", write("e.jsonl", SMALL), "--scheduler", address, env=IMPATIENT, timeout=90)

    traces(cluster.address).refused("no worker for 3 seconds", f"dask worker {cluster.address}")
    traces("nonsense://x").refused("no scheduler's address")
    hidden = traces(cluster.address.replace("//", "//me:hunter2@"))
    hidden.refused("no scheduler's address")
    assert "hunter2" not in hidden.err
    with ThreadPoolExecutor(1) as background:
        until(lambda: not cluster.client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)))
        waiting = background.submit(traces, cluster.address)
        until(lambda: cluster.client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)))
        cluster.client.close()
        cluster.scheduler.kill()
        waiting.result().refused("the scheduler stopped answering")
    traces(cluster.address).refused("no Dask scheduler answered in 3 seconds")
    with pytest.raises(harness.InputError, match="closed"):
        harness.read_traces("e.jsonl", scheduler=cluster.client).to_dict()


@pytest.fixture
def store(month, monkeypatch, tmp_path):
    """An S3 server with the month in it. Returns a client, and the path of its log of requests."""
    import boto3

    port, log = free_port(), tmp_path / "requests.log"
    for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
        monkeypatch.delenv(name)
    settings = {
        **dict.fromkeys(("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"), os.devnull),
        **dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), "dummy-value"),
        "AWS_ENDPOINT_URL": f"http://{HOST}:{port}",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_DEFAULT_REGION": "us-east-1",
        "NO_PROXY": HOST,
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)

    def is_up():
        with socket.socket() as probe:
            return probe.connect_ex((HOST, port)) == 0

    serve = f"import sys; sys.stderr = open({str(log)!r}, 'w', 1); from moto.server import main; main()"
    with running("-c", serve, "-H", HOST, "-p", port, stdout=subprocess.DEVNULL):
        until(is_up)
        client = boto3.Session().client("s3")
        client.create_bucket(Bucket="logs")
        for file in filter(Path.is_file, month.rglob("*")):
            client.put_object(Bucket="logs", Key=str(file.relative_to(month)), Body=file.read_bytes())
        yield client, log
        client.close()


@pytest.mark.heavy
def test_an_object_store(store, cluster, local, process):
    client, log = store
    for key, body in {"traces/late/": b"", "traces/.hidden": b'{"resourceSpans": [1'}.items():
        client.put_object(Bucket="logs", Key=key, Body=body)
    cluster.add_workers(2)
    against = ["--labels", "s3://logs/labels.csv", "-k", 3, "--format", "json"]
    for given in (
        ["s3://logs/traces"],
        ["s3://logs/traces/", "--scheduler", cluster.address],
        ["s3://logs/**/*.jsonl", "s3://logs/traces/2.jsonl.gz"],
    ):
        assert figures(process("score", *given, *against).report) == local
    reads = [line for line in log.read_text().splitlines() if "GET /logs/traces/1.jsonl" in line]
    assert len(reads) > 10 and all('" 206 ' in line for line in reads)  # Each was of a range.
    for absent in ("s3://logs/trace", "s3://logs/*.pb", "s3://other/traces"):
        process("traces", absent).refused(f"{absent}: no such file")


@pytest.mark.heavy
def test_every_layout_and_plain_results_in_an_object_store(store, process):
    shutil.copytree(ROOT / "tests/exports", "samples")
    pl.read_csv("samples/phoenix-haystack-dataframe.csv").write_parquet("samples/phoenix.parquet")
    Path("samples/phoenix-haystack-dataframe.csv").unlink()
    for file in Path("samples").iterdir():
        store[0].put_object(Bucket="logs", Key=f"samples/{file.name}", Body=file.read_bytes())
    there, here = (
        process("traces", each, "--format", "json").report for each in ("s3://logs/samples", "samples")
    )
    assert (there["requests"], there["containers"]) == (here["requests"], here["containers"])
    store[0].put_object(Bucket="logs", Key="run", Body=b"q Q0 a 1 2 r\nq Q0 b 2 1 r\n")
    store[0].put_object(Bucket="logs", Key="qrels", Body=b"q 0 b 1\n")
    scored = process("score", "s3://logs/run", "--labels", "s3://logs/qrels", "-m", "mrr", "--format", "json")
    assert scored.means == {"mrr": 0.5}


@pytest.mark.parametrize(
    "url", ["s3://me:hunter2/+x@b/e", "gs://hunter2@b/e", "s3://b/e?X-Amz-Signature=hunter2"]
)
def test_credentials_in_a_url_are_refused_and_not_shown(write, cli, monkeypatch, url):
    monkeypatch.setitem(sys.modules, "fsspec", None)
    write("e.jsonl", SMALL), write("l.csv", "query,doc_id\nq1,a\n")
    for command in (
        ["traces", url],
        ["compare", "e.jsonl", url, "--labels", "l.csv", "-k", 1],
        ["score", "e.jsonl", "--labels", url, "-k", 1],
    ):
        outcome = cli(*command)
        outcome.refused("***", "AWS_PROFILE")
        assert "hunter2" not in outcome.err
    suite = write("s.yaml", "k: 1\nlabels: l.csv\n")
    cli("freeze", suite), harness.accept(suite, results="e.jsonl", reason="First")
    verdict = harness.gate(suite, results=url).to_dict()
    assert verdict["verdict"] == "invalid" and "***" in str(verdict) and "hunter2" not in str(verdict)


def test_a_missing_extra_is_named(write, cli, monkeypatch):
    for module in ("fsspec", "dask.config", "dask"):
        monkeypatch.setitem(sys.modules, module, None)
    cli("traces", "s3://b/e").refused("retrieval-harness[s3]")
    cli("traces", "gs://b/e").refused("retrieval-harness[gcs]")
    cli("traces", write("e.jsonl", SMALL), "--scheduler", HOST).refused("retrieval-harness[dask]")


def test_only_traces_go_to_a_cluster(write, score):
    given = write("r.run", "q Q0 a 1 1 r\n"), write("qrels", "q 0 a 1\n")
    score(*given, "-k", 1, "--scheduler", HOST).refused("not traces", "scheduler")
