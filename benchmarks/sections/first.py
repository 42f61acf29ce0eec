"""From process start to the first answer, beside Perfetto and orjson with pandas."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks import inputs
from benchmarks.bench import EXAMPLES, Bench, bytes_in
from benchmarks.markdown import cost, ratio, size, table, within
from benchmarks.measuring import race
from benchmarks.programs import TOP_OPS, TOP_OPS_SQL, hta_timer, perfetto, traceql

TITLE = "First answer"

_SMALL = "ops where compile > 100ms by epoch"


def measure(bench: Bench) -> Iterator[str]:
    traces = bench.traces()
    traces |= {f"{title}, gzip": inputs.gzipped(trace) for title, trace in traces.items()}
    yield f"`{TOP_OPS}`, from process start. The target is half of Perfetto's time, in less memory."
    yield table(
        [
            "input",
            "size",
            "TraceQL",
            "Perfetto",
            "orjson and pandas",
            "time ratio",
            "memory ratio",
            "time over pandas'",
        ],
        (_row(bench, title, trace) for title, trace in traces.items()),
    )
    small = race(_SMALL, {"TraceQL": traceql(_SMALL, EXAMPLES / "axon.log")}, bench.repeats)["TraceQL"]
    yield f"`{_SMALL}` on the small example axon.log, where the target is half a second: {within(small.seconds, 0.5)}."


def _row(bench: Bench, title: str, trace: Path) -> list[str]:
    programs = {
        "TraceQL": traceql(TOP_OPS, trace),
        "Perfetto": perfetto(bench, TOP_OPS_SQL, trace),
        "pandas": hta_timer(bench, "with_pandas.py", trace),
    }
    results = race(f"{TOP_OPS} on {trace.name}", programs, bench.repeats)
    ours, peer, pandas = results["TraceQL"], results.get("Perfetto"), results.get("pandas")
    return [
        title,
        size(bytes_in(trace)),
        *map(cost, (ours, peer, pandas)),
        ratio(ours.seconds, peer.seconds if peer else None, at_most=0.5),
        ratio(ours.memory, peer.memory if peer else None, at_most=1),
        ratio(ours.seconds, pandas.seconds if pandas else None),
    ]
