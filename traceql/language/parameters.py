"""Matching `?` and `:name` with the values that the caller gave."""

import re
from collections.abc import Mapping, Sequence
from datetime import timedelta
from decimal import Decimal
from os import PathLike, fspath
from typing import Any, TypeAlias

from traceql.errors import ProgrammingError
from traceql.language.diagnostics import QueryError, Span, closest
from traceql.language.syntax import Expression, ListOf, Literal, Sql
from traceql.language.units import DURATION, Quantity

Values: TypeAlias = Mapping[str, Any] | Sequence[Any] | None

# Strings and comments come first, so that nothing inside them is taken for a parameter.
_SQL_TOKEN = re.compile(
    r"""\b[eE]'(?:\\.|[^'\\])*'? | '[^']*'? | "[^"]*"? | \$\$.*?(?:\$\$|$) | /\*.*?(?:\*/|$) | --[^\n]*
    | (?P<comment>\#(?!\d)[^\n]*) | (?P<parameter>\? | (?<![\w:'"\])])[:$][^\W\d]\w*)""",
    re.VERBOSE | re.DOTALL,
)


def parse_value(text: str) -> object:
    """A value as typed on a command line: `100ms`, `3`, `true`, or else text. Quotes make anything text."""
    if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'":
        return text[1:-1]
    try:
        return Quantity.parse(text)
    except ValueError:
        return {"true": True, "false": False, "null": None}.get(text.lower(), text)


class Parameters:
    """Hands out the values for one script, whose `?` are taken in order."""

    def __init__(self, values: Values) -> None:
        if isinstance(values, str | bytes) or not isinstance(values, Mapping | Sequence | None):
            raise ProgrammingError(f"parameters must be a sequence or a mapping, not {type(values).__name__}")
        self._named = values if isinstance(values, Mapping) else {}
        self._positional = values if isinstance(values, Sequence) else ()
        self._taken = 0

    def expression(self, span: Span) -> Expression:
        return _expression(span, self._take(span))

    def sql(self, span: Span) -> Sql:
        values = []

        def replace(token: re.Match[str]) -> str:
            if not token["parameter"]:
                return "" if token["comment"] else token[0]
            value = _plain(self._take(span.part(*token.span())))
            values.append(value.value if isinstance(value, Quantity) else value)
            return f"${len(values)}"

        text = _SQL_TOKEN.sub(replace, span.script[span.start : span.end])
        return Sql(span, text, tuple(values))

    def finish(self) -> None:
        if self._taken < len(self._positional):
            raise ProgrammingError(f"{len(self._positional)} values were given, but the text has {self._taken} `?`")

    def _take(self, span: Span) -> object:
        if span.text == "?":
            self._taken += 1
            if self._taken > len(self._positional):
                hint = "Pass a sequence with one value for each `?`."
                raise QueryError(span, "no value was given for this `?`", hint)
            return self._positional[self._taken - 1]
        name = span.text[1:]
        if name not in self._named:
            near = closest(name, map(str, self._named))
            hint = f"Give it with `--param {name}=VALUE`, or in Python in a dict."
            raise QueryError(
                span, f"no value was given for `{span.text}`", f"Did you mean `:{near}`?" if near else hint
            )
        return self._named[name]


def _plain(value: Any) -> object:
    if hasattr(value, "dtype") and value.dtype.kind == "m":  # NumPy's timedelta64
        return Quantity(int(value.astype("m8[ns]").astype(int)), DURATION)
    if isinstance(value, timedelta):  # pandas' subclass has nanoseconds too
        return Quantity(value // timedelta(microseconds=1) * 1000 + getattr(value, "nanoseconds", 0), DURATION)
    if isinstance(value, PathLike):
        return fspath(value)
    return value.tolist() if hasattr(value, "tolist") else value


def _expression(span: Span, value: object) -> Expression:
    match value := _plain(value):
        case Quantity():
            return Literal(span, value.value, value.unit, bound=True)
        case str() if re.search("[\ud800-\udfff]", value):
            raise QueryError(span, f"`{span.text}` was given text that is not valid Unicode")
        case list() | tuple() | set() | range():
            return ListOf(span, tuple(_expression(span, item) for item in value))
        case Decimal():
            return Literal(span, float(value), bound=True)
        case None | bool() | int() | float() | str():
            return Literal(span, value, bound=True)
    hint = "Pass a number, text, a timedelta, or a list of those."
    raise QueryError(span, f"`{span.text}` was given a value of type {type(value).__name__}", hint)
