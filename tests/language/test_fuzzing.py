"""Any text is either answered or refused with a QueryError. Set TRACEQL_SEEDS for a longer search."""

import os
import re
from random import Random

import pytest

import traceql
from tests.traces import EXAMPLES
from traceql.language.catalog import VIEWS
from traceql.language.diagnostics import QueryError
from traceql.language.functions import FUNCTIONS
from traceql.language.names import MEASURES
from traceql.language.parser import parse

SEEDS = range(int(os.environ.get("TRACEQL_SEEDS", 4)))

# A grammar that knows nothing of types, so that the checker has to. COLUMN is one of the current view's.
RULES = {
    "QUERY": ["VIEW", "VIEW CLAUSE", "VIEW CLAUSE", "VIEW CLAUSE CLAUSE", "VIEW CLAUSE CLAUSE CLAUSE"],
    "CLAUSE": [
        *("where TEST", "where TEST", "RELATION", "with ALIAS = VALUE", "by VALUE", "by COLUMN as ALIAS show MEASURE"),
        *("show VALUE, VALUE as ALIAS", "show MEASURE", "show *", "sort VALUE desc", "sort MEASURE", "top 2"),
        *("top 2 by VALUE |", "top 1 per VALUE", "limit 3", "across runs", "by VALUE show MEASURE compare run 1 to 2"),
    ],
    "VALUE": [
        *("COLUMN", "COLUMN", "COLUMN", "COLUMN", "COLUMN", "COLUMN", "LITERAL", "LITERAL", "PATH", "ALIAS", "(TEST)"),
        *("(VALUE SIGN VALUE)", "-VALUE", "FUNCTION(VALUE)", "FUNCTION(VALUE, VALUE)", "if(TEST, VALUE, VALUE)"),
        *(
            "[VALUE, VALUE]",
            "COLUMN[VALUE]",
            "(QUERY show MEASURE)",
            "overlap(QUERY)",
            "nearest(QUERY).name",
            "MEASURE",
        ),
    ],
    "MEASURE": [
        "count",
        "busy",
        "SUMMARY(VALUE)",
        "SUMMARY(COLUMN)",
        "percentile(VALUE, 5)",
        "SUMMARY(COLUMN) / count",
    ],
    "TEST": [
        *("VALUE COMPARISON VALUE", "COLUMN COMPARISON LITERAL", "VALUE is null", "VALUE is finite", "VALUE ~ 'a'"),
        *("VALUE in (VALUE, LITERAL)", "VALUE in (QUERY show VALUE)", "TEST and not TEST", "RELATION", "VALUE"),
    ],
    "RELATION": [f"{word} (QUERY)" for word in ("inside", "contains", "overlaps", "reads", "upstream of")],
    "PATH": ["COLUMN.name", "COLUMN.args.device", "args.no.such[0]", "args['Input Dims']", "args['Input type'][0]"],
    "LITERAL": ["0", "3", "-1.5", "2s", "1KiB", "5%", "1GB/s", "'a'", "null", "true", "[]", "[2, 3]", "1e999", "2e9"],
    "ALIAS": ["x", "x", "dur", "run", "name", "end", "args", "count", "id", "op", "t", "first"],
    "SIGN": [*"+-*/"],
    "COMPARISON": ["=", "!=", "<", ">="],
    "FUNCTION": [*FUNCTIONS],
    "SUMMARY": [*MEASURES],
}
RULES["PATH"] += ["inputs[0]", "inputs[0].address", "outputs[-1].values[0]", "outputs[0].values"]


def spelt(random, rule, view="ops", depth=0):
    if rule == "QUERY":
        view = random.choice([*(name for name in VIEWS if name != "findings"), "ops", "ops", "events", "tensors"])
    if rule in ("VIEW", "COLUMN"):
        return view if rule == "VIEW" else random.choice(list(VIEWS[view].fields))
    form = random.choice(RULES[rule]) if depth < 6 else RULES[rule][0]
    return re.sub(r"\b[A-Z]{4,}\b", lambda inner: spelt(random, inner[0], view, depth + 1), form)


@pytest.fixture(scope="module")
def db():
    with traceql.connect(EXAMPLES / "train_gpu.json.gz", EXAMPLES / "ccv.log") as connection:
        yield connection


@pytest.mark.parametrize("seed", SEEDS)
def test_what_passes_the_checker_runs(db, seed):
    random, answered = Random(seed), 0
    for _ in range(100):
        query = spelt(random, "QUERY")
        try:
            db.execute(query).fetchall()
            answered += 1
        except QueryError as error:
            assert error.span.script == query
        except traceql.DataError as error:
            assert re.search("(?i)overflow|out of range", str(error)), query
        except traceql.Error as error:
            pytest.fail(f"{query}\n{error}")
    assert answered > 10


@pytest.mark.parametrize("seed", SEEDS)
def test_mangled_text_is_refused_with_its_place(seed):
    random = Random(seed)
    extras = [*"()[]{},.;|'\"`#?:\\▸\n\t\x1bµ%", "let", "load", "assert", "--", "/*", "as", "0x", "1e", "$$"]
    for _ in range(150):
        tokens = re.findall(r"\w+|.", spelt(random, "QUERY"))
        for _ in range(random.randrange(1, 4)):
            place = random.randrange(len(tokens) + 1)
            tokens[place : place + random.randrange(3)] = [random.choice(extras + tokens)]
        text = "".join(tokens)
        try:
            parse(text)
        except QueryError as error:
            assert 0 <= error.span.start <= error.span.end <= len(text), text
            assert str(error).startswith("query:") and "\x1b" not in str(error), text
