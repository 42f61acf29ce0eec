"""`compare run A to B`: the groups of two runs, side by side."""

from collections.abc import Sequence
from dataclasses import replace

from traceql.language import sql, types
from traceql.language import syntax as s
from traceql.language.context import Context
from traceql.language.diagnostics import QueryError, closest
from traceql.language.grouping import Grouping, with_unique_names
from traceql.language.rows import Column, Order, Rows
from traceql.language.sql import Select, Sql


def two_runs(context: Context, rows: Rows, compare: s.Compare) -> Rows:
    """The rows of the two runs alone."""
    if rows.run is None:
        raise QueryError(compare.span, "these rows no longer belong to a run", "Leave out `across runs`.")
    numbers = [_run_number(context, side) for side in (compare.before, compare.after)]
    rows.pins.setdefault("run", set(numbers))
    select = Select.everything(rows.table).where(sql.among(sql.column(rows.run), list(map(sql.constant, numbers))))
    return rows.then(select, context.fresh("two_runs"), across=False)


def side_by_side(grouping: Grouping, measures: Sequence[Column], ranking: Column, compare: s.Compare) -> Rows:
    context = grouping.context
    if not ranking.type.numeric:
        raise QueryError(
            compare.span,
            f"`{ranking.name}` is {ranking.type}, so it has no difference",
            "Put a number first in `show`.",
        )
    count, first_seen = grouping.count(compare.span), grouping.first_seen()
    groups, [run, *keys] = grouping.then(), grouping.keys
    held = list(dict.fromkeys(key.sql for key in keys))
    pairs = Select(groups.table, *map(sql.column, held)).group(list(map(sql.column, held)))
    pairs.add(sql.call("min", sql.column(first_seen.sql)), first_seen.sql)

    def in_run(column: Column, side: s.Literal) -> Sql:
        is_run = sql.operate(sql.column(run.sql), "=", sql.constant(_run_number(context, side)))
        return sql.only(sql.call("any_value", sql.column(column.sql)), is_run)

    def both(column: Column, prefix: str) -> list[Column]:
        made = []
        for word, side in (("before", compare.before), ("after", compare.after)):
            node = in_run(column, side)
            if column.adds:  # 0 where the group is absent; a sum of what the log does not record stays NULL
                node = sql.when(sql.is_null(in_run(count, side)), sql.constant(0), node)
            made.append(_added(context, pairs, node, prefix + word, column.type, compare))
        return made

    before, after = both(ranking, "")
    others = [
        side
        for column in (count, *measures)
        for side in both(column, f"{column.name}_")
        if column is count or column.sql not in (count.sql, ranking.sql)
    ]
    rows = groups.then(pairs, context.fresh("pairs"))

    changes = Select.everything(rows.table)
    change = sql.operate(sql.column(after.sql), "-", sql.column(before.sql))
    delta = _added(
        context,
        changes,
        change,
        "delta",
        replace(ranking.type, base="float" if ranking.type.base == "float" else "integer"),
        compare,
    )
    quotient = sql.operate(sql.column(after.sql), "/", sql.call("nullif", sql.column(before.sql), sql.constant(0)))
    ratio = _added(context, changes, quotient, "ratio", types.FLOAT, compare)
    size = _added(context, changes, sql.call("abs", change.copy()), "delta", delta.type, compare)
    return rows.then(
        changes,
        context.fresh("changes"),
        columns=with_unique_names([*keys, before, after, delta, ratio, *others]),
        order=(Order(size.sql, size.type, descending=True), first_seen),
        run=None,
        single=not keys,
        ranking=size,
        explicit=True,
    )


def _added(context: Context, select: Select, node: Sql, name: str, kind: types.Type, compare: s.Compare) -> Column:
    select.add(node, held := context.fresh(name))
    return Column(name, held, kind, s.Name(compare.span, name))


def _run_number(context: Context, side: s.Literal) -> int:
    runs = context.loaded.runs
    found = [run.number for run in runs if side.value in (run.number, run.label)]
    if len(found) == 1:
        return found[0]
    if found:
        hint = f"Name one by its number: {', '.join(map(str, found))}."
        raise QueryError(side.span, f"{len(found)} runs are labelled `{side.value}`", hint)
    near = closest(str(side.value), [run.label for run in runs])
    listed = ", ".join(f"{run.number} ({run.label})" for run in runs) or "none"
    hint = (
        f'Did you mean "{near}"?'
        if near
        else f"The runs are: {listed}." + " Load another to compare with." * (len(runs) < 2)
    )
    raise QueryError(side.span, f"there is no run `{side.value}`", hint)
