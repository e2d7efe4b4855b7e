"""Conventions: the attributes in which an instrumentor records a retrieval.

To add one, subclass `Convention` and list it here. Where a span follows several, the first that has ids wins.
"""

from harness.traces.conventions.base import Convention
from harness.traces.conventions.openinference import OpenInference
from harness.traces.conventions.vendors import GenAI, Langfuse, LangSmith, MLflow, OpenLLMetry, VectorStore

CONVENTIONS: tuple[Convention, ...] = (
    OpenInference(),
    MLflow(),
    Langfuse(),
    LangSmith(),
    OpenLLMetry(),
    GenAI(),
    VectorStore(),
)
