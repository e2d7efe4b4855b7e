"""Reads YAML into a pydantic model, and gives every fault its line."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from harness.errors import InputError, Origin
from harness.formats.source import Source
from harness.phrases import brief, did_you_mean
from harness.redaction import redact
from harness.suite.retriever_schema import PACE

Model = TypeVar("Model", bound=BaseModel)
# Their values could be secrets.
_PRIVATE = {"headers", "command", "args", "body", "params", "url"}
_SCALARS = {
    "null": "~|null|Null|NULL|",
    "bool": "true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?[0-9][0-9_]*(?<!_)",
    "float": r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?",
}


class _Loader(yaml.SafeLoader):
    """PyYAML keeps the last of two equal keys, and a few aliases can expand without bound."""

    # YAML 1.2's plain values. In PyYAML's 1.1, 010 is 8, `no` is false and 1e-3 is text.
    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        if kind is not yaml.ScalarNode or not implicit[0]:
            return str(super().resolve(kind, value, implicit))
        name = next((name for name, pattern in _SCALARS.items() if re.fullmatch(pattern, value)), "str")
        return f"tag:yaml.org,2002:{name}"

    def construct_scalar(self, node: yaml.ScalarNode | yaml.MappingNode) -> str:
        text = str(super().construct_scalar(node))
        if node.tag.endswith(":int"):
            return str(int(text))
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # JSON's escaped pairs

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        if self.check_event(yaml.AliasEvent):
            mark = self.peek_event().start_mark  # type: ignore[no-untyped-call]
            raise yaml.MarkedYAMLError(problem="aliases (*name) are not supported", problem_mark=mark)
        node = super().compose_node(parent, index)
        if isinstance(node, yaml.MappingNode):
            lines: dict[str, int] = {}
            for key, _ in node.value:
                if str(key.value) in lines:
                    problem = f"{brief(key.value)} is already set on line {lines[str(key.value)]}"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                lines[str(key.value)] = key.start_mark.line + 1
        return node


def read_value(text: str) -> object:
    """One value, as it would be read in a suite."""
    with suppress(yaml.YAMLError, ValueError):
        value = yaml.load(text, _Loader)
        if not isinstance(value, dict | list):
            return value
    return text


def read_yaml(source: Source, model: type[Model]) -> Model:
    text = source.decode(source.read()).replace("\N{NO-BREAK SPACE}", " ")
    try:
        loader = _Loader(text)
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
            hint="Write `key: value` with a space after the colon, here and on the line before. "
            "Indent with spaces, and quote text that has a colon or a leading symbol.",
        ) from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise source.origin.error(
            f"not valid YAML: {error}", hint="Check that this is the suite file."
        ) from None
    if not isinstance(data, dict) or root is None:
        raise source.origin.error(
            f"this is not a suite, but {brief(data) if data else 'empty'}",
            hint="A suite is YAML with keys such as k and labels; `harness init` writes one.",
        )
    try:
        return model.model_validate(data)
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
