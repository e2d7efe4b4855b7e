"""The `harness` command."""

import gc
import os
import signal
import sys
from collections.abc import Callable
from typing import NoReturn

_PATIENCE_SECONDS = 5
_INTERRUPTED = 130


def launch() -> None:
    """`main` as a whole process, with its signals and its standard streams."""
    # Polars' allocator gives each thread its own pages. Sharing them saves a tenth of the time and memory.
    os.environ.setdefault("_RJEM_MALLOC_CONF", f"narenas:{max(1, (os.cpu_count() or 1) // 2)}")
    interrupts: list[int] = []

    def interrupt(number: int, _: object) -> None:
        interrupts.append(number)
        raise KeyboardInterrupt

    def unraisable(fault: "sys.UnraisableHookArgs") -> None:
        """Python drops a Ctrl-C that falls in a finalizer, so it is sent again."""
        if issubclass(fault.exc_type, KeyboardInterrupt):
            _later(0.01, os.kill, os.getpid(), signal.SIGINT)
        else:
            sys.__unraisablehook__(fault)

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # A background job ignores it.
        signal.signal(signal.SIGINT, interrupt)
    sys.unraisablehook = unraisable
    code: object = _INTERRUPTED
    try:
        try:
            from harness.cli.streams import outlive_readers

            outlive_readers()
            main(lambda: bool(interrupts))
        finally:
            signal.signal(signal.SIGINT, signal.SIG_IGN)  # All that is left is to tidy up.
    except SystemExit as stop:
        code = stop.code
    except KeyboardInterrupt:
        pass
    # Python waits for threads as it exits, and a retriever's may hang.
    if (threading := sys.modules.get("threading")) and threading.active_count() > 1:
        _later(1 if interrupts else _PATIENCE_SECONDS, os._exit, code)
    raise SystemExit(code)


def _later(seconds: float, call: Callable[..., object], *arguments: object) -> None:
    from threading import Timer

    timer = Timer(seconds, call, arguments)
    timer.daemon = True
    timer.start()


def main(is_interrupted: Callable[[], bool] = bool) -> NoReturn:
    """Bad input and crashes both exit 2; 1 is kept for a retriever that got worse."""
    try:
        # Imports and JSON make many objects and no garbage; at its usual pace, collecting doubles a read.
        gc.set_threshold(1_000_000)
        from harness.cli.commands import app

        gc.freeze()
        app(prog_name="harness", standalone_mode=False)
    except SystemExit:
        raise
    except BaseException as error:  # A panic in Polars is no Exception, and Python would exit 1 for it.
        # Compiled code may turn Ctrl-C into any error.
        sys.exit(_INTERRUPTED if is_interrupted() else _explained(error))
    sys.exit(0)


def _explained(error: BaseException) -> int:
    import traceback

    import click

    from harness.cli.streams import tell
    from harness.errors import InputError

    if isinstance(error, KeyboardInterrupt | click.Abort):
        return _INTERRUPTED
    if isinstance(error, click.ClickException):
        error.show()
    elif isinstance(error, InputError):
        tell(f"error: {error}")
    elif isinstance(error, MemoryError):
        tell("error: out of memory\nhint: Give it fewer or smaller files, or more memory.")
    else:
        traceback.print_exception(error)
        tell("error: this is a fault in retrieval-harness. Please report it with the lines above.")
    return 2
