"""A query to a plan: its SQL tree, its columns, and what it leans on."""

from collections.abc import Iterator, Mapping, Sequence

from traceql.language import sql
from traceql.language import syntax as s
from traceql.language.clauses import compile_rows
from traceql.language.context import Context, Named, Setting
from traceql.language.diagnostics import QueryError, Span
from traceql.language.expressions import RowScope
from traceql.language.plan import Loaded, Output, Plan
from traceql.language.rows import Column, Rows, order_terms, with_unique_names
from traceql.language.sql import Select

_TIMELINE = ("name", "start", "dur", "device", "stream", "thread")


def compile_query(
    query: s.Query, loaded: Loaded, names: Mapping[str, Named], event_columns: Sequence[str] = ()
) -> Plan:
    """With `event_columns`, the query must give events, and the plan gives those columns in place of its own."""
    context = Context(loaded, names, compile_rows)
    chart = next((clause.chart for clause in query.clauses if isinstance(clause, s.Plot)), None)
    try:
        rows = context.rows(query, Setting(across=False, pins={}))
    except sql.TooLarge:
        raise QueryError(query.span, "an expression here is too intricate", "Name its parts with `with`.") from None
    columns, everyday = list(rows.columns.values()), set[str]()
    if event_columns:
        columns = _event_columns(rows, event_columns, query.span)
    elif rows.identity:
        scope = RowScope(context, rows)
        columns, everyday = _usual_columns(scope, chart, query.span)
        rows = scope.result("mentioned")
    columns = list(with_unique_names(columns).values())
    select = Select(rows.table, *(sql.named(sql.column(column.sql), column.name) for column in columns))
    outputs = [Output(column.name, column.type, _role(column, rows, everyday)) for column in columns]
    return Plan(rows.finish(select.order(order_terms(rows.order))), context.values, outputs, context.leans, chart)


def scope_after(query: s.Query, loaded: Loaded, names: Mapping[str, Named]) -> RowScope:
    """What one more clause would see, for completion."""
    context = Context(loaded, names, compile_rows)
    return RowScope(context, context.rows(query, Setting(across=False, pins={})))


def _event_columns(rows: Rows, wanted: Sequence[str], span: Span) -> list[Column]:
    if rows.grouped or rows.view.family != "events":
        raise QueryError(span, "this query does not give events", "Use `events`, `ops` or the like, without `by`.")
    return [Column(name, name, rows.view.fields[name].type) for name in wanted]


def _usual_columns(scope: RowScope, chart: str | None, span: Span) -> tuple[list[Column], set[str]]:
    """The view's everyday columns, then those that the query mentions; and the names of those that it does not."""
    rows, context = scope.rows, scope.context
    wanted = ["run"] * context.several_runs + ["rank"] * context.several_ranks + list(rows.view.everyday)
    wanted += _TIMELINE if chart in ("auto", "timeline") else ()
    mentions = dict.fromkeys(
        path for path in rows.mentions if not isinstance(path, s.Name) or path.name in rows.columns
    )
    with context.unasked():  # what was mentioned is noted already
        columns = {path: scope.column(path) for path in dict.fromkeys([*_paths(wanted, rows, span), *mentions])}
    return list(columns.values()), {column.name for path, column in columns.items() if path not in mentions}


def _paths(words: Sequence[str], rows: Rows, span: Span) -> Iterator[s.Expression]:
    """Those of the words, such as `dur` and `op.name`, that these rows have."""
    for word in words:
        name, _, member = word.partition(".")
        if name in rows.columns and not member:
            yield s.Name(span, name)
        elif name in rows.columns and rows.columns[name].origin is None:
            yield s.Member(span, s.Name(span, name), member)


def _role(column: Column, rows: Rows, everyday: set[str]) -> str:
    if column.key:
        return "key"
    if rows.grouped and rows.ranking and column.name == rows.ranking.name:
        return "ranking"
    return "everyday" if column.name in everyday else ""
