"""What to say when text does not parse: the usual slips first, then what could have stood there."""

import re

from lark import UnexpectedCharacters, UnexpectedInput

from traceql.language.diagnostics import QueryError, Span, closest
from traceql.language.units import DURATIONS, SIZES

CLAUSES = ("where", "with", "by", "show", "sort", "top", "limit", "across runs", "compare", "plot")
RELATIONS = ("inside", "contains", "overlaps", "reads", "writes", "upstream of", "downstream of")
_STATEMENTS = ("let", "load", "assert", "explain", "describe", "select")

# A pattern for the text up to the place where parsing stopped, then ▸, then for the text from there on. The problem
# and the hint may use its groups. The group `at`, if any, is underlined.
_SLIPS = [
    (r"▸(?P<at>[“”‘’])", "this is a typographic quote", "Use a straight one: \" or '."),
    (r"""▸(?P<at>(["'])(?:(?!\2).)*)$""", "this string has no closing quote", r"End it with \2."),
    (r"▸(?P<at>`)", "backquotes do not quote anything", "Put text in \"double\" or 'single' quotes."),
    (
        r"▸(?P<at>\{)",
        "TraceQL has no braces; it is not Grafana Tempo's language",
        "Start with a view: `ops where dur > 1ms`.",
    ),
    (
        r"(?:[=~]\s*)(?P<at>[a-z_][\w.:/-]*▸[:#@$][^\s;)]*)",
        r"`\g<at>` is not in quotes",
        r'If it is text, write "\g<at>".',
    ),
    (r"~\s*(?P<at>[^\s\"']*▸[^\s;]+)", "a pattern goes in quotes", r'Write `~ "\g<at>"`.'),
    (
        r"▸(?P<at>(?:not\s+)?i?like|matches)\b",
        r"there is no `\g<at>`",
        'Use `~`, which finds a pattern anywhere in the text: `name ~ "conv"`.',
    ),
    (
        r"""▸(?P<at>contains)\s*["']""",
        "`contains` is for events under an event, not for text",
        'To search text, write `name ~ "conv"`.',
    ),
    (r"▸(?P<at>%)", "there is no `%` operator", "Write `mod(a, b)`. In a percentage, `%` follows the digits: `5%`."),
    (r"▸(?P<at>!)(?![=~])", "there is no `!`", "Write `not`."),
    (r"(?P<at>=▸>)", "there is no `=>`", "Write `>=`."),
    (r"(?P<at>=▸<)", "there is no `=<`", "Write `<=`."),
    (
        r"[<>]=?[^<>=]+▸(?P<at>[<>]=?)",
        "comparisons cannot be chained",
        "Write `x between a and b`, or join two with `and`.",
    ),
    (
        r"\b(?P<at>(?:count|sum|avg)\s*\(\s*distinct\s+▸(\w+)\s*\))",
        "`distinct` is a measure of its own",
        r"Write `distinct(\2)`.",
    ),
    (
        r"\b(?P<at>distinct\s+▸([\w.]+))",
        "there is no `show distinct`",
        r"To list the values, write `by \2`; to count them, `show distinct(\2)`.",
    ),
    (r"▸(?P<at>(?:up|down)stream)\b(?!\s+of)", r"`\g<at>` needs `of`", r"Write `\g<at> of (QUERY)`."),
    (
        r"(?P<at>▸(inside|contains|overlaps|reads|writes)\s+(\w+))",
        r"the query after `\2` goes in parentheses",
        r"Write `\2 (\3 ...)`.",
    ),
    (
        r"(?P<at>\b(inside|contains|overlaps|reads|writes|stream\s+of)\s+▸(\w+))",
        "this query goes in parentheses",
        r"Write `(\3 ...)`.",
    ),
    (
        r"\bassert\s*▸(?P<at>\S?)",
        "`assert` needs `none` or `some`",
        "Write `assert none (QUERY)` or `assert some (QUERY)`.",
    ),
    (r"\bload\s+▸(?P<at>[^\s;]+)", "the path goes in quotes", r'Write `load "\g<at>"`.'),
    (r"\btop\s+▸(?P<at>\w*)", "`top` needs a number", "Write `top 10`, or `top 10 by dur`."),
    (
        r"\bcompare\b[^;|]*▸(?P<at>\S*)",
        "this does not name two runs",
        "Write `compare run 1 to 2`, with run numbers or labels.",
    ),
    (r"\bwith\s+(?P<at>[^=,]*▸\S*)", "`with` needs a name and a value", "Write `with NAME = EXPRESSION`."),
    (r"\bplot\s+▸(?P<at>\w+)", r"there is no chart called `\g<at>`", "The charts are: bar, line, histogram, timeline."),
    (
        r"\bis\s+(?:not\s+)?▸(?P<at>\S*)",
        "`is` takes `null`, `nan` or `finite`",
        "To compare with a value, write `=` or `!=`.",
    ),
    (r"▸(?P<at>asc|desc)\b", r"`\g<at>` belongs to `sort`", r"Write `sort COLUMN \g<at>`."),
    (r"\)\s*▸(?P<at>and|or)\b", r"`\g<at>` joins conditions under `where`", "Put `where` before the first condition."),
    (r"\bwhere\b[^|;]*▸(?P<at>,)", "conditions are not separated by commas", "Join them with `and` or `or`."),
    (
        r"▸(?P<at>join)\b",
        "there is no `join`",
        "Follow a link, as in `kernels show op.name`, or use a relation such as `inside (QUERY)`.",
    ),
    (
        r"▸(?P<at>from)\b",
        "a query starts with its view",
        "Write `ops where ... show ...`, or start with `select` for SQL.",
    ),
    (
        r"▸(?P<at>head|take|first)\s+\d",
        r"there is no `\g<at>` clause",
        "Write `limit N` for the first rows, or `top N` for the largest.",
    ),
    (r"▸(?P<at>(?:count|sum|avg|min|max|median)\b(?:\([^)]*\))?)", "a measure needs `show`", r"Write `show \g<at>`."),
    (r"\bshow\s+(\w+)\s*=\s*[^,]*▸(?P<at>[=<>])", "`show` names a column with `as`", r"Write `show EXPRESSION as \1`."),
]


def explain_mistake(error: UnexpectedInput, script: str, file: str | None) -> QueryError:
    token = getattr(error, "token", None)
    at_end = token is not None and token.type == "$END"
    stop = (token.end_pos or 0) if token is not None and at_end else (error.pos_in_stream or 0)
    begin = max(script.rfind(";", 0, stop) + 1, stop - 200)
    before, after = script[begin:stop], "" if at_end else script[stop : stop + 500]
    expected = error.allowed if isinstance(error, UnexpectedCharacters) else getattr(error, "accepts", ())

    marked = f"{before.replace('▸', ' ')}▸{after.replace('▸', ' ')}"
    for pattern, problem, hint in _SLIPS:
        if slip := re.search(pattern, marked, re.IGNORECASE | re.DOTALL):
            start, end = (begin + place - (place > len(before)) for place in slip.span("at"))
            problem, hint = (slip.expand(text).replace("▸", "") for text in (problem, hint))
            return QueryError(Span(script, start, end, file), problem, hint)

    word = re.match(r"\w+|.|", after)[0]  # type: ignore[index]
    span = Span(script, stop, stop + len(word), file)
    problem = f"`{word}` cannot stand here" if word else "the query ends too soon"
    return QueryError(span, problem, _what_fits(word, before, set(expected or ())))


def _what_fits(word: str, before: str, expected: set[str]) -> str:
    if "_LET" in expected:
        return "A statement starts with a view, as in `ops top 10`. `describe` lists the views."
    if "NAME" in expected:
        return "A column or a value belongs here." if "NUMBER" in expected else "A name belongs here."
    if before.strip().isidentifier() and (statement := closest(before.strip(), _STATEMENTS)):
        return f"Did you mean `{statement}` in place of `{before.strip()}`?"
    if "_WHERE" in expected and (
        near := closest(word, (*CLAUSES, *RELATIONS, "and", "between", "group by", "order by"))
    ):
        return f"Did you mean `{near}`?"
    for terminal, text in {"_RIGHT": "]", "_CLOSE": ")", "_ASSIGN": "=", "_RUNS": "runs"}.items():
        if terminal in expected and not (word.isidentifier() and "_WHERE" in expected):
            return f"`{text}` is missing."
    if re.search(r"\n\s*$", before) and "_SEMICOLON" in expected:
        return "If a new statement starts here, end the one before with `;`."
    if "_WHERE" in expected and "_COMMA" in expected and word.isidentifier():
        return f"Put a comma between columns, or `as` before a new name. The clauses are: {', '.join(CLAUSES)}."
    if "_WHERE" in expected:
        return f"A condition follows `where`, and text goes in quotes. The clauses are: {', '.join(CLAUSES)}."
    if "_AND" in expected:
        return "Write `x between a and b`."
    return "`(` is missing." if "_OPEN" in expected else "See `describe` for what can be asked."


def explain_unit(span: Span) -> QueryError:
    number, unit = re.match(r"([\d._]*(?:[eE][+-]?\d+)?)\s*(.*)", span.text).groups()  # type: ignore[union-attr]
    if not unit:
        return QueryError(span, "this number is too large")
    spelt_out = {"m": "min", "sec": "s", "secs": "s", "second": "s", "seconds": "s", "msec": "ms", "bytes": "B"}
    near = spelt_out.get(unit.lower()) or closest(unit, [*DURATIONS, *SIZES])
    units = f"Durations: {' '.join(DURATIONS)}. Sizes: {' '.join(SIZES)}."
    return QueryError(span, f"`{unit}` is not a unit", f"Did you mean `{number}{near}`? {units}" if near else units)
