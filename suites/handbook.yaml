# An example suite. Its documents and queries are model-written, and its labels model-labelled.
# Paths are relative to this file.
name: handbook
k: 4  # chunks that the pipeline puts in its prompt
labels: ../labels/handbook/labels.csv
queries: ../labels/handbook/queries.csv
corpus: ../labels/handbook/corpus.jsonl
rubric: >
  A document is relevant when it states a fact that a correct, complete answer needs.
  Being on the same topic is not enough.

# For your own search(query, k): {type: python, target: "app.search:search"}
retriever: {type: bm25, chunk_size: 500}

# Besides these rules, precision, recall and NDCG at k may each fall by at most 0.02.
gate:
  baseline: ../reports/baselines/handbook.jsonl
  metrics:
    recall@k: {min: 0.6}
    # context_chars@k: {max: 2000}  # if the results have their text or offsets
  must_pass: [critical]
  max_lost: 3
