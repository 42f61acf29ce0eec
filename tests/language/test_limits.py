"""A query at each limit is answered, and one past it is refused with the reason."""

import pytest

import traceql


def doubled(times):
    lets = "".join(f"let q{n + 1} = q{n} inside (q{n});" for n in range(times))
    return f"let q0 = ops; {lets} q{times} show count"


SHAPES = {
    "parentheses": (lambda n: f"ops where {'not (' * n}true{')' * n}", 90, 5000, "100 levels"),
    "sum": (lambda n: f"ops show {' + '.join(['dur'] * n)}", 90, 5000, "100 levels"),
    "path": (lambda n: f"ops show {'parent.' * n}name", 20, 200, "100 levels"),
    "nested queries": (lambda n: f"{'ops inside (' * n}ops{')' * n}", 20, 50, "100 levels"),
    "clauses": (lambda n: f"ops {'where dur > 0 ' * n}", 240, 260, "250 steps"),
    "columns": (lambda n: f"ops show {'dur, ' * n}dur", 300, 1000, "1,000 columns"),
    "let": (doubled, 4, 40, "250 steps"),
    "choices": (lambda n: f"ops where step in ({'1, ' * n}0)", 1000, 20_000, "20,000 parts"),
    "conditions": (lambda n: f"ops where {'true or ' * n}true", 1200, 20_000, "20,000 parts"),
    "repeated operands": (lambda n: f"ops show {'bucket(' * n}depth{', 2)' * n}", 5, 40, "too intricate"),
    "between": (lambda n: f"ops show {'if(' * n}1{' between 1 and 2, 1, 0)' * n}", 5, 25, "too intricate"),
}


@pytest.mark.parametrize(("query", "within", "past", "reason"), SHAPES.values(), ids=SHAPES)
def test_limit(folder, connect, query, within, past, reason):
    db = connect(folder / "before.json")
    assert db.execute(query(within)).description
    with pytest.raises(traceql.ProgrammingError, match=reason):
        db.execute(query(past))


@pytest.mark.parametrize("opening", ["/* ", "$$ $", "e'\\'"])
def test_sql_that_is_never_closed_is_read_once(one_run, opening):
    with pytest.raises(traceql.ProgrammingError):
        one_run.execute("select 1 " + opening * 30_001)
