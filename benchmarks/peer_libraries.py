"""The job of peer_score.py, done with the other scoring libraries: peer_libraries.py NAME RUN QRELS"""

import json
import sys


def with_ir_measures(run: str, qrels: str) -> list[float]:
    import ir_measures

    measures = list(map(ir_measures.parse_measure, ["P@10", "R@10", "RR", "nDCG@10", "AP"]))
    found = ir_measures.calc_aggregate(
        measures, ir_measures.read_trec_qrels(qrels), ir_measures.read_trec_run(run)
    )
    return [found[measure] for measure in measures]


def with_ranx(run: str, qrels: str) -> list[float]:
    import ranx

    files = ranx.Qrels.from_file(qrels, kind="trec"), ranx.Run.from_file(run, kind="trec")
    return list(ranx.evaluate(*files, ["precision@10", "recall@10", "mrr", "ndcg@10", "map"]).values())


name, *paths = sys.argv[1:]
print(json.dumps({"ir_measures": with_ir_measures, "ranx": with_ranx}[name](*paths)))
