"""Checking an expression against the rows that it sees, and writing its SQL."""

from __future__ import annotations

import re
from dataclasses import replace

from sqlglot import exp

from traceql.language import functions, names, operators, paths, relations, sql, types
from traceql.language import syntax as s
from traceql.language.context import Context
from traceql.language.diagnostics import QueryError
from traceql.language.operators import Operand
from traceql.language.plan import Lean, Pins
from traceql.language.rows import Column, Rows, Value
from traceql.language.sql import Select
from traceql.language.types import Type

_LITERAL_BASES: dict[type, types.Base] = {bool: "boolean", int: "integer", float: "float", str: "text"}


class Scope:
    """The expressions of one SELECT over `rows`. Paths and nested queries add their joins to it."""

    follows_links = True

    def __init__(self, context: Context, rows: Rows, select: Select | None = None) -> None:
        self.context, self.rows = context, rows
        self.select = select or Select.everything(rows.table)
        self.found: list[Column] = []  # measures that were added to the grouping before
        self.windowed = False  # some expression looks at other rows, which SQL's WHERE does not allow

    def operand(self, expression: s.Expression) -> Operand:
        value = self.value(expression)
        if value.type.base == "tensors":
            value = paths.describe_tensors(self, value)
        return Operand(value, expression.span)

    def condition(self, expression: s.Expression) -> sql.Sql:
        return operators.condition(self.operand(expression))

    def column(self, expression: s.Expression, name: str | None = None) -> Column:
        """The expression as a column of this SELECT's result."""
        value = operators.settled(self.operand(expression).value)
        name = name or names.column_name(expression, self.rows)
        if isinstance(value.sql, exp.Column) and value.sql.table == sql.ROW and self.passes_columns:
            held = value.sql.name
        else:
            self.select.add(value.sql, held := self.context.fresh(name))
        known = self.rows.columns.get(expression.name) if isinstance(expression, s.Name) else None
        if known and known.sql == held:
            return replace(known, name=name)
        return Column(name, held, value.type, expression, counts=value.counts, adds=value.adds)

    @property
    def passes_columns(self) -> bool:
        return self.select.tree.expressions[0].is_star if self.select.tree.expressions else False

    @property
    def run_pins(self) -> Pins:
        """The pins that also hold for the rows that these link to."""
        return {name: values for name, values in self.rows.pins.items() if name == "run"}

    def joined(self, column: str, alias: str) -> sql.Sql:
        """A column of a row that was joined to each of these."""
        return sql.column(column, alias)

    def lean(self, column: str) -> None:
        """Record that the answer rests on a column of the rows' own view."""
        self.context.leans.append(Lean(self.rows.view.name, column, pins=self.rows.pins))

    def value(self, expression: s.Expression) -> Value:
        self.context.count_part(expression.span)
        if not self.rows.identity and not isinstance(expression, s.Literal | s.Name):
            for column in self.rows.columns.values():
                if column.origin == expression:
                    return column.value()
        if names.is_measure(expression, self.rows):
            return self.measure(expression)
        match expression:
            case s.Literal():
                return self._literal(expression)
            case s.Name():
                return self.name(expression)
            case s.Member() | s.Index():
                return paths.follow(self, expression)
            case s.Call():
                return functions.apply(self, expression)
            case s.Relation():
                return Value(relations.holds(self, expression), types.BOOLEAN)
            case s.Subquery(query=query):
                return self.query_value(query)
            case s.Binary(operator=operator, left=left, right=right):
                combine = operators.calculate if operator in "+-*/" else operators.compare
                return combine(self.operand(left), operator, self._right_side(expression, left, right))
            case s.Logic(operator="not", items=items):
                return Value(sql.negate(self.condition(items[0])), types.BOOLEAN)
            case s.Logic(operator=operator, items=items):
                return Value(sql.connect(operator, *map(self.condition, items)), types.BOOLEAN)
            case s.Is():
                return Value(self._is(expression), types.BOOLEAN)
            case s.In():
                return Value(self._in(expression), types.BOOLEAN)
            case s.ListOf(items=items):
                operands, kind = operators.alike(list(map(self.operand, items))) if items else ([], types.NULL)
                return Value(exp.Array(expressions=[item.value.sql for item in operands]), Type("list", item=kind))
        raise QueryError(expression.span, "`*` stands only in `show *`")

    def name(self, name: s.Name) -> Value:
        column = self.rows.columns.get(name.name)
        if column and column.type.base == "tensors":
            return Value(sql.column("id"), column.type)
        if column:
            if column.origin is None and not self.rows.grouped:
                self.lean(column.sql)
            return column.value()
        if name.name in self.context.names:
            return self.query_value(s.Query(name.span, name))
        if self.rows.measure and (measure := names.spelt_measure(name, self.rows)):
            return self.measure(measure)
        raise names.unknown_column(name, self.rows)

    def measure(self, expression: s.Expression) -> Value:
        """A measure where each row is worked on alone: it can only be one of the grouping that made the rows."""
        if isinstance(expression, s.Call) and expression.name == "share" and names.over_rows(expression, self.rows):
            return functions.share_of_rows(self, expression)
        if self.rows.measure is None:
            raise names.misplaced_measure(expression, self.rows)
        self.found.append(self.rows.measure(expression))
        return self.found[-1].value()

    def query_value(self, query: s.Query) -> Value:
        """A query of one measure, worked out for each row's own run."""
        rows = self.context.rows(query, across=self.rows.run is None)
        columns = [column for column in rows.columns.values() if not column.key]
        if not rows.single or len(columns) != 1:
            hint = f"End it with one measure and no `by`, as in `({rows.view.name} show count)`."
            raise QueryError(query.span, "this query gives more than one value", hint)
        [column] = columns
        if rows.run is None or self.rows.run is None:
            return Value(exp.Subquery(this=rows.pick(sql.column(column.sql))), column.type)
        inner, outer = rows.run, self.rows.run
        alias = self.select.join(
            object(),
            lambda: rows.pick(sql.named(sql.column(inner), "run"), sql.named(sql.column(column.sql), "value")),
            lambda alias: sql.operate(sql.column("run", alias), "=", sql.column(outer)),
        )
        node = self.joined("value", alias)
        return Value(sql.call("coalesce", node, sql.constant(0)) if column.counts else node, column.type)

    def _literal(self, literal: s.Literal) -> Value:
        if literal.value is None:
            return Value(exp.Null(), types.NULL, literal)
        value = literal.value
        if isinstance(value, int) and not -(2**63) <= value < 2**64:
            raise QueryError(literal.span, "this number is too large")
        base = next(base for python, base in _LITERAL_BASES.items() if isinstance(value, python))
        kind = Type(base, literal.unit, style="address" if isinstance(value, int) and value >= 2**63 else "")
        return Value(self.context.bind(value, kind.sql) if literal.bound else sql.constant(value), kind, literal)

    def _right_side(self, whole: s.Binary, left: s.Expression, right: s.Expression) -> Operand:
        """An unknown word that is compared with text was most likely meant as text."""
        try:
            return self.operand(right)
        except names.UnknownColumn as error:
            is_word = re.fullmatch(r"[\w.-]+", right.span.text)
            if is_word and whole.operator in ("=", "!=", "~", "!~") and self.value(left).type.base in ("text", "json"):
                hint = f'If it is text, put it in quotes: `"{right.span.text}"`.'
                raise QueryError(right.span, error.problem, hint) from None
            raise

    def _is(self, test: s.Is) -> sql.Sql:
        operand = self.operand(test.of)
        if test.test == "null":
            return sql.is_null(operand.value.sql)
        return sql.call(
            "isnan" if test.test == "nan" else "isfinite", sql.cast(operators.number(operand).value.sql, "DOUBLE")
        )

    def _in(self, test: s.In) -> sql.Sql:
        if isinstance(test.among, tuple):
            first, *rest = operators.comparable([self.operand(item) for item in (test.of, *test.among)])
            return sql.among(first.value.sql, [item.value.sql for item in rest])
        rows = self.context.rows(test.among, across=True)
        if len(rows.columns) != 1:
            raise QueryError(test.among.span, "this query gives more than one column", "End it with `show COLUMN`.")
        [column] = rows.columns.values()
        first, other = operators.comparable([self.operand(test.of), Operand(column.value(), test.among.span)])
        # A NULL among the values would make `not in` unknown for every row.
        return sql.among(
            first.value.sql, rows.pick(other.value.sql, where=sql.negate(sql.is_null(sql.again(other.value.sql))))
        )
