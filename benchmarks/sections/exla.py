"""A large EXLA log, beside lnav."""

from collections.abc import Iterator
from statistics import mean

from benchmarks.bench import Bench, bytes_in
from benchmarks.markdown import cost, duration, ratio, size, table
from benchmarks.measuring import agree, race, run
from benchmarks.programs import lnav, traceql, traceql_loaded

TITLE = "EXLA log"

_MILLISECONDS = r"regexp_match(' in ([\d.e]+)ms', log_text)"
_LINES = "from all_logs where log_text like"
_QUESTIONS = {
    'compiles where cache = "miss" show count': f"select count(*) {_LINES} '%EXLA compilation%cache miss%'",
    "ops where compile > 100ms show count": f"select count(*) {_LINES} '%EXLA compilation%' and {_MILLISECONDS} > 100",
    "steps where dur > 4ms show count": f"select count(*) {_LINES} '%finished batch step%' and {_MILLISECONDS} > 4",
    'handlers where name = "epoch_completed" show count': f"select count(*) {_LINES} '%fired event :epoch_completed%'",
}


def measure(bench: Bench) -> Iterator[str]:
    log, queries, sql = bench.text_log("exla"), list(_QUESTIONS), list(_QUESTIONS.values())
    first = race(queries[0], {"TraceQL": traceql(queries[0], log), "lnav": lnav(bench, sql[:1], log)}, bench.repeats)
    ours, peer = first["TraceQL"], first.get("lnav")

    loaded = traceql_loaded(queries, log, repeats=1)
    answers = {"TraceQL": [timed.rows[0] for timed in loaded]}
    further, peer_further = mean(timed.first for timed in loaded[1:]), None
    if peer and (program := lnav(bench, sql, log)):
        everything = run(program)
        answers["lnav"] = everything.answer
        peer_further = (everything.seconds - peer.seconds) / len(sql[1:])
    agree("; ".join(queries), answers)

    yield (
        f"On {size(bytes_in(log))}. The first question is `{queries[0]}`. A further query is the mean of "
        f"{len(queries) - 1} different ones, each asked once; lnav's is the time that they add to its run."
    )
    first_ratio = ratio(ours.seconds, peer.seconds if peer else None, at_most=0.5)
    further_ratio = ratio(further, peer_further, at_most=0.05)
    yield table(
        ["work", "TraceQL", "lnav", "target", "time ratio"],
        [
            ["first answer", cost(ours), cost(peer), "0.5", first_ratio],
            ["further query", duration(further), duration(peer_further), "0.05", further_ratio],
        ],
    )
