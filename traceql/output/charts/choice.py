"""Which chart suits a result's columns, and the numbers that it shows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa

from traceql.errors import ProgrammingError
from traceql.formatting import counted, format_value, printable
from traceql.output.cells import Cells, columns_of, is_numeric
from traceql.output.charts.shapes import Axis, Bars, Chart, Lane, Lines, Numbers, Series, Timeline
from traceql.result import role_of, unit_of

_MOST_BARS, _MOST_BINS, _MOST_SERIES, _MOST_LANES = 40, 20, 8, 40
_MOST_NAMED = 3000  # events of a timeline
_ORDERED = ("step", "number", "epoch", "start", "line")
_PLACES = ("run", "rank", "device", "stream", "thread")
_NOT_AMOUNTS = (*_ORDERED, *_PLACES, "id", "end", "clock", "slot", "address")
_TOTALS = ("count", "sum", "busy")
_QUANTITIES = ("value", "bytes", "dur")


def charts_of(rows: pa.Table, wanted: str | None) -> Sequence[Chart]:
    """`wanted` is bar, line, histogram, timeline or auto. Metrics get a chart each, as their scales are unrelated."""
    rows = rows.select([rows.column_names.index(name) for name in dict.fromkeys(rows.column_names)])
    rows = rows.select([name for name in rows.column_names if rows[name].null_count < len(rows)])
    kind = _suitable(rows) if wanted in (None, "auto") else wanted
    if kind == "line":
        return list(_lines(rows))
    return [_bars(rows) if kind == "bar" else _histogram(rows) if kind == "histogram" else _timeline(rows)]


def _suitable(rows: pa.Table) -> str:
    names, keys = set(rows.column_names), _with_role(rows, "key")
    if keys:
        return "line" if _ordered(rows, keys) else "bar"
    numbered = "number" in names and not rows["number"].null_count and not names & {"step", "stream", "kind"}
    if {"start", "dur"} <= names and not (numbered and len(rows) > 1):
        return "timeline"
    amount = _amount(rows)
    if _ordered(rows, [name for name in rows.column_names if name != amount and name != "line"]):
        return "line"
    has_labels = any(not is_numeric(field.type) for field in rows.schema)
    return "bar" if len(rows) == 1 or (has_labels and len(rows) <= _MOST_BARS) else "histogram"


def _with_role(rows: pa.Table, role: str) -> list[str]:
    return [field.name for field in rows.schema if role_of(field) == role]


def _ordered(rows: pa.Table, names: Sequence[str]) -> list[str]:
    """Those of the columns that a line can run along."""
    moments = [name for name in _with_role(rows, "key") if unit_of(rows.field(name)) == "duration"]
    return [name for name in (*moments, *_ORDERED) if name in names and is_numeric(rows[name].type)]


def _amount(rows: pa.Table) -> str:
    """The column to draw: the ranking column, else one that the query asked for, else the view's own quantity."""
    numeric = [field for field in rows.schema if is_numeric(field.type) and role_of(field) != "key"]
    amounts = [field.name for field in numeric if field.name not in _NOT_AMOUNTS]
    asked = [field.name for field in numeric if not role_of(field)]
    ranked = [name for name in _with_role(rows, "ranking") if is_numeric(rows[name].type)]
    choices = [*ranked, *(name for name in (*asked, *_QUANTITIES) if name in amounts), *amounts, *reversed(asked)]
    if not choices:
        raise ProgrammingError("these rows have no amount to plot. Count them, as in `ops by name | plot`.")
    return choices[0]


def _numbers(rows: pa.Table, name: str) -> Numbers:
    """NaN stands for all that cannot be drawn: NULL, NaN and infinity."""
    values = rows[name].cast(pa.float64(), safe=False).to_numpy()
    return np.where(np.abs(values) < 1e300, values, np.nan)


def _axis(field: pa.Field, values: Numbers, from_zero: bool = False) -> Axis:
    known = np.append(values[~np.isnan(values)], [0.0] * (from_zero or bool(np.isnan(values).all())))
    low, high = float(known.min()), float(known.max())
    if high - low <= max(abs(low) * 1e-12, 1e-200):
        high = low + max(abs(low) / 10, 1)
    return Axis(printable(field.name), unit_of(field), low, high, pa.types.is_integer(field.type))


def _left_out(missing: int, why: str, total: int = 0, most: int = 0, what: str = "") -> str:
    cut = [f"first {most} of {total:,} {what}"] * (total > most)
    return "; ".join([*cut, *[f"{counted(missing, 'row')} left out: {why}"] * (missing > 0)])


def _labels(rows: pa.Table, names: Sequence[str]) -> list[str]:
    """What each row is. A number is given with its column's name: `run 1 · aten::mm`."""
    parts = [
        [
            "" if value is None and len(names) > 1 else f"{column.name} {text}" if _needs_name(column, text) else text
            for value, text in zip(column.values, column.texts, strict=True)
        ]
        for column in columns_of(rows.select(names), complete=False)
    ]
    return [" · ".join(filter(None, row)) for row in zip(*parts, strict=True)] if parts else [""] * len(rows)


def _needs_name(column: Cells, text: str) -> bool:
    return column.numeric or text in ("true", "false") or text.isdecimal()


def _groups(rows: pa.Table, names: Sequence[str], most: int) -> tuple[list[tuple[str, np.ndarray]], int]:
    """The label and the row numbers of the first groups, and how many groups there are."""
    if not names:
        return [("", np.arange(len(rows)))], 1
    codes = []
    for name in names:
        column = rows[name].combine_chunks()
        if pa.types.is_nested(column.type):
            column = pa.array(map(str, column.to_pylist()))
        codes.append(column.dictionary_encode(null_encoding="encode").indices.fill_null(-1).to_numpy())
    order = np.lexsort(codes[::-1])
    starts = np.flatnonzero(np.any([np.diff(code[order], prepend=-2) for code in codes], axis=0))
    members = [order[start:end] for start, end in pairwise([*starts[: most + 1], len(rows)])][:most]
    return list(zip(_labels(rows.take(order[starts[:most]]), names), members, strict=True)), len(starts)


def _bars(rows: pa.Table) -> Bars:
    field, first = rows.field(_amount(rows)), rows.slice(0, _MOST_BARS)
    others = [name for name in rows.column_names if name != field.name]
    texts = [name for name in others if not is_numeric(rows[name].type)][:2]
    keys = _with_role(rows, "key")
    names = keys or [name for name in others if name in ("run", "rank")] + (texts or _ordered(rows, others)[:2])
    names = names or others[:1]
    values = _numbers(first, field.name)
    return Bars(
        printable(field.name + (f" by {', '.join(names)}" if names else "")),
        _labels(first, names),
        values,
        [format_value(value, unit_of(field)) for value in first[field.name].to_pylist()],
        _axis(field, values, from_zero=True),
        _left_out(0, "", len(rows), _MOST_BARS, "rows"),
    )


def _histogram(rows: pa.Table) -> Bars:
    """Amounts that span several powers of ten get bins that grow, or nearly all would fall into the first."""
    field = rows.field(_amount(rows))
    values = _numbers(rows, field.name)
    values = values[~np.isnan(values)]
    axis = _axis(field, values)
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
        _axis(pa.field("rows", pa.int64()), counts, from_zero=True),
        _left_out(len(rows) - len(values), f"no finite {axis.name}"),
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


def _lines(rows: pa.Table) -> Iterator[Lines]:
    amount, keys = _amount(rows), _with_role(rows, "key")
    if "name" in rows.column_names and amount.split("_")[-1] == "value":
        metrics, total = _groups(rows, ["name"], _MOST_SERIES)
        for number, (name, members) in enumerate(metrics, 1):
            chart = _line(rows.take(members).drop_columns("name"), amount, [key for key in keys if key != "name"])
            cut = _left_out(0, "", total * (number == len(metrics)), _MOST_SERIES, "metrics")
            yield replace(
                chart,
                title=f"{name}: {chart.title}".replace(": value over", " over"),
                remark="; ".join(filter(None, (chart.remark, cut))),
            )
    else:
        yield _line(rows, amount, keys)


def _line(rows: pa.Table, amount: str, keys: Sequence[str]) -> Lines:
    others = [name for name in keys or rows.column_names if name != amount]
    numeric = [name for name in others if is_numeric(rows[name].type) and name not in ("run", "rank")]
    along = [name for name in _ordered(rows, others) or numeric if rows[name].null_count < len(rows)]
    apart = [name for name in others if name not in along[:1] and (keys or name in ("run", "rank"))]
    groups, total = _groups(rows, apart, _MOST_SERIES)

    def doubles_back(name: str) -> bool:  # as Axon's steps do, which count from 0 in each epoch
        values = _numbers(rows, name)
        return any(len(np.unique(values[members])) < len(members) for _, members in groups)

    name = along[0] if keys and along else next((name for name in along if not doubles_back(name)), None)
    x, y = _numbers(rows, name) if name else np.full(len(rows), np.nan), _numbers(rows, amount)
    series, missing = [], 0
    for label, members in groups:
        if not name:
            x[members] = np.arange(len(members))
        known = members[~np.isnan(x[members] + y[members])]
        known = known[np.argsort(x[known], kind="stable")]
        missing += len(members) - len(known)
        series += [Series(label, x[known], y[known])] if len(known) else []
    if keys and name and pa.types.is_integer(rows[name].type) and amount.split("_")[0] in _TOTALS:
        spacing = np.gcd.reduce(x[~np.isnan(x)].astype(np.int64)) if unit_of(rows.field(name)) else 1
        series = [_with_zeros(line, max(int(spacing), 1)) for line in series]
    xs, ys = (np.concatenate([[], *(getattr(line, side) for line in series)]) for side in "xy")
    counting = "step, across epochs" if "epoch" in along and {"step", "number"} & {*along} else "row"
    x_axis = _axis(rows.field(name) if name else pa.field(counting, pa.int64()), xs)
    y_axis = _axis(rows.field(amount), ys, from_zero=unit_of(rows.field(amount)) in ("duration", "size"))
    why = f"no finite {y_axis.name} or {x_axis.name}"
    remark = _left_out(missing, why, total, _MOST_SERIES, "lines")
    return Lines(f"{y_axis.name} over {x_axis.name}", series, x_axis, y_axis, remark)


def _with_zeros(series: Series, spacing: int) -> Series:
    """A step or a bucket with no rows has no group, but its total is 0, and a line straight across would hide that."""
    gaps = np.flatnonzero(np.diff(series.x) > spacing)
    places, zeros = np.repeat(gaps + 1, 2), np.column_stack((series.x[gaps] + spacing, series.x[gaps + 1] - spacing))
    return Series(series.name, np.insert(series.x, places, zeros.ravel()), np.insert(series.y, places, 0))


def _timeline(rows: pa.Table) -> Timeline:
    if "start" not in rows.column_names or not is_numeric(rows["start"].type):
        raise ProgrammingError("a timeline needs `start` and `dur`, and these rows have no `start`")
    timed = rows.filter(~np.isnan(_numbers(rows, "start")))
    starts = _numbers(timed, "start")
    lasts = "dur" in rows.column_names and is_numeric(rows["dur"].type)
    ends = starts + (np.fmax(_numbers(timed, "dur"), 0) if lasts else 0)
    places = [name for name in _PLACES if name in rows.column_names]
    groups, total = _groups(timed, places, _MOST_LANES)
    lanes = []
    for label, members in sorted(groups, key=lambda group: [part.rjust(20) for part in group[0].split()]):
        members = members[np.lexsort((-ends[members], starts[members]))]
        names = ["name"] * ("name" in rows.column_names)
        named = _labels(timed.take(members), names) if len(timed) <= _MOST_NAMED else []
        lanes.append(Lane(label or "host", starts[members], ends[members], named))
    axis = _axis(rows.field("start"), np.append(starts, ends))
    remark = _left_out(len(rows) - len(timed), "no start", total, _MOST_LANES, "lanes")
    return Timeline(f"{counted(len(timed), 'row')} over time", lanes, axis, remark)
