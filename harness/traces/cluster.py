"""The same scan and merge, on Dask distributed. Only requests come back: the digests stay on the workers."""

import logging
import pickle
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache, partial
from hashlib import sha256
from importlib.metadata import version
from itertools import chain
from operator import getitem
from pathlib import Path
from time import monotonic
from typing import Any
from uuid import uuid4

from harness.errors import InputError
from harness.formats.remote import shown
from harness.formats.source import Source
from harness.traces.merge import count_buckets, rejoin
from harness.traces.pieces import Piece
from harness.traces.reading import Reading
from harness.traces.scan import Part, scan
from harness.traces.shares import Share, divide

# Each share and bucket make a task together, so their numbers are bounded for the scheduler's sake.
_USUAL_SHARE, SMALLEST_SHARE, _MOST_SHARES = 128 << 20, 4 << 20, 1024
_SHARES_A_THREAD = 4
_SAME_VERSION = "Install the same version of retrieval-harness on every worker, and restart them."


def scan_on_cluster(files: Sequence[Piece], reading: Reading) -> Iterator[Part]:
    with _connected(reading.scheduler) as cluster:
        reading, total = replace(reading, scheduler=None), sum(file.weight for file in files)
        wanted = max(total // _USUAL_SHARE, _SHARES_A_THREAD * cluster.count_threads())
        shares = divide(files, max(1, min(wanted, total // SMALLEST_SHARE, _MOST_SHARES)), may_reread=False)
        buckets = count_buckets(total)
        jobs = [partial(_scan_share, share, _marks(share), reading, buckets) for share in shares]
        scans = cluster.start("scan", jobs)
        results = cluster.pick("requests", scans, buckets)
        for bucket in range(buckets):
            digests = cluster.pick("digests", scans, bucket)
            results += cluster.start("merge", [partial(_merge_bucket, reading)], [digests])
        del scans, digests  # Dask frees a result once nothing refers to it.
        while results:
            yield from pickle.loads(cluster.fetch(results.pop(0)))


def _scan_share(share: Share, marks: list[bytes], reading: Reading, buckets: int) -> list[Any]:
    """The digests of each bucket, and then the parts."""
    for piece, mark in zip(share, marks, strict=True):
        if not _is_seen(piece.source, mark):
            raise piece.source.origin.error(
                "a worker cannot see this file, or has another at its path",
                hint="Put it on a disk that all workers share, or in an object store (s3:// or gs://).",
            )
    parts = list(scan(share, reading, buckets))
    digests = [[part.digests[bucket] for part in parts] for bucket in range(buckets)]
    return [*digests, pickle.dumps([replace(part, digests=()) for part in parts])]


def _merge_bucket(reading: Reading, digests: list[list[bytes]]) -> bytes:
    return pickle.dumps([rejoin(list(chain.from_iterable(digests)), reading)])


def _marks(share: Share) -> list[bytes]:
    return [_mark(piece.source) for piece in share]


def _mark(source: Source) -> bytes:
    """Each machine may have a log of its own at one path. A URL is the same for all."""
    if source.remote:
        return b""
    with source.path.open("rb") as file:
        return sha256(file.read(min(source.size, 4096))).digest()


def _is_seen(source: Source, mark: bytes) -> bool:
    try:
        return bool(source.remote) or (source.path.stat().st_size >= source.size and _mark(source) == mark)
    except OSError:
        return False


@cache
def build() -> str:
    """The version, and a digest of the code that reads traces: two commits may have one number."""
    code = "".join(file.read_text("utf-8") for file in sorted(Path(__file__).parent.rglob("*.py")))
    return f"{version('retrieval-harness')} ({sha256(code.encode()).hexdigest()[:7]})"


def _make_runner() -> Callable[..., Any]:
    """A nested function travels as code, so it can run where this package is missing, and say so.

    Its job travels as bytes, so the scheduler needs no package either, and logs no path.
    """
    ours = build()

    def run(job: bytes, *inputs: Any) -> Any:
        try:
            from harness.traces.cluster import build
        except ImportError as error:
            raise ImportError(f"cannot import retrieval-harness ({error})", name="harness") from None
        if build() != ours:
            raise ImportError(f"has retrieval-harness {build()}, and this is {ours}", name="harness")
        return pickle.loads(job)(*inputs)

    return run


class _Cluster:
    """No wait here is without an end, unless the workers are at work."""

    def __init__(self, client: Any, patience: float, fetcher: ThreadPoolExecutor) -> None:
        self._client, self._patience, self._fetcher = client, patience, fetcher
        self._place, self._run = shown(client.scheduler.address), _make_runner()

    def start(self, name: str, jobs: list[partial[Any]], *inputs: list[Any]) -> list[Any]:
        return self._map(name, self._run, list(map(pickle.dumps, jobs)), *inputs)

    def pick(self, name: str, futures: list[Any], place: int) -> list[Any]:
        return self._map(name, getitem, futures, [place] * len(futures))

    def _map(self, name: str, function: Callable[..., Any], *columns: list[Any]) -> list[Any]:
        keys = [f"harness_{name}-{uuid4().hex}" for _ in columns[0]]
        return list(self._client.map(function, *columns, key=keys))

    def count_threads(self) -> int:
        try:
            threads = self._client.sync(self._client.scheduler.ncores, callback_timeout=self._patience)
        except (OSError, AttributeError, CancelledError):  # A client that has closed has no scheduler.
            raise self._lost() from None
        return sum(threads.values())

    def fetch(self, future: Any) -> Any:
        """In a thread, as Dask would wait for ever for a worker to join."""
        from distributed import KilledWorker

        result, staffed = self._fetcher.submit(future.result), monotonic()
        try:
            while not wait([result], timeout=1).done:
                if self.count_threads():
                    staffed = monotonic()
                elif monotonic() - staffed > self._patience:
                    raise InputError(
                        f"the cluster has had no worker for {self._patience:g} seconds",
                        place=self._place,
                        hint=f"Start one: dask worker {self._place}",
                    )
            return result.result()
        except ImportError as error:
            if error.name != "harness":
                raise
            raise InputError(f"a worker {error}", place=self._place, hint=_SAME_VERSION) from None
        except KilledWorker:
            raise InputError(
                "several workers died on one part of the traces",
                place=self._place,
                hint="See their logs. They may need more memory.",
            ) from None
        except (CancelledError, OSError):
            raise self._lost() from None
        finally:
            future.release()

    def _lost(self) -> InputError:
        return InputError(
            "the scheduler stopped answering, or cancelled the work",
            place=self._place,
            hint="See its log, and run this again.",
        )


@contextmanager
def _connected(scheduler: Any) -> Iterator[_Cluster]:
    try:
        import dask.config
        import dask.utils
        from distributed import Client
        from distributed.utils import silence_logging_cmgr
    except ImportError:
        raise InputError(
            "a scheduler needs Dask distributed, which is not installed",
            hint="Run: pip install 'retrieval-harness[dask]'",
        ) from None
    patience = dask.utils.parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
    with ExitStack() as stack:
        fetcher = ThreadPoolExecutor(1)
        stack.callback(fetcher.shutdown, wait=False)
        client = scheduler
        if not isinstance(scheduler, Client):
            # It would log a traceback for what is explained here.
            stack.enter_context(silence_logging_cmgr(logging.CRITICAL))
            client = stack.enter_context(_dial(scheduler, patience))
        if client.status != "running":
            raise InputError("this Dask client is closed", hint="Pass one that is running, or an address.")
        yield _Cluster(client, patience, fetcher)


def _dial(address: object, patience: float) -> Any:
    from distributed import Client
    from distributed.comm import get_address_host_port

    place = shown(str(address) if "://" in str(address) else f"tcp://{address}")
    hint = "Give the address that `dask scheduler` prints, such as tcp://10.0.0.5:8786."
    try:
        if not isinstance(address, str) or "***" in place:
            raise ValueError
        get_address_host_port(place)
        return Client(place, timeout=patience, set_as_default=False)
    except (ValueError, TypeError):
        raise InputError("this is no scheduler's address", place=place, hint=hint) from None
    except OSError:
        raise InputError(
            f"no Dask scheduler answered in {patience:g} seconds", place=place, hint=hint
        ) from None
