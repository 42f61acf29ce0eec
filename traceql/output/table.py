"""Tables for a terminal, which fit it, and for a pipe, which lose nothing."""

import sys
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import zip_longest

from traceql.formatting import counted, format_value, printable_lines
from traceql.output.cells import Cells, columns_of, first_rows, pieces_of, row_count
from traceql.output.text import Paint, bar, padded, plain, shortened, width_of, wrapped
from traceql.result import Result

MAX_ROWS = 100
_GAP = "  "
_BAR = 10
_NARROWEST = 20  # that text is shortened to
_WIDEST_PADDING = 100  # in a pipe; a longer value pushes the rest of its own row along
_PROSE = ("meaning", "message", "query")  # wrapped, since they are of no use in part
_FEW_ROWS = 3  # so few that the vertical layout suits them, when they are too wide


def render_table(result: Result, width: int, max_rows: int = MAX_ROWS, paint: Paint = plain) -> str:
    """The first rows, at most `width` cells wide, with a last line for whatever is left out."""
    if result.schema is None:
        return ""
    if listing := _listing(result):
        return listing
    rows, total = first_rows(result, max_rows)
    columns = columns_of(rows)
    shown = _those_that_fit(columns, width)
    if len(shown) < len(columns) and 0 < total <= _FEW_ROWS:
        lines = list(_records(columns, width, paint))
        shown = columns
    else:
        widths, bar_width = _widths(shown, width)
        lines = [*_heading(shown, widths, bar_width, paint, True), *_body(shown, widths, bar_width, paint, True)]
    remarks = [row_count(len(rows), total)] if len(rows) < total or not total or total > 10 else []
    if hidden := [column.name for column in columns[len(shown) :]]:
        remarks.append(f"no room for {counted(len(hidden), 'more column')}: {', '.join(hidden)}")
    footer = wrapped(f"({'; '.join(remarks)})", width) if remarks else []
    return "\n".join([*lines, *(paint(line, "dim") for line in footer)])


def render_records(result: Result, width: int, max_rows: int = MAX_ROWS, paint: Paint = plain) -> str:
    """The vertical layout: a line for each column of each row, with nothing shortened."""
    rows, total = first_rows(result, max_rows)
    footer = [paint(f"({row_count(len(rows), total)})", "dim")] if len(rows) < total or not total else []
    return "\n".join([*_records(columns_of(rows), width, paint), *footer])


def whole_table(result: Result) -> Iterator[str]:
    """Every row and every character, a piece at a time. The first piece sets the columns' widths."""
    if listing := _listing(result):
        yield listing
        return
    widths: list[int] = []
    for columns in pieces_of(result):
        if not widths:
            widths = [min(_natural_width(column), _WIDEST_PADDING) for column in columns]
            yield "\n".join(_heading(columns, widths, _BAR, plain, cut=False))
        if lines := list(_body(columns, widths, _BAR, plain, cut=False)):
            yield "\n".join(lines)


def whole_records(result: Result) -> Iterator[str]:
    """Every row in the vertical layout, with each value on one line."""
    before = 0
    for columns in pieces_of(result):
        yield "\n".join(_records(columns, sys.maxsize, plain, before))
        before += len(columns[0].texts)


def _listing(result: Result) -> str:
    """What `explain` gives, ours or SQL's, reads best as it is."""
    rows = result.peek(2)
    is_plan = len(rows) == 1 and rows.column_names in (["sql"], ["explain_key", "explain_value"])
    return printable_lines(format_value(rows.columns[-1][0].as_py())) if is_plan else ""


def _natural_width(column: Cells) -> int:
    return max(map(width_of, [column.name, *column.texts]))


def _least_width(column: Cells) -> int:
    return _natural_width(column) if column.numeric else min(_natural_width(column), _NARROWEST)


def _those_that_fit(columns: list[Cells], width: int) -> list[Cells]:
    used = -len(_GAP)
    for place, column in enumerate(columns):
        used += _least_width(column) + len(_GAP)
        if used > width and place:
            return columns[:place]
    return columns


def _widths(columns: Sequence[Cells], width: int) -> tuple[list[int], int]:
    """The widest text gives way first. Gives the width of the bar too, which is 0 where there is no room."""
    widths = [min(_least_width(column), width) for column in columns]
    spare = width - sum(widths) - len(_GAP) * (len(columns) - 1)
    bar_width = min(_BAR, spare - 1) if spare > _BAR // 2 and any(column.shares for column in columns) else 0
    spare -= bar_width + bool(bar_width)
    wants = sorted((_natural_width(column) - widths[place], place) for place, column in enumerate(columns))
    for served, (wanted, place) in enumerate(wants):
        given = min(wanted, spare // (len(wants) - served))
        widths[place] += given
        spare -= given
    return widths, bar_width


def _heading(columns: Sequence[Cells], widths: Sequence[int], bar_width: int, paint: Paint, cut: bool) -> list[str]:
    spans = _spans(columns, widths, bar_width)
    names = [
        padded(padded(shortened(column.name, width) if cut else column.name, width, column.numeric), span)
        for column, width, span in zip(columns, widths, spans, strict=True)
    ]
    return [paint(_GAP.join(names).rstrip(), "bold"), paint(_GAP.join("─" * span for span in spans), "dim")]


def _spans(columns: Sequence[Cells], widths: Sequence[int], bar_width: int) -> list[int]:
    """The widths with the bar."""
    bar_span = bar_width + bool(bar_width)
    return [width + bar_span * bool(column.shares) for column, width in zip(columns, widths, strict=True)]


def _body(columns: Sequence[Cells], widths: Sequence[int], bar_width: int, paint: Paint, cut: bool) -> Iterator[str]:
    drawn = [_drawn(column, width, bar_width, paint, cut) for column, width in zip(columns, widths, strict=True)]
    spans = _spans(columns, widths, bar_width)
    for row in zip(*drawn, strict=True):
        if "\n" not in (line := _GAP.join(row)):
            yield line.rstrip()
            continue
        for parts in zip_longest(*(cell.split("\n") for cell in row)):
            yield _GAP.join(part or " " * span for part, span in zip(parts, spans, strict=True)).rstrip()


def _drawn(column: Cells, width: int, bar_width: int, paint: Paint, cut: bool) -> list[str]:
    """Each cell at its full width. One that is wrapped has several lines."""

    @cache
    def draw(text: str, is_null: bool) -> str:
        lines = [text] if not cut else wrapped(text, width) if column.name in _PROSE else [shortened(text, width)]
        cell = "\n".join(padded(line, width, column.numeric) for line in lines)
        return cell.replace(text, paint(text, "dim")) if is_null else cell

    cells = [draw(text, value is None) for text, value in zip(column.texts, column.values, strict=True)]
    if not (column.shares and bar_width):
        return cells
    bars = [bar(share, bar_width) for share in column.shares]
    return [
        f"{cell} {paint(blocks, 'accent')}{' ' * (bar_width - len(blocks))}"
        for cell, blocks in zip(cells, bars, strict=True)
    ]


def _records(columns: Sequence[Cells], width: int, paint: Paint, before: int = 0) -> Iterator[str]:
    indent = min(max(width_of(column.name) for column in columns), width // 2)
    for row in range(len(columns[0].texts)):
        yield paint(f"── row {before + row + 1} ".ljust(min(width, 40), "─"), "dim")
        for column in columns:
            label = paint(padded(shortened(column.name, indent), indent), "bold")
            for line in wrapped(column.texts[row], max(width - indent - len(_GAP), 1)):
                yield f"{label}{_GAP}{paint(line, 'dim' if column.values[row] is None else '')}".rstrip()
                label = " " * indent
