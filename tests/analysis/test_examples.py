"""Each file in examples/, run on the logs that its own comment names."""

import re
from datetime import timedelta

import pytest

import traceql
from tests.traces import EXAMPLES, ROOT

# The first rows of each file's last statement, as far as the first columns go.
ANSWERS = {
    "achieved_flops": [("aten::_scaled_dot_product_efficient_attention_backward",)],
    "ci_gate": [],
    "crash": [(190, "buffered op", 8, 7)],
    "first_nan": [(13, "CCV_NNC_EWSQRT_FORWARD")],
    "idle_device": [("aten::_local_scalar_dense",)],
    "peak_memory": [(0, "aten::mm")],
    "recompilation": [(1, 0, 1), (1, 1, 0), (2, 0, 1), (2, 1, 0)],
    "regression": [("conv2d_fprop_implicit_gemm",), ("conv2d_wgrad",)],
    "slow_steps": [(7, "compile")],
    "straggler": [(2, "load_batch")],
    "where_time_goes": [("aten::mm",)],
}


def script(name):
    return (ROOT / "examples" / f"{name}.tql").read_text("utf-8")


@pytest.mark.parametrize("name", sorted(path.stem for path in (ROOT / "examples").glob("*.tql")))
def test_an_example_gives_its_answer(connect, name):
    logs = connect(*(ROOT / log for log in re.findall(r"examples/logs/\S+", script(name))))
    cursor = logs.execute(script(name), {"limit": timedelta(milliseconds=5)})
    rows, answer = cursor.fetchall() if cursor.description else [], ANSWERS[name]
    assert [row[: len(answer[0])] for row in rows[: len(answer) or None]] == answer


@pytest.mark.parametrize(("log", "limit"), [("train_gpu_healthy.json.gz", 0), ("train_gpu.json.gz", 5)])
def test_the_gate_fails(connect, log, limit):
    with pytest.raises(traceql.Error, match="assert failed"):
        connect(EXAMPLES / log).execute(script("ci_gate"), {"limit": timedelta(milliseconds=limit)})


def test_the_gate_does_not_pass_a_log_that_cannot_answer(connect):
    with pytest.raises(traceql.Error, match="cannot be checked"):
        connect(EXAMPLES / "train_cpu.json.gz").execute(script("ci_gate"), {"limit": timedelta(seconds=5)})
