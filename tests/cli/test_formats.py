import csv
import io
import json
from pathlib import Path

import pyarrow.parquet as parquet
import pytest

from tests.traces import op, write_trace

NAMES = ["=1+1", "-2+3", " @a", 'a,"b"\nc', "<b>|[x](y)*_z_", "\x1b[31m\x9b", "-5", "a;=b"]


@pytest.fixture
def odd(tmp_path):
    return write_trace(tmp_path / "odd.json", [op(name, 10 * (n + 1), 1) for n, name in enumerate(NAMES)])


def strict_json(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_csv_holds_no_formula_or_control_code_and_numbers_stay_numbers(traceql, odd):
    out = traceql("query", "ops show name as '=n', 0 - dur as less", odd, "-f", "csv").out
    names = ["'=1+1", "'-2+3", "' @a", 'a,"b"\nc', "<b>|[x](y)*_z_", r"\x1b[31m\x9b", "-5", "a;=b"]
    assert list(csv.reader(io.StringIO(out))) == [["'=n", "less"], *([name, "-1000"] for name in names)]
    assert '"a;=b"' in out


def test_csv_tells_null_from_empty_text(traceql):
    assert traceql("query", "select null a, '' b, [1, 2] c", "-f", "csv").out == 'a,b,c\n,"","[1,2]"\n'
    assert traceql("query", "select null::int a", "-f", "csv").out == 'a\n""\n'


def test_json_is_exact_and_has_no_raw_control_code(traceql, odd):
    out = traceql("query", "ops show name", odd, "-f", "json").out
    assert [row["name"] for row in strict_json(out)] == NAMES
    assert not {"\x1b", "\x9b"} & set(out)


def test_json_stays_valid_with_nan(traceql):
    query = "select 'nan'::double a, ['-inf'::double, 1.5] b, {'k': 'NaN \"x'} c, 9007199254740993 d, null e"
    assert strict_json(traceql("query", query, "-f", "json").out) == [
        {"a": "NaN", "b": ["-Infinity", 1.5], "c": {"k": 'NaN "x'}, "d": 9007199254740993, "e": None}
    ]


def test_args_are_nested_in_json_and_compact_elsewhere(traceql, tmp_path):
    log = tmp_path / "pretty.json"
    log.write_text(json.dumps({"traceEvents": [op("mm", 10, 1, dims=[1, 2], note="a  b")]}, indent=2))
    outputs = {format: traceql("query", "ops show args", log, "-f", format).out for format in ("json", "csv", "table")}
    assert strict_json(outputs["json"]) == [{"args": {"dims": [1, 2], "note": "a  b"}}]
    assert outputs["csv"] == 'args\n"{""dims"":[1,2],""note"":""a  b""}"\n'
    assert outputs["table"].splitlines()[2] == '{"dims": [1, 2], "note": "a  b"}'


def test_many_batches_keep_their_order(traceql):
    query, count = "select range as n from range(200000)", 200_000
    assert traceql("query", query, "-f", "csv").out.split() == ["n", *map(str, range(count))]
    assert strict_json(traceql("query", query, "-f", "json").out) == [{"n": n} for n in range(count)]
    traceql("query", query, "-o", "rows.parquet")
    assert parquet.read_table("rows.parquet")["n"].to_pylist() == list(range(count))


def test_markdown_holds_no_markup(traceql, odd):
    out = traceql("query", "ops where name ~ '<' show name as op_name, dur", odd, "-f", "markdown").out
    assert out.splitlines() == ["| op_name | dur |", "| --- | ---: |", r"| &lt;b&gt;\|\[x\](y)\*\_z\_ | 1.00µs |"]


def test_html_holds_no_markup(traceql, odd):
    traceql("query", "ops show name; ops by name | plot; ops | plot", odd, "-o", "page.html")
    page = Path("page.html").read_text("utf-8")
    assert (page.count("<table>"), page.count("<svg")) == (1, 2)
    assert "&lt;b&gt;" in page
    assert "<b>" not in page
    assert "\x1b" not in page
