"""A span, in one shape whatever file it came from."""

from binascii import a2b_base64
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from msgspec import Struct

from harness.traces.values import Unreadable

Attributes = Mapping[str, Any]
Event = tuple[str, Attributes]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NAIVE_EPOCH, _MICROSECOND = _EPOCH.replace(tzinfo=None), timedelta(microseconds=1)


class Span(Struct, gc=False):
    """Read values with `get`, since a subclass may leave them encoded until they are needed."""

    trace_id: str
    span_id: str
    # Empty for a root.
    parent_id: str
    name: str
    # Nanoseconds since 1970, or 0 where the export has no times.
    start: int
    end: int
    attributes: Attributes
    # None unless the span failed.
    error: str | None = None
    resource: Attributes = {}
    # The instrumentor that wrote it.
    scope: str = ""
    dropped_attributes: int = 0
    events: Any = ()
    dropped_events: int = 0
    # Phoenix numbers the documents that survive from 0, and does not say that any were dropped.
    hides_losses: bool = False
    # Spans with equal outlines have the same name and attribute keys. None where the container cannot tell.
    outline: Any = None

    def get(self, key: str) -> Any:
        return self.attributes.get(key)

    def get_all(self, keys: Iterable[str]) -> list[Any]:
        """The span must have each."""
        return [self.attributes[key] for key in keys]

    def reader(self, keys: Sequence[str]) -> Callable[["Span"], list[Any]]:
        """`get_all` for any span with this one's outline."""
        return lambda span: span.get_all(keys)

    def list_events(self) -> list[Event]:
        return list(self.events)


def as_hex(given: Any) -> str:
    """A trace or span id, whether it was written as hex, `0x` hex or base64."""
    if not given:
        return ""
    if given[-1] == "=":
        return a2b_base64(given).hex()
    text: str = given.lower().removeprefix("0x")
    return text if text.strip("0") else ""


def as_nanoseconds(given: Any) -> int:
    """A time as ISO text, a datetime, or a number in any unit from seconds down. UTC unless it says."""
    if not given:
        return 0
    if type(given) is int and 10**17 < given < 2**63:
        return given
    if isinstance(given, str):
        if ":" not in given and given.replace(".", "", 1).isdigit():
            given = float(given) if "." in given else int(given)
        else:
            try:
                given = datetime.fromisoformat(given.replace(" UTC", "Z"))
            except ValueError:
                raise Unreadable("a time is not ISO 8601, as when a spreadsheet has saved the file") from None
    if isinstance(given, datetime):
        return (given - (_EPOCH if given.tzinfo else _NAIVE_EPOCH)) // _MICROSECOND * 1000
    # Every date from 1973 to 5138 has one reading.
    scale = 10**9 if given < 10**11 else 10**6 if given < 10**14 else 10**3 if given < 10**17 else 1
    if not 0 <= given * scale < 2**63:
        raise Unreadable("a time is out of range")
    return int(given * scale)
