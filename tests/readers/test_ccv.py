import json
import math

import pytest

from traceql.model.schema import Feature
from traceql.readers import read
from traceql.readers.source import Source


@pytest.fixture
def load(tmp_path):
    def load(*lines):
        (tmp_path / "log").write_text("\n".join(lines) + "\n")
        (run,) = read(Source(tmp_path / "log", "log"))
        return run

    return load


def rows(recording, *names):
    return list(zip(*(recording[name].to_pylist() for name in names), strict=True))


def bare(number, stream=None, name="NOOP"):
    return f"CCV_NNC_{name} [{number}]: [0] -> [0]" + ("" if stream is None else f" ({stream})")


def tensor(arrow, slot, shape, address="0xa0"):
    return f"|{arrow} {slot}. " + (f"0x10 ({address}:0) [{shape}]" if shape else "(nil) ((nil):-1)")


def test_a_command_has_its_tensors_and_the_values_printed_after_it_ran(load):
    run = load(
        "Graph Stream 0 Begin, Wait: 1, 2",
        "CCV_NNC_EWDIV_FORWARD [7]: [2] -> [1] (2)",
        "|-> 1. (nil) ((nil):-1)",
        "|-> 2. 0x1f0 (0x2a0:1) [10x320] 0 -4 12 ..",
        "|<- 1. 0x1f8 (0x2b0:1) [2]",
        "POST: |<- 1. 0x1f8 (0x2b0:1) [2] -inf 0.250000",
        "Invalid Status: -3",
        "Graph Stream 0 End, Wait: 4",
    )
    assert rows(run, "name", "kind", "line", "number", "stream", "parent", "status") == [
        ("graph", "step", 1, 0, None, None, "ok"),
        ("CCV_NNC_EWDIV_FORWARD", "op", 2, 7, 2, 0, "error"),
    ]
    assert rows(run["tensors"], "op", "role", "slot", "shape", "address", "values") == [
        (1, "in", 0, None, None, None),
        (1, "in", 1, [10, 320], 0x2A0, [0, -4, 12]),
        (1, "out", 0, [2], 0x2B0, [-math.inf, 0.25]),
    ]
    assert [json.loads(args) for args in run["args"].to_pylist()] == [
        {"streams": [1, 2], "waits": [4]},
        {"inputs": 2, "outputs": 1, "device": 1, "status": -3},
    ]
    assert run.features == {Feature.WAITS, Feature.BUFFERS, Feature.SAMPLES}
    assert (run.truncated, len(run["problems"])) == (False, 0)


def test_a_wait_is_for_the_latest_emit_of_its_own_execution(load):
    run = load(
        *("Graph Stream 0 Begin", bare(0, 0), "Emit: (0, 0)", bare(1, 1), "Wait: (1, 0), (1, 5)", "Graph Stream 0 End"),
        *("Graph Stream 0 Begin", bare(0, 0), "Wait: (0, 0)", "Emit: (0, 0)", "Graph Stream 0 End"),
    )
    assert rows(run["deps"], "src", "dst", "kind", "signal") == [
        (1, 2, "signal", 0),
        (None, 2, "signal", 5),
        (None, 4, "signal", 0),
    ]


def test_a_command_on_several_streams_takes_its_place_on_each(load):
    run = load(bare(0, 1), bare(1, 0), "Emit: (0, 0), (1, 1)", bare(2, 1), bare(3, 0), "Graph Stream 0 End")
    assert rows(run["deps"], "src", "dst", "kind") == [(1, 2, "stream"), (2, 3, "stream")]


def test_commands_with_no_stream_follow_one_another(load):
    run = load(bare(0), bare(1))
    assert rows(run["deps"], "src", "dst", "kind", "inferred") == [(1, 2, "stream", True)]
    assert not run.features


BEGIN, END = "Graph Stream 0 Begin", "Graph Stream 0 End"


@pytest.mark.parametrize(
    ("lines", "steps"),
    [
        ([BEGIN, bare(0, 0), bare(0, 0), END, bare(2, 0), END], [0, 0, 0]),
        ([BEGIN, bare(0, 0), BEGIN, bare(0, 0), END], [0, 1]),
        ([bare(1, 0), bare(2, 0), END, bare(1, 0), END], [0, 0, 1]),
        (["Graph Stream 0", bare(0, 0), "Graph Stream 0, Wait: 1"] * 2, [0, 1]),
        ([bare(0), bare(1), bare(0, name="OTHER")], [0, 0, 1]),
        ([bare(0, name="FIRST"), bare(0), bare(1), bare(0), bare(2)] * 2, [0] * 5 + [1] * 5),
        (["CCV_NNC_NOOP: [0] -> [0]", bare(0), "CCV_NNC_NOOP: [0] -> [0]"], [None, 0, None]),
    ],
    ids=["case_of", "cancelled", "no Begin", "old", "no stream", "while with no stream", "eager"],
)
def test_each_execution_is_a_step(load, lines, steps):
    events = rows(load(*lines), "kind", "parent", "number")
    assert [None if parent is None else events[parent][2] for kind, parent, _ in events if kind == "op"] == steps


@pytest.mark.parametrize("scheduled", [True, False])
def test_a_model_call_holds_its_graph_and_the_outputs_after_it(load, scheduled):
    graph = ["CCV_NNC_RELU_FORWARD [0]: [0] -> [1]" + " (0)" * scheduled, tensor("<-", 1, "5")]
    run = load(
        "CCV_NNC_CUSTOM_FORWARD: [1] -> [1]",
        tensor("->", 1, "4"),
        *([BEGIN, *graph, END] if scheduled else graph),
        tensor("<-", 1, "6"),
    )
    assert rows(run, "kind", "parent", "status") == [("op", None, "ok"), ("step", 0, "ok"), ("op", 1, "ok")]
    assert rows(run["tensors"], "op", "role", "shape") == [(0, "in", [4]), (0, "out", [6]), (2, "out", [5])]
    assert not len(run["problems"])


def test_autotuning_is_no_step(load):
    header = "CCV_NNC_RELU_FORWARD [1]: [1] -> [0]"
    run = load(bare(0), header, "|-> 1. 0x10 (0xa0) [4]", bare(0), header, tensor("->", 1, "4"))
    assert rows(run, "kind", "parent") == [("op", None), ("op", None), ("step", None), ("op", 2), ("op", 2)]
    assert json.loads(run["args"][1].as_py())["autotuning"] is True


def test_sub_graphs_on_several_streams_hide_waits(load):
    assert Feature.WAITS not in load(BEGIN, bare(0, 0), bare(1, 1), bare(0, 0), END).features


def test_a_cut_log_loses_only_its_cut_lines(load):
    run = load(
        tensor("<-", 1, "9"),
        "CCV_NNC_ADD_FORWARD [4]: [2] -> [1] (0)",
        tensor("->", 1, "2"),
        tensor("->", 2, "2") + " 0.51",
    )
    assert rows(run, "kind", "status") == [("step", "unfinished"), ("op", "unfinished")]
    assert rows(run["tensors"], "op", "slot") == [(1, 0)]
    assert run["problems"]["line"].to_pylist() == [1, 2, 2, 4]
    assert run.truncated


def test_buffers_are_allocations(load):
    run = load("Total buffer size of 64 to be allocated", "|-Allocate buffer 0 with ptr 0xff, size 64", bare(0))
    assert run["kind"].to_pylist() == ["message", "memory", "step", "op"]
    assert rows(run["allocations"], "event", "bytes", "address") == [(1, 64, 255)]


@pytest.mark.parametrize(
    ("name", "inputs", "outputs", "work"),
    [
        ("GEMM_FORWARD", ["2x3", "3x5"], ["2x5"], (60, 2, 5, 3)),
        ("GEMM_FORWARD", ["3x2", "5x3", "5"], ["2x5"], (60, 2, 5, 3)),
        ("GEMM_FORWARD", ["4x2x3", "5x3"], ["4x2x5"], (240, 2, 5, 3)),
        ("GEMM_FORWARD", ["3", "5x3"], ["5"], (30, 1, 5, 3)),
        ("GEMM_FORWARD", ["2x3", "7x5"], ["2x5"], (None, None, None, None)),
        ("GEMM_BACKWARD", ["2x5", "2x3", "5x3"], ["", "5x3", "5"], (60, None, None, None)),
        ("CONVOLUTION_FORWARD", ["1x4x4x2", "8x2x3x3"], ["1x4x4x8"], (4608, None, None, None)),
        ("CONVOLUTION_BACKWARD", ["1x4x4x8", "1x4x4x2", "8x2x3x3"], ["1x4x4x2", "8x2x3x3"], (9216, None, None, None)),
        (
            "SCALED_DOT_PRODUCT_ATTENTION_FORWARD",
            ["2x3x4x8", "2x5x4x8", "2x5x4x6"],
            ["2x3x4x6"],
            (3360, None, None, None),
        ),
    ],
)
def test_work_comes_from_shapes(load, name, inputs, outputs, work):
    run = load(
        f"CCV_NNC_{name}: [{len(inputs)}] -> [{len(outputs)}]",
        *(tensor("->", slot, shape) for slot, shape in enumerate(inputs, 1)),
        *(tensor("<-", slot, shape) for slot, shape in enumerate(outputs, 1)),
    )
    assert rows(run, "flops", "m", "n", "k") == [work]


CORPUS = {  # steps, commands, inputs, outputs, waits, problems
    "founding/ccv_nnc.txt": (1, 1573, 2959, 1791, 232, 2),
    "logs/ccv/made_gist_cells.log": (1, 7, 12, 7, 0, 0),
    "logs/ccv/run_case_of.log": (1, 3, 4, 3, 0, 0),
    "logs/ccv/run_info_level.log": (2, 14, 24, 14, 6, 0),
    "logs/ccv/run_no_stream_nan.log": (1, 7, 12, 7, 0, 0),
    "logs/ccv/run_streams_nan.log": (2, 14, 24, 14, 6, 0),
    "logs/ccv/run_while.log": (1, 9, 8, 5, 0, 0),
}


@pytest.mark.parametrize("name", CORPUS)
def test_corpus(corpus, name):
    (run,) = read(Source(corpus / name, name))
    kinds, roles = run["kind"].to_pylist(), run["tensors"]["role"].to_pylist()
    waits = run["deps"]["kind"].to_pylist().count("signal")
    counts = (
        kinds.count("step"),
        kinds.count("op"),
        roles.count("in"),
        roles.count("out"),
        waits,
        len(run["problems"]),
    )
    assert counts == CORPUS[name]
    assert run.tally.total() == sum(bool(line.strip()) for line in (corpus / name).read_text().splitlines())
    assert all(flops for name, flops in rows(run, "name", "flops") if "GEMM" in name or "CONVOLUTION" in name)
