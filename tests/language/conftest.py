import pytest

import traceql
from tests.traces import EXAMPLES, kernel, label, launch, op, step, write_trace

MATRICES = {"Input Dims": [[2, 3], [3, 4]], "Input type": ["float", "float"]}

# Two steps of 100 µs. Each op that launches a kernel does so 1 µs after it starts.
EVENTS = [
    step(0, 0, 100),
    label("forward", 0, 60),
    op("linear", 10, 40, size=1, mixed=5),
    op("mm", 20, 20, size=2, mixed="five", **MATRICES),
    launch(1, 21),
    kernel("gemm", 30, 30, 1),
    op("relu", 70, 10, size=10, mixed=2.5, deep={"Key": [7, 8]}),
    launch(2, 71),
    kernel("clamp", 80, 10, 2),
    step(1, 100, 100),
    op("mm", 120, 60, size=2, **MATRICES),
    launch(3, 121),
    kernel("gemm", 130, 50, 3),
    kernel("nccl", 160, 30, stream=9),
]
LATER = [op("mm", 0, 100), op("mm", 100, 100), op("relu", 200, 5), op("gelu", 210, 30)]


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    write_trace(folder / "before.json", EVENTS)
    write_trace(folder / "after.json", LATER)
    return folder


@pytest.fixture(scope="session")
def one_run(folder):
    with traceql.connect(folder / "before.json") as db:
        yield db


@pytest.fixture(scope="session")
def two_runs(folder):
    with traceql.connect(folder / "before.json") as db:
        db.execute("load ?", [folder / "after.json"])
        yield db


@pytest.fixture(scope="session")
def ccv():
    with traceql.connect(EXAMPLES / "ccv.log") as db:
        yield db
