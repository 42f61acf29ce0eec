"""What the format itself defines: times, phases, lanes, flows and counters."""

import json

import pytest

from tests.readers.trace_event_logs import event, load, named, problems, rows, x


@pytest.mark.parametrize(
    ("written", "nanoseconds"),
    [
        ("1712195495537248.299", 1712195495537248299),
        ("1712195495537248", 1712195495537248000),
        ("4203669612325.65", 4203669612325650),
        ("1.1719999999999", 1172),
        ("0.9996", 1000),
        ("1e-06", 0),
        ("1.5E3", 1_500_000),
        ("-2.5", -2500),
        ('"1712195495537248.299"', 1712195495537248299),
        ('"soon"', None),
        ("null", None),
        ("1e400", None),
        ("18446744073709551615", None),
    ],
)
def test_times_are_exact(tmp_path, written, nanoseconds):
    [recording] = load(tmp_path, '[{"ph": "i", "name": "a", "ts": ' + written + "}]")
    assert rows(recording, "clock") == [(nanoseconds,)]


def test_zero_and_absurd_times_are_unknown(tmp_path):
    start = 1_700_000_000_000_000
    sound = [x("a", start + offset, 1) for offset in range(3)]
    [recording] = load(tmp_path, [x("zero", 0, 0), *sound, event("i", "late", 2 * start), x("long", start, start)])
    assert [clock and clock - start * 1000 for (clock,) in rows(recording, "clock")] == [None, 0, 1000, 2000, None, 0]
    assert rows(recording, "dur", "track")[::5] == [(0, None), (None, 0)]
    assert [message for _, _, message in problems(recording)] == [
        "events whose time is missing, zero or absurd, and so unknown: 2",
        "slices whose duration is absurd, and so unknown: 1",
    ]


def test_a_trace_may_start_at_zero(tmp_path):
    [recording] = load(tmp_path, [event("i", "start", 0), x("load", 0, 5), x("run", 90_000_000, 1)])
    assert (rows(recording, "clock"), problems(recording)) == ([(0,), (0,), (90_000_000_000,)], [])


def test_an_end_closes_the_innermost_begin_of_its_thread(tmp_path):
    events = [
        event("E", "surplus", 1),
        event("E", "other name", 9, args={"k": 2, "late": True}),
        event("B", "outer", 2, args={"k": 1, "early": True}),
        event("B", "inner", 3, tid="1"),
        event("B", "open", 4, tid=2),
        event("E", None, 5),
    ]
    [recording] = load(tmp_path, events)
    assert rows(recording, "name", "dur", "status") == [
        ("outer", 7000, "ok"),
        ("inner", 2000, "ok"),
        ("open", None, "unfinished"),
    ]
    assert json.loads(recording["args"][0].as_py()) == {"k": 2, "early": True, "late": True}
    assert recording.tally == {"events": 3, "ends": 2, "surplus ends": 1}


def test_asynchronous_slices_nest_by_id_and_not_by_thread(tmp_path):
    events = [
        event("b", "request", 1, "net", id="0x1"),
        event("b", "other", 2, "net", id2={"local": "0x1"}),
        event("n", "header", 3, "net", tid=2, id="0x1"),
        event("e", "request", 4, "net", pid=2, id2={"global": "0x1"}),
        event("e", "other", 8, "net", id2={"local": "0x1"}),
        event("S", "old", 1, id=1),
        event("S", "older", 2, id=1),
        event("F", "old", 3, id=1),
        x("plain", 0, 9),
    ]
    [recording] = load(tmp_path, events)
    assert [dur for (dur,) in rows(recording, "dur")] == [3000, 6000, None, 2000, None, 9000]
    tracks = recording["track"].to_pylist()
    assert (tracks[0] == tracks[2], len(set(tracks))) == (True, 5)


def test_processes_and_threads_have_ids_and_names(tmp_path):
    names = [named(1, "old"), named(1, "server"), named(1, "pool", 1), named(1, "pool", 2)]
    [recording] = load(tmp_path, [x("a", 1, 1), x("b", 1, 1, tid=2), x("c", 1, 1, pid=-1, tid=2**64 - 1), *names])
    assert rows(recording, "process", "thread", "process_name", "thread_name") == [
        ("1", "1", "server", "pool"),
        ("1", "2", "server", "pool"),
        ("-1", str(2**64 - 1), None, None),
    ]


def test_args_keep_all_else_that_was_said(tmp_path):
    events = [x("a", 1, 1, attr={"B": "5"}), x("b", 1, 1, tts=4, args={"k": 2**70}, k1=1, k2=2), x("c", 1, 1, args={})]
    [recording] = load(tmp_path, events)
    said = [args and json.loads(args) for args in recording["args"].to_pylist()]
    assert said == [{"attr": {"B": "5"}}, {"k": 2**70, "tts": 4, "k1": 1, "k2": 2}, None]


def test_half_a_surrogate_pair_is_no_character(tmp_path):
    [recording] = load(tmp_path, [x("a\udc80", 1, 1, args={"k": "\udc80 \U0001f600 \\udc80"})])
    [(name, args)] = rows(recording, "name", "args")
    assert (name, json.loads(args)) == ("a?", {"k": "udc80 \U0001f600 \\udc80"})


def test_flows_attach_to_slices(tmp_path):
    events = [
        x("sender", 0, 10),
        *(x("over before", start, 1) for start in (1, 3, 5)),
        x("relay", 10, 10, tid=2),
        x("around", 20, 10, tid=3),
        x("next", 26, 1, tid=3),
        event("s", "f", 8, id=1),
        event("t", "f", 12, tid=2, id=1),
        event("f", "f", 25, tid=3, id=1),
        event("s", "f", 26.5, tid=3, id=1),
        event("f", "f", 28, tid=3, id=1, bp="e"),
        event("f", "half", 1, id=2, bp="e"),
        x("out", 40, 1, bind_id="0xa", flow_out=True),
        x("in", 50, 1, tid=2, bind_id="0xa", flow_in=True),
    ]
    [recording] = load(tmp_path, events)
    assert rows(recording["deps"], "src", "dst", "kind") == [
        (0, 4, "flow"),
        (4, 6, "flow"),
        (6, 5, "flow"),
        (7, 8, "flow"),
    ]


def test_each_key_of_a_counter_is_a_series(tmp_path):
    events = [
        event("C", "loss", 1, args={"value": 0.5}),
        event("C", "heap", 2, args={"gen0": 1, "gen1": "2", "unit": "kB"}),
        event("C", "queue", 3, id="a", args={"queue": 4}),
        event("C", "queue", 3, pid=2, id="a", args={"queue": 5}),
    ]
    [recording] = load(tmp_path, events)
    assert rows(recording["metrics"], "name", "value", "clock") == [
        ("loss", 0.5, 1000),
        ("heap.gen0", 1, 2000),
        ("heap.gen1", 2, 2000),
        ("queue[a] (1)", 4, 3000),
        ("queue[a] (2)", 5, 3000),
    ]


def test_other_phases_are_counted(tmp_path):
    [recording] = load(tmp_path, [event("P", "sample", 1), event("N", "object", 1, id=1), named(1, "p")])
    assert (recording.format, rows(recording, "kind")) == ("trace_event", [("marker",)])
    assert recording.tally == {"events": 1, "metadata": 1, "other phases": 1}
