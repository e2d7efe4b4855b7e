"""A user's own Python as the retriever: a function, a coroutine, a batch function, or a factory of one."""

import importlib.util
import inspect
import sys
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

from harness.errors import InputError
from harness.formats.source import missing_file
from harness.phrases import brief
from harness.redaction import redact
from harness.retrievers import Retriever, frameworks

_SHAPE = "Name a function search(query, k) as module:name, such as app.search:search."
_WRAP = "Wrap it in a function search(query, k) that returns the k best results."
_NAMES_FOR_QUERY = {"query", "queries", "q", "question", "questions", "text", "texts"}
_DEFAULT_BATCH = 32
_NAMES_FOR_K = {
    "k",
    "top_k",
    "topk",
    "top_n",
    "n",
    "limit",
    "size",
    "n_results",
    "n_docs",
    "count",
    "max_results",
    "num_results",
    "similarity_top_k",
}


def load(target: str, role: str = "retriever", shape: str = _SHAPE) -> Any:
    """Import `module:name`, or `path/to/file.py:name`, with the working directory on the path."""
    if "?" in target:  # What follows could be a key.
        raise InputError(f"the {role} is no function", hint="Start a URL with http:// or https://.")
    module, colon, name = target.rpartition(":")
    if not (module and colon and name):
        raise InputError(f"the {role} {brief(target)} names no function", hint=shape)
    if module.endswith(".py") and not Path(module).is_file():
        raise missing_file(Path(module))
    folder = Path.cwd()
    sys.path.insert(0, str(folder))
    try:
        loaded = (
            _import_file(Path(module).absolute())
            if module.endswith(".py")
            else importlib.import_module(module)
        )
        return attrgetter(name)(loaded)
    except (Exception, SystemExit) as error:
        hint = f"{shape} It is imported from {folder}."
        if isinstance(error, ModuleNotFoundError) and not f"{module}.".startswith(f"{error.name}."):
            hint = f"Install the harness where your {role}'s packages are; it now runs in {sys.prefix}."
        if isinstance(error, ImportError) and f"{error.name}.".startswith("harness."):
            hint = "Your package `harness` clashes with this one. Save its results, and score those."
        raise InputError(
            f"cannot load the {role} {brief(target)}: {describe_failure(error)}", hint=hint
        ) from error


def _import_file(path: Path) -> ModuleType:
    """By its location, since another file on the path may have the same name."""
    root = next(folder for folder in path.parents if not (folder / "__init__.py").exists())
    sys.path.insert(0, str(root))
    name = ".".join(path.relative_to(root).with_suffix("").parts)
    if name in sys.modules:
        name += "_retriever"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader  # Any file that ends in .py has both.
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def adapt(target: Any, name: str, args: Mapping[str, Any], batch_size: int | None) -> Retriever:
    if is_made := frameworks.as_search(target) is None and _is_factory(target, args):
        if inspect.iscoroutinefunction(target):
            raise InputError(
                f"{name} is an async factory", hint="Make it a plain function that returns the coroutine."
            )
        try:
            target, args = target(**args), {}
        except (Exception, SystemExit) as error:
            raise InputError(
                f"{name} could not make a retriever: {describe_failure(error)}",
                hint=f"Check its args. {_SHAPE}",
            ) from error
    if isinstance(target, Retriever):
        return target
    if framework := frameworks.as_search(target):
        if args:
            raise InputError(
                f"{name} is a finished retriever, so it takes no {', '.join(args)}",
                hint="Name a function that makes it from those.",
            )
        return Retriever(name, framework)
    methods = (getattr(target, each, None) for each in ("search", "retrieve"))
    function = target if callable(target) else next(filter(callable, methods), None)
    if function is None:
        raise InputError(
            f"the retriever {brief(name)} is a {type(target).__name__}, not a function", hint=_SHAPE
        )
    if taken := next((each for each in args if each in _NAMES_FOR_K), None):
        raise InputError(f"{name} gets its {taken} from k", hint=f"Set or vary k in place of {taken}.")
    if is_made and _takes_only_a_query(function):  # Its maker has set how many it returns.
        return Retriever(name, lambda query, _: function(query), batch_size)
    return _from_function(partial(function, **args) if args else function, name, batch_size)


def _takes_only_a_query(function: Callable[..., Any]) -> bool:
    with suppress(ValueError):
        return list(inspect.signature(function).parameters) in (["query"], ["question"], ["q"], ["text"])
    return False


def _is_factory(target: Any, args: Mapping[str, Any]) -> bool:
    """A class; or a function that needs no more than `args`, and has no parameter for the query."""
    if isinstance(target, type):
        return True
    try:
        parameters = inspect.signature(target).parameters
    except (ValueError, TypeError):
        return False
    open_ = [each for name, each in parameters.items() if name not in args and each.kind != each.VAR_KEYWORD]
    return _NAMES_FOR_QUERY.isdisjoint(parameters) and all(each.default is not each.empty for each in open_)


def _from_function(function: Callable[..., Any], name: str, batch_size: int | None) -> Retriever:
    try:
        signature = inspect.signature(function)
    except ValueError as error:  # Compiled functions may have none to check.
        if isinstance(function, partial):
            raise InputError(
                f"{name} does not take {', '.join(function.keywords)}",
                hint="Check args in the suite, and --vary.",
            ) from error
        return Retriever(name, function, batch_size)
    if next(iter(signature.parameters), None) in {"queries", "questions", "texts"}:
        batch_size = batch_size or _DEFAULT_BATCH

    def search(query: Any, k: int, call: Callable[..., Any] = function) -> Any:
        return call(query, **{keyword: k}) if keyword else call(query, k)

    try:
        keyword = _keyword_for_k(signature)
        search("", 1, signature.bind)
    except TypeError as error:
        unbound = next(iter(signature.parameters), None) == "self"
        raise InputError(
            f"{name}({', '.join(signature.parameters)}) cannot be called with a query and k: {error}",
            hint="Name the method of an instance, not of its class." if unbound else _WRAP,
        ) from None
    return Retriever(name, search, batch_size)


def _keyword_for_k(signature: inspect.Signature) -> str | None:
    """None to pass it second. In search(query, filters=None, limit=4), that place is not k's."""
    after_query = list(signature.parameters.values())[1:]
    named = [each for each in after_query if each.name in _NAMES_FOR_K and each.kind != each.POSITIONAL_ONLY]
    named = [each for each in named if each.default is each.empty] or named
    if len(named) == 1:
        return named[0].name
    second = after_query[0] if after_query else None
    has_default = second is not None and second.default is not second.empty
    if named or (second and has_default and (len(after_query) > 1 or type(second.default) is not int)):
        raise TypeError("it is unclear which parameter is k")
    return "k" if second and second.kind == second.VAR_KEYWORD else None


def describe_failure(error: BaseException) -> str:
    """The exception in one line, with the place where it was raised."""
    text = f"{type(error).__name__}: {redact(str(error))}" if str(error) else type(error).__name__
    plumbing = ("<", str(Path(__file__).parent.parent), str(Path(importlib.__file__).parent))
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith(plumbing)
    ]
    if frames:
        text += f" ({Path(frames[-1].filename).name}:{frames[-1].lineno})"
    return text.encode(errors="backslashreplace").decode()
