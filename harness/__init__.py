"""Score RAG retrieval against frozen, labelled query suites.

>>> import harness
>>> harness.evaluate({"q1": ["a", "x"]}, {"q1": ["a"]}, k=2)["precision@k"]
0.5
"""

from harness.api import Evaluation, evaluate, run_suite
from harness.errors import InputError, Notice
from harness.scoring.scores import Slice, Summary

__all__ = ["Evaluation", "InputError", "Notice", "Slice", "Summary", "evaluate", "run_suite"]
