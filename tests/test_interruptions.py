"""Kills, full disks, closed pipes and Ctrl-C, on real processes."""

import json
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from project import LABELS, answers, make_project, retriever
from spans import export
from spans import retriever as retrieval

SUITE = "suites/s.yaml"
# Python ignores the signal that a write past the size limit raises. With it back, that write is fatal.
KILLABLE = (
    "import signal; signal.signal(signal.SIGXFSZ, signal.SIG_DFL); from harness.cli import launch; launch()"
)
WRITES = {
    "freeze": (["freeze", SUITE], "suites/s.lock"),
    "accept": (["accept", SUITE, "--reason", "second"], "reports/baselines/s.jsonl"),
    "merge": (["labels", "merge", "sheet.csv", "--suite", SUITE], "labels/l.csv"),
    "save": (["run", SUITE, "--save", "first.jsonl"], "first.jsonl"),
}


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file() and path.suffix != ".pyc"}


def heeding_ctrl_c():
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def limited():
    resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


@pytest.mark.parametrize("name", WRITES)
def test_a_full_disk_or_a_kill_in_mid_write_leaves_the_old_file_whole(write, cli, process, name):
    make_project(write, cli)
    write("app.py", retriever(lost=1)), write("sheet.csv", "query_id,doc_id,grade\nq00,y,1\n")
    if name == "freeze":
        write("labels/l.csv", LABELS + "q00,y\n")
    (arguments, target), before = WRITES[name], files()
    # With no cache to keep a journal in, the first large write is the one under test.
    env = {"PYTHONDONTWRITEBYTECODE": "1", "XDG_CACHE_HOME": os.devnull}

    process(*arguments, env=env, preexec_fn=limited).refused(target, "cannot write")
    assert files() == before

    command = [sys.executable, "-c", KILLABLE, *arguments]
    killed = subprocess.run(command, env=os.environ | env, preexec_fn=limited, capture_output=True)
    assert killed.returncode == -signal.SIGXFSZ
    [draft] = files().keys() - before.keys()
    assert (draft.parent, draft.stat().st_size) == (Path(target).parent, 200)
    assert files().items() >= before.items()

    assert process(*arguments).code == 0
    assert Path(target).read_bytes() != before[Path(target)]
    assert files().keys() == before.keys()


def test_standard_input_with_no_room_for_its_copy(write, process):
    write("l.csv", LABELS)
    full = process("score", "-", "--labels", "l.csv", stdin=b"q00 Q0 d00 1 1 t\n" * 99, preexec_fn=limited)
    full.refused("cannot write a temporary file", "TMPDIR")


@pytest.mark.parametrize(
    ("rest", "code"), [("--help >/dev/full", 2), ("--unknown 2>/dev/full", 2), ("--help <&- >&- 2>&-", 0)]
)
def test_full_and_absent_streams(rest, code):
    done = subprocess.run(["sh", "-c", f'"$0" -m harness {rest}', sys.executable], capture_output=True)
    assert (done.returncode, b"Traceback" in done.stderr) == (code, False)


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["--help"], 0),
        (["schema"], 0),
        (["check", SUITE], 0),
        (["run", SUITE, "--format", "csv", "--per-query"], 0),
        (["gate", SUITE, "--results", "worse.jsonl"], 1),
        (["score", "absent.jsonl", "--suite", SUITE], 2),
        (["score", "--unknown"], 2),
    ],
)
def test_closed_pipes_leave_the_exit_code_alone(write, cli, arguments, code):
    make_project(write, cli), write("worse.jsonl", answers(lost=12))
    reading, closed = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "harness", *arguments]
    done = subprocess.run(command, stdout=closed, stderr=subprocess.PIPE)
    assert (done.returncode, b"Traceback" in done.stderr, b"BrokenPipe" in done.stderr) == (
        code,
        False,
        False,
    )
    assert subprocess.run(command, stdout=closed, stderr=closed).returncode == code
    os.close(closed)


@pytest.mark.parametrize("command", ["score", "compare first.jsonl", "traces"])
def test_ctrl_c_while_reading_ends_quietly(write, cli, command):
    make_project(write, cli)
    os.mkfifo("pipe")
    running = subprocess.Popen(
        [sys.executable, "-m", "harness", *command.split(), "pipe", "--suite", SUITE],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=heeding_ctrl_c,
    )
    with Path("pipe").open("w"):  # This returns once the command has the other end.
        running.send_signal(signal.SIGINT)
        out, err = running.communicate(timeout=60)
    assert (running.returncode, out, err.strip()) == (130, b"", b"")


# Where Ctrl-C does not come out as a KeyboardInterrupt.
AWKWARD_MOMENTS = {
    "in an import": "try: signal.raise_signal(2)\nexcept KeyboardInterrupt: raise ImportError('half loaded')",
    "in a finalizer": "class A:\n def __del__(self): signal.raise_signal(2)\nA(); time.sleep(60)",
}


@pytest.mark.parametrize("code", AWKWARD_MOMENTS.values(), ids=AWKWARD_MOMENTS)
def test_ctrl_c_at_an_awkward_moment(write, cli, process, code):
    make_project(write, cli), write("app.py", f"import signal, time\n{code}\n")
    done = process("run", SUITE, preexec_fn=heeding_ctrl_c)
    assert (done.code, done.out, done.err.replace("Stopped.", "").strip()) == (130, "", "")


def test_ctrl_c_leaves_no_worker_and_no_copy(write):
    Path("temporary").mkdir()
    lines = "".join(f"{json.dumps(each)}\n" for each in export(*[retrieval("q", "abc")] * 100))
    with Path(write("e.jsonl", lines * 500)).open() as spans:
        running = subprocess.Popen(
            [sys.executable, "-m", "harness", "traces", "-"],
            stdin=spans,
            stderr=subprocess.PIPE,
            env=os.environ | {"TMPDIR": "temporary"},
            preexec_fn=heeding_ctrl_c,
            start_new_session=True,
        )
    while running.poll() is None and not any(
        each.stat().st_size >= len(lines) * 500 for each in Path("temporary").glob("harness-*")
    ):
        time.sleep(0.01)
    time.sleep(0.05)
    os.killpg(running.pid, signal.SIGINT)
    _, err = running.communicate(timeout=60)
    assert (running.returncode, err.strip(), list(Path("temporary").iterdir())) == (130, b"", [])
    with pytest.raises(ProcessLookupError):
        os.killpg(running.pid, 0)
