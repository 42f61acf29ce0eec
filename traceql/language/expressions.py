"""Checking an expression against the rows that it sees, and writing its SQL."""

import re

from sqlglot import exp

from traceql.language import (
    functions,
    measures,
    names,
    operands,
    operators,
    paths,
    relations,
    sql,
    subqueries,
    types,
    unknowns,
)
from traceql.language import syntax as s
from traceql.language.context import PARTS
from traceql.language.diagnostics import QueryError
from traceql.language.operands import Operand
from traceql.language.rows import Value
from traceql.language.scope import Scope
from traceql.language.sql import Sql
from traceql.language.types import Type

_LITERAL_BASES: dict[type, types.Base] = {bool: "boolean", int: "integer", float: "float", str: "text"}


class RowScope(Scope):
    """Expressions that are worked out for each row alone."""

    def operand(self, expression: s.Expression) -> Operand:
        value = self.value(expression)
        if value.type.base == "tensors":
            value = paths.shapes_of(self, expression.span, value)
        return Operand(value, expression.span)

    def value(self, expression: s.Expression) -> Value:
        self.context.count(PARTS, expression.span)
        if column := self.computed(expression):
            return column.value()
        if measure := names.as_measure(expression, self.rows):
            return self.measure(measure)
        match expression:
            case s.Literal():
                return self._literal(expression)
            case s.Name():
                return self.name(expression)
            case s.Member() | s.Index():
                return paths.follow(self, expression)
            case s.Call():
                return functions.apply(self, expression)
            case s.Subquery(query=query):
                return subqueries.value_of(self, query)
            case s.ListOf(items=items):
                alike, kind = operands.alike([self.operand(item) for item in items]) if items else ([], types.NULL)
                return Value(exp.Array(expressions=[item.value.sql for item in alike]), Type("list", item=kind))
            case s.Binary(operator=operator, left=left, right=right) if expression.calculates:
                return operators.calculate(self.operand(left), operator, self.operand(right))
        return Value(self._test(expression), types.BOOLEAN)

    def _test(self, test: s.Expression) -> Sql:
        match test:
            case s.Binary():
                return self._comparison(test)
            case s.Logic(operator="not", items=(item,)):
                return sql.negate(self.condition(item))
            case s.Logic(operator=operator, items=items):
                return sql.connect(operator, *map(self.condition, items))
            case s.Is(of=subject, test="null"):
                return sql.is_null(self.operand(subject).value.sql)
            case s.Is(of=subject, test=word):
                return sql.call(f"is{word}", sql.cast(operands.number(self.operand(subject)).value.sql, "DOUBLE"))
            case s.In(of=subject, among=s.Query() as query):
                return subqueries.is_among(self, subject, query)
            case s.In(of=subject, among=(s.Name(name=name) as source,)) if self._is_query(name):
                return subqueries.is_among(self, subject, s.Query(source.span, source))
            case s.In(of=subject, among=tuple(items)):
                first = self.operand(subject)
                return operators.equals(first, [self._compared_with(first, item) for item in items])
            case s.Relation():
                return relations.holds(self, test)
        raise QueryError(test.span, "`*` stands only in `show *`")

    def name(self, name: s.Name) -> Value:
        rows = self.rows
        if column := rows.columns.get(name.name):
            if column.type.base == "tensors":
                return Value(sql.column("id"), column.type)
            if column.origin is None and not rows.grouped:
                self.lean(column.sql)
            return column.value()
        if self._is_query(name.name):
            return subqueries.value_of(self, s.Query(name.span, name))
        if name.name == "run" and rows.grouped and not self.context.several_runs:
            return Value(sql.constant(1), types.INTEGER)  # so that a query written for several runs works on one
        if rows.measure and (measure := names.spelt_measure(name, rows)):
            return self.measure(measure)
        raise unknowns.column(name, rows)

    def measure(self, call: s.Call) -> Value:
        """Here a measure can only be each row's share, or one of the grouping that made the rows."""
        if call.name == "share" and names.over_rows(call, self.rows):
            measures.check_arguments(call)
            if any(inner.name == "share" for inner in names.measures_in(call.arguments[0], self.rows)):
                raise QueryError(call.arguments[0].span, "`share` cannot stand inside `share`")
            self.windowed = True
            return measures.share(operands.number(self.operand(call.arguments[0])).value.sql, self.rows)
        if self.rows.measure is None:
            raise unknowns.misplaced_measure(call, self.rows)
        self.late_measures.append(self.rows.measure(call))
        return self.late_measures[-1].value()

    def _is_query(self, name: str) -> bool:
        return name in self.context.names and name not in self.rows.columns

    def _literal(self, literal: s.Literal) -> Value:
        value = literal.value
        if value is None:
            return Value(exp.Null(), types.NULL, literal)
        if isinstance(value, int) and not -(2**63) < value < 2**64:
            raise QueryError(literal.span, "this number is too large")
        base = next(base for python, base in _LITERAL_BASES.items() if isinstance(value, python))
        kind = Type(base, literal.unit, style="address" if isinstance(value, int) and value >= 2**63 else "")
        return Value(self.context.bind(value, kind.sql) if literal.bound else sql.constant(value), kind, literal)

    def _comparison(self, test: s.Binary) -> Sql:
        if isinstance(test.right, s.Literal):
            unknowns.reject_quoted_column(test.left, self.rows)
        left = self.operand(test.left)
        return operators.compare(left, test.operator, self._compared_with(left, test.right))

    def _compared_with(self, left: Operand, right: s.Expression) -> Operand:
        """An unknown word that is compared with text was most likely meant as text."""
        try:
            return self.operand(right)
        except unknowns.UnknownColumn as error:
            word = right.span.text
            if left.type.base in ("text", "json") and re.fullmatch(r"(?i)(?!none$|nan$)[\w./-]+", word):
                raise QueryError(right.span, error.problem, f'If it is text, put it in quotes: `"{word}"`.') from None
            raise
