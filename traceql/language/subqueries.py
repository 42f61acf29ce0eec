"""A query that stands for a value, or for a list of them."""

from sqlglot import exp

from traceql.language import operators, sql
from traceql.language import syntax as s
from traceql.language.context import Setting
from traceql.language.diagnostics import QueryError
from traceql.language.operands import Operand
from traceql.language.rows import Value
from traceql.language.scope import Scope


def value_of(scope: Scope, query: s.Query) -> Value:
    """A query of one measure, worked out for each row's own run."""
    setting = Setting(scope.rows.run is None, scope.run_pins, own_run=scope.rows.view.name != "runs")
    rows = scope.context.rows(query, setting)
    columns = [column for column in rows.columns.values() if not column.key]
    one_per_row = rows.run is None or scope.rows.run is not None or not scope.context.several_runs
    if not rows.single or not one_per_row or len(columns) != 1:
        hint = f"End it with one measure and no `by`, as in `({rows.view.name} show count)`."
        raise QueryError(query.span, "this query gives more than one value", hint)
    [column] = columns
    if rows.run is None or scope.rows.run is None:
        return Value(exp.Subquery(this=rows.pick(sql.column(column.sql))), column.type)
    values = rows.pick(sql.named(sql.column(rows.run), "run"), sql.named(sql.column(column.sql), "value"))
    node = scope.joined("value", scope.join(query.span, object(), values, "run", sql.column(scope.rows.run)))
    return Value(sql.call("coalesce", node, sql.constant(0)) if column.counts else node, column.type)


def is_among(scope: Scope, subject: s.Expression, query: s.Query) -> sql.Sql:
    """`x in (QUERY)`, with the values of all runs."""
    rows = scope.context.rows(query, Setting(across=True, pins={}))
    if len(rows.columns) != 1:
        raise QueryError(query.span, "this query gives more than one column", "End it with `show COLUMN`.")
    [column] = rows.columns.values()
    first, other = operators.comparable([scope.operand(subject), Operand(column.value(), query.span)])
    # A NULL among the values would make `not in` unknown for every row.
    return sql.among(first.value.sql, rows.pick(other.value.sql, where=sql.is_known(sql.again(other.value.sql))))
