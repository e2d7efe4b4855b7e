# /// script
# dependencies = [
#     "haystack-ai", "llama-index-core", "mlflow-skinny", "pytrec-eval-terrier", "ragas", "ranx",
#     "retrieval-harness", "scikit-learn",
#     "langchain-community<0.4",  # Ragas 0.4 imports a module that later versions lack.
# ]
# [tool.uv.sources]
# retrieval-harness = { path = "..", editable = true }
# ///
"""Other tools' scores on three small rankings, as the table in docs/metrics.md."""

import os
import warnings
from collections.abc import Callable
from importlib.metadata import version

import harness

K = 3
CASES = {
    "short": (["a", "b", "c"], ["a"]),
    "repeat": (["a"], ["a", "a", "x"]),
    "many": (["a", "b", "c", "d", "e"], ["a", "b", "c"]),
}
# Precision and NDCG, or None where the tool has no such metric.
Pair = tuple[float | None, float | None]


def ours(relevant: list[str], returned: list[str]) -> Pair:
    scores = harness.evaluate({"q": returned}, {"q": relevant}, K)
    return scores["precision@k"], scores["ndcg@k"]


def as_dicts(relevant: list[str], returned: list[str]) -> tuple[dict, dict]:
    """A dict cannot hold a repeat, so an id keeps its first place."""
    return {"q": dict.fromkeys(relevant, 1)}, {"q": {id: float(K - returned.index(id)) for id in returned}}


def pytrec(relevant: list[str], returned: list[str]) -> Pair:
    from pytrec_eval import RelevanceEvaluator

    labels, run = as_dicts(relevant, returned)
    scores = RelevanceEvaluator(labels, {f"P.{K}", f"ndcg_cut.{K}"}).evaluate(run)["q"]
    return scores[f"P_{K}"], scores[f"ndcg_cut_{K}"]


def ranx(relevant: list[str], returned: list[str]) -> Pair:
    from ranx import evaluate

    scores = evaluate(*as_dicts(relevant, returned), [f"precision@{K}", f"ndcg@{K}"])
    return scores[f"precision@{K}"], scores[f"ndcg@{K}"]


def mlflow(relevant: list[str], returned: list[str]) -> Pair:
    import pandas as pd
    from mlflow.metrics import ndcg_at_k, precision_at_k

    precision, ndcg = (
        metric(K).eval_fn(pd.Series([returned]), pd.Series([relevant])).scores[0]
        for metric in (precision_at_k, ndcg_at_k)
    )
    return precision, ndcg


def llama_index(relevant: list[str], returned: list[str]) -> Pair:
    from llama_index.core.evaluation.retrieval.metrics import NDCG, Precision

    precision, ndcg = (
        metric().compute(expected_ids=relevant, retrieved_ids=returned).score for metric in (Precision, NDCG)
    )
    return precision, ndcg


def haystack(relevant: list[str], returned: list[str]) -> Pair:
    from haystack import Document
    from haystack.components.evaluators import DocumentNDCGEvaluator

    truth, got = ([Document(content=id) for id in ids] for ids in (relevant, returned))
    return None, DocumentNDCGEvaluator().run([truth], [got])["score"]


def ragas(relevant: list[str], returned: list[str]) -> Pair:
    from ragas import SingleTurnSample
    from ragas.metrics import IDBasedContextPrecision

    sample = SingleTurnSample(reference_context_ids=relevant, retrieved_context_ids=returned)
    return IDBasedContextPrecision().single_turn_score(sample), None


TOOLS: dict[str, Callable[[list[str], list[str]], Pair]] = {
    "retrieval-harness": ours,
    "pytrec-eval-terrier": pytrec,
    "ranx": ranx,
    "mlflow-skinny": mlflow,
    "llama-index-core": llama_index,
    "haystack-ai": haystack,
    "ragas": ragas,
}


def main() -> None:
    os.environ.update(
        MLFLOW_DISABLE_TELEMETRY="true",
        HAYSTACK_TELEMETRY_ENABLED="False",
        RAGAS_DO_NOT_TRACK="true",
        NUMBA_DISABLE_JIT="1",  # Compiling would take a minute.
    )
    warnings.simplefilter("ignore")
    print("| Precision / NDCG |", " | ".join(CASES), "|")
    for package, score in TOOLS.items():
        pairs = (score(*case) for case in CASES.values())
        cells = (" / ".join("none" if each is None else f"{each:.3f}" for each in pair) for pair in pairs)
        print(f"| {package} {version(package)} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
