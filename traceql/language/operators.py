"""Comparing and calculating, with types and units checked."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from traceql.language import sql, types
from traceql.language.diagnostics import QueryError, Span, suggest
from traceql.language.rows import Value
from traceql.language.sql import Sql
from traceql.language.types import Type
from traceql.language.units import DURATION, FREQUENCY, PLAIN, RATE, SIZE

_EXAMPLE_UNITS = {DURATION: ("ms", "1ns"), SIZE: ("MB", "1B"), RATE: ("GB/s", "1B/s"), FREQUENCY: (" / 1s", "1 / 1s")}


class Operand(NamedTuple):
    value: Value
    span: Span

    @property
    def type(self) -> Type:
        return self.value.type

    def __str__(self) -> str:
        return f"`{self.span.text}` is {self.type}"


def converted(operand: Operand, wanted: Type) -> Operand:
    """Give a value that has no settled type (NULL, a mixed part of `args`, numerals) the type that its use asks for."""
    node, have = operand.value.sql, operand.type
    if have.base == "json" and wanted.base not in ("json", "null"):
        wanted = types.FLOAT if wanted.numeric else wanted
        if wanted.base == "list":
            node = sql.cast(sql.cast(node, "JSON"), wanted.sql, lenient=True)
        else:
            node = sql.call("json_extract_string", node, sql.constant("$"))
            node = node if wanted.base == "text" else sql.cast(node, wanted.sql, lenient=True)
    elif have.numerals and wanted.numeric:
        node, wanted = sql.cast(node, "DOUBLE", lenient=True), types.FLOAT
    elif have.base == "null" and wanted.base != "null":
        node = sql.cast(node, wanted.sql)
    else:
        return operand
    return Operand(Value(node, replace(wanted, choices=())), operand.span)


def number(operand: Operand) -> Operand:
    operand = converted(operand, types.INTEGER)
    if not operand.type.numeric:
        raise QueryError(operand.span, f"{operand}, but a number belongs here")
    return operand


def text(operand: Operand) -> Operand:
    operand = converted(operand, types.TEXT)
    if operand.type.base != "text":
        raise QueryError(operand.span, f"{operand}, but text belongs here")
    return operand


def condition(operand: Operand) -> Sql:
    operand = converted(operand, types.BOOLEAN)
    if operand.type.base != "boolean":
        example = "> 0" if operand.type.numeric else '~ "pattern"' if operand.type.base == "text" else "is not null"
        hint = f"Write `name = {operand.span.text}`." if operand.value.literal and operand.type.base == "text" else None
        problem = f"{operand}, but a condition belongs here"
        raise QueryError(operand.span, problem, hint or f"Compare it, as in `{operand.span.text} {example}`.")
    return operand.value.sql


def pattern(operand: Operand) -> Sql:
    """A regular expression. Arrow has the same engine as DuckDB, so it can say here what is wrong with one."""
    operand = text(operand)
    if operand.value.literal:
        try:
            pc.match_substring_regex(pa.nulls(1, pa.string()), str(operand.value.literal.value))
        except pa.ArrowInvalid as error:
            problem = f"this is not a regular expression: {str(error).split(': ', 1)[-1]}"
            hint = (
                r"`~` matches anywhere in the text. `.*` stands for anything, and `\` makes a sign such as `(` plain."
            )
            raise QueryError(operand.span, problem, hint) from None
    return operand.value.sql


def alike(operands: Sequence[Operand]) -> tuple[list[Operand], Type]:
    """Bring values that are compared, added or chosen among to one type and unit."""
    lead = min(operands, key=_looseness)
    operands = [converted(operand, lead.type) for operand in operands]
    for operand in operands:
        _check_alike(lead, operand)
    kinds = [operand.type for operand in operands]
    if all(kind == lead.type for kind in kinds):
        return operands, lead.type
    if lead.type.numeric:
        base: types.Base = "float" if any(kind.base == "float" for kind in kinds) else "integer"
        return operands, Type(base, lead.type.unit, style=lead.type.style)
    return operands, replace(lead.type, choices=(), numerals=False)


def _looseness(operand: Operand) -> tuple[bool, ...]:
    kind = operand.type
    return kind.base == "null", kind.base == "json", kind.numerals, _is_zero(operand), operand.value.literal is not None


def _is_zero(operand: Operand) -> bool:
    literal = operand.value.literal
    return literal is not None and literal.value == 0 and operand.type.numeric and literal.unit == PLAIN


def _same_base(one: Type, other: Type) -> bool:
    if one.item and other.item:
        return "null" in (one.item.base, other.item.base) or _same_base(one.item, other.item)
    return (one.numeric and other.numeric) or one.base == other.base


def _check_alike(lead: Operand, other: Operand) -> None:
    if _same_base(lead.type, other.type) and (lead.type.unit == other.type.unit or _is_zero(other)):
        return
    hint = None
    bare, measured = (lead, other) if lead.type.unit == PLAIN else (other, lead)
    literal = bare.value.literal
    if bare.type.numeric and bare.type.unit == PLAIN and measured.type.unit in _EXAMPLE_UNITS:
        suffix, one = _EXAMPLE_UNITS[measured.type.unit]
        if literal and literal.bound:
            hint = f"Give it a unit (`{literal.value}{suffix}`, a timedelta), or write `{bare.span.text} * {one}`."
        elif literal:
            hint = f"Give it a unit, as in `{bare.span.text}{suffix}`."
        elif measured.value.literal and "args" not in bare.span.text:
            hint = f"Leave out the unit, or give one to the other side: `{bare.span.text} * {one}`."
        else:
            hint = f"Give it a unit: `{bare.span.text} * {one}`."
    elif other.value.literal and lead.type.unit in _EXAMPLE_UNITS:
        hint = f"Write {lead.type}, such as `5{_EXAMPLE_UNITS[lead.type.unit][0]}`, without quotes."
    elif other.value.literal and lead.type.base == "text":
        hint = f'Text goes in quotes: `"{other.span.text}"`.'
    elif other.value.literal and other.type.base == "text" and lead.type.numeric:
        hint = "A number takes no quotes."
    elif lead.type.base == "link":
        hint = f"Follow it to a column, as in `{lead.span.text}.name`."
    elif lead.type.base == "list":
        hint = f"Compare it with a list, such as `[2, 320]`, or take one item: `{lead.span.text}[0]`."
    raise QueryError(other.span, f"{lead}, but {other}", hint)


def comparable(operands: Sequence[Operand]) -> list[Operand]:
    """As `alike`, for a test of equality with the first. A word that the column can never hold is a mistake."""
    first = operands[0]
    for operand in operands[1:]:
        word = operand.value.literal and operand.value.literal.value
        if first.type.choices and isinstance(word, str) and word not in first.type.choices:
            problem = f'`{first.span.text}` is never "{word}"'
            raise QueryError(operand.span, problem, suggest(word, first.type.choices, "values"))
    if first.type.numerals and all(
        operand.type.base == "integer" and operand.type.unit == PLAIN for operand in operands[1:]
    ):
        # Compared as text, because a thread's number can be too large for a float to hold exactly.
        return [
            first,
            *(Operand(Value(sql.cast(value.sql, "VARCHAR"), types.TEXT), span) for value, span in operands[1:]),
        ]
    return alike(operands)[0]


def compare(left: Operand, operator: str, right: Operand) -> Value:
    if operator in ("~", "!~"):
        found = sql.call("regexp_matches", text(left).value.sql, pattern(right), sql.constant("i"))
        return Value(found if operator == "~" else sql.negate(found), types.BOOLEAN)
    for operand, other in ((left, right), (right, left)):
        if operand.value.literal and operand.type.base == "null" and not operand.value.literal.bound:
            hint = f"Write `{other.span.text} is {'not ' if operator == '!=' else ''}null`."
            raise QueryError(operand.span, "nothing equals `null`, or differs from it", hint)
    if operator == "!=":
        return Value(sql.negate(compare(left, "=", right).sql), types.BOOLEAN)
    if operator == "=":
        left, right = comparable([right, left] if left.value.literal else [left, right])
    elif left.type.base == right.type.base == "json":
        left, right = number(left), number(right)
    else:
        (left, right), _ = alike([left, right])
    # DuckDB holds NaN to be equal to itself and above every number.
    guards = [sql.negate(sql.call("isnan", sql.again(side.value.sql))) for side in (left, right) if _may_be_nan(side)]
    return Value(sql.connect("and", sql.operate(left.value.sql, operator, right.value.sql), *guards), types.BOOLEAN)


def _may_be_nan(operand: Operand) -> bool:
    literal = operand.value.literal
    return operand.type.base == "float" and (literal is None or literal.value != literal.value)


def calculate(left: Operand, operator: str, right: Operand) -> Value:
    left, right = number(left), number(right)
    one, other = left.value.sql, right.value.sql
    if left.type.base == "integer" and (left.value.literal or left.type.style == "address"):
        one = sql.cast(one, "BIGINT")  # small literals are 32 bits wide, and addresses cannot go below 0
    if operator in "+-":
        _, kind = alike([left, right])
        style = "" if left.type.style == right.type.style else kind.style
        node = sql.operate(one, operator, sql.cast(other, "BIGINT") if right.type.style == "address" else other)
        return Value(node, Type("float" if kind.base == "float" else "integer", kind.unit, style=style))
    power = 1 if operator == "*" else -1
    unit = left.type.unit.times(right.type.unit, power)
    scale = unit.seconds - left.type.unit.seconds - power * right.type.unit.seconds
    exact = power == 1 and not scale and "float" not in (left.type.base, right.type.base)
    node = sql.operate(one, operator, other if power == 1 else sql.call("nullif", other, sql.constant(0)))
    if scale:
        node = sql.operate(node, "*" if scale > 0 else "/", sql.constant(1e9 ** abs(scale)))
    return Value(node, Type("integer" if exact else "float", unit))


def settled(value: Value) -> Value:
    """The value as a column holds it: durations and sizes are whole numbers."""
    if value.type.base == "float" and value.type.whole_units:
        return replace(value, sql=sql.cast(value.sql, "BIGINT", lenient=True), type=replace(value.type, base="integer"))
    return value
