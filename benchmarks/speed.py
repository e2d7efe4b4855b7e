"""Times the harness beside its peers, and prints one table: uv run --group benchmark benchmarks/speed.py

Each module in `cases/` adds its `CASES`.
"""

import argparse
import compileall
import os
import re
import sys
import sysconfig
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from statistics import median

from timing import HERE, Case, Timing, prepare, time_once

# pytrec_eval settles a few ties the other way, as it keeps scores in 32 bits.
AGREEMENT = 5e-5
HEADER = (
    "| Case | Interface | harness | Memory | Peer | Its time | Its memory | Speed-up |\n"
    "|---|---|--:|--:|---|--:|--:|--:|"
)


def all_cases() -> list[Case]:
    names = sorted((path.stem for path in HERE.glob("cases/*.py")), key=lambda name: (name != "runs", name))
    return [case for name in names for case in import_module(f"cases.{name}").CASES]


def side_by_side(case: Case, rounds: int) -> list[Timing]:
    """Medians over rounds in which the jobs take turns, so that all meet the same noise."""
    jobs = [case.harness, *case.peers.values()]
    for job in jobs:
        prepare(job)
    turns = [list(map(time_once, jobs)) for _ in range(rounds)]
    return [
        Timing(
            median(each.seconds for each in runs), median(each.megabytes for each in runs), runs[0].figures
        )
        for runs in zip(*turns, strict=True)
    ]


def row(case: Case, rounds: int) -> str:
    ours, *others = side_by_side(case, rounds)
    peers = dict(zip(case.peers, others, strict=True))
    for name, theirs in peers.items():
        if any(abs(a - b) > AGREEMENT for a, b in zip(ours.figures, theirs.figures, strict=True)):
            sys.exit(f"{case.name}: the harness gives {ours.figures}, and {name} {theirs.figures}")
    against = [""] * 4
    if peers:
        name, fastest = min(peers.items(), key=lambda peer: peer[1].seconds)
        against = [name, *cells(fastest), f"{fastest.seconds / ours.seconds:.1f}x"]
    return f"| {' | '.join([case.name, case.interface, *cells(ours), *against])} |"


def cells(timing: Timing) -> list[str]:
    return [f"{timing.seconds:.2f} s", f"{timing.megabytes:,.0f} MB"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--only", default="", metavar="PATTERN", help="a regex for 'case, interface'")
    options = parser.parse_args()
    cases = [each for each in all_cases() if re.search(options.only, f"{each.name}, {each.interface}", re.I)]
    if not cases or options.rounds < 1:
        parser.error("no case matches --only, or --rounds is below 1")
    for folder in (sysconfig.get_path("purelib"), Path(find_spec("harness").origin).parent):
        compileall.compile_dir(folder, quiet=2)

    versions = ", ".join(f"{name} {version(name)}" for name in ("polars", "pytrec-eval-terrier"))
    print(f"{os.cpu_count()} cores, Python {sys.version.split()[0]}, {versions}; rounds: {options.rounds}\n")
    print(HEADER)
    for case in cases:
        print(row(case, options.rounds), flush=True)


if __name__ == "__main__":
    main()
