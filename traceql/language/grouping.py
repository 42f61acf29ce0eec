"""`by`: keys, measures, and the order of the groups."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from sqlglot import exp

from traceql.language import functions, names, operators, sql, types
from traceql.language import syntax as s
from traceql.language.context import Context
from traceql.language.diagnostics import QueryError, Span
from traceql.language.rows import Column, Order, Rows, Value, order_terms
from traceql.language.scope import Scope
from traceql.language.sql import Select, Sql
from traceql.language.types import Type

_WITHIN_A_RANK = ("stream", "thread", "device")


def grouping_keys(scope: Scope, items: Sequence[s.Item], by_run: bool) -> list[Column]:
    """The keys that were written, after the run and the rank where groups would otherwise mix them."""
    rows, context = scope.rows, scope.context
    keys = [replace(scope.column(item.expression, item.name), key=True, origin=item.expression) for item in items]
    words = [getattr(item.expression, "name", None) or getattr(item.expression, "key", "").lower() for item in items]
    by_rank = context.several_ranks and any(word in _WITHIN_A_RANK for word in words)
    for name, held, wanted in (("rank", rows.rank, by_rank), ("run", rows.run, by_run)):
        if wanted and held:
            written = next((key for key in keys if key.sql == held), None)
            if written is None or name == "run":
                first = written or Column(name, held, types.INTEGER, s.Name(Span(name, 0, len(name)), name), key=True)
                keys = [first, *(key for key in keys if key is not written)]
    return keys


def keeps_runs_apart(context: Context, rows: Rows) -> bool:
    return context.several_runs and not rows.across and rows.view.name != "runs"


def with_unique_names(columns: Iterable[Column]) -> dict[str, Column]:
    unique: dict[str, Column] = {}
    for column in columns:
        name, number = column.name, 1
        while name.lower() in unique:
            number += 1
            name = f"{column.name}_{number}"
        unique[name.lower()] = replace(column, name=name)
    return unique


class Grouping(Scope):
    """The scope of the measures. It stays open, so that a later `sort max(self)` can add one."""

    follows_links = False

    def __init__(self, context: Context, rows: Rows, items: Sequence[s.Item], by_run: bool) -> None:
        self._before = Scope(context, rows)  # adds the keys and what the measures need from window functions
        self.keys = grouping_keys(self._before, items, by_run)
        self._keyed = rows.then(self._before.select, context.fresh("keyed"))
        held = list(dict.fromkeys(key.sql for key in self.keys))
        select = Select(self._keyed.table, *map(sql.column, held)).group(list(map(sql.column, held)))
        run, rank = (name if name in held else None for name in (rows.run, rows.rank))
        super().__init__(
            context,
            replace(
                rows,
                columns=with_unique_names(self.keys),
                identity=False,
                grouped=True,
                run=run,
                rank=rank,
                measure=None,
            ),
            select,
        )
        self._each = Scope(context, self._keyed, select)  # for what stands inside a measure
        self._measures: list[Column] = []
        self._place: str | None = None

    def add(self, expression: s.Expression, name: str | None = None) -> Column:
        """A column made of measures and keys."""
        if isinstance(expression, s.Name) and names.is_measure(expression, self.rows):
            expression = s.Call(expression.span, expression.name, ())
        name = name or names.column_name(expression, self._keyed)
        column = next((known for known in self._measures if known.origin == expression), None)
        if column is None:
            self._measures.append(column := replace(self.column(expression, name), origin=expression, key=False))
        return replace(column, name=name)

    def is_key(self, expression: s.Expression) -> bool:
        return any(expression in (key.origin, s.Name(expression.span, key.name.lower())) for key in self.keys)

    def count(self, span: Span) -> Column:
        return self.add(s.Call(span, "count", ()))

    def default_measures(self, span: Span) -> list[Column]:
        rows = self._keyed
        own = rows.view.measures if not rows.grouped else ()
        wanted = [
            (function, name) for function, name in own if name in rows.columns and rows.columns[name].type.numeric
        ]
        extra = [name for name in rows.compared if name in rows.columns and rows.columns[name].type.whole_units]
        extra = [
            name
            for name in extra
            if name not in ("start", "end", "clock") and all(name != known for _, known in wanted)
        ]
        wanted += [(function, name) for name in extra for function in ("sum", "max")]
        given = [name for _, name in wanted if rows.columns[name].origin is None and not rows.grouped]
        missing = set(given) - self.context.loaded.recorded(rows.view.name, [rows.columns[name].sql for name in given])
        leans = len(self.context.leans)
        measures = [
            self.add(s.Call(span, function, (s.Name(span, name),))) for function, name in wanted if name not in missing
        ]
        del self.context.leans[leans:]  # nobody asked for these, so one run's lack of them needs no note
        return [self.count(span), *measures]

    def default_ranking(self, measures: Sequence[Column]) -> Column:
        return next((column for column in measures if column.name == f"sum_{self.rows.view.quantity}"), measures[0])

    def first_seen(self) -> Order:
        """Where each group's first row stood, which breaks ties."""
        self.select.add(sql.call("min", self._position()), name := self.context.fresh("first_seen"))
        return Order(name)

    def finish(self, measures: Sequence[Column], ranking: Column, explicit: bool) -> Rows:
        run = [key for key in self.keys[:1] if key.sql == self.rows.run]
        if all(key.type.numeric for key in self.keys):
            order = [Order(key.sql, key.type) for key in self.keys]
        else:
            order = [*(Order(key.sql) for key in run), Order(ranking.sql, ranking.type, True), self.first_seen()]
        return self.then(
            columns=with_unique_names([*self.keys, *measures]),
            order=tuple(order),
            single=len(self.keys) == len(run),
            ranking=ranking,
            explicit=explicit,
            measure=self.add,
        )

    def then(self, **changes: object) -> Rows:
        rows = replace(self.rows, steps=self._keyed.steps, mentions=(), compared=())
        return rows.then(self.select, self.context.fresh("groups"), **changes)

    # What may stand outside a measure

    def name(self, name: s.Name) -> Value:
        if key := next((key for key in self.keys if key.origin == name), None):
            return key.value()
        if name.name in self.rows.columns or name.name not in self._keyed.columns:
            if name.name not in self.rows.columns and (measure := names.spelt_measure(name, self._keyed)):
                return self.measure(measure)
            known = name.name in self.rows.columns or name.name in self.context.names
            return super().name(name) if known else self._each.name(name)
        word = name.span.text
        example = f"max({word})" if self._keyed.columns[name.name].type.numeric else f"first({word})"
        hint = f"To group by it, write `by {word}` before `show`; for one value of it, `{example}`."
        raise QueryError(name.span, f"`{word}` belongs to one row, but a measure is of many", hint)

    def joined(self, column: str, alias: str) -> Sql:
        return sql.call(
            "any_value", super().joined(column, alias)
        )  # what a key leads to is the same for the whole group

    # The measures

    def measure(self, expression: s.Expression) -> Value:
        call = expression if isinstance(expression, s.Call) else s.Call(expression.span, expression.name, ())  # type: ignore[attr-defined]
        counts = {"count": range(2), "busy": range(1), "percentile": range(2, 3)}.get(call.name, range(1, 2))
        example = {"count": "count(dur > 1ms)", "busy": "busy", "percentile": "percentile(dur, 99.9)"}
        functions.check_arguments(call, counts, example.get(call.name, f"{call.name}(dur)"))
        if call.name == "busy":
            return self._busy(call)
        if not call.arguments:
            return Value(sql.call("count", exp.Star()), types.INTEGER, counts=True, adds=True)
        if call.name == "share":
            return self._share(call)
        inner = next((part for part in call.arguments[0].walk() if names.is_measure(part, self._keyed)), None)
        if inner and not (self._keyed.measure and not names.over_rows(inner, self._keyed)):
            hint = f"Group first, then measure the groups: `by KEY show {inner.span.text} as x | show {call.name}(x)`."
            raise QueryError(inner.span, "a measure cannot stand inside another", hint)
        return self._aggregate(call, self._each.operand(call.arguments[0]))

    def _aggregate(self, call: s.Call, operand: operators.Operand) -> Value:
        node, kind = operand.value.sql, operand.type
        if call.name == "count":
            node = sql.only(sql.call("count", exp.Star()), node) if kind.base == "boolean" else sql.call("count", node)
            return Value(node, types.INTEGER, counts=True, adds=True)
        if call.name == "distinct":
            return Value(sql.call("count", exp.Distinct(expressions=[node])), types.INTEGER, counts=True, adds=True)
        if call.name in ("first", "last"):
            return Value(
                sql.call("arg_min_null" if call.name == "first" else "arg_max_null", node, self._position()), kind
            )
        if call.name in ("min", "max") and kind.base not in ("float", "json") and not kind.numerals:
            return Value(sql.call(call.name, node), kind)
        if kind.base == "boolean":
            node, kind = sql.cast(node, "BIGINT"), types.INTEGER
        else:
            node, kind = (number := operators.number(operand)).value.sql, number.type
        if call.name == "sum":
            total = sql.call("sum", node)
            exact = kind.base != "float"
            return Value(
                sql.cast(total, "BIGINT") if exact else total,
                Type("integer" if exact else "float", kind.unit, style=kind.style),
                adds=True,
            )
        result = Type("float", kind.unit, style="" if call.name == "stddev" or kind.style == "address" else kind.style)
        if call.name in ("avg", "stddev"):
            return Value(sql.call("avg" if call.name == "avg" else "stddev_samp", node), result)
        ranked = (
            sql.call(call.name, node)
            if call.name in ("min", "max")
            else sql.call("quantile_cont", node, _fraction(call))
        )
        if kind.base == "float":  # NaN has no place among the numbers, so it counts only where there is nothing else
            numbers = sql.only(sql.again(ranked), sql.negate(sql.call("isnan", sql.again(node))))
            ranked = sql.call("coalesce", numbers, sql.call("max", sql.again(node)))
        return Value(ranked, result)

    def _share(self, call: s.Call) -> Value:
        [part] = call.arguments
        if not any(names.is_measure(inner, self._keyed) for inner in part.walk()):
            part = s.Call(part.span, "sum", (part,))
        if any(isinstance(inner, s.Call) and inner.name == "share" for inner in part.walk()):
            raise QueryError(part.span, "`share` cannot stand inside `share`")
        run = None if self.rows.across else self.rows.run
        return replace(functions.share(operators.number(self.operand(part)).value.sql, run), adds=True)

    def _busy(self, call: s.Call) -> Value:
        """In order of start, each row adds the part of it that lies past the end of all the rows before."""
        rows = self._keyed
        if rows.grouped or "end" not in rows.view.fields:
            raise QueryError(call.span, "`busy` needs rows with a start and an end")
        self._each.lean("dur")
        made = {node.alias: node.this for node in self._before.select.tree.expressions if node.alias}
        held = dict.fromkeys(["run", "rank", *(key.sql for key in self.keys)])
        lanes = [sql.again(made[name]) if name in made else sql.column(name) for name in held]
        reach = sql.over(sql.call("max", sql.column("end")), lanes, [sql.column("start")], earlier_rows=True)
        self._before.select.add(reach, name := self.context.fresh("reach"))
        fresh_from = sql.call("least", sql.column("end"), sql.call("greatest", sql.column("start"), sql.column(name)))
        return Value(
            sql.cast(sql.call("sum", sql.operate(sql.column("end"), "-", fresh_from)), "BIGINT"),
            types.NANOSECONDS,
            adds=True,
        )

    def _position(self) -> Sql:
        """One number that rises with the order of the rows."""
        order = self._keyed.order
        if order == (Order(self._keyed.view.key),) and not self._keyed.grouped:
            return sql.column(order[0].sql)
        if self._place is None:
            self._place = self.context.fresh("position")
            self._before.select.add(sql.over(sql.call("row_number"), [], order_terms(order)), self._place)
        return sql.column(self._place)


def _fraction(call: s.Call) -> Sql:
    if call.name != "percentile":
        return sql.constant(names.PERCENTILES[call.name] / 100)
    level = call.arguments[1]
    if not isinstance(level, s.Literal) or not isinstance(level.value, int | float) or not 0 <= level.value <= 100:
        raise QueryError(level.span, "a percentile is a number from 0 to 100", "Write `percentile(dur, 99.9)`.")
    return sql.constant(float(level.value) if level.span.text.endswith("%") and level.value <= 1 else level.value / 100)
