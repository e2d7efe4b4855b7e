"""A user's own Python as the judge: a function or a coroutine."""

import inspect
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from pathlib import Path
from typing import Any

from harness.errors import InputError
from harness.labelling.judges import Judge, Pair, Task
from harness.labelling.judges.replies import read_grade
from harness.phrases import brief
from harness.retrievers import Failure, Retriever
from harness.retrievers.function import load

SHAPE = "Name a function judge(query, text) or judge(query, text, rubric) as module:name."


def build(given: object, model: str | None, task: Task) -> Judge:
    function = load(given, "judge", SHAPE) if isinstance(given, str) else given
    name = given if isinstance(given, str) else getattr(given, "__name__", type(given).__name__)
    if not callable(function) or isinstance(function, type):
        raise InputError(f"the judge {brief(name)} is not a function", hint=SHAPE)
    more = _rubric_argument(function, name, task)

    def call(pairs: list[Pair], _: int) -> Any:
        return function(*pairs[0], **more)

    # Two closures share their code, so only its name can tell one object from another.
    is_known = isinstance(given, str) or model
    identity = ("function", name, model, _code(function), task) if is_known else None
    return Judge(Retriever(model or name, call), lambda reply: [_as_grade(reply, task)], identity)


def _rubric_argument(function: Any, name: str, task: Task) -> dict[str, str]:
    try:
        signature = inspect.signature(function)
    except ValueError:  # Compiled functions may have none to check.
        return {}
    rubric = signature.parameters.get("rubric")
    more = {"rubric": task.rubric or ""} if rubric and (task.rubric or rubric.default is rubric.empty) else {}
    try:
        signature.bind("", "", **more)
    except TypeError as error:
        raise InputError(
            f"{name}({', '.join(signature.parameters)}) cannot be called with a query and a text: {error}",
            hint=SHAPE,
        ) from None
    return more


def _code(function: Any) -> bytes | None:
    """Its whole file, since a prompt often stands beside the function."""
    function = inspect.unwrap(getattr(function, "func", function))
    with suppress(TypeError, OSError):
        return Path(inspect.getfile(function if inspect.isroutine(function) else type(function))).read_bytes()
    return None


def _as_grade(reply: Any, task: Task) -> float:
    if isinstance(reply, dict) and "grade" in reply:
        reply = reply["grade"]
    if getattr(reply, "ndim", None) == 0:  # NumPy's and PyTorch's scalars
        reply = reply.item()
    if isinstance(reply, bool):
        return task.grade_for(is_relevant=reply)
    if isinstance(reply, Real | Decimal):
        return task.checked(float(reply))
    if isinstance(reply, str):
        return read_grade(reply, task)
    raise Failure("the judge gave no grade" + f": it returned a {type(reply).__name__}" * (reply is not None))
