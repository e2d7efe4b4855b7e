import csv
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

HOSTILE = "=cmd|\x1b[2J[bold]\u202e"


@pytest.fixture
def report(write, cli):
    write("r.json", json.dumps({HOSTILE: ["@x", "a"], "-42": ["b"], "stray": ["a"]}))
    write("l.jsonl", [{"query_id": HOSTILE, "doc_id": "a", "tags": "+t"}, {"query_id": "-42", "doc_id": "b"}])
    return lambda *options: cli("score", "r.json", "--labels", "l.jsonl", "--k", 2, *options)


def test_the_table_keeps_users_text_inert(report):
    out = report("--per-query", "--by-tag").out
    assert "=cmd| [2J[bold]" in out
    assert not {"\x1b", "\u202e"} & set(out)
    assert "0.5000 (max 0.50)" in out
    assert "1 unlabelled (stray)" in out


def test_csv_keeps_text_from_being_a_formula(report):
    outcome = report("--format", "csv", "--per-query")
    rows = list(csv.DictReader(io.StringIO(outcome.out)))
    assert [row["query_id"] for row in rows] == [f"'{HOSTILE}", "-42", "stray"]
    assert (rows[0]["got"], rows[0]["tags"], rows[0]["mrr@2"], rows[2]["mrr@2"]) == (
        "'@x; a",
        "'+t",
        "0.5",
        "",
    )
    assert "precision@2 cannot reach 1" in outcome.err


def test_csv_summary(report):
    rows = list(csv.DictReader(io.StringIO(report("--format", "csv", "-m", "mrr").out)))
    assert [(row["metric"], row["tag"], row["mean"]) for row in rows] == [
        ("mrr", "", "0.75"),
        ("mrr", "'+t", "0.5"),
    ]


def test_json_has_the_documented_shape(report):
    found = report("--format", "json", "--per-query").report
    assert (found["schema"], found["k"]) == (1, 2)
    assert found["metrics"]["precision@2"] == {"mean": 0.5, "ceiling": 0.5, "interval": None, "micro": 0.5}
    first = found["per_query"][0]
    assert (first["query_id"], first["status"], first["ceilings"]) == (
        HOSTILE,
        "ok",
        {"precision@2": 0.5, "recall@2": 1},
    )
    assert found["worst"] == [first]
    assert "per_query" not in report("--format", "json").report


def test_files_take_their_format_from_their_suffix(report):
    assert "precision@2" in report("-o", "out/a.json", "-o", "out/a.csv", "-o", "out/a.txt").out
    assert json.loads(Path("out/a.json").read_text())["k"] == 2
    assert Path("out/a.csv").read_text().startswith("metric,")
    assert Path("out/a.txt").read_text() == report().out
    report("-o", "a.xyz").refused("a.xyz", ".json")


def test_an_output_never_replaces_an_input(report):
    before = Path("r.json").read_bytes()
    Path("link.json").symlink_to("r.json")
    report("-o", "link.json").refused("also an input")
    assert Path("r.json").read_bytes() == before


def test_a_failed_write_leaves_the_old_file(report, write, process):
    resource = pytest.importorskip("resource")
    write("out/a.json", "old")
    outcome = process(
        *("score", "r.json", "--labels", "l.jsonl", "--k", 2, "-o", "out/a.json"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
    )
    assert (outcome.code, "cannot write" in outcome.err) == (2, True)
    assert [path.read_text() for path in Path("out").iterdir()] == ["old"]


def test_a_closed_pipe_is_no_error(report):
    reading, writing = os.pipe()
    os.close(reading)
    command = [
        sys.executable,
        "-m",
        "harness",
        "score",
        "r.json",
        "--labels",
        "l.jsonl",
        "--k",
        "2",
        "-o",
        "a.json",
    ]
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr, Path("a.json").exists()) == (0, b"", True)
