"""Reads YAML into a pydantic model, and gives every fault its line."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from harness import limits
from harness.errors import InputError, Origin
from harness.formats.source import Source
from harness.phrases import brief, did_you_mean
from harness.redaction import redact
from harness.suite.retriever_schema import PACE
from harness.suite.yaml_loader import Loader, TooLarge

Model = TypeVar("Model", bound=BaseModel)
# Their values could be secrets.
_PRIVATE = {"headers", "command", "args", "body", "params", "url"}
_WHAT_A_SUITE_IS = "A suite is YAML with keys such as k and labels; `harness init` writes one."


def read_value(text: str) -> object:
    """One value, as it would be read in a suite."""
    with suppress(yaml.YAMLError, ValueError, OverflowError):
        value = yaml.load(text, Loader)
        if not isinstance(value, dict | list):
            return value
    return text


def read_yaml(source: Source, model: type[Model]) -> Model:
    with source.open() as stream:
        content = stream.read(limits.YAML_BYTES + 1)
    if len(content) > limits.YAML_BYTES:
        raise source.origin.error(
            f"it is larger than {limits.YAML_BYTES // limits.MB} MB, which is the most for a suite",
            hint=_WHAT_A_SUITE_IS,
        )
    text = source.decode(content).replace("\N{NO-BREAK SPACE}", " ")
    try:
        loader = Loader(text)
        root = loader.get_single_node()
        data = loader.construct_document(root) if root else None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        near = "".join(text.splitlines()[line : line + 1]).strip()
        if any(f"{key}:" in text for key in _PRIVATE):
            near = near.partition(":")[0]
        problem = ", ".join(filter(None, [error.context, error.problem]))
        raise source.origin.error(
            f"{problem}, at {brief(redact(near)) if near else 'the end'}",
            line + 1,
            hint="Write the settings out, and keep queries and labels in files of their own."
            if isinstance(error, TooLarge)
            else "Write `key: value` with a space after the colon, here and on the line before. "
            "Indent with spaces, and quote text that has a colon or a leading symbol.",
        ) from None
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        raise source.origin.error(
            f"not valid YAML: {error}", hint="Check that this is the suite file."
        ) from None
    if not isinstance(data, dict) or root is None:
        raise source.origin.error(
            f"this is not a suite, but {brief(data) if data else 'empty'}",
            hint=_WHAT_A_SUITE_IS,
        )
    try:
        # As in Compose and OpenAPI, such a key only holds anchors.
        return model.model_validate(
            {key: each for key, each in data.items() if not str(key).startswith("x-")}
        )
    except ValidationError as error:
        # A misspelt key is also a missing one, and the spelling is the better clue.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        raise _explain(fault, root, model, source.origin) from None


def _explain(fault: ErrorDetails, node: yaml.Node, model: type[BaseModel], origin: Origin) -> InputError:
    line, keys = 1, []
    for step in fault["loc"]:
        children = node.value if isinstance(node, yaml.MappingNode) else []
        for key, value in children:
            if key.value == str(step):
                line, node = key.start_mark.line + 1, value
                keys.append(str(step))
    name = ".".join(keys) or "the suite"
    if fault["type"] == "extra_forbidden":
        known = _keys(model, fault["loc"][:-1])
        if nested := [key for key in known if fault["loc"][-1] in _keys(model, (*fault["loc"][:-1], key))]:
            return origin.error(f"unknown key {brief(name)}", line, hint=f"It belongs under {nested[0]}.")
        hint = f"{did_you_mean(str(fault['loc'][-1]), known)}The keys here are {', '.join(known)}."
        return origin.error(f"unknown key {brief(name)}", line, hint=hint)
    if fault["type"] in {"missing", "union_tag_not_found"}:
        absent = fault["loc"][-1] if fault["type"] == "missing" else "type"
        return origin.error(f"{name} lacks {absent}", line, hint=f"Add the key {absent}.")
    hint = fault["msg"].removeprefix("Value error, ").replace("Input should", "It should")
    if fault["type"] == "string_type" and not isinstance(fault["input"], list | dict | None):
        hint += "; put it in quotes"
    if keys[:1] == ["retriever"] and not _PRIVATE.isdisjoint(keys):
        return origin.error(f"{name} is not right", line, hint=f"{hint}.")
    if keys == ["retriever"] and isinstance(fault["input"], dict):  # It could hold a password.
        return origin.error(
            f"the retriever of type {brief(fault['input'].get('type'))} is not right", line, hint=f"{hint}."
        )
    return origin.error(f"{name} is {brief(fault['input'])}", line, hint=f"{hint.rstrip('.')}.")


def _keys(model: type[BaseModel], location: tuple[Any, ...]) -> list[str]:
    """The keys allowed at a location. Steps that are a union's tag or a mapping's key lead nowhere new."""
    choices = [model]
    for step in location:
        tagged = [
            each
            for each in choices
            if "type" in each.model_fields and step in get_args(each.model_fields["type"].annotation)
        ]
        fields = [each.model_fields[step].annotation for each in choices if step in each.model_fields]
        choices = tagged or (list(_models(fields)) if fields else choices)
    return sorted({key: None for each in choices for key in each.model_fields}, key=lambda key: key in PACE)


def _models(annotations: Iterable[Any]) -> Iterator[type[BaseModel]]:
    for each in annotations:
        yield from (
            [each] if isinstance(each, type) and issubclass(each, BaseModel) else _models(get_args(each))
        )
