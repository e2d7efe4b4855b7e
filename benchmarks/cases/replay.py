"""Replays, less start-up. They have no peer: what counts is the time beyond the retriever's own."""

from timing import Case, script

CASES = [
    Case(
        f"Replay, {queries:,} queries {how}",
        "command",
        script("replay_speed.py", kind, queries, times_itself=True),
    )
    for kind, queries, how in (
        ("http", 2_000, "over HTTP, which alone takes 3.13 s"),
        ("ids", 100_000, "to a function that returns ten ids"),
        ("objects", 100_000, "to a function that returns ten objects"),
    )
]
