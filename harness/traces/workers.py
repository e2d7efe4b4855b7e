"""Scans a large export in several processes, or hands it to a cluster.

multiprocessing is no help: it would either fork a process that has threads, or import the caller's script
again. So a worker is a fork while that is safe, and otherwise a new interpreter that runs this module.
"""

import gc
import os
import pickle
import signal
import sys
import tempfile
import threading
import traceback
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain
from queue import Queue
from typing import IO, NoReturn

from harness.errors import InputError
from harness.traces.exports import Export
from harness.traces.merge import count_buckets, merged
from harness.traces.pieces import Piece
from harness.traces.reading import Reading
from harness.traces.scan import Part, scan
from harness.traces.shares import divide

# Below this, starting a process costs more than it saves. Each further worker needs this much more.
WORTH_SHARING, _BYTES_A_WORKER = 32 << 20, 128 << 20
# How many parts a worker may be ahead of the caller.
_MOST_WAITING = 8

Job = Callable[[], Iterable[Part]]


def start_scan(exports: Sequence[Export], reading: Reading) -> Iterable[Part]:
    """Workers begin at once, so the caller can get on with something else."""
    files = [export for export in exports if isinstance(export, Piece)]
    if reading.scheduler is not None and len(files) == len(exports):
        from harness.traces.cluster import scan_on_cluster

        return scan_on_cluster(files, reading)
    reading, total = replace(reading, scheduler=None), sum(file.weight for file in files)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    workers, buckets = min(cores, max(2, total // _BYTES_A_WORKER)), count_buckets(total)
    if total < WORTH_SHARING or workers < 2 or len(files) < len(exports):
        return merged(scan(exports, reading, buckets), reading)
    jobs = [partial(scan, share, reading, buckets) for share in divide(files, workers, may_reread=True)]
    return merged(_Workers(jobs), reading)


class _Workers:
    def __init__(self, jobs: Sequence[Job]) -> None:
        stack = ExitStack()
        self._stop = weakref.finalize(self, stack.close)
        # Libraries start threads that Python does not know of.
        may_fork = sys.platform == "linux" and len(os.listdir("/proc/self/task")) == 1  # noqa: PTH208
        self._outputs = [stack.enter_context((_forked if may_fork else _spawned)(job)) for job in jobs]

    def __iter__(self) -> Iterator[Part]:
        """The workers take turns, so the order never depends on their speed."""
        try:
            running = deque(self._outputs)
            while running:
                try:
                    part = pickle.load(running[0])
                except (EOFError, pickle.UnpicklingError):
                    raise RuntimeError("a worker process died, perhaps for lack of memory") from None
                if isinstance(part, Exception):
                    raise part
                if part is None:
                    running.popleft()
                else:
                    running.rotate(-1)
                    yield part
        finally:
            self._stop()


@contextmanager
def _forked(job: Job) -> Iterator[IO[bytes]]:
    read_end, write_end = os.pipe()
    if not (child := os.fork()):
        os.close(read_end)
        _work(job, write_end)
    os.close(write_end)
    try:
        with os.fdopen(read_end, "rb") as output:
            yield output
    finally:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)


@contextmanager
def _spawned(job: Job) -> Iterator[IO[bytes]]:
    import subprocess

    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with tempfile.TemporaryFile() as given:
        pickle.dump(job, given)
        given.seek(0)
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=given,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=environment,
        )
    with process:
        try:
            assert process.stdout
            yield process.stdout
        finally:
            process.kill()


def _work(job: Job, descriptor: int) -> NoReturn:
    """Sends each part and then None, or else an error."""
    gc.disable()  # Nothing here makes cycles.
    outbox: Queue[bytes] = Queue(_MOST_WAITING)

    def send() -> None:
        """In a thread, so that the scan goes on while the caller is busy."""
        try:
            with os.fdopen(descriptor, "wb") as output:
                for message in iter(outbox.get, b""):
                    output.write(message)
                    output.flush()
        finally:
            os._exit(0)

    try:
        sender = threading.Thread(target=send)
        sender.start()
        try:
            for part in chain(job(), [None]):
                outbox.put(pickle.dumps(part))
        except Exception as error:
            outbox.put(
                pickle.dumps(error if isinstance(error, InputError) else RuntimeError(traceback.format_exc()))
            )
        outbox.put(b"")
        sender.join()
    finally:
        os._exit(0)  # A fork must not go on as its parent, even on Ctrl-C.


if __name__ == "__main__":
    _work(pickle.load(sys.stdin.buffer), sys.stdout.fileno())
