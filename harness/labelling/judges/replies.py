"""Reads the grade in a language model's reply. What could be read in two ways is not read."""

import re
from contextlib import suppress

import msgspec

from harness.labelling.judges import Task
from harness.retrievers import Failure

_PLAIN = re.compile(r"(?i)[*\s]*(?:grade[*\s]*[:=][*\s]*)?(-?[0-9]+(?:\.[0-9]+)?|yes|no|true|false)[.*\s]*")


def read_grade(reply: str, task: Task) -> float:
    answer = re.sub(r"(?s)^\s*<think>.*?</think>", "", reply)
    answer = re.sub(r"(?m)^\s*```(?:json)?|```\s*$", "", answer).strip()
    # A grade in the midst of prose may be quoted from the passage, so only a last line counts.
    last = answer.rpartition("\n")[2]
    is_verdict = "grade" in last.lower() and len(re.findall(r"(?i)grade\W{0,4}[:=]", answer)) == 1
    word = _grade_in(answer) or (_grade_in(last) if is_verdict else None)
    if word is None:
        raise Failure(f"the reply is not a grade: {' '.join(reply.split()) or 'it is empty'}")
    if word.isalpha():
        return task.grade_for(is_relevant=word.lower() in {"yes", "true"})
    return task.checked(float(word))


def _grade_in(text: str) -> str | None:
    if text.count('"grade"') == 1:
        with suppress(ValueError, KeyError, RecursionError):
            text = str(msgspec.json.decode(text, type=dict[str, object])["grade"])
    found = _PLAIN.fullmatch(text)
    return found[1] if found else None
