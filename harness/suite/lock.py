"""The lock holds a suite's content in a canonical form, so that only a change of meaning breaks it.

It is JSON Lines: the settings, then one sorted line for each query, so that git shows what changed.
"""

import msgspec

from harness.errors import InputError, newer_format
from harness.formats.output import write_whole
from harness.formats.records import read_json_lines
from harness.formats.source import Source
from harness.suite.content import SCHEMA, Entry, LockedQuery, LockedSettings, list_differences
from harness.suite.suite import Suite

_MOST_CHANGES_SHOWN = 10


def freeze(suite: Suite) -> list[str] | None:
    """Write the lock. Returns what changed since the last one, or None if there was none to read."""
    try:
        changes = _changes(suite) if suite.lock_path.exists() else None
    except _DamagedLock:
        if (
            (old := Source(suite.lock_path).read().strip())
            and b'"schema"' not in old
            and b'"query_id"' not in old
        ):
            raise InputError(
                "this is not a suite's lock",
                place=str(suite.lock_path),
                hint="Delete it, or rename the suite file.",
            ) from None
        changes = None
    if changes != []:
        write_whole(suite.lock_path, suite.canonical)
    return changes


def verify(suite: Suite) -> bool:
    """Whether the suite is frozen. If it is and has changed, that is an error."""
    if not suite.lock_path.exists():
        return False
    if changes := _changes(suite):
        raise InputError(
            f"the suite has changed since it was frozen:\n{list_changes(changes)}",
            place=str(suite.path),
            hint=f"Undo the change, or keep it with `{suite.command('freeze')}`; "
            "scores from before will not compare.",
        )
    return True


def list_changes(changes: list[str]) -> str:
    more = len(changes) - _MOST_CHANGES_SHOWN
    lines = changes[:_MOST_CHANGES_SHOWN] + [f"and {more:,} more"] * (more > 0)
    return "\n".join(f"  {line}" for line in lines)


class _DamagedLock(InputError):
    pass


def read_entries(source: Source, suite: Suite) -> tuple[Entry, list[Entry]]:
    try:
        settings, *queries = (item for block in read_json_lines(source) for item in block.items)
        if (schema := settings["schema"]) <= SCHEMA:
            msgspec.convert([settings, queries], tuple[LockedSettings, list[LockedQuery]])
            return settings, queries
    except (ValueError, LookupError, TypeError, msgspec.ValidationError) as error:
        raise _DamagedLock(
            "the lock is damaged" + (f": {error.message}" if isinstance(error, InputError) else ""),
            place=error.place if isinstance(error, InputError) else source.origin.name,
            hint=f"Restore it from version control, or write it again with `{suite.command('freeze')}`.",
        ) from None
    raise newer_format("the lock", schema, SCHEMA, source.origin.place(1))


def _changes(suite: Suite) -> list[str]:
    source = Source(suite.lock_path)
    if source.read() == suite.canonical:
        return []
    return list_differences(*read_entries(source, suite), *suite.entries)
