"""A small gated project: 40 queries with one relevant document each, the first ten tagged critical."""

import os
import subprocess

SUITE = "k: 2\nlabels: ../labels/l.csv\nqueries: ../labels/q.csv\nretriever: app:search\n"
LABELS = "query_id,doc_id\n" + "".join(f"q{n:02},d{n:02}\n" for n in range(40))
QUERIES = "query_id,query,tags\n" + "".join(
    f"q{n:02},text {n},{'critical' if n < 10 else 'rest'}\n" for n in range(40)
)


def answers(lost=0):
    """Results in which the first `lost` queries miss."""
    return [
        {
            "query_id": f"q{n:02}",
            "top_k": 2,
            "latency_ms": n,
            "results": [
                {"id": name, "text": "ten chars."} for name in ("y" if n < lost else f"d{n:02}", "x")
            ],
        }
        for n in range(40)
    ]


def retriever(lost=0):
    return (
        f"RESULTS = {answers(lost)}\ndef search(query, k): return RESULTS[int(query.split()[1])]['results']\n"
    )


def make_project(write, cli):
    write("suites/s.yaml", SUITE), write("labels/l.csv", LABELS), write("labels/q.csv", QUERIES)
    write("app.py", retriever()), write(".gitignore", "__pycache__\nfirst.jsonl\n")
    assert cli("freeze", "suites/s.yaml").code == 0
    assert (
        cli("accept", "suites/s.yaml", "--results", write("first.jsonl", answers()), "--reason", "first").code
        == 0
    )


def git(*arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    isolated = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    subprocess.run(["git", *identity, *map(str, arguments)], check=True, capture_output=True, env=isolated)


def commit():
    git("add", "-A")
    git("commit", "--allow-empty", "-m", "change")


def make_repository(write, cli):
    """The project is committed on main, and the branch `change` is checked out."""
    make_project(write, cli)
    git("init", "-b", "main")
    commit()
    git("checkout", "-b", "change")
