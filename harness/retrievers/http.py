"""An HTTP endpoint as the retriever."""

import re
import threading
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any
from urllib.parse import quote, urlsplit

import httpx
import msgspec

from harness.errors import InputError
from harness.formats.lists import BadResult, follow
from harness.phrases import brief, some
from harness.redaction import redact
from harness.retrievers import TRACEPARENT, Failure, Retriever, function
from harness.retrievers.secrets import VARIABLE, variable
from harness.suite.retriever_schema import HttpSettings

_PLACEHOLDER = re.compile(VARIABLE + r"|\{(query|k|vector)\}")
_LISTS = ("results", "hits.hits", "hits", "result.points", "result", "documents", "matches", "data")
_LARGEST_REPLY = 64 << 20

Fill = Callable[[Mapping[str, Any]], Any]


class _Template:
    """Compiles settings into functions of `query`, `k` and `vector`. A query is never read as a template."""

    def __init__(self) -> None:
        self.used: set[str] = set()

    def compile(self, given: Any, escape: Callable[[str], str] = str) -> Fill:
        if (
            isinstance(given, dict)
            and len(given) == 1
            and given in ({"query": None}, {"k": None}, {"vector": None})
        ):
            given = f"{{{next(iter(given))}}}"  # YAML reads an unquoted {query} as a mapping.
        if isinstance(given, dict):
            fills = {key: self.compile(value) for key, value in given.items()}
            return lambda values: {key: fill(values) for key, fill in fills.items()}
        if isinstance(given, list):
            items = list(map(self.compile, given))
            return lambda values: [fill(values) for fill in items]
        if not isinstance(given, str):
            return lambda _: given
        found = _PLACEHOLDER.findall(given)
        settings = {name: variable(name) for name, _ in found if name}
        self.used.update(name for _, name in found)
        if escape is str and given[1:-1] in ("query", "k", "vector") and found:
            return lambda values: values[given[1:-1]]  # Alone, it keeps its type.
        return lambda values: _PLACEHOLDER.sub(
            lambda each: settings[each[1]] if each[1] else escape(str(values[each[2]])), given
        )


class Clients:
    """One for each thread, since one pool for all would be searched on every request."""

    def __init__(self, headers: Mapping[str, str], timeout: float) -> None:
        self._make = partial(
            httpx.Client, verify=httpx.create_ssl_context(), timeout=timeout, headers=headers
        )
        self._by_thread: dict[int, httpx.Client] = {}

    @property
    def own(self) -> httpx.Client:
        if (thread := threading.get_ident()) not in self._by_thread:
            self._by_thread[thread] = self._make()
        return self._by_thread[thread]

    def close(self) -> None:
        for client in list(self._by_thread.values()):
            client.close()


def build(settings: HttpSettings) -> Retriever:
    template = _Template()
    url = template.compile(settings.url, lambda text: quote(text, safe=""))
    params, body = template.compile(settings.params), template.compile(settings.body)
    if template.used.isdisjoint({"query", "vector"}):
        if settings.body is not None:
            raise InputError(
                "the request does not hold the query", hint='Put "{query}" in its url, params or body.'
            )
        body = template.compile({"query": "{query}", "k": "{k}"})
    if ("vector" in template.used) != bool(settings.embed):
        raise InputError(
            "{vector} and embed go together",
            hint='Put "{vector}" in the body, and set embed to module:function.',
        )
    headers = fill_headers(settings.headers)
    embed = function.load(settings.embed) if settings.embed else None
    check_url(url({"query": "", "k": 1, "vector": []}), "retriever")
    clients = Clients(headers, settings.timeout)

    def search(query: str, k: int) -> Any:
        values = {"query": query, "k": k, "vector": embed and list(map(float, embed(query)))}
        content, address, traceparent = body(values), httpx.URL(url(values)), TRACEPARENT.get()
        request = clients.own.build_request(
            settings.method or ("GET" if content is None else "POST"),
            address.copy_merge_params(params(values)) if settings.params else address,
            json=content,
            headers={"traceparent": traceparent} if traceparent else None,
        )
        return _hits(send(clients.own, request), settings.hits)

    return Retriever(redact(settings.url.partition("?")[0]), search, concurrency=8, close=clients.close)


def fill_headers(given: Mapping[str, str]) -> dict[str, str]:
    headers = {}
    for name, value in given.items():
        if any(placeholder for _, placeholder in _PLACEHOLDER.findall(value)):
            raise InputError(
                f"the header {name} holds part of the request", hint="Move it to params or body."
            )
        headers[name] = _Template().compile(value)({})
        if not re.fullmatch(r"[ -~]*", name + headers[name]):
            raise InputError(
                f"the header {brief(name)} has a character that HTTP does not allow", hint="Check its value."
            )
    return headers


def check_url(url: str, whose: str) -> None:
    try:
        is_sound = urlsplit(url).scheme in {"http", "https"} and bool(httpx.URL(url).host)
    except (ValueError, httpx.InvalidURL):
        is_sound = False
    if not is_sound:
        raise InputError(f"the {whose}'s url is not an address", hint="Write it like https://host:9200/path.")


def send(client: httpx.Client, request: httpx.Request) -> Any:
    content = bytearray()
    try:
        response = client.send(request, stream=True)
        try:
            for block in response.iter_bytes():
                content += block
                if len(content) > _LARGEST_REPLY:
                    raise Failure(f"the reply is over {_LARGEST_REPLY >> 20} MB")
        finally:
            response.close()
    except httpx.TimeoutException:
        raise TimeoutError from None
    except httpx.RequestError as error:
        raise Failure(f"{type(error).__name__}: {error}", is_transient=True) from None
    if not response.is_success:
        said = " ".join(content[:4000].decode(errors="replace").split())
        raise Failure(
            f"HTTP {response.status_code} {response.reason_phrase}" + f": {said}" * bool(said),
            is_transient=response.status_code == 429 or response.is_server_error,
            retry_after=response.headers.get("retry-after"),
        )
    try:
        return msgspec.json.decode(content)
    except (ValueError, RecursionError) as error:
        raise Failure(f"the reply is not JSON ({error})") from None


def _hits(reply: Any, path: str | None) -> Any:
    if isinstance(reply, dict):
        # Elasticsearch answers 200 with whatever it had found.
        if reply.get("timed_out") is True or follow(reply, "_shards.failed"):
            raise Failure("the reply is partial: it timed out, or some shards failed", is_transient=True)
        if error := reply.get("error") or reply.get("errors"):
            raise Failure(f"the reply is an error: {error}")
        for each in [path] if path else _LISTS:
            if isinstance(hits := follow(reply, each), list):
                return hits
        raise BadResult(
            f"the reply has no list at {path or 'results'}, only {some(reply, 8) or 'nothing'}",
            "Set hits to its dotted path.",
        )
    if path or not isinstance(reply, list):
        raise BadResult(
            f"the reply is a {type(reply).__name__}, with no list at {path or 'results'}",
            "Check hits in the suite.",
        )
    return reply
