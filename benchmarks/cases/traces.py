"""Trace exports, beside a plain loop that only pulls out the ids."""

from dataclasses import replace

from timing import Case, generated, harness, script


def export(
    what: str,
    megabytes: int,
    *options: str,
    spans_a_line: int = 512,
    traffic: str = "plain",
    file: str = "traces.jsonl",
) -> Case:
    recipe = (megabytes, spans_a_line, traffic, file)
    folder = generated("-".join(map(str, ("traces", *recipe))), "make_traces.py", *recipe)
    labels = ["--labels", folder / "qrels", "--queries", folder / "queries.tsv"]
    # The loop counts a reranker's list as one more.
    lists = 2 if traffic == "reranked" else 1
    is_otlp = file.startswith("traces")
    return Case(
        f"Traces, {megabytes:,} MB of {what}",
        "command",
        harness(
            *("score", folder / file, *labels, "--k", 8, *options),
            figures=lambda report: [lists * report["traffic"]["requests"]["ok"]],
        ),
        {
            "json.loads loop" if is_otlp else "plain loop": script(
                "peer_traces.py" if is_otlp else "peer_other_traces.py", folder / file
            )
        },
    )


CASES = [
    export("OTLP JSON", 400),
    replace(export("OTLP JSON", 4000), peers={}),
    export("OTLP JSON, 48 spans a line", 400, spans_a_line=48),
    export("OTLP JSON, gzipped", 400, file="traces.jsonl.gz"),
    export("OTLP JSON, ids in metadata", 400, "--id-field", "metadata.chunk_id"),
    export("OTLP JSON, 1 span in 100 a retrieval", 200, traffic="sparse"),
    export("OTLP JSON, short documents, reranked", 200, traffic="reranked"),
    export("OTLP protobuf", 100, file="framed.pb"),
    export("console JSON", 100, file="console.json"),
    export("Jaeger JSON", 100, spans_a_line=3, file="jaeger.json"),
    export("MLflow traces", 100, spans_a_line=3, file="mlflow.jsonl"),
    export("Langfuse observations", 100, file="langfuse.jsonl"),
    export("LangSmith runs", 100, file="langsmith.jsonl"),
    export("Phoenix CSV", 100, file="phoenix.csv"),
    export("Phoenix rows, as Parquet", 100, file="phoenix.parquet"),
]
