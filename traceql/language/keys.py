"""The keys of `by` and `per`. Groups never mix unrelated runs or ranks."""

from collections.abc import Sequence
from dataclasses import replace

from traceql.language import syntax as s
from traceql.language import types, unknowns
from traceql.language.context import Context
from traceql.language.diagnostics import QueryError, Span
from traceql.language.rows import Column, Rows
from traceql.language.scope import Scope

_WITHIN_A_RANK = ("stream", "thread", "device")


def keeps_runs_apart(context: Context, rows: Rows) -> bool:
    return context.several_runs and not rows.across


def grouping_keys(scope: Scope, items: Sequence[s.Item], by_run: bool) -> list[Column]:
    """The keys that were written, after the run and the rank where groups would otherwise mix them."""
    rows = scope.rows
    keys = [_written(scope, item) for item in items]
    by_rank = scope.context.several_ranks and any(_within_a_rank(item.expression, rows) for item in items)
    if by_rank and rows.rank and all(key.sql != rows.rank for key in keys):
        keys.insert(0, _implied("rank", rows.rank))
    if by_run and rows.run:
        run = next((key for key in keys if key.sql == rows.run), _implied("run", rows.run))
        keys = [run, *(key for key in keys if key is not run)]
    return keys


def _written(scope: Scope, item: s.Item) -> Column:
    unknowns.reject_quoted_column(item.expression, scope.rows)
    if isinstance(item.expression, s.Literal) and not item.name:
        problem = "this is the same for every row, so it groups nothing"
        raise QueryError(item.expression.span, problem, "Name a column, as in `by name`.")
    return replace(scope.column(item.expression, item.name), key=True, origin=item.expression)


def _implied(name: str, held: str) -> Column:
    return Column(name, held, types.INTEGER, s.Name(Span(name, 0, len(name)), name), key=True)


def _within_a_rank(key: s.Expression, rows: Rows) -> bool:
    match key:
        case s.Name(name=name) if name in rows.columns:  # it may have been renamed, as in `with s = stream`
            held, origin = rows.columns[name].sql, rows.columns[name].origin
            return held in _WITHIN_A_RANK or (isinstance(origin, s.Member) and _within_a_rank(origin, rows))
        case s.Member(key=name):
            return name.lower() in _WITHIN_A_RANK
    return False
