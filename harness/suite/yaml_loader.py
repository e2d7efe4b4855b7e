"""YAML with plain values as in 1.2, no key given twice, and a bound on what aliases expand to."""

import re
from typing import Any, NamedTuple

import yaml

from harness import limits
from harness.phrases import brief

_SCALARS = {
    "null": "~|null|Null|NULL|",
    "merge": "<<",
    "bool": "true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?[0-9][0-9_]*(?<!_)",
    "float": r"[-+]?([0-9]++\.?[0-9]*+|\.[0-9]+)([eE][-+]?[0-9]+)?",
}


class TooLarge(yaml.MarkedYAMLError):
    pass


class _Size(NamedTuple):
    """With aliases written out."""

    values: int
    characters: int
    levels: int


class Loader(yaml.SafeLoader):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._depth = 0
        # Only finished nodes have one.
        self._sizes: dict[yaml.Node, _Size] = {}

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

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError, TypeError):  # such as `!!bool maybe`
            raise _fault(f"this is no {node.tag.rpartition(':')[2]}", node.start_mark) from None

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        mark = self.peek_event().start_mark  # type: ignore[no-untyped-call]
        is_alias = self.check_event(yaml.AliasEvent)
        self._depth += 1
        _check(_Size(0, 0, self._depth), mark)
        node = super().compose_node(parent, index)
        self._depth -= 1
        if is_alias and node not in self._sizes:
            raise TooLarge(problem="this alias stands inside what it names", problem_mark=mark)
        if not is_alias:
            _refuse_repeats(node)
            inner = [self._sizes[each] for each in _children(node)]
            self._sizes[node] = size = _Size(
                1 + sum(each.values for each in inner),
                sum(each.characters for each in inner) if inner else len(node.value),
                1 + max((each.levels for each in inner), default=0),
            )
            _check(size, mark)
        return node


def _check(size: _Size, mark: Any) -> None:
    for is_beyond, problem in (
        (size.levels > limits.NESTING, f"it is nested more than {limits.NESTING} deep"),
        (size.values > limits.YAML_VALUES, f"it expands to more than {limits.YAML_VALUES:,} values"),
        (size.characters > limits.YAML_BYTES, f"it expands to more than {limits.YAML_BYTES // limits.MB} MB"),
    ):
        if is_beyond:
            raise TooLarge(problem=problem, problem_mark=mark)


def _children(node: yaml.Node) -> list[yaml.Node]:
    if isinstance(node, yaml.MappingNode):
        return [each for pair in node.value for each in pair]
    return node.value if isinstance(node, yaml.SequenceNode) else []


def _refuse_repeats(node: yaml.Node) -> None:
    lines: dict[str, int] = {}
    for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
        if not isinstance(key, yaml.ScalarNode):
            raise _fault("a list or a mapping cannot be a key", key.start_mark)
        if key.value in lines:
            raise _fault(f"{brief(key.value)} is already set on line {lines[key.value]}", key.start_mark)
        lines[key.value] = key.start_mark.line + 1


def _fault(problem: str, mark: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=mark)
