"""The `harness` command."""

import sys
import traceback

from harness.cli.commands import app
from harness.cli.streams import tell
from harness.errors import InputError


def main(arguments: list[str] | None = None) -> None:
    """Bad input and crashes both exit 2; 1 is kept for a retriever that got worse."""
    try:
        app(arguments, prog_name="harness")
    except InputError as error:
        tell(f"error: {error}")
        sys.exit(2)
    except Exception:
        traceback.print_exc()
        tell("error: this is a fault in retrieval-harness. Please report it with the lines above.")
        sys.exit(2)
