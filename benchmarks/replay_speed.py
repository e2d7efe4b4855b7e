"""Times `harness run`, less its start-up: replay_speed.py http|ids|objects QUERIES"""

import asyncio
import json
import multiprocessing
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CONCURRENCY, DELAY = 32, 0.05
HITS = [{"id": f"d{n}", "score": 1 - n / 10} for n in range(10)]
INSTANT = {"ids": [each["id"] for each in HITS], "objects": HITS}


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
    (folder / "l.csv").write_text(
        "query,doc_id\n" + "".join(f"query {n},d{n % 20}\n" for n in range(queries))
    )
    (folder / "s.yaml").write_text(f"k: 10\nlabels: l.csv\nretriever: {retriever}\n")
    started = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "harness", "run", "s.yaml"], cwd=folder, check=True, capture_output=True
    )
    return time.perf_counter() - started


def main(folder: Path, kind: str, queries: int) -> None:
    if kind == "http":
        ports = multiprocessing.Queue()
        multiprocessing.Process(target=serve, args=[ports], daemon=True).start()
        retriever, wait = f"{{url: 'http://127.0.0.1:{ports.get()}/', concurrency: {CONCURRENCY}}}", DELAY
    else:
        (folder / "app.py").write_text(f"REPLY = {INSTANT[kind]}\ndef search(query, k): return REPLY\n")
        retriever, wait = "app:search", 0
    start_up = seconds(folder, 1, retriever) - wait
    print(seconds(folder, queries, retriever) - start_up, [], sep="\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), sys.argv[1], int(sys.argv[2]))
