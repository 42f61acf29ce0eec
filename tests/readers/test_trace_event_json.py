"""The container: layouts, wrapping, invalid JSON and damage."""

import json
import random
import tracemalloc

import pytest

from tests.readers.trace_event_logs import everything, problems, rows, x
from tests.readers.trace_event_logs import load as load_
from traceql.errors import LogError
from traceql.readers import read
from traceql.readers.source import Source

EVENTS = [
    x("outer {", 10, 30, args={"name": "a", "dims": [[1, 2], []], "note": '}, {"ph": "X"'}),
    x("inner", 12.5, 0.001, args={"parts": [{"name": "p", "ph": "X", "ts": 1}, {"name": "q", "ph": "X", "ts": 2}]}),
    {"zone": 3, "ph": "i", "name": "µ", "ts": 20, "pid": 1, "tid": 1},
    x("last", 50, 1),
]
ROWS = [("outer {", 10_000, 30_000), ("inner", 12_500, 1), ("µ", 20_000, None), ("last", 50_000, 1000)]
PRETTY = json.dumps({"devices": [{"id": 0, "name": "gpu"}], "traceEvents": EVENTS, "traceName": "t"}, indent=2)


@pytest.fixture(params=[7, 150, 1 << 22], ids=lambda size: f"blocks of {size}")
def load(request, tmp_path):
    return lambda content: load_(tmp_path, content, request.param)


def timeline(recording):
    return rows(recording, "name", "clock", "dur")


@pytest.mark.parametrize(
    "text",
    [
        PRETTY,
        PRETTY.replace("\n", "\r\n"),
        json.dumps(EVENTS, separators=(",", ":"), ensure_ascii=False),
        json.dumps(EVENTS, separators=(" ,\t", " : "), sort_keys=True),
        json.dumps({"traceEvents": [*EVENTS, {}]}),
        json.dumps(EVENTS)[:-1] + ",]",
        "\n".join(map(json.dumps, EVENTS)),
    ],
    ids=["pretty", "crlf", "compact", "spaced", "empty event", "last comma", "json lines"],
)
def test_layout_makes_no_difference(load, text):
    [recording] = load(text)
    assert timeline(recording) == ROWS
    assert json.loads(recording["args"][1].as_py()) == EVENTS[1]["args"]
    assert (problems(recording), recording.truncated) == ([], False)


@pytest.mark.parametrize(
    "wrapper",
    [
        "| {line} | |",
        "2026-05-01T10:00:{number:02}.1234567Z {line}",
        "[rank0]: {line}",
        "[default0]:{line}",
        "{number:6}\t{line}",
        "> {line}",
        "\x1b[32mworker-1 |\x1b[0m {line}\x1b[0m",
        "[2026-05-01 10:00:00,{number}] INFO {line}\r",
        "\x1b[36m(Worker pid=7)\x1b[0m {line}",
    ],
)
@pytest.mark.parametrize("text", [PRETTY, "[\n" + ",\n".join(map(json.dumps, EVENTS)) + "\n]"], ids=["object", "array"])
def test_wrapped_lines(load, wrapper, text):
    lines = [wrapper.format(line=line, number=number) for number, line in enumerate(text.splitlines())]
    [recording] = load("\n".join(lines))
    assert (timeline(recording), problems(recording)) == (ROWS, [])


def test_other_output_is_counted_once(load):
    [recording] = load('starting [1/2]\n{"name": "config", "id": 3}\nunclosed {"\n' + PRETTY + "\n\ndone\n")
    assert timeline(recording) == ROWS
    assert problems(recording) == [(1, "info", "passed over 4 lines of other output, starting with: starting [1/2]")]


def test_events_among_the_lines_of_a_log(load):
    blocks = [f'V1 chromium_event {{"frame_id": 1}}\n\t{json.dumps(event, indent=1)}\n' for event in EVENTS]
    [recording] = load("".join(blocks))
    assert timeline(recording) == ROWS
    assert [severity for _, severity, _ in problems(recording)] == ["info"]


def test_keys_after_the_events_apply(load):
    info = {"pg_config": [{"rank": 9}], "rank": 3}
    [recording] = load({"traceEvents": [x("a", 1.5, 1)], "baseTimeNanoseconds": 10**18, "distributedInfo": info})
    assert (timeline(recording), recording.rank) == ([("a", 10**18 + 1500, 1000)], 3)


def test_each_trace_in_a_file_is_a_recording(load):
    first = {"traceEvents": [x("a", 1, 1)], "baseTimeNanoseconds": 1000}
    second = {"baseTimeNanoseconds": 5000, "traceEvents": [x("b", 1, 1)]}
    recordings = load(json.dumps(first) + "\n" + json.dumps(second))
    assert [(timeline(one), problems(one)) for one in recordings] == [
        ([("a", 2000, 1000)], []),
        ([("b", 6000, 1000)], []),
    ]


def test_a_trace_may_be_empty(load):
    [recording] = load('{"traceEvents": []}')
    assert recording.size == 0
    assert not any(everything(recording).values())


UNESCAPED = "a string with unescaped quotes, backslashes or control characters"


def between_sound_events(name=b"n", args=b'"k": 1', tid=b'"tid"'):
    broken = b'{"ph": "X", "name": "%s", "pid": 1, %s: 1,\n "ts": 2, "dur": 1, "args": {%s}}' % (name, tid, args)
    return b'{"traceEvents": [\n%s,\n%s,\n%s]}' % (
        json.dumps(x("a", 1, 1)).encode(),
        broken,
        json.dumps(x("z", 3, 1)).encode(),
    )


@pytest.mark.parametrize(
    "name",
    [
        'say "hi" twice',
        '5" disk',
        '"quoted"',
        'a", "b',
        'cfg {"name": "b", "c": 1}',
        'x["k"]}',
        'a"}, b',
        "two\nlines\x01",
        r"C:\Users\me\run.py(3): f",
        r"C:\new\train.py(3): f",
        "folder\\",
    ],
)
def test_a_name_is_restored(load, name):
    [recording] = load(between_sound_events(name.encode()))
    assert timeline(recording) == [("a", 1000, 1000), (name, 2000, 1000), ("z", 3000, 1000)]
    assert problems(recording) == [(3, "warning", f"repaired {UNESCAPED}")]


@pytest.mark.parametrize(
    ("written", "args", "repair"),
    [
        (b'"GB/s": N/A, "k": "N/A"', {"GB/s": "N/A", "k": "N/A"}, "a value without quotes"),
        (
            b'"a": -inf, "b": [nan, NaN, 1e5], "c": true',
            {"a": "-inf", "b": ["nan", "NaN", 1e5], "c": True},
            "a value without quotes",
        ),
        (
            b'"a": 007, "b": [-01.5,00], "c": [0, 0.05, 1e-05, 100], "d": "1, 007"',
            {"a": "007", "b": ["-01.5", "00"], "c": [0, 0.05, 1e-05, 100], "d": "1, 007"},
            "a value without quotes",
        ),
        (b'"Group": , "k": ": ,"', {"Group": None, "k": ": ,"}, "a key without a value"),
        (b'"k": [1],\n', {"k": [1]}, "a comma too many"),
        (b'"Group": ""tp"", "k": 1', {"Group": '"tp"', "k": 1}, UNESCAPED),
        (b'"stack": "d:\\x\\y.py"', {"stack": "d:\\x\\y.py"}, UNESCAPED),
        (b'"k": "a\xffb"', {"k": "a\ufffdb"}, "bytes that are not UTF-8"),
    ],
)
def test_args_are_repaired(load, written, args, repair):
    [recording] = load(between_sound_events(args=written))
    assert json.loads(recording["args"][1].as_py()) == args
    assert problems(recording) == [(3, "warning", f"repaired {repair}")]


def test_events_that_differ_from_a_sound_one_in_one_byte_are_still_checked(load):
    written = [b"107", b"012", b"007", b"120", b'"abc"', b'"a\tc"']
    [recording] = load(b"[%s]" % b",\n".join(b'{"ph": "i", "ts": 1, "args": {"k": %s}}' % value for value in written))
    assert [json.loads(args)["k"] for (args,) in rows(recording, "args")] == [107, "012", "007", 120, "abc", "a\tc"]
    assert [line for line, _, _ in problems(recording)] == [2, 3, 6]


def test_a_key_of_args_is_not_found_in_a_value(load):
    decoys = {"inner": {"stream": 1}, 'x"stream': 2, "text": '{"stream": 3'}
    every = [decoys | {"stream": 7}, {"stream": 8} | decoys, decoys]
    [recording] = load([x("k", 1, 1, "kernel", tid="t", args=args | {"correlation": 1}) for args in every])
    assert recording["stream"].to_pylist() == [7, 8, None]


def test_a_lost_quote_before_tid(load):
    [recording] = load(between_sound_events(tid=b'tid"'))
    assert rows(recording, "name", "thread") == [("a", "1"), ("n", "1"), ("z", "1")]
    assert problems(recording) == [(3, "warning", "repaired a key without its opening quote")]


@pytest.mark.parametrize("args", [b'"k": [1', b'"k" 1', b'"k": {"j": 1', b'"k": "open'])
def test_an_event_beyond_repair_takes_no_other_with_it(load, args):
    [recording] = load(between_sound_events(args=args))
    assert rows(recording, "name") == [("a",), ("z",)]
    assert problems(recording) == [(3, "error", "skipped an event that is cut off or not valid JSON")]
    assert (recording.tally, recording.truncated) == ({"events": 2, "unusable": 1}, False)


def test_an_event_needs_a_phase(load):
    [recording] = load([{"name": "b", "args": {"k": [1]}}, x("a", 1, 1), {"name": "c", "ts": 1}])
    assert problems(recording) == [(1, "error", 'skipped an event that has no "ph"')] * 2


def test_a_broken_trailer_loses_nothing(load):
    [recording] = load(
        '{"traceEvents": [' + json.dumps(x("a", 1, 1)) + '],\n"INFO": ["a "b"\n"], "baseTimeNanoseconds": 7}'
    )
    assert (timeline(recording), recording.truncated) == ([("a", 1007, 1000)], False)
    assert problems(recording) == [(1, "warning", "the keys after the events are not valid JSON; no event was lost")]


def test_every_prefix_gives_its_whole_events(tmp_path):
    events = [x("a", 1, 1, args={"k": [1, "]"]}), x("b", 2, 1, args={"k": {}})]
    text = json.dumps({"traceEvents": events, "traceName": "t"})
    ends = [text.index(json.dumps(event)) + len(json.dumps(event)) for event in events]
    for length in range(text.index("[") + 1, len(text)):
        [recording] = load_(tmp_path, text[:length], 40)
        assert (recording.size, recording.truncated) == (sum(end <= length for end in ends), True), text[:length]


def test_deep_nesting_is_refused(load):
    with pytest.raises(LogError, match=r"trace\.json has JSON that is nested more than 100 levels deep"):
        load(between_sound_events(args=b'"k": ' + b"[" * 2000 + b"]" * 2000))


@pytest.mark.parametrize("seed", range(20))
def test_corruption_gives_one_answer_at_any_block_size(tmp_path, seed):
    chance, data = random.Random(seed), bytearray(PRETTY.encode())
    for _ in range(3):
        place = chance.randrange(100, len(data))
        data[place : place + chance.randrange(3)] = bytes([chance.choice(b'"{}[],:\\\n\xff')])
    small, large = ([everything(one) for one in load_(tmp_path, bytes(data), size)] for size in (60, 1 << 22))
    assert small == large


def test_indentation_that_a_web_page_made_hard(tmp_path):
    text = json.dumps({"traceEvents": [x("a b", 1, 2)]}, indent=2).replace("  ", "\N{NO-BREAK SPACE} ")
    (run,) = load_(tmp_path, text)
    assert (rows(run, "name", "dur"), problems(run)) == ([("a b", 2000)], [])


def test_an_event_that_is_too_long_is_skipped(tmp_path):
    (run,) = load_(tmp_path, [x("a", 1, 1), x("long" * (5 << 20), 2, 1), x("b", 3, 1)])
    assert rows(run, "name") == [("a",), ("b",)]
    assert problems(run) == [(1, "error", "skipped an event that is over 16 MiB long")]


def test_other_output_before_a_trace_is_not_kept(tmp_path, monkeypatch):
    monkeypatch.setattr("traceql.readers.trace_event.container._LONGEST_HEADER", 1000)
    text = ('{"loss": "' + "9" * 4000 + '", "id": [{"id": 1}]}\n') * 4000 + json.dumps([x("a", 1, 1)])
    load_(tmp_path, text[-10_000:])  # so that imports are not counted
    (tmp_path / "long").write_text(text)
    tracemalloc.start()
    (run,) = read(Source(tmp_path / "long", "long", 1 << 16), "trace_event")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (run.size, peak < len(text) / 2) == (1, True)
