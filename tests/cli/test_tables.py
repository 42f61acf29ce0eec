import pyarrow as pa
import pytest

from traceql.formatting import format_value, printable
from traceql.output.table import render_records, render_table, whole_table
from traceql.output.text import width_of
from traceql.result import Result


def rows(**columns):
    return Result.of(pa.table(columns))


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (176_500_000, "duration", "176.5ms"),
        (999, "duration", "999ns"),
        (-1500, "duration", "-1.50µs"),
        (999_960_000, "duration", "1.00s"),
        (9_996_000, "duration", "10.0ms"),
        (90 * 10**9, "duration", "1.50min"),
        (99_532_800, "size", "94.9MiB"),
        (0, "size", "0B"),
        (2.5e9, "rate", "2.50GB/s"),
        (3e12, "frequency", "3.00T/s"),
        (0.125, "share", "12.5%"),
        (255, "address", "0xff"),
        (float("nan"), "duration", "NaN"),
        (1234567.8, "", "1234568"),
        ([2, None], "", "[2, NULL]"),
        (True, "", "true"),
    ],
)
def test_values(value, unit, text):
    assert format_value(value, unit) == text


def test_control_characters_are_spelt_out():
    assert printable("a\x1b[2J\n\x9b\u202eé") == r"a\x1b[2J\n\x9b\u202eé"
    assert render_table(rows(**{"\x07": ["\x1b]0;x"]}), 40).splitlines()[::2] == [r"\x07", r"\x1b]0;x"]


def test_a_long_name_is_shortened_in_the_middle():
    assert render_table(rows(name=["a" * 2500 + "z" * 2500], n=[1]), 25).splitlines()[2] == "a" * 14 + "…zzzzzzz  1"


@pytest.mark.parametrize("width", [20, 31, 50, 80])
def test_tables_fit_with_wide_characters(width):
    for render in (render_table, render_records):
        result = rows(name=["核" * 60, "e\u0301" * 60] * 3, message=["some words " * 20] * 6, n=[10**9] * 6)
        assert max(map(width_of, render(result, width).splitlines())) <= width


def test_cut_rows_and_columns_are_counted():
    result = rows(a=range(1500), b=[10**18] * 1500, c=[10**18] * 1500)
    assert " ".join(render_table(result, 30, max_rows=2).splitlines()[4:]) == (
        "(first 2 of 1,500 rows; no room for 1 more column: c)"
    )


def test_a_few_wide_rows_turn_vertical():
    assert render_table(rows(a=[10**18], bb=[None], c=[10**18]), 30).splitlines()[1:] == [
        "a   1000000000000000000",
        "bb  NULL",
        "c   1000000000000000000",
    ]


def test_a_pipe_gets_every_row_and_character():
    lines = "\n".join(whole_table(rows(n=range(25_000), name=["x" * 5000] + ["y"] * 24_999))).splitlines()
    assert (len(lines), lines[2], lines[-1]) == (25_002, "   0  " + "x" * 5000, "24999  y")


def test_empty_everyday_columns_are_left_out_unless_asked_for(database):
    assert render_table(database.execute("ops"), 80).split("\n")[0].split() == ["name", "start", "dur", "step"]
    assert "epoch" in render_table(database.execute("ops where epoch is null"), 80)


def test_starts_that_differ_look_different():
    schema = pa.schema([pa.field("start", pa.int64(), metadata={"unit": "duration"})])
    result = Result.of(pa.table({"start": [12_300_000_000, 12_300_020_000]}, schema))
    assert render_table(result, 80).splitlines()[2:] == ["12.30000s", "12.30002s"]


def test_explain_keeps_its_lines(database):
    assert render_table(database.execute("explain ops"), 80).startswith("SELECT\n  ")
