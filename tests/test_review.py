import os
import select
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from harness.errors import InputError
from harness.labelling.review import Review
from harness.labelling.sheet import read_sheet

pty = pytest.importorskip("pty")


def sheet_of(*texts, **more):
    return [
        {"query_id": "q", "query": "why", "doc_id": f"d{n}", "text": text, "grade": None, "note": n} | more
        for n, text in enumerate(texts)
    ]


def grades_of(path):
    return read_sheet(Path(path)).rows["grade", "source"].rows()


class Terminal:
    def __init__(self, *arguments):
        self.screen, own = pty.openpty()
        command = [sys.executable, "-P", "-m", "harness", "labels", "review", *arguments]
        env = os.environ | {"COLUMNS": "60", "LINES": "16"}
        self.process = subprocess.Popen(command, stdin=own, stdout=own, stderr=own, env=env)
        os.close(own)

    def press(self, keys, until):
        os.write(self.screen, keys.encode())
        shown = b""
        while until.encode() not in shown:
            assert select.select([self.screen], [], [], 60)[0], shown
            shown += os.read(self.screen, 65536)
        return shown.decode()


@pytest.fixture
def terminal(write):
    opened = []
    yield lambda *arguments: opened.append(Terminal(*arguments)) or opened[-1]
    for each in opened:
        each.process.kill(), each.process.wait(), os.close(each.screen)


def test_a_kill_loses_nothing_and_the_next_review_goes_on(write, terminal):
    (
        write("l.csv", "query_id,doc_id,grade\nq,a,2\n"),
        write("s.yaml", "labels: l.csv\nrubric: It must answer.\n"),
    )
    write("p.jsonl", sheet_of("zero", "one", "two", "three", "four"))
    first = terminal("p.jsonl", "--suite", "s.yaml")
    assert "Rubric: It must answer." in first.press("", "q quit")
    first.press("yyu", "Undone.")
    first.press("ns72", "four")
    first.process.send_signal(signal.SIGKILL), first.process.wait()
    assert grades_of("p.jsonl") == [(1, "human"), (0, "human"), (None, None), (2, "human"), (None, None)]

    second = terminal("p.jsonl", "--name", "claude-3")
    assert "\ntwo" in second.press("", "q quit")
    second.press("nq", "4 of 5 rows graded")
    assert second.process.wait() == 0
    assert grades_of("p.jsonl")[2] == (0, "human:claude-3")
    assert read_sheet(Path("p.jsonl")).rows["note"].to_list() == [0, 1, 2, 3, 4]


def test_long_text_scrolls_and_neither_text_nor_stray_keys_take_control(write, terminal):
    text = "\x1b]0;title\x07 \x9b2J [red]x[/red]\n" + "".join(f"line {n}\n" for n in range(20)) + "the end"
    opened = terminal(write("p.jsonl", sheet_of(text, query="\x1b[31mwhy")))
    shown = opened.press("", "q quit")
    assert "[red]x[/red]" in shown
    assert not any(each in shown for each in ("\x1b]", "\x07", "\x9b", "\x1b[31m", "the end"))
    opened.press("\x1b[3~\x1b[200~yes 1\x1b[201~\x1b[6~ ", "the end")
    opened.press("q", "0 of 1 row graded")
    assert grades_of("p.jsonl") == [(None, None)]


def test_a_models_rows_are_graded_again_unseen_into_another_file(write, process, cli):
    rows = sheet_of("zero", "one", "two", grade=3, source="model:secret", reason="hidden")
    before = Path(write("p.jsonl", [*rows, *sheet_of("blank")])).read_bytes()
    first = process("labels", "review", "p.jsonl", "--recheck", "mine.csv", stdin=b"yun")
    assert not any(each in first.out + Path("mine.csv").read_text() for each in ("secret", "hidden", "blank"))
    assert grades_of("mine.csv") == [(0, "human")]
    second = process("labels", "review", "p.jsonl", "--recheck", "mine.csv", stdin=b"31")
    assert grades_of("mine.csv") == [(0, "human"), (3, "human"), (1, "human")]
    assert read_sheet(Path("mine.csv")).rows["doc_id"].n_unique() == 3
    assert "harness labels agree mine.csv p.jsonl" in second.err
    assert Path("p.jsonl").read_bytes() == before
    cli("labels", "review", "p.jsonl", "--recheck", "p.jsonl").refused("also an input")
    labels = write("l.csv", "query_id,doc_id,grade\nq,a,1\n")
    cli("labels", "review", "p.jsonl", "--recheck", labels).refused("not from an earlier")


def test_another_programs_edit_is_not_overwritten(write):
    review = Review.of_blanks(Path(write("p.jsonl", sheet_of("zero", "one"))))
    review.grade(1)
    write("p.jsonl", sheet_of("edited elsewhere", grade=2))
    with pytest.raises(InputError, match="another program"):
        review.grade(0)
    assert grades_of("p.jsonl") == [(2, None)]


def test_the_step_after_a_recheck_keeps_the_suite(write, process):
    write("l.csv", "query_id,doc_id\nq,a\n"), write("s.yaml", "labels: l.csv\n")
    write("p.jsonl", sheet_of("zero", grade=1, source="model:x"))
    done = process("labels", "review", "p.jsonl", "--suite", "s.yaml", "--recheck", "mine.csv", stdin=b"y")
    assert "harness labels agree mine.csv p.jsonl --suite s.yaml" in done.err
