import pytest
from lark import Lark
from lark.common import ParserConf
from lark.parsers.lalr_analysis import LALR_Analyzer

from traceql.language.parser import grammar_text

KEYWORDS = """
    let load assert none some explain describe where having filter with derive eval group show select stats sort order
    top per limit take head across runs compare run to plot bar line as asc desc inside contains overlaps reads writes
    upstream of via or and in between is nan finite from table end first count
""".split()  # noqa: SIM905


def test_no_lalr_conflicts():
    """Lark's own strict mode also compares terminals, which overlap here by design and are ranked by priority."""
    rules = Lark(grammar_text(), start="script", parser="lalr").rules
    analysis = LALR_Analyzer(ParserConf(rules, {}, ["script"]), strict=True)
    analysis.compute_lalr()
    assert analysis.parse_table.states


@pytest.mark.parametrize("word", KEYWORDS)
def test_a_keyword_can_name_a_column(one_run, word):
    query = "ops with @ = depth where @ > 1 and args.@ is null by @ show max(@) as x sort @ desc top 1 by @ show @ as @"
    assert one_run.execute(query.replace("@", word)).fetchall() == [(3,)]
