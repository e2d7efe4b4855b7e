"""The `harness` command."""

import gc
import os
import sys
import threading
import traceback

import click

from harness.errors import InputError

_PATIENCE_SECONDS = 5


def launch() -> None:
    """`main` as a whole process. Python waits for threads as it exits, and a retriever's may hang."""
    try:
        main()
    except SystemExit as stop:
        if threading.active_count() > 1:
            timer = threading.Timer(_PATIENCE_SECONDS, os._exit, [stop.code])
            timer.daemon = True
            timer.start()
        raise


def main() -> None:
    """Bad input and crashes both exit 2; 1 is kept for a retriever that got worse."""
    try:
        # Imports and JSON make many objects and no garbage; at its usual pace, collecting doubles a read.
        gc.set_threshold(1_000_000)
        from harness.cli.commands import app
        from harness.cli.streams import tell

        gc.freeze()
        app(prog_name="harness", standalone_mode=False)
        sys.exit(0)
    except (KeyboardInterrupt, click.Abort):
        sys.exit(130)
    except click.ClickException as error:
        error.show()
        sys.exit(2)
    except InputError as error:
        tell(f"error: {error}")
        sys.exit(2)
    except SystemExit:
        raise
    except BaseException:  # A panic in Polars is no Exception, and Python would exit 1 for it.
        traceback.print_exc()
        print(
            "error: this is a fault in retrieval-harness. Please report it with the lines above.",
            file=sys.stderr,
        )
        sys.exit(2)
