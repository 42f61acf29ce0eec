"""Rows as the text that a person sees, whether in a terminal, in Markdown or in HTML."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import pyarrow as pa

from traceql.formatting import counted, format_value, printable
from traceql.result import Result, role_of, unit_of

_MOMENTS = ("start", "end")
_PIECE = 10_000  # rows


@dataclass(frozen=True)
class Cells:
    """One column. Its text is printable."""

    name: str
    texts: list[str]
    values: list[Any]
    numeric: bool
    shares: list[float] | None = None  # for the ranking column, each value's size beside the largest


def is_numeric(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def columns_of(rows: pa.Table, complete: bool = True) -> list[Cells]:
    """An everyday column with nothing in it is left out, if these rows are all that will be shown."""
    return [
        _cells(field, _values(column), with_bars=complete and len(rows) > 1)
        for field, column in zip(rows.schema, rows.columns, strict=True)
        if not (complete and role_of(field) == "everyday" and column.null_count == len(rows) > 0)
    ]


def pieces_of(result: Result) -> Iterator[list[Cells]]:
    """Every row, a piece at a time. There is always a first piece."""
    first = result.peek(_PIECE + 1)
    if len(first) <= _PIECE:
        yield columns_of(first)
        return
    for batch in result:
        for start in range(0, len(batch), _PIECE):
            yield columns_of(pa.table(batch[start : start + _PIECE]), complete=False)


def _values(column: pa.ChunkedArray) -> list[Any]:
    """Arrow spells the dates and times that SQL makes, since Python cannot hold them all."""
    is_moment = pa.types.is_timestamp(column.type) or pa.types.is_date(column.type)
    return (column.cast(pa.string()) if is_moment else column).to_pylist()


def _cells(field: pa.Field, values: list[Any], with_bars: bool) -> Cells:
    unit, numeric = unit_of(field), is_numeric(field.type)
    finer = _finer(set(values[:200])) if unit == "duration" and field.name in _MOMENTS else 0

    def spell(value: Any) -> str:
        text = _compact(value) if unit == "json" else format_value(value, unit, finer)
        return text if numeric else printable(text)

    texts = list(map(spell if pa.types.is_nested(field.type) else cache(spell), values))
    ranks = with_bars and numeric and role_of(field) == "ranking"
    return Cells(printable(field.name), texts, values, numeric, _shares(values) if ranks else None)


def _compact(text: str | None) -> str:
    try:
        value = None if text is None else json.loads(text)
    except (ValueError, RecursionError):
        value = text
    return format_value(value) if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _finer(moments: set[int]) -> int:
    """The decimals that it takes to tell them apart. Short events would otherwise all start at `12.3s`."""
    return next((n for n in range(6) if len({format_value(at, "duration", n) for at in moments}) == len(moments)), 6)


def _shares(values: list[Any]) -> list[float]:
    sizes = [abs(float(value)) if value is not None and math.isfinite(value) else 0.0 for value in values]
    largest = max(sizes, default=0) or 1
    return [size / largest for size in sizes]


def first_rows(result: Result, most: int) -> tuple[pa.Table, int]:
    """The first rows, and how many there are in all. It uses the result up."""
    return result.peek(most), sum(map(len, result))


def row_count(shown: int, total: int) -> str:
    return counted(total, "row") if shown == total else f"first {shown:,} of {counted(total, 'row')}"
