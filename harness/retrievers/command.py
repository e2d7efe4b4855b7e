"""A long-lived process as the retriever. It reads a JSON line for each query, and writes one back."""

import os
import re
import shlex
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import Any

import msgspec

from harness.errors import InputError
from harness.phrases import brief, printable
from harness.redaction import redact
from harness.retrievers import TRACEPARENT, Failure, Retriever
from harness.retrievers.secrets import expanded
from harness.suite.retriever_schema import CommandSettings

Process = subprocess.Popen[bytes]


def build(settings: CommandSettings) -> Retriever:
    try:
        arguments = (
            shlex.split(settings.command)
            if isinstance(settings.command, str)
            else list(map(str, settings.command))
        )
    except ValueError as error:
        raise InputError(
            f"the retriever's command is unfinished: {error}", hint="Close its quotes."
        ) from None
    pool = _Pool(expanded(arguments))
    # Any other argument could be a secret.
    files = [
        Path(each).name
        for each in arguments[1:]
        if re.fullmatch(r"[-\w./]{1,200}", each) and Path(each).is_file()
    ]
    return Retriever(" ".join([Path(arguments[0]).name, *files[:1]]), pool.search, close=pool.close)


class _Pool:
    """A process has one query at a time, so a late answer can never pass for another's."""

    def __init__(self, arguments: list[str]) -> None:
        self._arguments = arguments
        self._all: list[Process] = []
        self._idle = [self._start()]

    def _start(self) -> Process:
        try:
            process = subprocess.Popen(self._arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        except (OSError, IndexError) as error:
            raise InputError(
                f"cannot start {brief(self._arguments[:1])}: {getattr(error, 'strerror', 'it is blank')}",
                hint="The command runs from the working directory, with no shell.",
            ) from None
        self._all.append(process)
        return process

    def search(self, query: str, k: int) -> Any:
        try:
            process = self._idle.pop()
        except IndexError:
            process = self._start()
        request = {"query": query, "k": k} | (
            {"traceparent": context} if (context := TRACEPARENT.get()) else {}
        )
        try:
            reply = _exchange(process, request)
        except BaseException:  # A time limit too.
            process.kill()
            raise
        self._idle.append(process)
        if isinstance(reply, dict) and reply.get("error"):
            raise Failure(str(reply["error"]))
        return reply["results"] if isinstance(reply, dict) else reply

    def close(self) -> None:
        for process in self._all:
            with suppress(OSError):
                if process.stdin and process in self._idle:
                    process.stdin.close()
        last_words = []
        for process in self._all:
            with suppress(subprocess.TimeoutExpired):
                process.wait(2 if process in self._idle else 0)
            process.kill()
            process.wait()
            last_words += [_waiting(process)] if process in self._idle else []
            # This waits for any thread that still reads, and a child of the process may keep it reading.
            Thread(target=_close_pipes, args=[process], daemon=True).start()
        # A spare reply that always came just after the next query shows only now.
        _refuse_unasked(b"\n".join(last_words))


def _close_pipes(process: Process) -> None:
    with suppress(OSError), process:
        pass


def _exchange(process: Process, request: dict[str, Any]) -> Any:
    assert process.stdin and process.stdout
    _refuse_unasked(_waiting(process))
    with suppress(BrokenPipeError):
        process.stdin.write(msgspec.json.encode(request) + b"\n")
        process.stdin.flush()
    for line in process.stdout:
        if (reply := _as_reply(line)) is not None:
            return reply
    raise Failure(f"the process exited with code {process.wait()}")


def _waiting(process: Process) -> bytes:
    """What it has written since its last reply."""
    assert process.stdout
    with suppress(AttributeError, OSError):  # Windows cannot tell before Python 3.12.
        os.set_blocking(process.stdout.fileno(), False)
        try:
            return process.stdout.read() or b""
        finally:
            os.set_blocking(process.stdout.fileno(), True)
    return b""


def _refuse_unasked(output: bytes) -> None:
    for line in filter(bytes.strip, output.splitlines()):
        with suppress(Failure):
            if _as_reply(line) is None:
                continue
        raise InputError(
            "the command wrote a reply that was not asked for, so answers could belong to other queries",
            hint="Write one line of results for each query, and log to standard error.",
        )


def _as_reply(line: bytes) -> Any:
    """None for a log line, which is passed on."""
    with suppress(ValueError, RecursionError):
        reply = msgspec.json.decode(line)
        if isinstance(reply, list) or (
            isinstance(reply, dict) and ("results" in reply or reply.keys() - {"query"} == {"error"})
        ):
            return reply
    if line.lstrip().startswith(b'{"results"') or line.strip() in (b"{", b"["):
        raise Failure("its reply is not one line of JSON")
    print(printable(redact(line.decode(errors="replace").rstrip())), file=sys.stderr)
    return None
