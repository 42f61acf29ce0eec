"""The functions of one row."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from traceql.language import names, operators, relations, sql, types
from traceql.language import syntax as s
from traceql.language.diagnostics import QueryError, closest
from traceql.language.operators import Operand
from traceql.language.rows import Value
from traceql.language.types import Type
from traceql.language.units import PLAIN

if TYPE_CHECKING:
    from traceql.language.scope import Scope

SHARE = Type("float", style="share")
_ELSEWHERE = {
    "mean": "avg",
    "average": "avg",
    "total": "sum",
    "length": "len",
    "std": "stddev",
    "quantile": "percentile",
}


def _mod(number: Operand, divisor: Operand) -> Value:
    """As in Python, the result has the sign of the divisor."""
    (number, divisor), kind = operators.alike([operators.number(number), operators.number(divisor)])
    by = sql.call("nullif", divisor.value.sql, sql.constant(0))
    shifted = sql.operate(sql.operate(number.value.sql, "%", by), "+", sql.again(by))
    return Value(
        sql.operate(shifted, "%", sql.again(by)), Type("float" if kind.base == "float" else "integer", kind.unit)
    )


def _bucket(number: Operand, width: Operand) -> Value:
    number, width = operators.number(number), operators.number(width)
    (number, width), kind = operators.alike([number, width])
    if kind.base != "float":
        return Value(
            sql.operate(sql.again(number.value.sql), "-", _mod(number, width).sql), replace(kind, base="integer")
        )
    whole = sql.call("floor", sql.operate(number.value.sql, "/", sql.call("nullif", width.value.sql, sql.constant(0))))
    return Value(sql.operate(whole, "*", sql.again(width.value.sql)), kind)


def _round(number: Operand, places: Operand | None = None) -> Value:
    number = operators.number(number)
    if places is None:
        return Value(sql.call("round", number.value.sql), number.type)
    if operators.number(places).type.unit == PLAIN:
        return Value(
            sql.call("round", number.value.sql, sql.cast(operators.number(places).value.sql, "INT")), number.type
        )
    (number, places), kind = operators.alike([number, places])
    whole = sql.call("round", operators.calculate(number, "/", places).sql)
    return Value(sql.operate(whole, "*", sql.again(places.value.sql)), replace(kind, base="float"))


def _abs(number: Operand) -> Value:
    number = operators.number(number)
    return Value(sql.call("abs", number.value.sql), number.type)


def _extract(text: Operand, pattern: Operand) -> Value:
    """The first group, or the whole match where there is none; NULL where it does not match."""
    subject, regex = operators.text(text).value.sql, operators.pattern(pattern)
    if not pattern.value.literal:
        raise QueryError(pattern.span, "`extract` takes its pattern in quotes", 'Write `extract(name, "aten::(.*)")`.')
    signs = re.sub(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]", "", str(pattern.value.literal.value))
    group = sql.constant(int(bool(re.search(r"\((?!\?)|\(\?P?<", signs))))
    found = sql.call("regexp_matches", sql.again(subject), sql.again(regex), sql.constant("i"))
    return Value(sql.when(found, sql.call("regexp_extract", subject, regex, group, sql.constant("i"))), types.TEXT)


def _if(test: Operand, then: Operand, otherwise: Operand) -> Value:
    (then, otherwise), kind = operators.alike([then, otherwise])
    return Value(sql.when(operators.condition(test), then.value.sql, otherwise.value.sql), kind)


def _coalesce(*choices: Operand) -> Value:
    operands, kind = operators.alike(choices)
    return Value(sql.call("coalesce", *(operand.value.sql for operand in operands)), kind)


def _len(items: Operand) -> Value:
    if items.type.base == "json":
        return Value(sql.cast(sql.call("json_array_length", items.value.sql), "BIGINT"), types.INTEGER)
    return Value(sql.call("len", (items if items.type.item else operators.text(items)).value.sql), types.INTEGER)


def _changing_case(function: str) -> Callable[[Operand], Value]:
    return lambda text: Value(sql.call(function, operators.text(text).value.sql), types.TEXT)


class Function(NamedTuple):
    example: str
    arguments: range
    build: Callable[..., Value]


FUNCTIONS = {
    "abs": Function("abs(delta)", range(1, 2), _abs),
    "bucket": Function("bucket(start, 10ms)", range(2, 3), _bucket),
    "coalesce": Function("coalesce(step, 0)", range(1, 100), _coalesce),
    "extract": Function('extract(name, "aten::(.*)")', range(2, 3), _extract),
    "if": Function('if(dur > 1ms, "slow", "fast")', range(3, 4), _if),
    "len": Function("len(shape)", range(1, 2), _len),
    "lower": Function("lower(name)", range(1, 2), _changing_case("lower")),
    "upper": Function("upper(name)", range(1, 2), _changing_case("upper")),
    "mod": Function("mod(m, 8)", range(2, 3), _mod),
    "round": Function("round(ratio, 2)", range(1, 3), _round),
    "nearest": Function("nearest(annotations)", range(1, 2), relations.nearest),
    "overlap": Function("overlap(kernels)", range(1, 2), relations.overlap),
}


def check_arguments(call: s.Call, allowed: range, example: str) -> None:
    if len(call.arguments) not in allowed:
        problem = f"`{call.name}` cannot take {len(call.arguments)} value{'s' * (len(call.arguments) != 1)}"
        raise QueryError(call.span, problem, f"It is written `{example}`.")


def apply(scope: Scope, call: s.Call) -> Value:
    if call.name not in FUNCTIONS:
        near = _ELSEWHERE.get(call.name) or closest(call.name, [*FUNCTIONS, *names.MEASURES])
        hint = f"The functions are: {', '.join(FUNCTIONS)}. The measures are: {', '.join(names.MEASURES)}."
        if re.fullmatch(r"p\d+", call.name):
            near = f"percentile(x, {call.name[1:3]}{'.' * (len(call.name) > 3)}{call.name[3:]})"
        raise QueryError(call.span, f"there is no function `{call.name}`", f"Did you mean `{near}`?" if near else hint)
    function = FUNCTIONS[call.name]
    check_arguments(call, function.arguments, function.example)
    if call.name not in ("nearest", "overlap"):
        return function.build(*map(scope.operand, call.arguments))
    match call.arguments[0]:
        case s.Name() as view:
            return function.build(scope, call, s.Query(view.span, view))
        case s.Subquery(query=query):
            return function.build(scope, call, query)
    raise QueryError(call.arguments[0].span, f"`{call.name}` takes a query", f"It is written `{function.example}`.")


def share_of_rows(scope: Scope, call: s.Call) -> Value:
    """Outside a grouping, each row's share of its run's total."""
    check_arguments(call, range(1, 2), "share(dur)")
    part = operators.number(scope.operand(call.arguments[0])).value.sql
    scope.windowed = True
    return share(part, None if scope.rows.across else scope.rows.run)


def share(part: sql.Sql, run: str | None) -> Value:
    total = sql.over(sql.call("sum", sql.again(part)), [sql.column(run)] if run else [])
    return Value(sql.operate(part, "/", sql.call("nullif", total, sql.constant(0))), SHARE)
