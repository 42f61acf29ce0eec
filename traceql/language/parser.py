"""Text to syntax tree."""

import re
from contextlib import suppress
from functools import cache
from importlib.resources import files
from typing import Any

from lark import Lark, Token, Tree, UnexpectedInput
from lark.tree import Meta
from platformdirs import user_cache_path

from traceql.language import syntax as s
from traceql.language.diagnostics import QueryError, Span
from traceql.language.mistakes import explain_mistake, explain_unit
from traceql.language.parameters import Parameters, Values
from traceql.language.units import Quantity

MAX_DEPTH = 100  # levels of the syntax tree
_SPELLINGS = {"==": "=", "<>": "!=", "=~": "~"}


def grammar_text() -> str:
    return files("traceql.grammar").joinpath("traceql.lark").read_text("utf-8")


@cache
def grammar() -> Lark:
    """The parser. Its tables are kept in the user's own cache folder: Lark's default is shared, and it unpickles."""
    tables: str | bool = False
    with suppress(OSError):
        tables = str(user_cache_path("traceql", ensure_exists=True) / "grammar.pickle")
    return Lark(grammar_text(), start="script", parser="lalr", propagate_positions=True, cache=tables)


def parse(script: str, values: Values = None, file: str | None = None) -> list[s.Statement]:
    """All the statements of a script, with their parameters bound."""
    if odd := re.search("[\0\ud800-\udfff]", script):
        raise QueryError(Span(script, *odd.span(), file), "this is not text", "Save the query as UTF-8.")
    try:
        tree = grammar().parse(script)
    except UnexpectedInput as error:
        raise explain_mistake(error, script, file) from None
    parameters = Parameters(values)
    statements = _Builder(script, file, parameters).build(tree)
    parameters.finish()
    return statements


def _word(token: Token) -> str:
    return token[1:-1] if token.type == "STRING" else str(token)


def _negate(span: Span, keyword: Token, test: s.Expression) -> s.Expression:
    return s.Logic(span, "not", (test,)) if "NOT" in keyword.type else test


class _Builder:
    """One method for each rule of the grammar. It takes the rule's span and its children, already built."""

    def __init__(self, script: str, file: str | None, parameters: Parameters) -> None:
        self._script, self._file, self._parameters = script, file, parameters

    def build(self, tree: Any, depth: int = 0) -> Any:
        if not isinstance(tree, Tree):
            return tree
        span = self._span(tree.meta)
        if depth > MAX_DEPTH:
            raise QueryError(span, f"this is nested more than {MAX_DEPTH} levels deep", "Name its parts with `with`.")
        return getattr(self, tree.data)(span, *[self.build(child, depth + 1) for child in tree.children])

    def _span(self, place: Meta | Token) -> Span:
        return Span(self._script, getattr(place, "start_pos", 0), getattr(place, "end_pos", 0), self._file)

    def _name(self, token: Token) -> s.Name:
        return s.Name(self._span(token), token.lower())

    # Statements

    def script(self, span: Span, *statements: s.Statement) -> list[s.Statement]:
        return list(statements)

    def let(self, span: Span, name: Token, query: s.Query) -> s.Let:
        if next(grammar().parse_interactive(name).iter_parse()).type != "NAME":
            raise QueryError(self._span(name), f"`{name}` starts a statement, so it cannot name a query")
        return s.Let(span, self._name(name), query)

    def load(self, span: Span, *words: Any) -> s.Load:
        return s.Load(span, tuple(map(_word, words[:-1])), words[-1] and _word(words[-1]))

    def assert_(self, span: Span, amount: Token, query: s.Query) -> s.Assert:
        return s.Assert(span, amount.type == "SOME", query)

    def explain(self, span: Span, query: s.Query) -> s.Explain:
        return s.Explain(span, query)

    def describe(self, span: Span, view: Token | None) -> s.Describe:
        return s.Describe(span, self._name(view) if view else None)

    def sql(self, span: Span, text: Token) -> s.Sql:
        return self._parameters.sql(span)

    def query(self, span: Span, source: Token | s.Query, *clauses: s.Clause) -> s.Query:
        return s.Query(span, self._name(source) if isinstance(source, Token) else source, clauses)

    # Clauses

    def where(self, span: Span, condition: s.Expression) -> s.Where:
        return s.Where(span, condition)

    def with_(self, span: Span, *items: s.Item) -> s.With:
        return s.With(span, items)

    def by(self, span: Span, *keys: s.Item) -> s.By:
        return s.By(span, keys)

    def show(self, span: Span, *items: s.Item | s.Star) -> s.Show:
        return s.Show(span, tuple(s.Item(item) if isinstance(item, s.Star) else item for item in items))

    def sort(self, span: Span, *keys: tuple[s.Expression, bool]) -> s.Sort:
        return s.Sort(span, keys)

    def top(self, span: Span, count: s.Expression, by: s.Expression | None, *per: s.Expression) -> s.Top:
        return s.Top(span, self._single(count), by, per)

    def limit(self, span: Span, count: s.Expression) -> s.Limit:
        return s.Limit(span, self._single(count))

    def across(self, span: Span) -> s.Across:
        return s.Across(span)

    def compare(self, span: Span, before: Token | s.Expression, after: Token | s.Expression) -> s.Compare:
        return s.Compare(span, self._single(before), self._single(after))

    def plot(self, span: Span, chart: Token | None) -> s.Plot:
        return s.Plot(span, chart.lower() if chart else "auto")

    def binding(self, span: Span, name: Token, expression: s.Expression) -> s.Item:
        return s.Item(expression, str(name))

    def item(self, span: Span, expression: s.Expression, name: Token | None) -> s.Item:
        if name and not _word(name):
            raise QueryError(self._span(name), "a column needs a name")
        return s.Item(expression, _word(name) if name else None)

    def sort_key(self, span: Span, expression: s.Expression, way: Token | None) -> tuple[s.Expression, bool]:
        return expression, way is not None and way.type == "DESC"

    def _single(self, value: Token | s.Expression) -> s.Literal:
        if isinstance(value, Token):
            return s.Literal(self._span(value), _word(value))
        if not isinstance(value, s.Literal):
            raise QueryError(value.span, f"`{value.span.text}` is a list, but one value belongs here")
        return value

    # Expressions

    def or_(self, span: Span, *items: s.Expression) -> s.Logic:
        return s.Logic(span, "or", items)

    def and_(self, span: Span, *items: s.Expression) -> s.Logic:
        return s.Logic(span, "and", items)

    def not_(self, span: Span, item: s.Expression) -> s.Logic:
        return s.Logic(span, "not", (item,))

    def binary(self, span: Span, left: s.Expression, operator: Token, right: s.Expression) -> s.Binary:
        return s.Binary(span, _SPELLINGS.get(operator, str(operator)), left, right)

    def in_(self, span: Span, of: s.Expression, keyword: Token, among: Any) -> s.Expression:
        if isinstance(among, tuple) and len(among) == 1 and isinstance(among[0], s.ListOf):
            among = among[0].items if among[0].span.text[0] in "?:" else among  # `in (:names)`, given a list
        return _negate(span, keyword, s.In(span, of, among))

    def between(self, span: Span, of: s.Expression, keyword: Token, low: Any, high: Any) -> s.Expression:
        return _negate(
            span, keyword, s.Logic(span, "and", (s.Binary(span, ">=", of, low), s.Binary(span, "<=", of, high)))
        )

    def is_(self, span: Span, of: s.Expression, keyword: Token, test: Token) -> s.Expression:
        return _negate(span, keyword, s.Is(span, of, test.lower()))

    def minus(self, span: Span, sign: Token, of: s.Expression) -> s.Expression:
        if isinstance(of, s.Literal) and isinstance(of.value, int | float) and not isinstance(of.value, bool):
            return s.Literal(span, -of.value, of.unit, of.bound)
        return s.Binary(span, "-", s.Literal(span, 0), of)

    def member(self, span: Span, of: s.Expression, key: Token) -> s.Member:
        return s.Member(span, of, str(key))

    def index(self, span: Span, of: s.Expression, index: s.Expression) -> s.Expression:
        if isinstance(index, s.Literal) and isinstance(index.value, str):
            return s.Member(span, of, index.value)
        return s.Index(span, of, index)

    def name(self, span: Span, word: Token) -> s.Name:
        return self._name(word)

    def number(self, span: Span, text: Token) -> s.Literal:
        try:
            quantity = Quantity.parse(text)
        except ValueError:
            raise explain_unit(span) from None
        return s.Literal(span, quantity.value, quantity.unit)

    def string(self, span: Span, text: Token) -> s.Literal:
        return s.Literal(span, _word(text))

    def parameter(self, span: Span, name: Token) -> s.Expression:
        return self._parameters.expression(self._span(name))

    def constant(self, span: Span, word: Token) -> s.Literal:
        return s.Literal(span, {"TRUE": True, "FALSE": False, "NULL": None}[word.type])

    def list_(self, span: Span, items: tuple[s.Expression, ...] | None) -> s.ListOf:
        return s.ListOf(span, items or ())

    def call(self, span: Span, name: Token, arguments: Any) -> s.Call:
        if isinstance(arguments, s.Query):
            arguments = (s.Subquery(arguments.span, arguments),)
        return s.Call(span, name.lower(), arguments if isinstance(arguments, tuple) else ())

    def star(self, span: Span, sign: Token) -> s.Star:
        return s.Star(span)

    def subquery(self, span: Span, query: s.Query) -> s.Subquery:
        return s.Subquery(span, query)

    def pipeline(self, span: Span, source: s.Expression, *clauses: s.Clause) -> s.Query:
        if not isinstance(source, s.Name | s.Subquery):
            raise QueryError(
                source.span, f"`{source.span.text}` is not a view", "A query starts with one, such as `ops`."
            )
        return s.Query(span, source.query if isinstance(source, s.Subquery) else source, clauses)

    def expressions(self, span: Span, *items: s.Expression) -> tuple[s.Expression, ...]:
        return items

    def relation(self, span: Span, keyword: Token, query: s.Query, *via: Token) -> s.Relation:
        return s.Relation(span, keyword.split()[0].lower(), query, tuple(map(self._name, via)))
