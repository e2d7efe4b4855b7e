"""The kinds of retriever, and what keeps a replay going."""

import asyncio
import json
import os
import signal
import sqlite3
import sys
import threading
import time
from pathlib import Path

import pytest

import harness

QUERIES = 6


@pytest.fixture(autouse=True)
def suite(write):
    write("l.csv", "query_id,query,doc_id\n" + "".join(f"q{n},text {n},d{n}\n" for n in range(QUERIES)))

    def suite(retriever):
        return write("s.yaml", f"k: 2\nlabels: l.csv\nretriever: {retriever}\n")

    suite("app:search")
    return suite


def right(query, k=2):
    return ["x", f"d{query.split()[1]}"][:k]


RIGHT = "def right(query, k): return ['x', 'd' + query.split()[1]][:k]\n"


def batch(queries, k):
    assert len(queries) == QUERIES
    return list(map(right, queries))


async def async_batch(queries, top_k):
    return list(map(right, queries))


class Index:
    def search(self, query, k):
        return right(query)


@pytest.mark.parametrize("retriever", [batch, async_batch, lambda: right, Index, Index()])
def test_batches_and_factories(retriever):
    assert harness.run_suite("s.yaml", retriever)["mrr@k"] == 0.5


def test_a_batch_of_the_wrong_length():
    with pytest.raises(harness.InputError, match="6 queries got 1 list"):
        harness.run_suite("s.yaml", lambda queries, k: [["a"]])


def test_a_factory_gets_its_args_once_for_each_setting(write, suite, process):
    write(
        "app.py",
        RIGHT + "def make(cut, name):\n    print('made')\n    return lambda q, k: right(q, k)[cut:]\n",
    )
    arguments = ["--vary", "k=1,2", "--vary", "cut=0,1", "--format", "json"]
    outcome = process("run", suite("{target: 'app:make', args: {name: a}}"), *arguments)
    assert outcome.err.count("made") == 2
    got = [
        (each["settings"], each["metrics"][f"mrr@{each['k']}"]["mean"]) for each in outcome.report["variants"]
    ]
    assert got == [
        ({"cut": cut, "k": k}, mrr) for cut, k, mrr in ((0, 1, 0), (0, 2, 0.5), (1, 1, 0), (1, 2, 1))
    ]
    assert "fitted-choice" in outcome.warnings
    process("run", "s.yaml", "--vary", "timeout=0").refused("cannot set timeout=0")


def test_a_plugin_by_entry_point(write, suite, process):
    write("site/theirs.py", RIGHT + "def make(cut): return lambda query, k: right(query, k)[cut:]\n")
    write("site/theirs-1.dist-info/METADATA", "Name: theirs\nVersion: 1\n")
    write(
        "site/theirs-1.dist-info/entry_points.txt", "[retrieval_harness.retrievers]\ntheirs = theirs:make\n"
    )
    suite("{type: theirs, cut: 1}")
    assert process("run", "s.yaml", "--format", "json", env={"PYTHONPATH": "site"}).means["mrr@2"] == 1
    process("run", "s.yaml").refused("theirs", "'bm25'")


def test_a_missing_extra_names_its_install_command(write, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    write("s.yaml", f"k: 1\nlabels: l.csv\ncorpus: {write('c.csv', 'doc_id,text' + chr(10) + 'd0,a')}\n")
    with pytest.raises(harness.InputError, match=r"pip install 'retrieval-harness\[dense\]'"):
        harness.run_suite("s.yaml", "dense")


SERVER = """
import json, sys, time
print("starting up", flush=True)
for line in sys.stdin:
    request = json.loads(line)
    n = request["query"].split()[1]
    if n == "1": time.sleep(30)
    if n == "2": sys.exit(3)
    print(json.dumps({"level": "info", "error": "only a log line"}))
    reply = {"error": "no index"} if n == "3" else {"results": ["d" + n] * request["k"]}
    print(json.dumps(reply), flush=True)
"""


@pytest.mark.parametrize("concurrency", [1, 3])
def test_a_subprocess_that_hangs_dies_and_chatters(write, suite, concurrency, capfd):
    suite(f"{{command: [{json.dumps(sys.executable)}, {write('serve.py', SERVER)}], timeout: 1.5}}")
    report = harness.run_suite("s.yaml", concurrency=concurrency).to_dict(per_query=True)
    assert [each["error"] or each["got"] for each in report["per_query"]] == [
        ["d0", "d0"],
        "timed out after 1.5 s",
        "the process exited with code 3",
        "no index",
        ["d4", "d4"],
        ["d5", "d5"],
    ]
    assert "starting up" in capfd.readouterr().err


@pytest.mark.parametrize("pause", [0, 0.05])
def test_a_second_reply_is_not_taken_for_the_next(write, suite, pause):
    code = (
        "import sys, time\nfor line in sys.stdin:\n"
        f"    for reply in '[1]', '[2]': print(reply, flush=True); time.sleep({pause})"
    )
    with pytest.raises(harness.InputError, match="not asked for"):
        harness.run_suite(
            suite(f"{{command: [{json.dumps(sys.executable)}, {write('twice.py', code)}, 80]}}")
        )


@pytest.mark.parametrize("search", [lambda query, rerank=False: [], lambda query, threshold=0.5: []])
def test_k_is_not_passed_to_another_parameter(search):
    with pytest.raises(harness.InputError, match="unclear which parameter is k"):
        harness.run_suite("s.yaml", search)


def test_args_hold_no_k_and_leak_no_secret(write, suite, process):
    write("app.py", "def search(query, top_k, **more): raise ValueError(list(more.values()))")
    process("run", suite("{target: 'app:search', args: {top_k: 2}}")).refused("gets its top_k from k")
    outcome = process(
        "run", suite("{target: 'app:search', args: {a: '${A}', password: written}}"), env={"A": 'se"cret'}
    )
    outcome.refused("['***', '***']")


def sleeps(query, k):
    time.sleep(30 * query.endswith("1"))
    return right(query)


def spins_and_catches(query, k):
    try:
        while query.endswith("1"):
            time.sleep(0)
    except BaseException:
        return right(query)
    return right(query)


def retries_for_ever(query, k):
    while query.endswith("1"):
        try:  # noqa: SIM105
            time.sleep(30)
        except BaseException:
            pass
    return right(query)


async def waits(query, k):
    await asyncio.sleep(30 * query.endswith("1"))
    return right(query)


@pytest.mark.parametrize(
    ("search", "concurrency"),
    [(sleeps, 1), (sleeps, 2), (spins_and_catches, 1), (retries_for_ever, 1), (waits, None)],
)
def test_the_time_limit_holds_for_a_hung_function(search, concurrency):
    scores = harness.run_suite("s.yaml", search, timeout=0.2, concurrency=concurrency)
    assert scores.per_query["status"].tolist() == ["ok", "error", "ok", "ok", "ok", "ok"]
    assert signal.getsignal(signal.SIGALRM) == signal.SIG_DFL


def test_a_hung_function_does_not_keep_the_command_alive(write, process):
    write(
        "app.py",
        RIGHT + "import time, concurrent.futures as c\n"
        "def search(q, k):\n"
        "    return c.ThreadPoolExecutor().submit(time.sleep, 99 * ('1' in q)).result() or right(q, k)",
    )
    assert (
        process("run", "s.yaml", "--timeout", 0.2, "--concurrency", 2, "--format", "json", timeout=30).report[
            "queries"
        ]["error"]
        == 1
    )


def test_plain_python_runs_one_query_at_a_time_on_the_callers_thread():
    database, threads = sqlite3.connect(":memory:"), set()

    def search(query, k):
        threads.add(threading.get_ident())
        return [row[0] for row in database.execute("select ?", right(query)[1:])]

    assert (harness.run_suite("s.yaml", search)["mrr@k"], threads) == (1, {threading.get_ident()})
    database.close()


def test_a_client_librarys_429_is_tried_again():
    class RateLimited(Exception):
        status_code, headers = 429, {"retry-after": "0"}

    seen = set()

    def search(query, k):
        if query not in seen:
            seen.add(query)
            raise RateLimited
        return right(query)

    scores = harness.run_suite("s.yaml", search)
    assert (scores["recall@k"], scores.warnings[0].code) == (1, "retries")


STOPS = (
    RIGHT
    + """
import os
def search(query, k):
    if query == os.environ.get("STOP_AT"): os.kill(os.getpid(), int(os.environ["SIGNAL"]))
    with open("asked", "a") as log: print(query, file=log)
    return right(query, k)
"""
)


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_resume_repeats_no_finished_query(write, process, number, code):
    write("app.py", STOPS), write("r.jsonl", "old")
    stopped = process(
        "run", "s.yaml", "--save", "r.jsonl", env={"STOP_AT": "text 4", "SIGNAL": str(int(number))}
    )
    assert (stopped.code, "Traceback" in stopped.err, Path("r.jsonl").read_text()) == (code, False, "old")
    assert ("--resume" in stopped.err) == (number == signal.SIGINT)
    resumed = process("run", "s.yaml", "--resume", "--timeout", 5, "--format", "json")
    assert (resumed.means["mrr@2"], resumed.report["queries"]["ok"]) == (0.5, QUERIES)
    assert Path("asked").read_text().splitlines() == [f"text {n}" for n in range(QUERIES)]
    assert not list(Path(os.environ["XDG_CACHE_HOME"]).rglob("*.jsonl"))


def test_resume_refuses_after_a_change(write, suite, process):
    write("app.py", STOPS)
    process("run", "s.yaml", env={"STOP_AT": "text 2", "SIGNAL": "9"})
    process("run", "s.yaml", "--resume", "--retriever", "app:right").refused(
        "the retriever's settings changed"
    )
    process("run", "s.yaml", "--resume", "-k", 1).refused("k or depth changed")
    write("l.csv", Path("l.csv").read_text().replace("text 0", "text 00"))
    process("run", "s.yaml", "--resume").refused("the suite changed")


def test_repeat_shows_how_much_a_retriever_varies():
    calls = iter(range(100))
    scores = harness.run_suite(
        "s.yaml", lambda query, k: ["x"] if next(calls) == QUERIES else right(query), repeat=3
    )
    spread = scores.repeats.metrics["recall@2"]
    assert (scores["recall@k"], spread.highest, spread.lowest, scores.repeats.unsteady) == (
        1,
        1,
        5 / 6,
        ["q0"],
    )
    assert "1 query had other results" in repr(scores)


def test_latency_percentiles():
    scores = harness.run_suite("s.yaml", lambda query, k: time.sleep(0.02) or right(query))
    latency = scores.to_dict()["latency_ms"]
    assert 20 <= latency["p50"] <= latency["p95"] <= latency["p99"]
    assert "Latency: p50" in repr(scores)


def test_its_spans_score_as_the_replay_did(write):
    replies = [
        {"x": 1.0, "d0": 1.0},
        [],
        None,
        ["x", {"id": "c", "doc_id": "d3"}],
        [f"n{n}" for n in range(200)],
    ]

    def search(query, k):
        return replies[int(query.split()[1])]

    replayed = harness.run_suite("s.yaml", search, spans="spans.jsonl")
    traced = harness.evaluate("spans.jsonl", "l.csv")
    assert (traced.k, traced.means) == (2, replayed.means)
    assert traced.per_query["status"].tolist() == replayed.per_query["status"].tolist()
    assert replayed.queries["error"] == 2
