"""Time queries on one connection: `python connected.py REPEATS LOG...`, with a JSON list of queries on stdin.

Prints, for each, the seconds it took the first time and once warm, and the rows from both.
"""

import json
import sys
import time
from statistics import median
from typing import Any

import traceql

LONG_ENOUGH = 1  # seconds of warm runs


def timed(connection: traceql.Connection, query: str) -> tuple[float, Any]:
    start = time.perf_counter()
    rows = connection.execute(query).fetchall()
    return time.perf_counter() - start, rows


def first_and_warm(connection: traceql.Connection, query: str, repeats: int) -> tuple[float, float, Any, Any]:
    first, first_rows = timed(connection, query)
    warm: list[float] = []
    while len(warm) < repeats and sum(warm) < LONG_ENOUGH:
        seconds, rows = timed(connection, query)
        warm.append(seconds)
    return first, median(warm), first_rows, rows


if __name__ == "__main__":
    with traceql.connect(*sys.argv[2:]) as loaded:
        json.dump([first_and_warm(loaded, query, int(sys.argv[1])) for query in json.load(sys.stdin)], sys.stdout)
