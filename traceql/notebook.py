"""Results in Jupyter, and the `%%traceql` cell magic."""

import os
import shlex
import sys
import warnings
from typing import Any

from traceql import errors
from traceql.dbapi import Connection, Cursor, connect
from traceql.formatting import counted, printable_lines
from traceql.output.cells import row_count
from traceql.output.markup import html_chart, html_table
from traceql.result import Result

_SHOWN = 50  # rows
_COUNTED = 100_000  # rows that may be held in order to count them


def as_html(result: Result) -> str:
    """Its chart, if the query ends with `plot`, and else its first rows. The rows stay to be read."""
    rows = result.peek(sys.maxsize if result.chart else _COUNTED + 1)
    remarks = list(result.notes)
    if result.chart and len(rows):
        try:
            return html_chart(rows, result.chart, remarks)
        except errors.Error as error:
            remarks.append(str(error))
    if len(rows) > _COUNTED:
        count = f"first {_SHOWN} of more than {counted(_COUNTED, 'row')}"
    else:
        count = row_count(min(len(rows), _SHOWN), len(rows))
    return html_table(rows.slice(0, _SHOWN), [count, *remarks])


def load_ipython_extension(shell: Any) -> None:
    """What `%load_ext traceql` calls."""
    shell.register_magic_function(_Magic(shell).traceql, "cell", "traceql")


class _Magic:
    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._logs: list[str] = []
        self._own: Connection | None = None  # that of `_logs`
        self._current: Connection | None = None

    def traceql(self, line: str, cell: str) -> Cursor | None:
        """Run the cell as TraceQL, and give a cursor on the last statement's rows.

            %%traceql train.json.gz
            kernels where dur > :limit by name top 10

        The first line names logs, or a variable that holds a connection. With neither, the cell goes on with the
        connection of the one before. `:name` takes the variable of that name.
        """
        from IPython.core.error import UsageError

        try:
            with warnings.catch_warnings(record=True) as notes:
                warnings.simplefilter("always", errors.Warning)
                cursor = self._connection(line).execute(cell, self._shell.user_ns)
        except errors.AssertionFailed as failure:
            from IPython.display import display

            display({"text/html": as_html(failure.result)}, raw=True)
            raise UsageError(printable_lines(str(failure))) from None
        except errors.Error as error:  # IPython shows a UsageError with no traceback
            raise UsageError(printable_lines(str(error))) from None
        for note in notes:
            print(f"note: {printable_lines(str(note.message))}", file=sys.stderr)
        return cursor if cursor.description else None

    def _connection(self, line: str) -> Connection:
        try:
            words = shlex.split(line.replace("\\", "/") if os.name == "nt" else line)
        except ValueError:
            raise errors.ProgrammingError("a quote on the `%%traceql` line is not closed") from None
        if isinstance(named := self._shell.user_ns.get(line.strip()), Connection):
            self._current = named
        elif words or not self._current:
            if words != self._logs or not self._own:
                self._own, self._logs = connect(*words), words
            self._current = self._own
        return self._current
