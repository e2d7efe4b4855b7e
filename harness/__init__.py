"""Score RAG retrieval against frozen, labelled query suites.

>>> import harness
>>> harness.evaluate({"q1": ["a", "x"]}, {"q1": ["a"]}, k=2)["precision@k"]
0.5
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harness.api import accept, compare, evaluate, gate, read_traces, run_suite
    from harness.errors import InputError, Notice
    from harness.label_api import agree, check, import_labels, judge, merge, pool
    from harness.outcomes import CheckResult, Comparisons, Evaluation, GateResult, LabelAgreement, Traces
    from harness.scoring.scores import Slice, Summary

__all__ = [
    "CheckResult",
    "Comparisons",
    "Evaluation",
    "GateResult",
    "InputError",
    "LabelAgreement",
    "Notice",
    "Slice",
    "Summary",
    "Traces",
    "accept",
    "agree",
    "check",
    "compare",
    "evaluate",
    "gate",
    "import_labels",
    "judge",
    "merge",
    "pool",
    "read_traces",
    "run_suite",
]


def __getattr__(name: str) -> object:
    """Loads the API on first use, so that the command can tune its own start-up."""
    if name not in __all__:
        raise AttributeError(f"module 'harness' has no attribute {name!r}")
    modules = map(import_module, ("harness.errors", "harness.outcomes", "harness.api", "harness.label_api"))
    return next(getattr(module, name) for module in modules if hasattr(module, name))


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
