"""What must hold for every log, whole or damaged. The damage is seeded; `tests/fuzz.py` searches for more."""

import gzip
import random
from functools import cache

import pytest

import traceql
from tests.traces import EXAMPLES
from traceql import readers
from traceql.language.catalog import VIEWS
from traceql.model.schema import EVENTS, TABLES
from traceql.readers import parallel
from traceql.readers.source import Source

LOGS = sorted(path.name for path in EXAMPLES.iterdir() if path.is_file() and path.suffix != ".md")
ONE_OF_EACH = [
    "train_gpu.json.gz",
    "jax_cpu.json.gz",
    "onnxruntime.json",
    "axon.log",
    "cudnn.log",
    "cublas.log",
    "ccv.log",
    "singa.log",
]


@cache
def content(log):
    data = (EXAMPLES / log).read_bytes()
    return gzip.decompress(data) if log.endswith(".gz") else data


def damaged(data, rng):
    data = bytearray(data[: rng.randrange(len(data))])
    for _ in range(rng.choice([0, 1, 20])):
        place, other = rng.randrange(len(data) + 1), rng.randrange(len(data) + 1)
        patch = rng.choice([b"", b"9" * 25, b"-", b'"', b"\xff\0", b"\n", data[other : other + rng.randrange(300)]])
        data[place : place + rng.choice([0, 1, 40])] = patch
    return bytes(data)


def check_invariants(db):
    assert db.execute("events where dur < 0 or self < 0 or self > dur or start < 0 or parent = id").fetchall() == []
    assert db.execute("events where end > (runs show max(dur))").fetchall() == []
    assert db.execute("events by rank show busy, max(end) - min(start) as span | where busy > span").fetchall() == []
    assert db.execute("devices where busy > span or compute > busy or exposed_comm > comm").fetchall() == []


@pytest.mark.parametrize("log", ONE_OF_EACH)
@pytest.mark.parametrize("seed", range(3))
def test_a_damaged_log_answers_or_is_refused(connect, tmp_path, log, seed):
    (path := tmp_path / "log").write_bytes(damaged(content(log), random.Random(f"{log}{seed}")))
    try:
        db = connect(path)
    except traceql.LogError as error:
        assert str(path) in str(error)
        return
    for view in VIEWS:
        db.execute(f"{view} show *").fetchall()
    check_invariants(db)


@pytest.mark.parametrize("log", LOGS)
def test_a_sound_log_keeps_the_invariants(connect, log):
    check_invariants(connect(EXAMPLES / log))


@pytest.mark.parametrize("log", ["train_gpu.json.gz", "slow_loader.json.gz", "onnxruntime.json"])
def test_self_adds_up_to_the_busy_time_of_each_thread(connect, log):
    query = "events where thread is not null and dur > 0 by thread show sum(self), busy"
    rows = connect(EXAMPLES / log).execute(query).fetchall()
    assert rows
    assert [own for _, own, _ in rows] == [busy for _, _, busy in rows]


@pytest.mark.parametrize("log", ONE_OF_EACH)
def test_block_size_and_threads_change_nothing(monkeypatch, log):
    def everything(**options):
        recordings = readers.read(Source(EXAMPLES / log, log, **options))
        return repr([recording[name].to_pylist() for recording in recordings for name in (*EVENTS.names, *TABLES)])

    usual = everything()
    for threads, size in ((1, 977), (5, 4099)):
        monkeypatch.setattr(parallel, "THREADS", threads)
        assert everything(block_size=size) == usual


def test_the_order_of_a_jobs_files_changes_nothing(connect):
    files = sorted((EXAMPLES / "ddp").iterdir())
    one, other = connect(*files), connect(*files[2:], *files[1::-1])
    for view in VIEWS:
        assert one.execute(f"{view} show *").fetchall() == other.execute(f"{view} show *").fetchall()
