"""Telling formats apart, and reading a text log the same however it was wrapped, mixed or damaged."""

import gzip
import random
import shutil
from itertools import zip_longest

import pytest

from traceql.errors import LogError, NotALogError
from traceql.model.schema import EVENTS, TABLES
from traceql.readers import read, recognise
from traceql.readers.source import Source

LOGS = {
    "exla": """\
09:00:00.000 [debug] Axon.Loop started running epoch 0

09:00:00.001 [debug] Axon.Loop started batch step execution
09:00:00.004 [debug] EXLA compilation &Net.step/2 cache miss in 2.5ms (2.0ms in XLA)
09:00:00.005 [debug] EXLA execution on device 0 in 1.0ms
09:00:00.005 [debug] Axon.Loop finished batch step execution in 4.1ms
09:00:00.005 [debug] Axon.Loop fired event :iteration_completed
Epoch: 0, Batch: 0, loss: 0.2500000
09:00:00.007 [debug] Axon.Loop handled event :iteration_completed with status :continue
09:00:00.007 [debug] Axon.Loop finished running epoch in 7.0 ms
09:00:00.008 [warning] low on memory
""",
    "ccv": """\
|-Allocate buffer 0 with ptr 0xa0, size 64
Graph Stream 0 Begin, Wait: 1
CCV_NNC_GEMM_FORWARD [0]: [2] -> [1] (0)
|-> 1. 0x10 (0xa0:0) [2x4] 0.500000 -1.000000 inf ..
|-> 2. 0x18 (0xb0:0) [4x1] 2.000000 ..
|<- 1. 0x20 (0xc0:0) [2x1]
POST: |<- 1. 0x20 (0xc0:0) [2x1] 3.000000
Emit: (0, 0)
CCV_NNC_SET_FORWARD [1]: [1] -> [0] (1)
Wait: (1, 0)
|-> 1. (nil) ((nil):-1)
Graph Stream 0 End, Wait: 1
""",
    "singa": """\
EnterEXEC
enter Addrow
EnterEXEC

EnterBuffStart, 2
immediately ops
enter cpu crossentropyEnterBuffExit
EnterBuffStart, 1
Segmentation fault (core dumped)
""",
}
WRAPPERS = {
    "table": "| {line} | |\n",
    "table end": "{line} | |\n",
    "numbered": "  {number}. {line}\n",
    "numbered like a rank": "{number}: {line}\n",
    "ci": "2025-01-06T09:18:{number:02}.6683737Z {line}\n",
    "quoted": "> > {line}\n",
    "comment": "// {line}\n",
    "crlf": "{line}\r\n",
    "colour": "\x1b[1;36m{line}\x1b[0m\n",
    "rank": "[rank0]: {line}\n",
}
each_format = pytest.mark.parametrize("format", LOGS)


@pytest.fixture
def save(tmp_path):
    def save(content, name="log", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return Source(tmp_path / name, name, **options)

    return save


def answers(run, without=()):
    found = {name: run[name].to_pylist() for name in [*EVENTS.names, *TABLES] if name not in without}
    return found | {"truncated": run.truncated, "features": run.features}


@each_format
def test_a_log_is_recognised_after_any_amount_of_other_output(save, format):
    assert recognise(save("Collecting packages\n" * 50_000 + LOGS[format])) == format


def test_progress_text_counts_only_where_there_is_no_other_format(save):
    progress = "Epoch: 0, Batch: 10, loss: 0.693\n" * 10_000
    assert recognise(save(progress)) == "exla"
    (run,) = read(save(progress + LOGS["ccv"]))
    assert (run.format, run["problems"]["severity"].to_pylist()) == ("ccv", ["info"])


@pytest.mark.parametrize(
    "prose",
    [
        "It prints `EnterEXEC` for each, or EnterBuffStart, N.",
        "Look for [debug] lines, `EXLA compilation KEY` and `Batch: 3, name: value`.",
        'printf("%s [%d]: [%d] -> [%d]", "CCV_NNC_NOOP");',
    ],
)
def test_a_mention_is_not_a_log(save, prose):
    with pytest.raises(NotALogError, match=r"notes\.txt is not in a format"):
        recognise(save(prose, "notes.txt"))


@each_format
@pytest.mark.parametrize("name", ["README", "notes.md", "test_it.py"])
def test_a_document_that_quotes_a_log_is_read_only_on_request(save, format, name):
    source = save(f"An example:\n\n{LOGS[format]}", name)
    with pytest.raises(NotALogError, match=f"--reader {format}"):
        read(source)
    assert read(source, format)[0].format == format


@each_format
def test_a_log_under_a_document_s_name_is_a_log(save, format):
    assert recognise(save(LOGS[format], "paste.md")) == format


@each_format
@pytest.mark.parametrize("second", LOGS)
def test_a_second_format_in_the_file_is_reported_and_can_be_read(save, format, second):
    source = save(LOGS[format] + LOGS[second])
    errors = [row["message"] for row in read(source)[0]["problems"].to_pylist() if row["severity"] == "error"]
    assert [f"--reader {second} " in message for message in errors] == ([] if format == second else [True])
    assert read(source, second)[0].format == second


@each_format
@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_wrapping_changes_nothing(save, format, wrapper):
    lines = enumerate(LOGS[format].splitlines(), 1)
    (wrapped,) = read(save("".join(WRAPPERS[wrapper].format(number=number, line=line) for number, line in lines)))
    assert answers(wrapped) == answers(read(save(LOGS[format]))[0])


@each_format
def test_losing_every_line_break_changes_only_the_lines(save, format):
    (flat,), (clean,) = read(save(LOGS[format].replace("\n", " "))), read(save(LOGS[format]))
    assert answers(flat, ["line", "problems"]) == answers(clean, ["line", "problems"])


@each_format
@pytest.mark.parametrize(
    "label",
    ["[rank{}]:", "{}: ", "[1,{}]<stdout>:", "[{}] ", "[default{}]:", "worker-{}  | ", "gpu{}: ", "(Actor pid={}) "],
)
def test_interleaved_ranks_are_pulled_apart(save, format, label):
    lines = LOGS[format].splitlines(keepends=True)
    first, second = ([label.format(rank) + line for line in lines] for rank in (3, 12))
    runs = read(save("".join(a + b for a, b in zip_longest(first, ["", "", *second], fillvalue=""))))
    clean = answers(read(save(LOGS[format]))[0], ["line", "problems"])
    assert {run.rank: answers(run, ["line", "problems"]) for run in runs} == {3: clean, 12: clean}


@each_format
@pytest.mark.parametrize("block_size", [5, 100])
def test_block_size_changes_nothing(save, format, block_size):
    log = f"a page\n{LOGS[format]}its foot\n{LOGS[format]}"
    assert [*map(answers, read(save(log, block_size=block_size)))] == [*map(answers, read(save(log)))]


def damaged(log, chance):
    lines = log.encode().splitlines(keepends=True) * chance.randint(1, 2)
    for _ in range(chance.randint(0, 3)):
        lines.insert(chance.randrange(len(lines)), lines.pop(chance.randrange(len(lines))))
    data = bytearray(b"".join(lines))
    for _ in range(chance.randint(0, 4)):
        at = chance.randrange(len(data))
        data[at : at + chance.choice([0, 1, 9])] = chance.choice(
            [b"", b"\xff", b"\n", b" ", b"9" * 20, b"]", b"\0", b"-"]
        )
    return bytes(
        data[chance.choice([0, chance.randrange(len(data))]) :][: chance.choice([None, chance.randrange(len(data))])]
    )


@each_format
def test_a_damaged_log_loads_or_is_refused(save, format):
    chance, loaded = random.Random(0), 0
    for _ in range(40):
        try:
            runs = read(save(damaged(LOGS[format], chance)), format)
        except LogError:
            continue
        loaded += 1
        for found in map(answers, runs):
            assert all(parent is None or parent < row for row, parent in enumerate(found["parent"]))
            assert all(dur is None or dur >= 0 for dur in found["dur"])
    assert loaded > 10


@pytest.mark.parametrize(("packing", "word"), [("zip", "zip"), ("tar", "tar"), ("gztar", "tar")])
def test_an_archive_is_not_taken_for_the_logs_in_it(save, tmp_path, packing, word):
    save(LOGS["ccv"])
    archive = tmp_path / shutil.make_archive(str(tmp_path / "logs"), packing, tmp_path, "log")
    with pytest.raises(NotALogError, match=f"is a {word} archive"):
        recognise(Source(archive, archive.name))


def test_other_containers_say_what_to_do(save):
    with pytest.raises(NotALogError, match="compressed twice"):
        recognise(save(gzip.compress(gzip.compress(LOGS["ccv"].encode()))))
    with pytest.raises(NotALogError, match="nsys export"):
        recognise(save("NVIDIA Tegra Profiler Report 2026"))


@pytest.mark.parametrize("filling", [bytes, random.Random(0).randbytes])
def test_binary_data_is_searched_only_so_far(save, monkeypatch, filling):
    source = save(filling(1 << 20) + b"\n" + LOGS["ccv"].encode())
    assert recognise(source) == "ccv"
    monkeypatch.setattr("traceql.readers.MAX_BINARY", 1 << 19)
    with pytest.raises(NotALogError, match="is binary data"):
        recognise(source)


def test_a_message_is_named_by_its_first_line_whatever_ends_it(save):
    (run,) = read(save(f"{LOGS['exla']}Expected: 2\n".replace("\n", "\r")))
    assert run["name"].to_pylist()[-1] == "low on memory"
