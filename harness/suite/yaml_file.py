"""Reads YAML into a pydantic model, and gives every fault its line."""

from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from harness.errors import InputError, Origin
from harness.formats.source import Source
from harness.phrases import brief, did_you_mean

Model = TypeVar("Model", bound=BaseModel)


class _Loader(yaml.SafeLoader):
    """PyYAML keeps the last of two equal keys, and a few aliases can expand without bound."""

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


def read_yaml(path: Path, model: type[Model]) -> Model:
    source = Source(path)
    text = source.decode(source.read())
    try:
        loader = _Loader(text)
        root = loader.get_single_node()
        data = loader.construct_document(root) if root else None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        near = "".join(text.splitlines()[line : line + 1]).strip()
        raise source.origin.error(
            f"{error.problem}, at {brief(near) if near else 'the end'}",
            line + 1,
            hint="Write each key once, indent with spaces, and quote text with a colon or a leading symbol.",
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
    name = ".".join(keys)
    if fault["type"] == "extra_forbidden":
        known = _keys(model, fault["loc"][:-1])
        hint = f"{did_you_mean(str(fault['loc'][-1]), known)}The keys here are {', '.join(known)}."
        return origin.error(f"unknown key {brief(name)}", line, hint=hint)
    if fault["type"] in {"missing", "union_tag_not_found"}:
        absent = fault["loc"][-1] if fault["type"] == "missing" else "type"
        return origin.error(f"{name or 'the suite'} lacks {absent}", line, hint=f"Add the key {absent}.")
    hint = fault["msg"].removeprefix("Value error, ").replace("Input should", "It should")
    if fault["type"] == "union_tag_invalid":
        hint = f"The type is one of {fault['ctx']['expected_tags']}"
    elif fault["type"] == "string_type":
        hint += "; put it in quotes"
    return origin.error(
        f"{name} is {brief(fault['input'])}", line, hint=f"{hint[0].upper()}{hint[1:].rstrip('.')}."
    )


def _keys(model: type[BaseModel], location: tuple[Any, ...]) -> list[str]:
    """The keys allowed at a location. Pydantic puts a union's tag into the location after the field."""
    choices = [model]
    for step in location:
        if len(choices) > 1:
            choices = [each for each in choices if step in get_args(each.model_fields["type"].annotation)]
        elif field := choices[0].model_fields.get(step):
            kinds = get_args(field.annotation) or (field.annotation,)
            choices = [
                kind for kind in kinds if isinstance(kind, type) and issubclass(kind, BaseModel)
            ] or choices
    return list(choices[0].model_fields)
