"""Files in an object store, or at any other URL that fsspec knows."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import SEEK_CUR, SEEK_END, SEEK_SET, BufferedReader, RawIOBase
from typing import Any

from harness.errors import InputError
from harness.redaction import redact

_URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+]+://")
# A password may have a slash in it, but `host:9000/a@b` has none.
_USER = re.compile(r"(?<=://)(?:[^/@:]*:(?!\d+/).*|[^/]*)(?=@)")
_QUERY = re.compile(r"(?<=\?)[^/]*=.*")
_EXTRAS = {"s3": "s3", "s3a": "s3", "gs": "gcs", "gcs": "gcs"}
# A read fetches more and more ahead, as long as it goes on from the last.
_LEAST_FETCHED, _MOST_FETCHED = 1 << 18, 1 << 23


def is_url(given: object) -> bool:
    return isinstance(given, str) and bool(_URL.match(given))


def shown(given: object) -> str:
    """A path or a URL, without what could be a credential."""
    return _USER.sub("***", _QUERY.sub("***", str(given))) if is_url(given) else str(given)


@dataclass(frozen=True)
class RemoteFile:
    url: str
    size: int

    def open(self) -> BufferedReader:
        with _connected(self.url) as (store, path):
            opened = store.open(path, "rb", cache_type="none")
            if opened.size != self.size:
                opened.close()
                raise OSError("it has changed since it was listed")
            return BufferedReader(_Ranges(self, opened))

    @classmethod
    def of(cls, url: str, about: dict[str, Any]) -> "RemoteFile":
        if about["size"] is None:
            raise OSError("the server does not tell its size")
        return cls(url, about["size"])


def find_file(url: str) -> RemoteFile:
    with _connected(_without_credentials(url)) as (store, path):
        if (found := store.info(path))["type"] != "directory":
            return RemoteFile.of(url, found)
    raise InputError("this is a folder", place=url, hint="Name a file in it.")


def list_remote(url: str) -> list[RemoteFile]:
    """The file, those under a prefix, or those that match a pattern; as on a disk, none that are hidden."""
    files: dict[str, RemoteFile] = {}
    with _connected(_without_credentials(url)) as (store, path):
        if not re.search(r"[*?\[]", path) or store.exists(path):
            tops = {path.rstrip("/"): store.info(path)}
        else:
            tops = store.glob(path, detail=True)
        above = ""
        for top, about in sorted(tops.items()):
            if above and top.startswith(above):
                continue
            above = f"{top}/" if about["type"] == "directory" else ""
            for name, each in (store.find(top, detail=True) if above else {top: about}).items():
                is_hidden = "/." in name.removeprefix(top) or _is_hidden_match(top, path)
                if each["type"] == "file" and not name.endswith("/") and not is_hidden:
                    files[name] = RemoteFile.of(store.unstrip_protocol(name), each)
        if not files:
            raise FileNotFoundError
    return [files[name] for name in sorted(files)]


def _is_hidden_match(name: str, pattern: str) -> bool:
    return name.count("/.") > pattern.count("/.")


def _without_credentials(url: str) -> str:
    """A URL goes into reports, baselines and a cluster's logs."""
    if shown(url) != url:
        raise InputError(
            "this URL has a user, a password or a query in it",
            place=shown(url),
            hint="Leave that out, and give credentials as the store's own tools take them, "
            "such as AWS_PROFILE or GOOGLE_APPLICATION_CREDENTIALS.",
        )
    return url


@contextmanager
def _connected(url: str) -> Iterator[tuple[Any, str]]:
    with _explaining_failures(url):
        from fsspec import url_to_fs

        # A notebook may have listed the same prefix an hour ago.
        yield url_to_fs(url, use_listings_cache=False)


@contextmanager
def _explaining_failures(url: str) -> Iterator[None]:
    protocol = url.partition("://")[0].lower()
    try:
        yield
    except ImportError:
        extra = _EXTRAS.get(protocol)
        raise InputError(
            f"reading {protocol}:// needs a package that is not installed",
            place=url,
            hint=f"Run: pip install 'retrieval-harness[{extra}]'"
            if extra
            else "Install fsspec, with its driver for this kind of URL.",
        ) from None
    except FileNotFoundError:
        raise InputError("no such file", place=url, hint="Check the bucket and the path.") from None
    except Exception as error:  # Each store's library has errors of its own.
        raise InputError(
            f"cannot read it: {redact(str(error)) or type(error).__name__}",
            place=url,
            hint="Check the URL, the network and your credentials for the store.",
        ) from None


class _Ranges(RawIOBase):
    """fsspec reads ahead by a fixed amount, which is too much to tell a format or too little to scan."""

    def __init__(self, file: RemoteFile, opened: Any) -> None:
        self._file, self._opened = file, opened
        self._position, self._start, self._held = 0, 0, memoryview(b"")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = SEEK_SET) -> int:
        self._position = offset + {SEEK_SET: 0, SEEK_CUR: self._position, SEEK_END: self._file.size}[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._file.size:
            return 0
        end = self._start + len(self._held)
        if not self._start <= self._position < end:
            ahead = 4 * len(self._held) if self._position == end else 0
            size = min(max(ahead, len(buffer), _LEAST_FETCHED), _MOST_FETCHED)
            with _explaining_failures(self._file.url):
                self._opened.seek(self._position)
                self._start, self._held = self._position, memoryview(self._opened.read(size))
        data = self._held[self._position - self._start :][: len(buffer)]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def close(self) -> None:
        self._opened.close()
        super().close()
