"""Running statements and sending their rows on their way. Every command and the prompt go through here."""

import os
import sys
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from traceql.cli.console import Chunk, Console
from traceql.cli.files import write_file
from traceql.cli.formats import FOR_READING
from traceql.cli.rendering import Page, render
from traceql.engine import raw_sql
from traceql.engine.database import Database
from traceql.engine.loading import Reading
from traceql.errors import AssertionFailed, LogError, NotSupportedError, OperationalError
from traceql.files import File, find_files
from traceql.formatting import counted
from traceql.language import syntax as s
from traceql.language.diagnostics import QueryError
from traceql.result import Result


@dataclass
class Session:
    database: Database
    console: Console
    values: Mapping[str, object]  # of the parameters
    max_rows: int  # that a terminal shows
    inputs: list[tuple[str, Path | None]]  # all that was named for reading, and from where

    def parse(self, script: str, file: str | None = None) -> list[s.Statement]:
        self.inputs += [(file, None)] if file else []
        return self.database.parse(script, self.values, file)

    def load(self, logs: Sequence[str], label: str | None = None) -> None:
        self.inputs += [(log, None) for log in logs]
        self._loaded(self.database.load(logs, label))

    def add(self, reading: Reading) -> None:
        self._loaded(self.database.add(reading))

    def _loaded(self, notes: Sequence[str]) -> None:
        for note in notes:
            self.console.note(note)
        self.console.end_progress()

    def check(self, statements: Sequence[s.Statement], format: str, output: Path | None) -> None:
        """Refuse, before any work is done, what the format cannot hold."""
        shown = [statement for statement in statements if self.gives_rows(statement)]
        if format == "parquet" and not output and self.console.is_terminal:
            raise NotSupportedError("Parquet is not text. Name a file, as in `--output rows.parquet`.")
        if format in ("parquet", "svg", "trace") and not shown:
            raise NotSupportedError(f"no statement gives rows to write as {format}")
        if format in ("parquet", "svg") and len(shown) > 1:
            hint = "Give the others names with `let`, or use html, json or csv, which hold several."
            raise QueryError(shown[1].span, f"{format} holds the rows of one statement, and this is a second", hint)
        if format == "trace" and (other := next((each for each in shown if not isinstance(each, s.Query)), None)):
            raise QueryError(other.span, "a trace is made of a query's events", "Write `events where ...`.")

    def run(self, statements: Sequence[s.Statement], format: str, output: Path | None = None) -> None:
        """A failed assert ends the script. Its rows go to standard output, and no file is written."""
        failures: list[AssertionFailed] = []
        inline = not output and format in FOR_READING
        try:
            chunks = self._chunks(statements, format, output, failures if inline else None)
            with closing(chunks):
                if output:
                    write_file(output, chunks, self.refuse_input)
                else:
                    self.console.write(chunks)
        except AssertionFailed as failure:
            self.console.write(render([failure.result], format if format in FOR_READING else "table", self._page(None)))
            raise
        if failures:
            raise failures[0]

    def _chunks(
        self,
        statements: Sequence[s.Statement],
        format: str,
        output: Path | None,
        failures: list[AssertionFailed] | None,
    ) -> Generator[Chunk, None, None]:
        if format == "trace":
            from traceql.output import trace

            yield from trace.trace_of(self._results(statements, trace.COLUMNS), self.database, self.console.note)
            return

        def results() -> Iterator[Result]:
            try:
                yield from self._results(statements)
            except AssertionFailed as failure:
                if failures is None:
                    raise
                failures.append(failure)
                yield failure.result

        first = next((place for place, each in enumerate(statements) if self.gives_rows(each)), len(statements))
        several = any(self.gives_rows(each) or isinstance(each, s.Assert) for each in statements[first + 1 :])
        yield from render(results(), format, self._page(output), several)

    def _results(self, statements: Sequence[s.Statement], event_columns: Sequence[str] = ()) -> Iterator[Result]:
        for statement in statements:
            if isinstance(statement, s.Load):
                folder = Path(statement.span.file).parent if statement.span.file else None
                self.inputs += [(log, folder) for log in statement.logs]
            with closing(self.database.run(statement, event_columns)) as result:
                self.console.end_progress()
                if result.schema is not None:
                    yield result
            for note in result.notes:
                self.console.note(note)
            if result.changed is not None:
                self.console.say(f"{counted(result.changed, 'row')} changed")

    def gives_rows(self, statement: s.Statement) -> bool:
        if isinstance(statement, s.Sql):
            return raw_sql.statement_type(self.database.dataset.sandbox, statement) in raw_sql.GIVES_ROWS
        return isinstance(statement, s.Query | s.Explain | s.Describe)

    def _page(self, output: Path | None) -> Page:
        if output or not self.console.is_terminal:
            return Page(self.console.width)
        return Page(self.console.width, self.max_rows, self.console.paint)

    def refuse_input(self, output: Path) -> None:
        for log, folder in self.inputs:
            with suppress(LogError):  # it has gone since, or never loaded
                if any(self._holds(file, output) for file in find_files([log], folder)):
                    raise OperationalError(f"{output} belongs to the input, and will not be overwritten")

    def _holds(self, file: File, output: Path) -> bool:
        """A file that was only passed over, such as an earlier answer that was written beside the logs, may go."""
        if file.is_store:
            return Path(os.path.realpath(output)).is_relative_to(os.path.realpath(file.path))
        if file.named_in and file.name in self.database.dataset.passed_over:
            return False
        with suppress(OSError):
            read = os.fstat(sys.stdin.fileno()) if file.is_stdin else file.path.stat()
            return output.is_file() and os.path.samestat(read, output.stat())
        return False
