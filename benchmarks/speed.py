"""Times the harness beside its peers, as whole processes: uv run --group benchmark benchmarks/speed.py

This process imports nothing heavy, because a child's peak memory starts from its parent's.
"""

import argparse
import compileall
import json
import os
import subprocess
import sys
import sysconfig
import time
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from statistics import median

HERE = Path(__file__).parent
HARNESS = Path(sysconfig.get_path("scripts")) / "harness"
MEASURES = ["P_10", "recall_10", "recip_rank", "ndcg_cut_10", "map"]
COMPARED = ["precision@10", "recall@10", "mrr@10", "ndcg@10"]
# The peers settle a few ties the other way: pytrec_eval keeps scores in 32 bits, and ranx ignores ids.
AGREEMENT = 5e-5


@dataclass
class Timing:
    seconds: float
    megabytes: float
    output: str


def time_once(command: list[object]) -> Timing:
    started = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Timing(time.perf_counter() - started, peak_bytes / 1e6, output)


def side_by_side(commands: list[list[object]], rounds: int) -> list[Timing]:
    """Medians over rounds in which the commands take turns, so that both meet the same noise."""
    turns = [[time_once(command) for command in commands] for _ in range(rounds)]
    return [
        Timing(median(each.seconds for each in runs), median(each.megabytes for each in runs), runs[0].output)
        for runs in zip(*turns, strict=True)
    ]


def data(queries: int, depth: int) -> Path:
    folder = HERE / "data" / f"{queries}x{depth}"
    if not (folder / "qrels").exists():
        subprocess.run([sys.executable, HERE / "make_data.py", folder, str(queries), str(depth)], check=True)
    return folder


def score(run: Path, *options: str) -> list[object]:
    return [HARNESS, "score", run, "--labels", run.with_name("qrels"), "-m", ",".join(MEASURES), *options]


def time_score(queries: int, depth: int, order: str, rounds: int) -> str:
    run = data(queries, depth) / f"{order}.run"
    peer = [sys.executable, HERE / "peer_score.py", run, run.with_name("qrels"), *MEASURES]
    ours, theirs = side_by_side([score(run, "--format", "json"), peer], rounds)
    means = [metric["mean"] for metric in json.loads(ours.output)["metrics"].values()]
    return row(f"{queries:,} x {depth:,}, {order}", means, ours, theirs)


def time_compare(queries: int, depth: int, rounds: int) -> str:
    files = [data(queries, depth) / name for name in ("sorted.run", "other.run", "qrels")]
    peer = [sys.executable, "-W", "ignore", HERE / "peer_compare.py", *files, *COMPARED]
    time_once(peer)  # ranx compiles its kernels on first use, and caches them.
    command = [HARNESS, "compare", *files[:2], "--labels", files[2], "--k", 10, "--format", "json"]
    ours, theirs = side_by_side([command, peer], rounds)
    changes = [each["change"] for each in json.loads(ours.output)["comparisons"]]
    return row(f"{queries:,} x {depth:,}", changes, ours, theirs)


def time_traces(spans_a_line: int, rounds: int) -> str:
    folder = HERE / "data" / f"traces-{spans_a_line}"
    if not (folder / "qrels").exists():
        subprocess.run(
            [sys.executable, HERE / "make_traces.py", folder, "400", str(spans_a_line)], check=True
        )
    export = folder / "traces.jsonl"
    labels = ["--labels", folder / "qrels", "--queries", folder / "queries.tsv"]
    command = [HARNESS, "score", export, *labels, "--k", 8, "--format", "json"]
    ours, theirs = side_by_side([command, [sys.executable, HERE / "peer_traces.py", export]], rounds)
    ours.megabytes = peak_of_all_processes(command)
    requests = json.loads(ours.output)["traffic"]["requests"]["ok"]
    return row(f"{requests:,} x 8, {spans_a_line} spans a line", [requests], ours, theirs)


def peak_of_all_processes(command: list[object]) -> float:
    """Each one's own peak, added up. It is polled in a run of its own, as polling takes time. Linux only."""
    peaks = {}
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as child:
        while child.poll() is None:
            with suppress(OSError, IndexError):
                workers = Path(f"/proc/{child.pid}/task/{child.pid}/children").read_text().split()
                for pid in (child.pid, *workers):
                    status = Path(f"/proc/{pid}/status").read_text()
                    peaks[pid] = int(status.split("VmHWM:")[1].split()[0]) * 1024
            time.sleep(0.002)
    return sum(peaks.values()) / 1e6


def header(peer: str, size: str = "Queries x results") -> str:
    return (
        f"\n| {size} | harness | {peer} | Speed-up | harness memory | {peer} memory |\n"
        "|---|--:|--:|--:|--:|--:|"
    )


def row(name: str, figures: list[float], ours: Timing, theirs: Timing) -> str:
    if any(abs(a - b) > AGREEMENT for a, b in zip(figures, json.loads(theirs.output), strict=True)):
        sys.exit(f"the figures differ on {name}: {figures} and {theirs.output}")
    return (
        f"| {name} | {ours.seconds:.2f} s | {theirs.seconds:.2f} s "
        f"| {theirs.seconds / ours.seconds:.1f}x | {ours.megabytes:,.0f} MB | {theirs.megabytes:,.0f} MB |"
    )


def score_table(rounds: int) -> None:
    print(header("pytrec_eval"))
    for order in ("sorted", "shuffled"):
        for queries, depth in ((6_980, 1_000), (500_000, 10)):
            print(time_score(queries, depth, order, rounds), flush=True)
    small = score(data(200, 100) / "sorted.run")
    ours, polars = side_by_side([small, [sys.executable, "-c", "import polars"]], rounds * 4)
    print(
        f"\n200 x 100: {ours.seconds:.2f} s, {ours.seconds / polars.seconds:.1f}x the time to import Polars"
    )


def compare_table(rounds: int) -> None:
    print(header("ranx"))
    for depth in (10, 100):
        print(time_compare(7_000, depth, rounds), flush=True)


def traces_table(rounds: int) -> None:
    print(header("json.loads", "Requests x results"))
    for spans_a_line in (512, 48):
        print(time_traces(spans_a_line, rounds), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", choices=["score", "compare", "traces"])
    options = parser.parse_args()
    rounds = options.rounds
    for folder in (sysconfig.get_path("purelib"), Path(find_spec("harness").origin).parent):
        compileall.compile_dir(folder, quiet=2)

    versions = ", ".join(f"{name} {version(name)}" for name in ("polars", "pytrec-eval-terrier", "ranx"))
    print(f"{os.cpu_count()} cores, Python {sys.version.split()[0]}, {versions}; medians of {rounds}")
    for name, table in {"score": score_table, "compare": compare_table, "traces": traces_table}.items():
        if options.only in (None, name):
            table(rounds)


if __name__ == "__main__":
    main()
