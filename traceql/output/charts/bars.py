"""Rows as bars, or as a histogram."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa

from traceql.formatting import format_value, printable
from traceql.output.cells import is_numeric
from traceql.output.charts.columns import (
    amount_of,
    axis_of,
    cut_to,
    labels_of,
    left_out,
    numbers_of,
    ordered,
    with_role,
)
from traceql.output.charts.shapes import Axis, Bars, Numbers
from traceql.result import unit_of

MOST_BARS = 40
_MOST_BINS = 20


def bars(rows: pa.Table) -> Bars:
    field, first = rows.field(amount_of(rows)), rows.slice(0, MOST_BARS)
    others = [name for name in rows.column_names if name != field.name]
    texts = [name for name in others if not is_numeric(rows[name].type)][:2]
    keys = with_role(rows, "key")
    names = keys or [name for name in others if name in ("run", "rank")] + (texts or ordered(rows, others)[:2])
    names = names or others[:1]
    values = numbers_of(first, field.name)
    return Bars(
        printable(field.name + (f" by {', '.join(names)}" if names else "")),
        labels_of(first, names),
        values,
        [format_value(value, unit_of(field)) for value in first[field.name].to_pylist()],
        axis_of(field, values, from_zero=True),
        cut_to(MOST_BARS, len(rows), "rows"),
    )


def histogram(rows: pa.Table) -> Bars:
    """Amounts that span several powers of ten get bins that grow, or nearly all would fall into the first."""
    field = rows.field(amount_of(rows))
    values = numbers_of(rows, field.name)
    values = values[~np.isnan(values)]
    axis = axis_of(field, values)
    above_zero = values[values > 0]
    if axis.low >= 0 and len(above_zero) and axis.high > 100 * above_zero.min():
        edges = _growing_edges(axis, float(above_zero.min()))
    else:
        step = axis.round_step(_MOST_BINS)
        edges = step * np.arange(np.floor(axis.low / step), np.floor(values.max(initial=axis.low) / step) + 2)
    counts = np.histogram(np.clip(values, edges[0], edges[-1]), edges)[0].astype(float)
    ranges = [low if axis.whole and b - a == 1 else f"{low} – {high}" for (a, low), (b, high) in _sides(axis, edges)]
    return Bars(
        f"rows by {axis.name}",
        ranges,
        counts,
        [f"{count:.0f}" for count in counts],
        axis_of(pa.field("rows", pa.int64()), counts, from_zero=True),
        left_out(len(rows) - len(values), f"no finite {axis.name}"),
    )


def _sides(axis: Axis, edges: Numbers) -> Iterator[tuple[tuple[float, str], tuple[float, str]]]:
    return pairwise(zip(edges.tolist(), axis.labels(edges.tolist()), strict=True))


def _growing_edges(axis: Axis, least: float) -> Numbers:
    base, steps = (2.0, [1.0]) if axis.unit == "size" else (10.0, [1.0, 2.0, 5.0])
    powers = base ** np.arange(np.floor(np.emath.logn(base, least)) - 1, np.emath.logn(base, axis.high) + 2)
    edges = np.outer(powers, steps).ravel()
    edges = edges[np.searchsorted(edges, least, "right") - 1 : np.searchsorted(edges, axis.high, "right") + 1]
    stride = -(-(len(edges) - 1) // _MOST_BINS)
    return np.unique([*[0.0] * (axis.low == 0), *edges[::stride], edges[-1]])
