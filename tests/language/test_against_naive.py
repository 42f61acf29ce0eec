"""Random queries on random logs give the rows that a naive evaluator does. Set TRACEQL_SEEDS for a longer search."""

import math
import os
from random import Random

import pytest

from tests.language.naive_expressions import is_number
from tests.language.random_logs import random_logs
from tests.language.random_queries import Queries


def agree(got, wanted):
    if isinstance(wanted, list | tuple):
        return isinstance(got, list | tuple) and len(got) == len(wanted) and all(map(agree, got, wanted))
    if is_number(got) and is_number(wanted):
        return math.isclose(got, wanted, rel_tol=1e-9, abs_tol=1e-9) or (math.isnan(got) and math.isnan(wanted))
    return got == wanted and type(got) is type(wanted)


@pytest.mark.parametrize("seed", range(int(os.environ.get("TRACEQL_SEEDS", 10))))
def test_same_columns_rows_and_order(seed, tmp_path, connect):
    random = Random(seed)
    runs, views = random_logs(random, tmp_path)
    db = connect()
    for files in runs:
        db.execute("load " + ", ".join("?" * len(files)), [str(file) for file in files])
    for _ in range(25):
        query = Queries(random, views).query()
        cursor = db.execute(query.text)
        got, wanted = cursor.fetchall(), [tuple(row[name] for name in query.columns) for row in query.rows]
        assert [column[0] for column in cursor.description] == query.columns, query.text
        assert agree(got, wanted), f"{query.text}\n{got}\n{wanted}"
