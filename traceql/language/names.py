"""What a name means, what a computed column is called, and what to say of a name that means nothing."""

import re

from traceql.language import syntax as s
from traceql.language.catalog import VIEWS, View
from traceql.language.diagnostics import QueryError, Span, closest, suggest
from traceql.language.rows import Rows

PERCENTILES = {"median": 50, "p50": 50, "p90": 90, "p95": 95, "p99": 99}
MEASURES = ("count", "distinct", "sum", "avg", "min", "max", "stddev", "first", "last", *PERCENTILES)
MEASURES += ("percentile", "share", "busy")
_BARE_MEASURES = ("count", "busy")

_OPERATOR_WORDS = {"+": "plus", "-": "minus", "*": "times", "/": "per", "=": "is", "!=": "is_not", "~": "matches"}
_OPERATOR_WORDS |= {"!~": "lacks", "<": "under", "<=": "at_most", ">": "over", ">=": "at_least"}
# What other tools call our columns.
_SYNONYMS = {"duration": "dur", "time": "dur", "ts": "start", "timestamp": "start", "size": "bytes", "tid": "thread"}
_SYNONYMS |= {"category": "cat", "type": "kind", "self_time": "self", "cuda_time": "device_time", "gpu": "device"}


class UnknownColumn(QueryError):
    pass


def is_measure(expression: s.Expression, rows: Rows) -> bool:
    if isinstance(expression, s.Name):
        return expression.name in _BARE_MEASURES and expression.name not in rows.columns
    return isinstance(expression, s.Call) and expression.name in MEASURES


def over_rows(measure: s.Expression, rows: Rows) -> bool:
    """Whether a measure is over these rows. After a grouping, `sum(dur)` is that grouping's; `sum(count)` is new."""
    if rows.measure is None or isinstance(measure, s.Name):
        return True
    return all(part.name in rows.columns for part in measure.walk() if isinstance(part, s.Name))


def spelt_measure(name: s.Name, rows: Rows) -> s.Call | None:
    """`sum_dur` as `sum(dur)`."""
    function, _, column = name.name.partition("_")
    if function in MEASURES and column in rows.view.fields:
        return s.Call(name.span, function, (s.Name(name.span, column),))
    return None


def column_name(expression: s.Expression, rows: Rows) -> str:
    def words(part: s.Expression) -> list[str]:
        match part:
            case s.Name(name=name):
                return [rows.columns[name].name if name in rows.columns else name]
            case s.Member(of=of, key=key):
                return [*(before := words(of)), *re.findall(r"\w+", key if "args" in before else key.lower())]
            case s.Binary(operator=operator, left=left, right=right):
                return [*words(left), _OPERATOR_WORDS[operator], *words(right)]
            case s.Literal():
                return re.findall(r"\w+", part.span.text.replace("-", "minus_")) or ["value"]
            case s.Call(name="nearest"):
                return ["nearest"]
            case s.Logic(operator=operator, items=items):
                return [word for item in items for word in (operator, *words(item))][operator != "not" :]
            case s.Is(of=of, test=test):
                return [*words(of), "is", test]
            case s.Relation(name=name, query=query):
                return [name, _source(query)]
            case s.Subquery(query=query):
                return [_source(query)]
            case s.Call(name=name, arguments=arguments):
                return [
                    name,
                    *(word for inner in arguments[: None if name == "percentile" else 1] for word in words(inner)),
                ]
        return [word for inner in part.operands() for word in words(inner)] or ["value"]

    name = "_".join(words(expression))
    return f"_{name}" if name[0].isdigit() else name


def _source(query: s.Query) -> str:
    return query.source.name if isinstance(query.source, s.Name) else _source(query.source)


def unknown_field(span: Span, word: str, view: View, more: list[str]) -> UnknownColumn:
    """For a word that is no column of `view`; `more` has the columns that the query added."""
    known = [*view.fields, *more]
    near = _SYNONYMS.get(word) if _SYNONYMS.get(word) in known else closest(word, known)
    if owners := [name for name in VIEWS if word in VIEWS[name].added]:
        hint = f"It is a column of {', '.join(f'`{name}`' for name in owners)}."
        links = [name for name, field in view.fields.items() if field.type.base == "link"]
        if "tensors" in owners and view.family == "events":
            hint += f" For an event's first input, write `inputs[0].{word}`."
        elif link := next((name for name in links if word in VIEWS[view.fields[name].type.target].fields), None):
            hint += f" Did you mean `{link}.{word}`?"
    elif near:
        hint = f"Did you mean `{near}`?"
    else:
        in_args = f" For anything else that the log said, write `args.{word}`." if "args" in known else ""
        hint = f"`describe {view.name}` lists its columns.{in_args}"
    return UnknownColumn(span, f"`{view.name}` has no column `{word}`", hint)


def unknown_column(name: s.Name, rows: Rows) -> UnknownColumn:
    known = [column.name for column in rows.columns.values()]
    if name.name == "nan":
        return UnknownColumn(name.span, "nothing equals NaN", "Write `x is nan`, or `x is not finite`.")
    if rows.identity:
        return unknown_field(name.span, name.name, rows.view, known)
    if name.name not in rows.view.fields:
        return UnknownColumn(name.span, f"there is no column `{name.name}` here", suggest(name.name, known, "columns"))
    clause = "by" if rows.measure else "show"
    hint = f"The columns are now: {', '.join(known)}. To use `{name.name}`, put this clause before `{clause}`."
    return UnknownColumn(name.span, f"`{name.name}` is gone after `{clause}`", hint)


def misplaced_measure(measure: s.Expression, rows: Rows) -> QueryError:
    view, written = rows.view.name, measure.span.text
    hint = f"To filter or sort groups, put `by KEY` first. For its value over the run, write `({view} show {written})`."
    return QueryError(measure.span, f"`{written}` is a measure of many rows, but here each row stands alone", hint)
