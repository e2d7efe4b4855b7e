"""The merge. A scan takes each trace for whole; here, those that turn up more than once are worked out again.

Any trace may go on elsewhere, even one with no retrieval so far. So a scan leaves a digest of each, in the
bucket that its id falls in. Digests wait on a disk or on a cluster's workers, and are merged by bucket.
"""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from tempfile import SpooledTemporaryFile

import msgspec

from harness.errors import no_temporary_space
from harness.traces.reading import Reading
from harness.traces.requests import find_requests
from harness.traces.scan import Census, Part
from harness.traces.steps import Trace, add_node

_BYTES_A_BUCKET, _MOST_BUCKETS = 64 << 20, 128
_KEPT_IN_MEMORY = 8 << 20

_open_digests = msgspec.msgpack.Decoder(tuple[list[str], msgspec.Raw]).decode
_list_traces = msgspec.msgpack.Decoder(list[msgspec.Raw]).decode
_unpack = msgspec.msgpack.Decoder(Trace).decode


def count_buckets(size: int) -> int:
    return min(size // _BYTES_A_BUCKET + 1, _MOST_BUCKETS)


def rejoin(digests: Sequence[bytes], reading: Reading) -> Part:
    """The true requests of one bucket's split traces, from what each part left in that bucket."""
    opened = list(map(_open_digests, digests))
    seen = Counter(chain.from_iterable(trace_ids for trace_ids, _ in opened))
    split = {trace_id for trace_id, times in seen.items() if times > 1}
    copies: defaultdict[str, list[msgspec.Raw]] = defaultdict(list)
    for trace_ids, traces in opened:
        if not split.isdisjoint(trace_ids):
            for trace_id, copy in zip(trace_ids, _list_traces(traces), strict=True):
                if trace_id in split:
                    copies[trace_id].append(copy)
    requests, replaces, census = [], [], Census()
    for trace_id, packed in copies.items():
        whole: Trace = {}
        has_steps = False
        for trace in map(_unpack, packed):
            census.spans -= len(whole.keys() & trace.keys())
            for span_id, node in trace.items():
                add_node(whole, span_id, node)
                has_steps = has_steps or node.step is not None
        if has_steps:
            replaces.append(trace_id)
            requests += find_requests(trace_id, whole, reading)
    return replace(Part.of(requests, census), replaces=replaces)


def merged(parts: Iterable[Part], reading: Reading) -> Iterator[Part]:
    """On this machine: the parts without their digests, and then a part for each bucket."""
    # By bucket, the offset and the size of each digest.
    places: defaultdict[int, array[int]] = defaultdict(lambda: array("q"))
    with SpooledTemporaryFile(_KEPT_IN_MEMORY) as shelf:
        for part in parts:
            try:
                for bucket, digest in enumerate(part.digests):
                    places[bucket].extend((shelf.tell(), shelf.write(digest)))
                shelf.flush()
            except OSError as error:
                raise no_temporary_space(error) from None
            yield replace(part, digests=())
        for numbers in places.values():
            digests = []
            for offset, size in zip(numbers[::2], numbers[1::2], strict=True):
                shelf.seek(offset)
                digests.append(shelf.read(size))
            yield rejoin(digests, reading)
