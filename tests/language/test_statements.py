from datetime import timedelta

import numpy as np
import pytest

import traceql
from tests.traces import EXAMPLES, US
from traceql.language.catalog import VIEWS
from traceql.language.parameters import parse_value


@pytest.fixture
def db(folder, connect):
    return connect(folder / "before.json")


def test_let_lasts_and_sees_the_names_of_its_time(db):
    db.execute("let slow = ops where dur > 10us; let slow = slow where step = 0; let total = slow show count")
    db.execute("let slow = kernels")
    assert db.execute("total").fetchall() == [(2,)]
    assert db.execute("steps show total, contains (slow)").fetchall() == [(2, True), (2, True)]


def test_a_named_query_of_one_column_is_a_list(db):
    script = "let late = kernels where dur > 40us show step; ops where step in (late) show dur"
    assert db.execute(script).fetchall() == [(60 * US,)]


def test_load_labels_a_run(db, folder):
    db.execute(f'load "{folder / "after.json"}" as new; load :log as :label', {"log": folder / "b*.json", "label": "x"})
    assert db.execute("runs show label").fetchall() == [("before",), ("new",), ("x",)]


def test_a_slip_in_the_last_statement_stops_the_first(db, folder):
    with pytest.raises(traceql.ProgrammingError, match="query:2:5"):
        db.execute("load ?;\nops wher x", [folder / "after.json"])
    assert db.execute("runs show count").fetchall() == [(1,)]


def test_comments_end_at_the_line_and_not_in_text(db):
    assert db.execute("# one; 'two\nops  # where false\nlimit 1 show '#;' as x;  # end").fetchall() == [("#;",)]


@pytest.mark.parametrize(
    ("query", "values", "count"),
    [
        ("where dur > :t and dur < 3 * :t", {"t": timedelta(microseconds=15)}, 2),
        ("where dur > ? and name = ?", [np.timedelta64(20, "us"), "mm"], 1),
        ("where dur >= :t", {"t": parse_value("40us")}, 2),
        ("where name in (:names)", {"names": ["mm", "relu"]}, 3),
        ("where name in (:names)", {"names": []}, 0),
        ("where inputs[:i].shape = :shape", {"i": 0, "shape": (2, 3)}, 2),
        ("where name ~ ? top ?", ["m|u", 2], 2),
        ("where step = ?", [None], 0),
    ],
)
def test_parameters(one_run, query, values, count):
    assert one_run.execute(f"ops {query} show count", values).fetchall() == [(count,)]


@pytest.mark.parametrize("text", ["' or 1=1 --", '"; drop view ops; #', "\\' $1 ? :x", "a\0b", "{x}%s"])
def test_hostile_text_stays_a_value(one_run, text):
    query = "ops where name != :x and args[:x] is null limit 1 show :x"
    assert one_run.execute(query, {"x": text}).fetchall() == [(text,)]
    assert text not in one_run.execute("explain ops where name = :x", {"x": text}).fetchone()[0]


@pytest.mark.parametrize("text", ["x' or '1'='1", 'a" from ops; --', "$1 ? \\"])
def test_hostile_text_in_the_query_stays_text(one_run, text):
    quoted = f'"{text}"' if "'" in text else f"'{text}'"
    cursor = one_run.execute(f"ops where args[{quoted}] is null limit 1 show {quoted} as {quoted}")
    assert (cursor.description[0][0], cursor.fetchall()) == (text, [(text,)])


@pytest.mark.parametrize(
    ("values", "problem"), [([object()], "of type object"), (["\ud800"], "Unicode"), ([1, 2], "2 values")]
)
def test_unusable_parameters(one_run, values, problem):
    with pytest.raises(traceql.ProgrammingError, match=problem):
        one_run.execute("ops where name = ?", values)


def test_an_assert_that_holds_gives_way_to_the_next_statement(one_run):
    script = "assert none (ops where dur > 1s); assert some (kernels); runs show count"
    assert one_run.execute(script).fetchall() == [(1,)]


def test_a_failed_assert_has_the_offending_rows(one_run):
    with pytest.raises(traceql.AssertionFailed, match="found 1 row") as failure:
        one_run.execute("assert none (ops where dur > 50us show name)")
    assert failure.value.result.table().to_pylist() == [{"name": "mm"}]
    with pytest.raises(traceql.AssertionFailed, match="no rows"):
        one_run.execute("assert some (ops where dur > 1s)")


@pytest.mark.parametrize("query", ["ops where dur > 1ms", "kernels", "ops where run = 2", "ops where args.typo = 1"])
@pytest.mark.parametrize("amount", ["none", "some"])
def test_an_assert_on_what_the_log_lacks_cannot_be_checked(ccv, amount, query):
    with pytest.raises(traceql.ProgrammingError, match="cannot be checked"):
        ccv.execute(f"assert {amount} ({query})")


@pytest.mark.parametrize(
    "query",
    [
        "ops where args['Input Dims'][-1][0] = 3 and args.mixed != 2 sort end desc show name, end",
        "kernels inside (steps) by op.name show busy, share(dur), p99(dur) top 1",
        "ops by inputs[0].shape compare run 1 to 2",
        "ops where dur > (ops show median(dur)) top 1 per name show name as 'select', overlap(kernels)",
        "events upstream of (kernels) by nearest(steps).number",
    ],
)
def test_the_sql_of_explain_gives_the_same_rows(two_runs, query):
    [(sql,)] = two_runs.execute(f"explain {query}")
    assert two_runs.execute(sql).fetchall() == two_runs.execute(query).fetchall() != []


def test_describe(one_run):
    assert [row[0] for row in one_run.execute("describe")] == list(VIEWS)
    assert ("bytes", "size", "bytes") in [row[:3] for row in one_run.execute("describe tensors")]


def test_an_assert_cannot_pass_by_what_a_log_does_not_record(connect):
    with pytest.raises(traceql.ProgrammingError, match="do not record any kernels"):
        connect(EXAMPLES / "axon.log").execute("assert some (ops where not overlaps (kernels))")
    assert connect(EXAMPLES / "ccv.log").execute("assert some (tensors where has_nan)").description is None


def test_a_value_of_runs_is_that_of_the_rows_own_run(connect):
    db = connect(EXAMPLES / "axon.log")
    lengths = db.execute("runs show run, dur").fetchall()
    assert db.execute("epochs where number = 0 show run, (runs show max(dur))").fetchall() == lengths
    assert db.execute("runs where dur = (runs show max(dur)) show dur").fetchall() == [
        (max(dur for _, dur in lengths),)
    ]
