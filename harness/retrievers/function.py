"""A user's own Python function as the retriever."""

import inspect
import pkgutil
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness.errors import InputError
from harness.phrases import brief
from harness.retrievers import Retriever

_SHAPE = "Name a function search(query, k) as module:name, such as app.search:search."


def from_target(target: str, id_field: str | None) -> Retriever:
    """Import `module:name`, or `path/to/module.py:name`, with the working directory on the path."""
    module, colon, name = target.rpartition(":")
    if not (module and colon and name):
        raise InputError(f"the retriever {brief(target)} names no function", hint=_SHAPE)
    folders = [Path.cwd()]
    if module.endswith(".py"):
        folders.append(Path(module).absolute().parent)
        module = Path(module).stem
    sys.path[:0] = [str(folder) for folder in folders if str(folder) not in sys.path]
    try:
        function = pkgutil.resolve_name(f"{module}:{name}")
    except (Exception, SystemExit) as error:
        hint = f"{_SHAPE} It is imported from {Path.cwd()}."
        if isinstance(error, ModuleNotFoundError) and not f"{module}.".startswith(f"{error.name}."):
            hint = f"Install the harness where your retriever's packages are; it now runs in {sys.prefix}."
        raise InputError(
            f"cannot load the retriever {brief(target)}: {describe_failure(error)}", hint=hint
        ) from error
    return from_callable(function, id_field, target)


def from_callable(function: Callable[..., Any], id_field: str | None, name: str | None = None) -> Retriever:
    name = name or str(getattr(function, "__qualname__", type(function).__name__))
    if not callable(function):
        raise InputError(f"the retriever {brief(name)} is {brief(function)}, not a function", hint=_SHAPE)
    try:
        signature = inspect.signature(function)
    except ValueError:  # Compiled functions may have none to check.
        return Retriever(name, function, id_field)
    # By name where it has one: in search(query, filters=None, k=4), the second place is not k's.
    named = (each.name for each in signature.parameters.values() if each.kind != each.POSITIONAL_ONLY)
    keyword = next((each for each in named if each in {"k", "top_k"}), None)

    def search(query: str, k: int, call: Callable[..., Any] = function) -> Any:
        return call(query, **{keyword: k}) if keyword else call(query, k)

    try:
        search("", 1, signature.bind)
    except TypeError as error:
        raise InputError(
            f"the retriever {name}{signature} cannot be called with a query and k: {error}",
            hint="Wrap it in a function search(query, k) that returns the k best results.",
        ) from None
    return Retriever(name, search, id_field)


def describe_failure(error: BaseException) -> str:
    """The exception in one line, with the place where it was raised."""
    text = f"{type(error).__name__}: {error}" if str(error) else type(error).__name__
    ours = str(Path(__file__).parent.parent)
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith(
            (ours, "<", str(Path(pkgutil.__file__).parent / "importlib"), pkgutil.__file__)
        )
    ]
    return f"{text} ({Path(frames[-1].filename).name}:{frames[-1].lineno})" if frames else text
