"""The loaded runs, as views in DuckDB. A query gets the columns that it names, and only those are worked out."""

import re
from collections.abc import Callable, Collection, Generator, Iterable, Sequence
from contextlib import closing
from functools import cache, partial
from threading import RLock
from typing import Any

import pyarrow as pa
from sqlglot import exp

from traceql.derive import attach
from traceql.engine import arguments, scans, walks
from traceql.engine.runs import Run, new_runs
from traceql.engine.sandbox import Sandbox, Session, stream
from traceql.language import sql
from traceql.language.catalog import VIEWS, View
from traceql.language.paths import ARG_PATH
from traceql.language.plan import ArgPath, Plan
from traceql.language.types import Type
from traceql.model.recording import Recording


@cache
def words_in(text: str) -> frozenset[str]:
    """Every name in SQL of our own, which has no quoted name with odd characters."""
    return frozenset(re.findall(r"[a-z_]\w*", re.sub(r"--.*|'[^']*'", "", text).lower()))


class Dataset:
    def __init__(self) -> None:
        self.sandbox = Sandbox()
        self.runs: list[Run] = []
        self.passed_over: dict[str, str] = {}
        self.tables: dict[str, Callable[[], pa.Table]] = {  # what views can select from, beside `_events`
            **{name: partial(scans.derived, self.runs, name) for name in scans.TABLES},
            "_runs": partial(scans.run_table, self.runs),
            "_ranks": partial(scans.rank_table, self.runs),
            "_problems": partial(scans.problem_table, self.runs, self.passed_over),
        }
        self.adjusted: dict[str, Callable[[], pa.Table]] = {}  # for an adjustable view, what `let` put in its place
        self._arguments = arguments.Arguments(self.sandbox)
        self._lock = RLock()
        self._walks: set[str] = set()
        self._generation = 0
        self._known: dict[Any, Any] = {}  # all that was worked out for this generation

    def add(self, recordings: Sequence[Recording], passed_over: dict[str, str], label: str | None) -> list[Run]:
        with self._lock:
            added = new_runs(list(map(attach, recordings)), self.runs, label)
            self.runs += added
            self.passed_over |= passed_over
            self.forget()
        return added

    def forget(self) -> None:
        """Drop all that was worked out from the views, because what they hold has changed."""
        with self._lock:
            self._generation += 1
            self._known = {}

    def remember(self, key: object, work: Callable[[], Any]) -> Any:
        with self._lock:
            if key not in self._known:
                self._known[key] = work()
            return self._known[key]

    # Running SQL

    def batches(
        self, text: str, words: Collection[str], values: Sequence[object] = ()
    ) -> Generator[pa.RecordBatch, None, None]:
        """The rows of a query that uses no view or column but those among `words`."""
        with self.sandbox.session() as session:
            self.prepare(session, words)
            yield from stream(session, text, values)

    def table(self, text: str, values: Sequence[object] = ()) -> pa.Table:
        """The rows of SQL of our own."""
        with closing(self.batches(text, words_in(text), values)) as batches:
            return pa.Table.from_batches(list(batches))

    def translate(self, plan: Plan) -> tuple[str, set[str]]:
        """A plan's SQL, reading each part of `args` from its kept column, and the words in it. It uses up the tree."""
        words = set()
        for node in list(plan.tree.walk(prune=lambda node: node.meta_get(ARG_PATH) is not None)):
            if (path := node.meta_get(ARG_PATH)) is not None:
                words.add(name := self.arg_column(path))
                node.replace(sql.column(name, node.find(exp.Column).table))  # type: ignore[union-attr]
            elif isinstance(node, exp.Column | exp.Table | exp.Anonymous):
                words.add(node.name)
        return plan.tree.sql("duckdb", copy=False), words

    def prepare(self, session: Session, words: Collection[str]) -> None:
        """Give a session the views among `words`, with the columns among them."""
        with self._lock:
            views, words = _needed_views(words), set(words)
            for view in views:
                words |= {
                    view.key,
                    *(
                        ("_events",)
                        if view.kept and view.family != view.name
                        else ()
                        if view.kept
                        else words_in(view.sql)
                    ),
                }
            if session.generation != self._generation:
                session.generation, session.installed = self._generation, {}
            parts = self._arguments.among(words)

            def missing(name: str, wanted: set[str]) -> frozenset[str] | None:
                """The columns to install it with, unless it has them. Those from before stay, to save redoing it."""
                had = session.installed.get(name)
                columns = frozenset(wanted | {column for column in had or () if column[0] != "_"})
                return None if columns == had else columns

            if "_events" in words and (columns := missing("_events", words & scans.EVENT_COLUMNS | parts | {"id"})):
                session.connection.register("_events", scans.events(self.runs, sorted(columns)))
                session.installed["_events"] = columns
            tables = {name: self.tables[name] for name in words & self.tables.keys()}
            tables |= {f"_kept_{view.name}": partial(self._keep, view) for view in views if view.kept}
            for name in tables.keys() - session.installed.keys():
                session.connection.register(name, self.remember(name, tables[name]))
                session.installed[name] = frozenset()
            for name in words & walks.WALKS.keys() - self._walks:
                walks.install(self.sandbox.root, name, self.runs)
                self._walks.add(name)
            for view in views:
                if columns := missing(
                    view.name, words & set(view.columns) | (parts if view.family == "events" else set())
                ):
                    session.connection.execute(_definition(view, columns))
                    session.installed[view.name] = columns

    def _keep(self, view: View) -> pa.Table:
        table = self.adjusted[view.name]() if view.name in self.adjusted else self.table(view.sql)
        return table if view.key in table.column_names else scans.numbered(table)

    # What the compiler asks

    def arg_column(self, path: ArgPath) -> str:
        return self.remember(("arg", path), partial(self._arguments.column, path, self.runs))

    def arg_type(self, view: str, path: ArgPath) -> Type | None:
        query = arguments.TYPE_SQL.format(column=self.arg_column(path), view=view)
        return self.remember(
            query, lambda: arguments.common_type(*(column[0].as_py() for column in self.table(query).columns))
        )

    def recorded(self, view: str, columns: Sequence[str]) -> set[str]:
        counts = self.counts(view, columns)
        return {column for column in columns if not counts["run"] or counts[column]}

    def counts(self, view: str, columns: Iterable[str]) -> dict[str, set[int]]:
        """For each column, and for `run`, the runs in which some row of the view has a value."""
        with self._lock:
            known: dict[str, set[int]] = self.remember(("counts", view), dict)
            if wanted := sorted({"run", *columns} - known.keys()):
                counted = ", ".join(f'count("{column}") > 0' for column in wanted)
                runs, *found = (
                    column.to_pylist()
                    for column in self.table(f"select run, {counted} from {view} group by run").columns
                )
                known |= {
                    column: {run for run, has in zip(runs, flags, strict=True) if has}
                    for column, flags in zip(wanted, found, strict=True)
                }
            return known


def _needed_views(words: Iterable[str], inside: tuple[str, ...] = ()) -> list[View]:
    """The views among `words`, each after those that it selects from. A kept view has done its selecting."""
    views: dict[str, View] = {}
    for name in sorted(word for word in words if word in VIEWS and word not in inside):
        view = VIEWS[name]
        if not view.kept:
            views |= {inner.name: inner for inner in _needed_views(words_in(view.sql), (*inside, name))}
        views[name] = view
    return list(views.values())


def _definition(view: View, columns: Collection[str]) -> str:
    names = [column for column in view.columns if column in columns] + sorted(set(columns) - set(view.columns))
    outputs, source = [f'"{name}"' for name in names], f"_kept_{view.name}" if view.kept else f"({view.sql}\n)"
    if view.kept and view.family != view.name:  # its own columns take the place of the events' where both have one
        outputs = [f'{"own" if name in view.added else "_events"}."{name}"' for name in names]
        source += " as own join _events using (id)"
    return f"create or replace temp view {view.name} as select {', '.join(outputs)} from {source}"
