"""What a replay costs beyond the retriever itself: uv run benchmarks/replay_speed.py"""

import asyncio
import json
import multiprocessing
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

QUERIES, CONCURRENCY, DELAY, MANY = 2000, 32, 0.05, 100_000
HITS = [{"id": f"d{n}", "score": 1 - n / 10} for n in range(10)]
INSTANT = {"ten ids": [each["id"] for each in HITS], "ten objects with a score": HITS}


def serve(ports: multiprocessing.Queue) -> None:
    body = json.dumps({"results": HITS}).encode()

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        while head := await reader.read(65536):
            if not head.endswith(b"}"):  # The body follows.
                await reader.read(65536)
            await asyncio.sleep(DELAY)
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))

    async def run() -> None:
        server = await asyncio.start_server(answer, "127.0.0.1", 0)
        ports.put(server.sockets[0].getsockname()[1])
        await server.serve_forever()

    asyncio.run(run())


def seconds(folder: Path, queries: int, retriever: str) -> float:
    """The whole command, as the median of five."""
    (folder / "l.csv").write_text(
        "query,doc_id\n" + "".join(f"query {n},d{n % 20}\n" for n in range(queries))
    )
    (folder / "s.yaml").write_text(f"k: 10\nlabels: l.csv\nretriever: {retriever}\n")
    times = []
    for _ in range(5):
        started = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "harness", "run", "s.yaml"], cwd=folder, check=True, capture_output=True
        )
        times.append(time.perf_counter() - started)
    return median(times)


def main(folder: Path) -> None:
    ports = multiprocessing.Queue()
    multiprocessing.Process(target=serve, args=[ports], daemon=True).start()
    http = f"{{url: 'http://127.0.0.1:{ports.get()}/', concurrency: {CONCURRENCY}}}"
    taken = seconds(folder, QUERIES, http) - (seconds(folder, 1, http) - DELAY)
    ideal = QUERIES * DELAY / CONCURRENCY
    print(f"{QUERIES:,} queries over HTTP: {taken:.2f} s, {taken / ideal:.2f}x the ideal {ideal:.2f} s")
    for name, reply in INSTANT.items():
        (folder / "app.py").write_text(f"REPLY = {reply}\ndef search(query, k): return REPLY\n")
        taken = seconds(folder, MANY, "app:search") - seconds(folder, 1, "app:search")
        print(f"A function that returns {name}: {taken / MANY * 1e6:.0f} microseconds a query")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
