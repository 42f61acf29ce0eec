import json
import os
import shutil
import subprocess
from decimal import Decimal
from itertools import combinations
from pathlib import Path

import pytest

from tests.traces import EXAMPLES, op, write_trace

OUT = "cut.trace.json"


@pytest.fixture
def export(traceql):
    def records(query, *logs):
        assert traceql("query", query, *logs, "-o", OUT).status == 0
        return json.loads(Path(OUT).read_text("utf-8"), parse_float=Decimal)["traceEvents"]

    return records


def of_phase(records, phases):
    return [record for record in records if record["ph"] in phases]


def process_names(records):
    return [record["args"]["name"] for record in records if record["name"] == "process_name"]


def test_events_and_the_flows_among_them(export, log):
    records = export("events where kind in ('call', 'kernel')", log)
    call, kernel = of_phase(records, "X")
    assert [(each["name"], each["ts"], each["dur"]) for each in (call, kernel)] == [
        ("cudaLaunchKernel", 15, 1),
        ("gemm", 20, 40),
    ]
    assert [(flow["name"], flow["tid"], flow["ts"]) for flow in of_phase(records, "sf")] == [
        ("launch", call["tid"], 15),
        ("launch", kernel["tid"], 20),
    ]
    assert of_phase(export("kernels", log), "sf") == []


def test_nanoseconds_are_exact(export, tmp_path):
    log = tmp_path / "far.json"
    log.write_text(
        '[{"ph":"X","name":"a","ts":1700000000000000.001,"dur":1},'
        '{"ph":"X","name":"b","ts":1700080000000000.124,"dur":0.007}]'
    )
    late = of_phase(export("events", log), "X")[1]
    assert (late["ts"], late["dur"]) == (Decimal("80000000000.123"), Decimal("0.007"))


def test_a_piece_loads_back(export, traceql, log):
    export("events where step = 1; ops where step = 1", log)
    query = "kernels show name, op.name, dur, op.args.Kind as k; events show count"
    assert traceql("query", query, OUT, "-f", "csv").out == "name,op_name,dur,k\ngemm,mm,40000,big\n\ncount\n5\n"


def test_ranks_are_processes(export, tmp_path):
    (tmp_path / "job").mkdir()
    for rank in range(2):
        write_trace(tmp_path / "job" / f"{rank}.json", [op("mm", 10, 5)], rank)
    assert process_names(export("ops", "job")) == ["run 1 (job), rank 0, 100", "run 1 (job), rank 1, 100"]


def test_processes_and_threads_keep_their_names(export, tmp_path):
    names = [("process_name", 1, "python"), ("thread_name", 1, "thread 1 (main)"), ("thread_name", 2, "worker")]
    about = [{"ph": "M", "name": what, "pid": 100, "tid": tid, "args": {"name": name}} for what, tid, name in names]
    log = write_trace(tmp_path / "named.json", [*about, *(op("mm", 10, 5, tid) for tid in (1, 2, 3))])
    records = export("ops", str(log))
    assert process_names(records) == ["run 1 (named), python (100)"]
    threads = [record["args"]["name"] for record in records if record["name"] == "thread_name"]
    assert threads == ["thread 1 (main)", "worker (2)", "3"]


def test_slices_that_cross_get_threads_of_their_own(export):
    slices = of_phase(export("events", EXAMPLES / "axon.log"), "X")
    assert len(slices) > 100
    for a, b in combinations(sorted(slices, key=lambda each: (each["ts"], -each["dur"])), 2):
        assert a["tid"] != b["tid"] or not b["ts"] < a["ts"] + a["dur"] < b["ts"] + b["dur"]


def test_a_log_with_no_clock_is_laid_out_in_order_and_says_so(export, traceql):
    records = export("ops limit 3", EXAMPLES / "ccv.log")
    assert [(each["ts"], each["dur"]) for each in of_phase(records, "X")] == [(0, 1), (1, 1), (2, 1)]
    assert all("no clock" in name for name in process_names(records))
    assert "laid out in log order" in traceql("query", "ops", EXAMPLES / "ccv.log", "-f", "trace").err


def test_no_events(export, log):
    assert export("ops where dur > 1h", log) == []


@pytest.mark.parametrize("name", ["axon.log", "ccv.log", "singa.log", "cudnn.log", "ddp", "train_gpu.json.gz"])
def test_perfetto_takes_every_event_with_no_error(export, name):
    shell = os.environ.get("TRACE_PROCESSOR") or shutil.which("trace_processor_shell")
    if not shell:
        pytest.skip("Perfetto's trace_processor_shell is not on PATH or in TRACE_PROCESSOR")
    records = export("events", EXAMPLES / name)
    Path("check.sql").write_text(
        "select (select count(*) from slice), (select count(*) from flow),"
        " (select sum(value) from stats where severity != 'info')"
    )
    answer = subprocess.run([shell, "-q", "check.sql", OUT], capture_output=True, text=True, check=True).stdout
    assert answer.split()[-1] == f"{len(of_phase(records, 'XBi'))},{len(of_phase(records, 's'))},0"
