"""What a case of the benchmark is, and how it is timed.

Nothing heavy is imported here or in `cases/`, because a child's peak memory starts from its parent's.
"""

import json
import os
import subprocess
import sys
import sysconfig
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
HARNESS = Path(sysconfig.get_path("scripts")) / "harness"
# Holding more of a job's output would raise the memory of every later one.
_KEPT_OUTPUT = 2 << 20
_RECIPES: dict[Path, list[str]] = {}


@dataclass(frozen=True)
class Job:
    """A process, and how to get from its output to the figures that both sides must agree on."""

    command: Sequence[object]
    figures: Callable[[str], Sequence[float]] = json.loads
    # It prints its own time on its first line, to leave out what a user would already have in memory.
    times_itself: bool = False
    # Called, untimed, before each run.
    reset: Callable[[], object] = lambda: None


@dataclass(frozen=True)
class Case:
    name: str
    interface: str
    harness: Job
    # By name. The table shows the fastest.
    peers: Mapping[str, Job] = field(default_factory=dict)


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float
    figures: Sequence[float]


def harness(*arguments: object, figures: Callable[[Any], Sequence[float]], **options: Any) -> Job:
    """The command. `figures` gets its JSON report."""
    return Job([HARNESS, *arguments, "--format", "json"], lambda text: figures(_summary(text)), **options)


def _summary(report: str) -> Any:
    start, is_long, _ = report.partition(',\n  "per_query"')
    return json.loads(start + "}" if is_long else report)


def script(name: str, *arguments: object, **options: Any) -> Job:
    """A script of this folder, which prints its figures as a JSON list."""
    return Job([sys.executable, "-W", "ignore", HERE / name, *arguments], **options)


def means(report: Any) -> list[float]:
    return [metric["mean"] for metric in report["metrics"].values()]


def generated(name: str, maker: str, *arguments: object) -> Path:
    """A folder that `maker FOLDER ARGUMENTS` fills, the first time that a job names a path in it."""
    folder = HERE / "data" / name
    _RECIPES[folder] = [maker, *map(str, arguments)]
    return folder


def prepare(job: Job) -> None:
    for folder, (maker, *arguments) in _RECIPES.items():
        if any(isinstance(each, Path) and each.is_relative_to(folder) for each in job.command):
            stamp, recipe = folder / ".made", f"{sha256((HERE / maker).read_bytes()).hexdigest()} {arguments}"
            if not stamp.exists() or stamp.read_text() != recipe:
                print(f"Writing {folder}", file=sys.stderr)
                subprocess.run([sys.executable, HERE / maker, folder, *arguments], check=True)
                stamp.write_text(recipe)


def time_once(job: Job) -> Timing:
    job.reset()
    peaks: dict[int, int] = {}
    ended, started = threading.Event(), time.perf_counter()
    command = list(map(str, job.command))
    with (
        tempfile.TemporaryFile("w+") as messages,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=messages, text=True) as child,
    ):
        threading.Thread(target=_watch, args=[child.pid, peaks, ended], daemon=True).start()
        output = child.stdout.read(_KEPT_OUTPUT)
        while child.stdout.buffer.read(_KEPT_OUTPUT):
            pass
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - started
        ended.set()
        if status:
            messages.seek(0)
            sys.exit(f"{messages.read()}failed: {' '.join(command)}")
    if job.times_itself:
        own, output = output.split("\n", 1)
        seconds = float(own)
    largest = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Timing(seconds, max(largest, sum(peaks.values())) / 1e6, job.figures(output))


def _watch(root: int, peaks: dict[int, int], ended: threading.Event) -> None:
    """Note the peak of the process and of each of its descendants. Only Linux tells."""
    while not ended.wait(0.05):
        family = [root]
        for pid in family:
            with suppress(OSError, IndexError):
                peaks[pid] = int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
                for listing in Path(f"/proc/{pid}/task").glob("*/children"):
                    family += map(int, listing.read_text().split())
