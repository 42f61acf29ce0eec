"""Time a query through the DB-API, and its SQL on a plain DuckDB table: `python fetching.py LOG QUERY FORM REPEATS`.

FORM is `rows` or `arrow`. Prints the number of rows and the two median times, and fails if the rows differ.
"""

import json
import re
import sys
import time
from collections.abc import Callable
from statistics import median
from typing import Any

import duckdb

import traceql


def plain_copy(connection: traceql.Connection, view: str, sql: str) -> duckdb.DuckDBPyConnection:
    """A database with a table of the view's name and rows, and those of its columns that `sql` uses."""
    words = set(re.findall(r"\w+", sql))
    known = connection.execute(f"select * from {view} limit 0").arrow().column_names
    columns = ", ".join(f'"{name}"' for name in known if name in words)
    plain = duckdb.connect()
    plain.from_arrow(connection.execute(f"select {columns} from {view}").arrow()).create(view)
    return plain


def seconds(fetch: Callable[[], object]) -> float:
    start = time.perf_counter()
    _kept = fetch()  # so that freeing the rows is not timed
    return time.perf_counter() - start


def compare(log: str, query: str, form: str, repeats: int) -> tuple[int, float, float]:
    with traceql.connect(log) as connection:
        [(sql,)] = connection.execute(f"explain {query}").fetchall()
        plain = plain_copy(connection, query.split()[0], sql)
        ways: dict[str, tuple[Callable[[], Any], Callable[[], Any]]] = {
            "rows": (lambda: connection.execute(query).fetchall(), lambda: plain.execute(sql).fetchall()),
            "arrow": (lambda: connection.execute(query).arrow(), lambda: plain.execute(sql).to_arrow_table()),
        }
        ours, theirs = ways[form]
        rows, expected = ours(), theirs()
        if rows != (expected.cast(rows.schema) if form == "arrow" else expected):
            raise SystemExit("The answers differ.")
        count = len(rows)
        del rows, expected
        our_times, their_times = zip(*((seconds(ours), seconds(theirs)) for _ in range(repeats)), strict=True)
    return count, median(our_times), median(their_times)


if __name__ == "__main__":
    json.dump(compare(sys.argv[1], sys.argv[2], sys.argv[3], int(sys.argv[4])), sys.stdout)
