"""The device breakdown and the critical path by Holistic Trace Analysis: `python with_hta.py TRACE LAUNCHED`.

LAUNCHED is the Unix time at which the process was started. Loading is slow, so one process gives both answers, each
with the seconds that it took. Durations are printed in nanoseconds.
"""

import json
import sys
import time
from contextlib import redirect_stdout
from pathlib import Path

from hta.trace_analysis import TraceAnalysis

trace, launched = Path(sys.argv[1]), float(sys.argv[2])
with redirect_stdout(sys.stderr):
    analysis = TraceAnalysis(trace_files={0: str(trace)}, trace_dir=str(trace.parent), include_last_profiler_step=True)
    breakdown = analysis.get_temporal_breakdown(visualize=False).iloc[0]
    devices = [[float(breakdown[f"{name}_time(us)"]) * 1000 for name in ("kernel", "compute")]]
    devices_seconds = time.time() - launched

    start = time.perf_counter()
    steps = (0, len(analysis.get_profiler_steps()) - 1)
    graph, found = analysis.critical_path_analysis(rank=0, annotation="ProfilerStep", instance_id=steps)
    path_seconds = time.perf_counter() - start
if not found:
    raise SystemExit("HTA found no critical path")
first, last = (graph.node_list[graph.critical_path_nodes[end]].ts for end in (0, -1))
json.dump({"devices": [devices_seconds, devices], "path": [path_seconds, [[float(last - first) * 1000]]]}, sys.stdout)
