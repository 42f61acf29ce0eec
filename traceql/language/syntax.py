"""The syntax tree. Two expressions are equal when they say the same thing, wherever they stand."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

from traceql.language.diagnostics import Span
from traceql.language.units import PLAIN, Unit


@dataclass(frozen=True)
class Node:
    span: Span = field(compare=False, repr=False)


class Expression(Node):
    def operands(self) -> Iterator[Expression]:
        """The expressions straight under this one. A nested query has a scope of its own, and is not among them."""
        for value in vars(self).values():
            parts = value if isinstance(value, tuple) else (value,)
            yield from (part for part in parts if isinstance(part, Expression))

    def walk(self) -> Iterator[Expression]:
        yield self
        for operand in self.operands():
            yield from operand.walk()


@dataclass(frozen=True)
class Literal(Expression):
    value: object
    unit: Unit = PLAIN
    bound: bool = False  # it came from a parameter, and reaches the database as one


@dataclass(frozen=True)
class ListOf(Expression):
    items: tuple[Expression, ...]


@dataclass(frozen=True)
class Name(Expression):
    name: str  # in lower case


@dataclass(frozen=True)
class Member(Expression):
    of: Expression
    key: str  # as typed, because the keys of `args` keep their case


@dataclass(frozen=True)
class Index(Expression):
    of: Expression
    index: Expression


@dataclass(frozen=True)
class Call(Expression):
    name: str
    arguments: tuple[Expression, ...]


@dataclass(frozen=True)
class Binary(Expression):
    operator: str
    left: Expression
    right: Expression

    @property
    def calculates(self) -> bool:
        return self.operator in ("+", "-", "*", "/")


@dataclass(frozen=True)
class Logic(Expression):
    operator: str  # and, or, not
    items: tuple[Expression, ...]


@dataclass(frozen=True)
class Is(Expression):
    of: Expression
    test: str  # null, nan, finite


@dataclass(frozen=True)
class In(Expression):
    of: Expression
    among: tuple[Expression, ...] | Query


@dataclass(frozen=True)
class Relation(Expression):
    name: str  # inside, contains, overlaps, reads, writes, upstream, downstream
    query: Query
    via: tuple[Name, ...] = ()

    def operands(self) -> Iterator[Expression]:
        return iter(())  # the words after `via` are not columns


@dataclass(frozen=True)
class Subquery(Expression):
    query: Query


class Star(Expression):
    pass


@dataclass(frozen=True)
class Item:
    expression: Expression
    name: str | None = None


@dataclass(frozen=True)
class Where(Node):
    condition: Expression


@dataclass(frozen=True)
class With(Node):
    items: tuple[Item, ...]


@dataclass(frozen=True)
class By(Node):
    keys: tuple[Item, ...]


@dataclass(frozen=True)
class Show(Node):
    items: tuple[Item, ...]


@dataclass(frozen=True)
class Sort(Node):
    keys: tuple[tuple[Expression, bool], ...]  # each with whether it descends


@dataclass(frozen=True)
class Top(Node):
    count: Literal
    by: Expression | None
    per: tuple[Expression, ...]


@dataclass(frozen=True)
class Limit(Node):
    count: Literal


class Across(Node):
    pass


@dataclass(frozen=True)
class Compare(Node):
    before: Literal
    after: Literal


@dataclass(frozen=True)
class Plot(Node):
    chart: str  # bar, line, histogram, timeline, or auto


Clause: TypeAlias = Where | With | By | Show | Sort | Top | Limit | Across | Compare | Plot


@dataclass(frozen=True)
class Query(Node):
    source: Name | Query
    clauses: tuple[Clause, ...] = ()


@dataclass(frozen=True)
class Let(Node):
    name: Name
    query: Query


@dataclass(frozen=True)
class Load(Node):
    logs: tuple[str, ...]
    label: str | None


@dataclass(frozen=True)
class Assert(Node):
    wants_rows: bool
    query: Query


@dataclass(frozen=True)
class Explain(Node):
    query: Query


@dataclass(frozen=True)
class Describe(Node):
    view: Name | None


@dataclass(frozen=True)
class Sql(Node):
    text: str  # with its parameters numbered from $1
    values: tuple[object, ...]


Statement: TypeAlias = Query | Let | Load | Assert | Explain | Describe | Sql
