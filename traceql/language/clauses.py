"""The clauses of a query, applied left to right."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from sqlglot import exp

from traceql.language import comparing, names, sql
from traceql.language import syntax as s
from traceql.language.catalog import VIEWS
from traceql.language.context import Context
from traceql.language.diagnostics import QueryError, suggest
from traceql.language.grouping import Grouping, grouping_keys, keeps_runs_apart, with_unique_names
from traceql.language.plan import Lean
from traceql.language.rows import Column, Order, Rows, order_terms
from traceql.language.scope import Scope
from traceql.language.sql import Select
from traceql.language.units import PLAIN

MAX_CLAUSES = 100


def compile_rows(context: Context, query: s.Query, across: bool) -> Rows:
    context.count_part(query.span)
    rows = _source(context, query.source, across)
    if any(isinstance(clause, s.Across) for clause in query.clauses):
        rows = replace(rows, across=True)
    clauses: list[s.Clause] = [clause for clause in query.clauses if not isinstance(clause, s.Across)]
    while clauses:
        context.count_part(clauses[0].span)
        if len(rows.steps) > MAX_CLAUSES:
            raise QueryError(clauses[0].span, f"this query has more than {MAX_CLAUSES} steps")
        match clauses.pop(0):
            case s.Where() as where:
                rows = _where(context, rows, where)
            case s.With(items=items):
                for item in items:  # one at a time, so that each can use those before it
                    rows = _with(context, rows, item)
            case s.By() as by:
                show = clauses.pop(0) if clauses and isinstance(clauses[0], s.Show) else None
                rows = _group(context, rows, by, by.keys, show, clauses)  # type: ignore[arg-type]
            case s.Show() as show:
                rows = (
                    _group(context, rows, show, (), show, clauses)
                    if _measures(rows, show)
                    else _show(context, rows, show)
                )
            case s.Sort() as sort:
                rows = _sort(context, rows, sort)
            case s.Top() as top:
                rows = _top(context, rows, top)
            case s.Limit(count=count):
                rows = _first(context, rows, _amount(count))
            case s.Compare(span=span):
                hint = "Write `by name compare run 1 to 2`. `where`, `sort` and `top` can follow it."
                raise QueryError(span, "`compare` comes straight after `by` and its `show`", hint)
            case s.Plot(span=span) if clauses:
                raise QueryError(span, "`plot` comes last")
    return rows


def _source(context: Context, source: s.Name | s.Query, across: bool) -> Rows:
    if isinstance(source, s.Query):
        return context.rows(source, across)
    if named := context.names.get(source.name):
        outer, context.names = context.names, named.earlier
        try:
            return context.rows(named.query, across)
        finally:
            context.names = outer
    if source.name not in VIEWS:
        raise QueryError(
            source.span,
            f"there is no view `{source.span.text}`",
            suggest(source.name, [*context.names, *VIEWS], "views"),
        )
    rows = replace(Rows.of(VIEWS[source.name]), across=across)
    context.reserve(list(rows.columns))
    context.leans.append(Lean(source.name, pins=rows.pins))
    return rows


def _after(scope: Scope, step: str, used: Sequence[s.Expression], **changes: object) -> Rows:
    """The rows after the scope's SELECT. What the clause `used` will be shown, unless a `show` says otherwise."""
    rows = scope.rows
    if not rows.explicit:
        added = [column for column in scope.found if all(column.sql != known.sql for known in rows.columns.values())]
        rows = replace(rows, columns=with_unique_names([*rows.columns.values(), *added])) if added else rows
    rows = replace(rows, mentions=(*rows.mentions, *(path for expression in used for path in _paths(expression))))
    if len(scope.select.tree.expressions) == 1 and scope.select.tree.args.keys() <= {"expressions", "from_"}:
        return replace(rows, **changes)  # type: ignore[arg-type]
    return rows.then(scope.select, scope.context.fresh(step), **changes)


def _paths(expression: s.Expression) -> Iterator[s.Expression]:
    if isinstance(expression, s.Name | s.Member | s.Index) or (
        isinstance(expression, s.Call) and expression.name == "overlap"
    ):
        yield expression
    elif not (isinstance(expression, s.Call) and expression.name == "nearest"):
        for operand in expression.operands():
            yield from _paths(operand)


def _where(context: Context, rows: Rows, where: s.Where) -> Rows:
    terms = (
        where.condition.items
        if isinstance(where.condition, s.Logic) and where.condition.operator == "and"
        else [where.condition]
    )
    for term in terms if rows.identity else ():
        _pin(rows, term)
    scope = Scope(context, rows)
    condition = scope.condition(where.condition)
    if scope.windowed:
        scope.select.tree.set("qualify", exp.Qualify(this=condition))
    else:
        scope.select.where(condition)
    tests = [part for part in where.condition.walk() if isinstance(part, s.Binary) and part.operator not in "+-*/"]
    compared = [path.name for test in tests for path in _paths(test) if isinstance(path, s.Name)]
    return _after(scope, "filtered", [where.condition], compared=tuple(dict.fromkeys([*rows.compared, *compared])))


def _pin(rows: Rows, term: s.Expression) -> None:
    """Note `run = 1` and the like, so that what other rows lack earns no note."""
    match term:
        case s.Binary(operator="=", left=s.Name(name=name), right=s.Literal(value=value)):
            values = {value}
        case s.In(of=s.Name(name=name), among=tuple(items)) if all(isinstance(item, s.Literal) for item in items):
            values = {item.value for item in items}  # type: ignore[attr-defined]
        case _:
            return
    if name in rows.columns and rows.columns[name].origin is None:
        rows.pins[name] = values


def _with(context: Context, rows: Rows, item: s.Item) -> Rows:
    scope = Scope(context, rows)
    column = replace(scope.column(item.expression, item.name), origin=item.expression, key=False)
    rows = _after(scope, "extended", [s.Name(item.expression.span, column.name.lower())])
    return replace(rows, columns={**rows.columns, column.name.lower(): column})


def _measures(rows: Rows, show: s.Show) -> bool:
    """Whether this `show` measures all the rows, as opposed to picking columns."""
    parts = [[part for part in item.expression.walk() if names.is_measure(part, rows)] for item in show.items]
    new = [[part for part in found if names.over_rows(part, rows)] for found in parts]
    if all(new):
        return True
    return rows.measure is None and any(getattr(part, "name", "") != "share" for found in new for part in found)


def _show(context: Context, rows: Rows, show: s.Show) -> Rows:
    scope, columns = Scope(context, rows), list[Column]()
    for item in show.items:
        if isinstance(item.expression, s.Star):
            columns += [column for column in rows.columns.values() if column.type.base != "tensors"]
        else:
            columns.append(scope.column(item.expression, item.name))
    held = rows.ranking.sql if rows.ranking else rows.view.quantity
    measured = [
        column for column in columns if column.type.unit != PLAIN and column.sql not in ("start", "end", "clock")
    ]
    ranking = next((column for column in columns if column.sql == held), None) or next(iter(measured), rows.ranking)
    return replace(
        _after(scope, "shown", []), columns=with_unique_names(columns), identity=False, explicit=True, ranking=ranking
    )


def _group(
    context: Context, rows: Rows, clause: s.Node, keys: Sequence[s.Item], show: s.Show | None, rest: list[s.Clause]
) -> Rows:
    compare = rest.pop(0) if rest and isinstance(rest[0], s.Compare) else None
    if isinstance(compare, s.Compare):
        rows = comparing.two_runs(context, rows, compare)
    grouping = Grouping(context, rows, keys, by_run=bool(compare) or keeps_runs_apart(context, rows))
    measures, ranking = [], None
    for item in show.items if show else ():
        if isinstance(item.expression, s.Star):
            measures += grouping.default_measures(item.expression.span)
            ranking = ranking or grouping.default_ranking(measures)
        elif item.name or not grouping.is_key(item.expression):
            measures.append(grouping.add(item.expression, item.name))
    if show is None:
        measures = grouping.default_measures(clause.span)
        ranking = grouping.default_ranking(measures)
    ranking = ranking or (measures[0] if measures else grouping.count(clause.span))
    if isinstance(compare, s.Compare):
        return comparing.side_by_side(grouping, measures, ranking, compare)
    return grouping.finish(measures, ranking, explicit=show is not None)


def _sort(context: Context, rows: Rows, sort: s.Sort) -> Rows:
    scope, order = Scope(context, rows), []
    for key, descending in sort.keys:
        if isinstance(key, s.Literal):
            raise QueryError(
                key.span, "this is the same for every row, so it sorts nothing", "Name a column, without quotes."
            )
        column = scope.column(key)
        order.append(Order(column.sql, column.type, descending))
    return _after(scope, "sorted", [key for key, _ in sort.keys], order=(*order, *rows.order))


def _top(context: Context, rows: Rows, top: s.Top) -> Rows:
    scope, count = Scope(context, rows), _amount(top.count)
    ranking = scope.column(top.by) if top.by else _default_ranking(scope, top)
    if top.by and not ranking.type.numeric and ranking.type.base != "json" and not ranking.type.numerals:
        word = top.by.span.text
        hint = (
            f"For the largest groups, write `by {word} top {count}`; to group the largest, `top {count} | by {word}`."
        )
        raise QueryError(top.by.span, f"`top` ranks by a number, but `{word}` is {ranking.type}", hint)
    kind = replace(ranking.type, base="json") if ranking.type.numerals else ranking.type
    order = (Order(ranking.sql, kind, descending=True), *rows.order)
    by_run = keeps_runs_apart(context, rows)
    keys = grouping_keys(scope, [s.Item(key) for key in top.per], by_run) if top.per else []
    rows = _after(scope, "ranked", [*top.per, *([top.by] if top.by else [])], order=order)
    if not keys:
        return _first(context, rows, count)
    place = sql.over(sql.call("row_number"), [sql.column(key.sql) for key in keys], order_terms(order))
    select = Select.everything(rows.table)
    select.tree.set("qualify", exp.Qualify(this=sql.operate(place, "<=", sql.constant(count))))
    return rows.then(select, context.fresh("top"), order=(*(Order(key.sql, key.type) for key in keys), *order))


def _default_ranking(scope: Scope, top: s.Top) -> Column:
    rows, quantity = scope.rows, scope.rows.view.quantity
    if rows.ranking:
        return rows.ranking
    if quantity and rows.identity:
        return scope.column(s.Name(top.span, quantity))
    if quantity:
        scope.lean(quantity)
        return Column(quantity, quantity, rows.view.fields[quantity].type)
    raise QueryError(
        top.span,
        f"`{rows.view.name}` has nothing to rank by on its own",
        f"Write `{top.span.text} by COLUMN`, or use `limit`.",
    )


def _first(context: Context, rows: Rows, count: int) -> Rows:
    return rows.then(Select.everything(rows.table).order(order_terms(rows.order), count), context.fresh("first"))


def _amount(count: s.Literal) -> int:
    if type(count.value) is not int or count.unit != PLAIN or count.value < 0:
        raise QueryError(count.span, "a number of rows is a whole number with no unit")
    return min(count.value, 2**61)
