"""Relations between rows. The walks over the event tree, the dependencies and time are functions of the engine.

Each takes all its rows as one list and gives one list back, so a relation costs one pass and one join.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from sqlglot import exp

from traceql.language import sql, types
from traceql.language import syntax as s
from traceql.language.catalog import VIEWS
from traceql.language.diagnostics import QueryError, suggest
from traceql.language.plan import Lean
from traceql.language.rows import Rows, Value
from traceql.language.sql import Select, Sql
from traceql.language.types import Type

if TYPE_CHECKING:
    from traceql.language.scope import Scope

_WALKS = {
    "inside": "descendants_of",
    "contains": "ancestors_of",
    "upstream": "upstream_of",
    "downstream": "downstream_of",
}


def holds(scope: Scope, relation: s.Relation) -> Sql:
    word = relation.name + (" of" if relation.name.endswith("stream") else "")
    if relation.name == "overlaps":
        own, others = _timed(scope, relation, word, relation.query)
        same_rows = sql.constant(scope.rows.view.family == others.view.family)
        return _is_among(
            scope,
            exp.select(sql.call("unnest", sql.call("overlapping", own, _intervals(others), same_rows)), copy=False),
        )
    _require(scope.rows, relation, word, "events")
    others = scope.context.rows(relation.query)
    if relation.name in ("reads", "writes"):
        _require(others, relation.query, word, "tensors")
        role = sql.operate(sql.column("role"), "=", sql.constant("in" if relation.name == "reads" else "out"))
        scope.context.leans.append(Lean("tensors", "role", pins={**others.pins, "role": {role.expression.name}}))
        return _is_among(scope, others.pick(sql.column("op"), where=role))
    _require(others, relation.query, word, "events")
    arguments = [sql.call("list", sql.column("id"))]
    if relation.name.endswith("stream"):
        kinds = _dependency_kinds(relation)
        arguments.append(exp.Array(expressions=[sql.constant(kind) for kind in kinds]))
        scope.context.leans.append(Lean("deps", pins={**scope.run_pins, "kind": set(kinds)}))
    else:
        scope.context.leans.append(Lean("events", "parent", pins=scope.run_pins))
    return _is_among(scope, others.pick(sql.call("unnest", sql.call(_WALKS[relation.name], *arguments))))


def nearest(scope: Scope, call: s.Call, query: s.Query) -> Value:
    _require(scope.rows, call, "nearest", "events")
    others = scope.context.rows(query)
    _require(others, query, "nearest", "events")
    scope.context.leans.append(Lean("events", "parent", pins=scope.run_pins))
    pairs = sql.call("nearest_of", sql.call("list", sql.column("id")))
    alias = _join_pairs(scope, call, others.pick(sql.named(sql.call("unnest", pairs), "pair")))
    return Value(
        sql.column("value", alias), Type("link", target=others.view.name if not others.view.kept else "events")
    )


def overlap(scope: Scope, call: s.Call, query: s.Query) -> Value:
    own, others = _timed(scope, call, "overlap", query)
    pairs = sql.call("time_covered", own, _intervals(others))
    alias = _join_pairs(scope, call, exp.select(sql.named(sql.call("unnest", pairs), "pair"), copy=False))
    uncovered = sql.when(sql.negate(sql.is_null(sql.column("end"))), sql.constant(0))
    return Value(sql.call("coalesce", sql.column("value", alias), uncovered), types.NANOSECONDS)


def _is_among(scope: Scope, keys: exp.Select) -> Sql:
    return sql.among(sql.column(scope.rows.view.key), keys)


def _join_pairs(scope: Scope, call: s.Call, pairs: exp.Select) -> str:
    parts = [
        sql.named(sql.call("struct_extract", sql.column("pair"), sql.constant(name)), name) for name in ("id", "value")
    ]
    key = scope.rows.view.key
    return scope.select.join(
        object(), lambda: Select(pairs, *parts).tree, lambda j: sql.operate(sql.column("id", j), "=", sql.column(key))
    )


def _timed(scope: Scope, node: s.Node, word: str, query: s.Query) -> tuple[Sql, Rows]:
    """The intervals of all the rows of the scope's view, and the other side's rows."""
    others = scope.context.rows(query)
    for rows, place in ((scope.rows, node), (others, query)):
        _require(rows, place, word)
        if "end" not in rows.view.fields:
            raise QueryError(
                place.span, f"`{word}` needs rows with a start and an end, and `{rows.view.name}` has none"
            )
        scope.context.leans.append(Lean(rows.view.name, "dur", pins=rows.pins))
    return _intervals(Rows.of(scope.rows.view)), others


def _intervals(rows: Rows) -> Sql:
    parts = [sql.column(name) for name in (rows.view.key, "run", "rank", "start", "end")]
    fields = [
        exp.PropertyEQ(this=sql.identifier(name), expression=part)
        for name, part in zip(("id", "run", "rank", "start", "stop"), parts, strict=True)
    ]
    timed = sql.operate(sql.column("end"), ">", sql.column("start"))
    return exp.Subquery(this=rows.pick(sql.call("list", exp.Struct(expressions=fields)), where=timed))


def _require(rows: Rows, node: s.Node, word: str, family: str | None = None) -> None:
    if not rows.identity:
        problem = f"`{word}` needs whole rows, which are gone after `by` or `show`"
        hint = "Leave out its `by` and `show`." if isinstance(node, s.Query) else "Put it before them."
        raise QueryError(node.span, problem, hint)
    if family and rows.view.family != family:
        hint = (
            f"Write `{word} (tensors where ...)`."
            if family == "tensors"
            else "Use `events`, `ops`, `kernels` or the like."
        )
        raise QueryError(node.span, f"`{word}` needs {family} here, not `{rows.view.name}`", hint)


def _dependency_kinds(relation: s.Relation) -> list[str]:
    kinds = VIEWS["deps"].fields["kind"].type.choices
    for kind in relation.via:
        if kind.name not in kinds:
            raise QueryError(
                kind.span, f"`{kind.name}` is not a kind of dependency", suggest(kind.name, kinds, "kinds")
            )
    return [kind.name for kind in relation.via] or list(kinds)
