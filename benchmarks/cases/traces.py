"""Trace exports, beside a plain loop that only pulls out the ids."""

from timing import Case, generated, harness, script


def export(megabytes: int, spans_a_line: int) -> Case:
    folder = generated(f"traces-{spans_a_line}", "make_traces.py", megabytes, spans_a_line)
    file, labels = (
        folder / "traces.jsonl",
        ["--labels", folder / "qrels", "--queries", folder / "queries.tsv"],
    )
    return Case(
        f"Traces, {megabytes:,} MB of OTLP JSON, {spans_a_line} spans a line",
        "command",
        harness(
            "score", file, *labels, "--k", 8, figures=lambda report: [report["traffic"]["requests"]["ok"]]
        ),
        {"json.loads loop": script("peer_traces.py", file)},
    )


CASES = [export(400, 512), export(400, 48)]
