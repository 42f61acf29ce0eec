"""What the Python API adds to DuckDB."""

from collections.abc import Iterator

from benchmarks.bench import EXAMPLES, Bench
from benchmarks.markdown import duration, ratio, table, within
from benchmarks.measuring import run
from benchmarks.programs import TOP_OPS, timer

TITLE = "Python API"

_EVERY_EVENT = "events show id, name, kind, start, dur"
_SMALL_RUNS = 101


def measure(bench: Bench) -> Iterator[str]:
    rows = []
    for form, method in (("rows", "fetchall()"), ("arrow", "arrow()")):
        count, ours, theirs = run(
            timer("fetching.py", bench.gpu_trace(350), _EVERY_EVENT, form, str(bench.repeats))
        ).answer
        work = f"`{_EVERY_EVENT}`, {count:,} rows by `{method}`"
        rows.append([work, duration(ours), duration(theirs), "1.2 times", ratio(ours, theirs, at_most=1.2)])

    _, ours, theirs = run(
        timer("fetching.py", EXAMPLES / "train_cpu.json.gz", TOP_OPS, "rows", str(_SMALL_RUNS))
    ).answer
    work = f"`{TOP_OPS}` on a small trace"
    rows.append([work, duration(ours), duration(theirs), "5 ms more", within(ours - theirs, 0.005)])
    yield "Both are warm. DuckDB runs the SQL that the query compiles to, on a table of its own with the same rows."
    yield table(["work", "TraceQL", "DuckDB", "target", "result"], rows)
