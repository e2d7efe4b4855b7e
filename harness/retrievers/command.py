"""A long-lived process as the retriever. It reads a JSON line for each query, and writes one back."""

import shlex
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from harness.errors import InputError
from harness.phrases import brief, printable
from harness.redaction import redact
from harness.retrievers import TRACEPARENT, Failure, Retriever
from harness.suite.retriever_schema import CommandSettings

Process = subprocess.Popen[bytes]


def build(settings: CommandSettings) -> Retriever:
    try:
        arguments = shlex.split(settings.command) if isinstance(settings.command, str) else settings.command
    except ValueError as error:
        raise InputError(
            f"the retriever's command is unfinished: {error}", hint="Close its quotes."
        ) from None
    pool = _Pool(arguments)
    return Retriever(
        " ".join(Path(each).name for each in arguments[:2] if not each.startswith("-")),
        pool.search,
        close=pool.close,
    )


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
        for process in self._all:
            with suppress(subprocess.TimeoutExpired):
                process.wait(2 if process in self._idle else 0)
            process.kill()
            if process in self._idle or process.wait() is not None:
                with suppress(OSError), process:
                    pass


def _exchange(process: Process, request: dict[str, Any]) -> Any:
    assert process.stdin and process.stdout
    with suppress(BrokenPipeError):
        process.stdin.write(msgspec.json.encode(request) + b"\n")
        process.stdin.flush()
    for line in process.stdout:
        with suppress(ValueError, RecursionError):
            reply = msgspec.json.decode(line)
            if isinstance(reply, list) or (
                isinstance(reply, dict) and ("results" in reply or reply.keys() - {"query"} == {"error"})
            ):
                return reply
        if line.lstrip().startswith(b'{"results"'):
            raise Failure("its reply is not one line of JSON")
        print(printable(redact(line.decode(errors="replace").rstrip())), file=sys.stderr)  # It is a log line.
    raise Failure(f"the process exited with code {process.wait()}")
