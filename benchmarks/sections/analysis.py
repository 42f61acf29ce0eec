"""The device breakdown, the critical path and the summary, beside Holistic Trace Analysis."""

import time
from collections.abc import Iterator
from statistics import median

from benchmarks.bench import Bench, bytes_in
from benchmarks.markdown import ABSENT, cost, duration, ratio, size, table, within
from benchmarks.measuring import Failure, agree, in_turn, run
from benchmarks.programs import command, hta_timer, traceql, traceql_loaded

TITLE = "Analysis"

_DEVICES = "devices show span, compute"
_PATH = "critical_path show sum(contribution)"
_STEPS = 20  # HTA tries every step for every event as it loads, so thousands of steps would be unfair to it
_HTA_ROUNDING = 0.02  # it rounds each start up and each end down to a microsecond


def measure(bench: Bench) -> Iterator[str]:
    trace = bench.gpu_trace(steps=_STEPS)
    results = in_turn({"devices": traceql(_DEVICES, trace), "summary": command("summary", trace)}, bench.repeats)
    devices, summary = results["devices"], results["summary"]
    if "_local_scalar_dense" not in summary.answer:
        raise Failure(f"The summary misses the blocking `.item()` that is in every step:\n{summary.answer}")
    paths = [traceql_loaded([_PATH, "steps show sum(dur)"], trace, repeats=1) for _ in range(bench.repeats)]
    (path, steps), path_seconds = paths[-1], median(timed.first for timed, _ in paths)
    agree(_PATH, {"the critical path": path.rows, "the steps": steps.rows})

    peer_devices = peer_path = None
    if program := hta_timer(bench, "with_hta.py", trace, str(time.time())):
        answers = run(program).answer
        (peer_devices, device_rows), (peer_path, path_rows) = answers["devices"], answers["path"]
        agree(_DEVICES, {"TraceQL": devices.answer, "HTA": device_rows}, _HTA_ROUNDING)
        agree(_PATH, {"TraceQL": path.rows, "HTA": path_rows}, _HTA_ROUNDING)

    yield (
        f"On the generated GPU trace of {size(bytes_in(trace))}, as {_STEPS} long steps, because HTA's loading time "
        "grows with events times steps. HTA runs once. It rounds times to microseconds, so the device's span and "
        f"compute time, and the length of the path, are checked to within {_HTA_ROUNDING:.0%}."
    )
    devices_cells = [cost(devices), duration(peer_devices), "0.1", ratio(devices.seconds, peer_devices, at_most=0.1)]
    path_cells = [duration(path_seconds), duration(peer_path), "0.1", ratio(path_seconds, peer_path, at_most=0.1)]
    yield table(
        ["work", "TraceQL", "HTA", "target", "result"],
        [
            ["device breakdown, from process start", *devices_cells],
            ["critical path of all steps, after loading", *path_cells],
            ["`traceql summary`", cost(summary), ABSENT, "5 s", within(summary.seconds, 5)],
        ],
    )
