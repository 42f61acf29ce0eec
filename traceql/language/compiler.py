"""A query to a plan: its SQL tree, its columns, and what it leans on."""

from collections.abc import Mapping, Sequence

from traceql.language import sql
from traceql.language import syntax as s
from traceql.language.clauses import compile_rows
from traceql.language.context import Context, Named
from traceql.language.diagnostics import QueryError, Span
from traceql.language.grouping import with_unique_names
from traceql.language.plan import Loaded, Output, Plan
from traceql.language.rows import Column, Rows, order_terms
from traceql.language.scope import Scope
from traceql.language.sql import Select

_TIMELINE = ("name", "start", "dur", "device", "stream", "thread")


def compile_query(
    query: s.Query, loaded: Loaded, names: Mapping[str, Named], event_columns: Sequence[str] = ()
) -> Plan:
    """With `event_columns`, the query must give events, and the plan gives those columns in place of its own."""
    context = Context(loaded, names, compile_rows)
    rows = context.rows(query)
    chart = next((clause.chart for clause in query.clauses if isinstance(clause, s.Plot)), None)
    scope, roles = Scope(context, rows), dict[str, str]()
    if event_columns:
        if rows.grouped or rows.view.family != "events":
            raise QueryError(
                query.span, "this query does not give events", "Use `events`, `ops` or the like, without `by`."
            )
        columns = [Column(name, name, rows.view.fields[name].type) for name in event_columns]
    elif rows.identity:
        columns, roles = _usual_columns(scope, chart)
    else:
        columns = list(rows.columns.values())
    if len(scope.select.tree.expressions) > 1:
        rows = rows.then(scope.select, context.fresh("mentioned"))
    columns = list(with_unique_names(columns).values())
    select = Select(rows.table, *(sql.named(sql.column(column.sql), column.name) for column in columns))
    outputs = [
        Output(column.name, column.type, _role(column, rows) or roles.get(column.name, "")) for column in columns
    ]
    return Plan(rows.finish(select.order(order_terms(rows.order))), context.values, outputs, context.leans, chart)


def _usual_columns(scope: Scope, chart: str | None) -> tuple[list[Column], dict[str, str]]:
    """The view's everyday columns, then those that the query mentions."""
    rows, context = scope.rows, scope.context
    span = Span("", 0, 0)
    wanted = ["run"] * context.several_runs + ["rank"] * context.several_ranks + list(rows.view.everyday)
    wanted += _TIMELINE if chart in ("auto", "timeline") else ()
    everyday = [
        s.Name(span, word)
        if word.isidentifier()
        else s.Member(span, s.Name(span, word.split(".")[0]), word.split(".")[1])
        for word in wanted
        if word.split(".")[0] in rows.columns
    ]
    mentions = [path for path in rows.mentions if not isinstance(path, s.Name) or path.name in rows.columns]
    leans = len(context.leans)
    columns = {path: scope.column(path) for path in dict.fromkeys([*everyday, *mentions])}
    del context.leans[leans:]  # what was mentioned is noted already, and nobody asked for the rest
    return list(columns.values()), {column.name: "everyday" for path, column in columns.items() if path not in mentions}


def _role(column: Column, rows: Rows) -> str:
    ranking = rows.ranking.name if rows.ranking and rows.grouped else None
    return "key" if column.key else "ranking" if column.name == ranking else ""
