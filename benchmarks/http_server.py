"""`panoexport serve` under 32 clients on the loopback, against the library doing the same work with no HTTP.

The library is timed on one thread and on one for each core, and the faster counts. The clients share the cores with
the server, so their cost is counted against it.
"""

import argparse
import http.client
import itertools
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import urlsplit

import cv2
import numpy as np
from common import table

from panoexport.runtime import Engine, read_picture, writers
from panoexport.runtime.evaluation import checks

CLIENTS, ROUNDS = 32, 3
CORES = os.cpu_count() or 1


def jpegs(width: int) -> list[bytes]:
    rooms = [cv2.resize(read_picture(path).pixels[..., ::-1], (width, width // 2)) for path in checks.ROOMS]
    return [cv2.imencode(".jpg", room)[1].tobytes() for room in rooms]


def per_second(worker: Callable[[float], int], threads: int, seconds: float) -> float:
    """Each thread's `worker` runs until a deadline, and returns how many pictures it finished."""
    started = time.perf_counter()
    with ThreadPoolExecutor(threads) as pool:
        finished = sum(pool.map(worker, [started + seconds] * threads))
    return finished / (time.perf_counter() - started)


def until(deadline: float, pictures: list[bytes]) -> Iterator[bytes]:
    return itertools.takewhile(lambda _: time.perf_counter() < deadline, itertools.cycle(pictures))


def library_worker(engine: Engine, pictures: list[bytes]) -> Callable[[float], int]:
    def work(deadline: float) -> int:
        predictions = (writers.Prediction(engine(data, 1.5)) for data in until(deadline, pictures))
        return sum(bool(writers.encode("json", prediction)) for prediction in predictions)

    return work


def client_worker(address: str, pictures: list[bytes], lost: list[object]) -> Callable[[float], int]:
    def work(deadline: float) -> int:
        answered = 0
        with closing(http.client.HTTPConnection(urlsplit(address).netloc, timeout=60)) as connection:
            for data in until(deadline, pictures):
                try:
                    connection.request("POST", "/predict?camera_height=1.5", data)
                    body = connection.getresponse().read()
                except (OSError, http.client.HTTPException) as error:
                    connection.close()
                    body = repr(error).encode()
                if b'"metres"' in body:
                    answered += 1
                else:
                    lost.append(body)
        return answered

    return work


def row(model: str, address: str, width: int, seconds: float) -> list[object]:
    """The three take turns, so that all meet the same load."""
    pictures, lost = jpegs(width), []
    with Engine(model) as alone, Engine(model, threads=1) as shared:
        contenders = [
            (library_worker(alone, pictures), 1),
            (library_worker(shared, pictures), CORES),
            (client_worker(address, pictures, lost), CLIENTS),
        ]
        rates = [[per_second(worker, threads, seconds) for worker, threads in contenders] for _ in range(ROUNDS)]
    serial, threaded, served = np.median(rates, axis=0).tolist()
    return [f"{width}x{width // 2}", serial, threaded, served, f"{served / max(serial, threaded):.0%}", len(lost)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="panolite")
    parser.add_argument("--seconds", type=float, default=1.5, help="for each contender in each round")
    arguments = parser.parse_args()

    command = [sys.executable, "-m", "panoexport.cli", "serve", arguments.model, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().strip()
            table(
                [
                    "JPEG to JSON",
                    "Library, per s",
                    f"On {CORES} threads",
                    "Server",
                    "Share",
                    "Lost",
                ],
                (row(arguments.model, address, width, arguments.seconds) for width in (1024, 4096)),
            )
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
