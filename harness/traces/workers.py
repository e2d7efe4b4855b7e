"""Scans a large export in several processes.

They are plain subprocesses. multiprocessing would either fork a process that has threads, or import the
caller's script again.
"""

import gc
import os
import pickle
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress

from harness.errors import InputError
from harness.traces.exports import Export, split
from harness.traces.layouts import Piece
from harness.traces.reading import Reading
from harness.traces.scan import PART_BYTES, Part, scan

# Below this, starting a process costs more than it saves. Each further worker needs this much more.
WORTH_SHARING, _BYTES_A_WORKER = 32 << 20, 128 << 20


def start_scan(exports: Sequence[Export], reading: Reading) -> Iterable[Part]:
    """Workers begin at once, so the caller can get on with something else."""
    pieces = [
        each for export in exports if isinstance(export, Piece) for each in split(export, PART_BYTES // 2)
    ]
    total = sum(size for _, size in pieces)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    workers = min(cores, len(pieces), max(2, total // _BYTES_A_WORKER))
    in_memory = not all(isinstance(export, Piece) for export in exports)
    if total < WORTH_SHARING or workers < 2 or in_memory:
        return scan(exports, reading)
    shares: list[list[Piece]] = [[] for _ in range(workers)]
    done = 0
    for piece, size in pieces:
        shares[(done + size // 2) * workers // (total + 1)].append(piece)
        done += size
    return _Workers([share for share in shares if share], reading)


class _Workers:
    def __init__(self, shares: list[list[Piece]], reading: Reading) -> None:
        stack = ExitStack()
        self._stop = weakref.finalize(self, stack.close)
        self._running = []
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        for share in shares:
            # Files and not pipes, so that no worker waits for this process. They have no name on disk.
            job, output, log = (stack.enter_context(tempfile.TemporaryFile()) for _ in range(3))  # noqa: SIM115
            pickle.dump((share, reading), job)
            job.seek(0)
            command = [sys.executable, "-P", "-m", __name__]
            process = stack.enter_context(
                subprocess.Popen(command, stdin=job, stdout=output, stderr=log, env=environment)
            )
            stack.callback(process.kill)
            self._running.append((process, output, log))

    def __iter__(self) -> Iterator[Part]:
        try:
            for process, output, log in self._running:
                if process.wait():
                    log.seek(0)
                    raise RuntimeError(
                        f"a worker exited {process.returncode}:\n{log.read().decode(errors='replace')}"
                    )
                output.seek(0)
                with suppress(EOFError):
                    while not isinstance(part := pickle.load(output), InputError):
                        yield part
                    raise part
        finally:
            self._stop()


def _work() -> None:
    gc.disable()  # Nothing here makes cycles.
    output = sys.stdout.buffer
    try:
        for part in scan(*pickle.load(sys.stdin.buffer)):
            output.write(pickle.dumps(part))
    except InputError as error:
        output.write(pickle.dumps(error))
    output.flush()
    os._exit(0)  # Freeing each object first would only keep the caller waiting.


if __name__ == "__main__":
    _work()
