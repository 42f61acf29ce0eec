"""What all the parts of one query share while it is compiled."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from sqlglot import exp

from traceql.language import sql
from traceql.language.catalog import VIEWS
from traceql.language.diagnostics import QueryError, Span
from traceql.language.plan import Lean, Loaded
from traceql.language.rows import Rows
from traceql.language.syntax import Query

MAX_PARTS = 20_000  # expressions and clauses, with each use of a `let` name written out


@dataclass(frozen=True)
class Named:
    """A `let`, with the names that were known when it was made."""

    query: Query
    earlier: Mapping[str, Named]


class Context:
    def __init__(
        self, loaded: Loaded, names: Mapping[str, Named], compile_rows: Callable[[Context, Query, bool], Rows]
    ):
        self.loaded = loaded
        self.names = names
        self.values: list[object] = []
        self.leans: list[Lean] = []
        self._compile_rows = compile_rows
        self._taken: set[str] = set()
        self._parts = 0

    @property
    def several_runs(self) -> bool:
        return len(self.loaded.runs) > 1

    @property
    def several_ranks(self) -> bool:
        return any(run.ranks > 1 for run in self.loaded.runs)

    def rows(self, query: Query, across: bool = False) -> Rows:
        """Compile a query that stands inside another."""
        return self._compile_rows(self, query, across)

    def reserve(self, names: list[str]) -> None:
        self._taken.update(names)

    def fresh(self, wanted: str) -> str:
        """A SQL name for a step or a computed column, which nothing else in the query has."""
        name = stem = re.sub(r"[^a-z0-9_]+", "_", wanted.lower())[:40]
        number = 1
        while name in self._taken or name in VIEWS:
            number += 1
            name = f"{stem}_{number}"
        self._taken.add(name)
        return name

    def bind(self, value: object, type: str) -> sql.Sql:
        self.values.append(value)
        return sql.cast(exp.Placeholder(this=str(len(self.values))), type)

    def count_part(self, span: Span) -> None:
        self._parts += 1
        if self._parts > MAX_PARTS:
            raise QueryError(span, f"this query has more than {MAX_PARTS:,} parts once its `let` names are written out")
