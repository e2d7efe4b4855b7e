"""How often matching a quote by text agrees with matching it by offsets: quote_agreement.py DATA_FOLDER

The folder holds chunking-eval/ and xquad/ as published. BM25 retrieves 5 chunks for each query.
"""

import csv
import gzip
import json
import sys
import tempfile
from pathlib import Path

import harness
from harness.quotes import plain

K = 5
SETS = ("chunking-eval", "xquad.en", "xquad.zh")
CHUNKINGS = [(size, overlap) for size in (200, 500, 1000) for overlap in (0, size // 5)]


def read(path: Path) -> str:
    return (gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()).decode()


def load(data: Path, name: str) -> tuple[dict[str, str], list[dict]]:
    """Its documents by id, and a row for each label."""
    if name == "chunking-eval":
        documents = {path.name.partition(".")[0]: read(path) for path in (data / name / "corpora").iterdir()}
        questions = csv.DictReader(read(data / name / "questions_df.csv").splitlines(keepends=True))
        spans = [
            (f"q{number}", row["question"], row["corpus_id"], each["content"], each["start_index"])
            for number, row in enumerate(questions)
            for each in json.loads(row["references"])
        ]
    else:
        articles = json.loads(read(data / "xquad" / f"{name}.json.gz"))["data"]
        paragraphs = {f"p{n}": each for n, each in enumerate(p for a in articles for p in a["paragraphs"])}
        documents = {doc_id: each["context"] for doc_id, each in paragraphs.items()}
        spans = [
            (qa["id"], qa["question"], doc_id, qa["answers"][0]["text"], qa["answers"][0]["answer_start"])
            for doc_id, each in paragraphs.items()
            for qa in each["qas"]
        ]
    names = ("query_id", "query", "doc_id", "quote", "start")
    return documents, [
        dict(zip(names, each, strict=True)) | {"end": each[4] + len(each[3])} for each in spans
    ]


def write_lines(path: Path, records: list[dict]) -> None:
    path.write_text("".join(f"{json.dumps(each)}\n" for each in records))


def agreement(data: Path, name: str, folder: Path) -> list[tuple[int, int, float, int, float]]:
    """For each chunking: size, overlap, recall, the number of unique quotes, and the share that agree."""
    documents, labels = load(data, name)
    by_text = [{key: value for key, value in each.items() if key not in {"start", "end"}} for each in labels]
    write_lines(folder / "corpus.jsonl", [{"doc_id": key, "text": text} for key, text in documents.items()])
    write_lines(folder / "labels.jsonl", by_text)
    flat = {doc_id: plain(text) for doc_id, text in documents.items()}
    unique = [n for n, each in enumerate(labels) if flat[each["doc_id"]].count(plain(each["quote"])) == 1]
    rows = []
    for size, overlap in CHUNKINGS:
        retriever = f"{{type: bm25, chunk_size: {size}, chunk_overlap: {overlap}}}"
        (folder / "s.yaml").write_text(
            f"k: {K}\nlabels: labels.jsonl\ncorpus: corpus.jsonl\nretriever: {retriever}"
        )
        recall = harness.run_suite(folder / "s.yaml", save=folder / "run.jsonl")["recall@k"]
        saved = map(json.loads, (folder / "run.jsonl").read_text("utf-8").rstrip("\n").split("\n"))
        answers = {each["query_id"]: each["results"] for each in saved}
        # Each label becomes a query of its own, whose reciprocal rank says where it was supplied.
        ranks = []
        for given, unused in ((by_text, "start"), (labels, "text")):
            results = {
                str(n): [{**each, unused: None} for each in answers[labels[n]["query_id"]]] for n in unique
            }
            alone = [{**given[n], "query_id": str(n), "query": None} for n in unique]
            ranks.append(harness.evaluate(results, alone, K, metrics="mrr@k").per_query[f"mrr@{K}"])
        rows.append((size, overlap, recall, len(unique), float((ranks[0] == ranks[1]).mean())))
    return rows


if __name__ == "__main__":
    for each in SETS:
        with tempfile.TemporaryDirectory() as scratch:
            for size, overlap, recall, labels, share in agreement(Path(sys.argv[1]), each, Path(scratch)):
                print(f"{each}, {size} by {overlap}: recall {recall:.4f}; {share:.2%} of {labels:,} agree")
